"""Asking questions in a browser the size of a phone."""

import threading

from playwright.sync_api import expect

from roundsman.runs import feedback, questions
from tests.support.scripted_model import call, say
from tests.support.system import finding
from tests.support.web import csrf_of, words


def test_an_answer_appears_live_without_disturbing_what_is_being_typed(open_page, system, model):
    model.script(finding(note="The disk is full [E1]."))
    run = system.run()
    feedback.rate(run.id, correct=False, by="ana")
    typing = threading.Event()
    turns = [None, call("search_logs", text="GET /cart"), say("No. <b>See</b> [E1]."), say("Logs filled it.")]
    model.respond = lambda seen: typing.wait(30) and turns[seen.position]
    page = open_page()
    page.goto(f"/incidents/{run.incident_id}")
    box = page.get_by_label("Ask a question")
    box.fill("Was it the <i>security group</i>?")
    page.get_by_role("button", name="Ask").dblclick()
    expect(page.get_by_text("Answering…")).to_be_visible()

    page.get_by_label("Entity at fault").fill("orders-db")
    box.press_sequentially("And hy?")
    box.evaluate("box => { box.setSelectionRange(4, 4); box.onblur = () => (window.blurred = true) }")
    typing.set()
    answer = page.get_by_role("article")
    expect(answer).to_contain_text("No. <b>See</b>")
    page.keyboard.type("w")
    expect(box).to_have_value("And why?")
    expect(page.get_by_label("Entity at fault")).to_have_value("orders-db")
    assert not page.evaluate("window.blurred")

    answer.locator("a.cite").click()
    expect(answer.locator(".opened")).to_be_visible()
    ids = page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
    assert len(ids) == len(set(ids))
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.get_by_role("button", name="Ask").click()
    expect(answer.last).to_contain_text("Logs filled it.")
    _, first, second = system.runs()
    assert second.parent_id == first.id


def test_a_refused_question_keeps_its_text_and_a_capped_one_says_so_on_every_page(person, system, model):
    model.script(finding())
    run = system.run(daily_cap=1)
    path, form = f"/runs/{run.id}/ask?on=findings", {"csrf": csrf_of(person), "idempotency_key": "first"}
    refused = person.post(path, data=form | {"question": "why " * 600})
    assert (refused.status_code, "why " * 600 in refused.text, "at most 2,000" in refused.text) == (400, True, True)

    [location] = {person.post(path, data=form | {"question": "Why?"}).headers["location"] for _ in range(2)}
    _, capped = system.runs()
    assert location == f"/findings/{run.id}#question-{capped.id}"
    for page in (location, f"/runs/{run.id}", f"/runs/{capped.id}", f"/incidents/{run.incident_id}"):
        assert "Not answered: looker has reached its daily cap" in words(person, page)
    assert "Question: Why?" in words(person, "/runs")


def test_refused_questions_do_not_push_an_answer_off_the_page(person, system, model):
    model.script(finding(), say("Logs filled it."))
    run = system.run(daily_cap=3)
    questions.follow_up(run.id, "Why?", by="ana")
    system.runs()
    for number in range(21):
        questions.follow_up(run.id, f"Attempt {number}?", by="ben")
    for page in (f"/findings/{run.id}", f"/incidents/{run.incident_id}"):
        shown = words(person, page).partition("Questions")[2]
        assert ("Logs filled it." in shown, "Attempt 20?" in shown, shown.count("Not answered")) == (True, True, 1)
