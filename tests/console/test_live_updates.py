"""Pages that keep themselves up to date, without getting in the reader's way."""

import pytest
from playwright.sync_api import expect

from roundsman.runs import manual
from tests.console.test_incident_pages import made, store
from tests.support.system import finding
from tests.support.web import post, words


@pytest.fixture
def run(system, model):
    model.script(finding(note="It is full [E1].\n\nIt still is [E1].", next_step="Free some space."))
    return system.run()


def test_an_update_keeps_a_citation_open_and_says_when_a_selection_holds_it_back(open_page, run):
    page = open_page()
    page.clock.install()
    page.goto(f"/findings/{run.id}")
    page.locator(".prose a.cite").last.click()
    page.get_by_role("heading", level=1).select_text()
    manual.mark_handled(run.id)
    page.clock.fast_forward(30_000)
    expect(page.get_by_text("Updates wait while text is selected")).to_be_visible()
    assert page.evaluate("String(getSelection())").strip() == run.finding.headline

    page.get_by_role("button", name="Show them").click()
    expect(page.get_by_role("button", name="Reopen")).to_be_visible()
    expect(page.locator(".prose p:has-text('It still is') + .opened")).to_be_visible()
    expect(page.locator("#paused")).to_be_hidden()

    page.goto("/runs")
    manual.rerun(run.id, by="ana")
    page.clock.fast_forward(30_000)
    expect(page.locator("tbody tr")).to_have_count(2)


def test_a_card_stays_under_a_finger_and_one_that_takes_its_place_ignores_the_tap(open_page):
    store(made("first"))
    page = open_page()
    page.goto("/")
    box = page.get_by_role("button", name="Mark as handled").bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 5)
    page.mouse.down()
    store(made("second"))
    with page.expect_response("/"):
        page.evaluate(
            "void (window.updated = update().then(() => document.elementFromPoint(...window.finger).tagName))"
        )
    page.wait_for_timeout(900)
    assert page.get_by_role("article").count() == 1

    page.evaluate("finger => (window.finger = finger)", [box["x"] + 5, box["y"] + 5])
    page.mouse.move(1, 1)
    page.mouse.up()
    assert page.evaluate("window.updated") == "FORM"
    expect(page.get_by_role("article")).to_have_count(2)


def test_what_a_new_card_pushes_down_stays_in_view(open_page):
    for number in range(8):
        store(made(f"old{number}"))
    page = open_page()
    page.goto("/")
    page.evaluate("scrollTo(0, 600)")
    link = page.locator("a[href='/incidents/old3']")
    before = link.bounding_box()["y"]
    store(made("new"))
    page.evaluate("update()")
    assert (page.get_by_role("article").count(), link.bounding_box()["y"]) == (9, pytest.approx(before, abs=2))


def test_a_page_that_is_out_of_date_leads_to_what_is_true_now(person, run):
    overview = post(person, f"/incidents/{run.incident_id}/handled").headers["location"]
    assert "Nothing needs action" in words(person, overview)
    manual.mark_handled(run.id, False)
    assert "1 incident needs action" in words(person, overview)
    assert "Marked as handled" not in words(person, overview)

    assert "had already ended" in words(person, post(person, f"/runs/{run.id}/cancel").headers["location"])
    assert f'href="/runs/{run.id}">Back to the run' in post(person, f"/runs/{run.id}/continue").text
