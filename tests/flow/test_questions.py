"""Questions about a run, and runs that start with one."""

import threading

import pytest

from roundsman.catalog import stored
from roundsman.domain.values import now
from roundsman.errors import ConflictError
from roundsman.incidents import records as incidents
from roundsman.runs import feedback, manual, questions, records
from roundsman.store import limits
from tests.support.scripted_model import conclude, say
from tests.support.system import ANTHROPIC, BEDROCK, LOOK, agent, alarm, finding, logs
from tests.support.web import error_of

ANSWER = say("No, it was the disk [E1].")


def asked(system, run, question="Was it the security group?", ask=questions.ask):
    child = ask(run.id, question, by="ana@example.com")
    system.stack.wait_idle()
    return records.load(child.id).run


def investigated(system, *others, **keys):
    system.define(agent(**keys), *others, destinations=[{"name": "mail", "type": "sns"}])
    system.send(*logs(), alarm())
    return system.runs(agent="looker")[0]


def assert_only_appended(model):
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        assert after.prefixes[len(before.prefixes) - 1].digest == before.prefixes[-1].digest
        assert after.usage.cache_read_tokens == before.usage.input_tokens


@pytest.mark.parametrize("name", [BEDROCK, ANTHROPIC, "openai:gpt-5.6", "openai-responses:gpt-5.6"])
def test_a_question_changes_no_earlier_message_and_pays_only_for_its_own_rounds(system, stack, model, name):
    model.script(finding(headline="Disk full"), LOOK, ANSWER, say("Logs filled it."))
    parent = investigated(system, model=name, prompt="Look closely. " * 200)
    before = incidents.load(parent.incident_id)
    stored.apply({"agents": [{"name": "looker", "prompt": "Edited since.", "model": "builtin"}]})

    first = asked(system, parent)
    assert (first.parent_id, first.outcome, first.answer) == (parent.id, "answer", "No, it was the disk [E1].")
    assert ([line.id for line in first.answer_evidence], first.rounds) == (["E1"], 2)
    assert first.usage.input_tokens == sum(seen.usage.input_tokens for seen in model.requests[1:])
    [accepted], [timeline] = model.requests[1].last_results, model.requests[2].last_results
    assert (accepted.text, accepted.failed) == ("Accepted. The finding is: Disk full", False)
    assert timeline.text.startswith("<evidence>")

    second = asked(system, parent, "And why?", questions.follow_up)
    assert (second.parent_id, second.answer) == (first.id, "Logs filled it.")
    assert_only_appended(model)
    after = incidents.load(parent.incident_id)
    assert after.but(version=before.version, question_ids=()) == before
    assert questions.of_incident(after) == [first, second]
    assert (len(stack.published), first.shelf, records.load(parent.id).run) == (1, None, parent)


def test_a_question_that_concludes_changes_the_finding_and_hands_off_only_a_new_verdict(system, stack, model):
    handoffs = [{"verdict": word, "agent": "fixer", "cooldown": "0s"} for word in ("rca", "resolved")]
    turns = finding(), finding(headline="Reworded"), finding(verdict="resolved", headline="It has passed")
    model.respond = lambda seen: conclude(outcome="no_op") if "Fix." in seen.system else turns[seen.position]
    parent = investigated(system, agent("fixer", trigger=None, prompt="Fix."), handoffs=handoffs)
    reworded = asked(system, parent)
    assert len(system.runs(agent="fixer")) == 1
    assert (reworded.outcome, reworded.answer) == ("answer", "Reworded\n\nThe disk is full.")
    changed = asked(system, reworded)
    assert len(system.runs(agent="fixer")) == 2
    incident = incidents.load(parent.incident_id)
    assert (incident.finding.headline, incident.running, changed.answer) == (
        "It has passed",
        False,
        "The disk is full.",
    )
    assert (len(stack.published), records.load(parent.id).run.superseded) == (2, True)


def test_no_op_leaves_the_finding_and_is_no_answer_by_itself(system, model):
    model.script(finding(), conclude(outcome="no_op"), conclude(outcome="no_op", note="Nothing new."))
    parent = system.run()
    child = asked(system, parent)
    assert (child.outcome, child.answer) == ("answer", "Nothing new.")
    assert "does not answer" in model.requests[2].last_results[0].text
    assert incidents.load(parent.incident_id).finding == parent.finding


def test_the_model_is_told_how_old_its_evidence_is_and_that_its_finding_was_rated_wrong(clock, system, model):
    model.script(finding(), ANSWER)
    parent = system.run()
    first = asked(system, parent)
    feedback.rate(parent.id, correct=False, by="ana", note="A bad deploy")
    clock.advance(minutes=30)
    asked(system, first)
    text = model.requests[-1].last_text
    assert ("30 minutes ago." in text, "finding wrong" in text, text.count("Cause: A bad deploy.")) == (True, True, 1)


def cancel_meanwhile():
    manual.cancel(records.list_runs().items[0].id)
    return LOOK


@pytest.mark.parametrize(
    ("turns", "status"),
    [
        ([conclude(outcome="no_op")], "concluded"),
        ([LOOK, LOOK, LOOK], "exhausted"),
        ([LOOK, 403], "failed"),
        ([403], "failed"),
        ([LOOK, cancel_meanwhile], "cancelled"),
    ],
)
def test_any_ended_run_with_a_conversation_can_be_asked_and_its_incident_stays_as_it_was(system, model, turns, status):
    model.respond = lambda seen: turn() if callable(turn := turns[seen.position]) else turn
    parent = system.run(max_rounds=2)
    before = incidents.load(parent.incident_id)
    model.script(ANSWER)
    child = asked(system, parent)
    assert (parent.status, child.outcome, child.rounds, len(child.answer_evidence)) == (status, "answer", 1, 1)
    assert incidents.load(parent.incident_id).but(version=before.version, question_ids=()) == before


def test_a_new_finding_from_a_question_does_not_cancel_the_run_that_an_incident_is_owed(system, model):
    model.script(403)
    parent = system.run()
    model.script(finding())
    asked(system, parent)
    incident = incidents.load(parent.incident_id)
    assert (incident.finding.note, incident.waiting_for) == ("The disk is full.", "cooldown")


def test_a_question_that_is_not_answered_says_why_and_tells_nobody_else(system, stack, model):
    model.script(finding(), LOOK)
    parent = investigated(system, max_rounds=1, daily_cap=5)
    before = incidents.load(parent.incident_id)
    exhausted = asked(system, parent)
    assert (model.requests[-1].tool_choice, "Answer now" in model.requests[-1].last_text) == ("auto", True)
    with pytest.raises(ConflictError, match="ask it another"):
        manual.continue_run(exhausted.id)
    model.script(403)
    failed = asked(system, parent)
    model.script(ANSWER)
    again = manual.rerun(failed.id, by="bo")
    capped = asked(system, parent)
    assert "ran out of rounds. Ask a narrower" in exhausted.why_unanswered
    assert "could not be used" in failed.why_unanswered
    assert "reached its daily cap" in capped.why_unanswered
    assert (again.parent_id, again.question, again.requested_by) == (parent.id, failed.question, "bo")
    after = incidents.load(parent.incident_id)
    assert (len(after.question_ids), len(stack.published)) == (4, 1)
    assert after.but(version=before.version, question_ids=()) == before
    with pytest.raises(ConflictError, match=f"no conversation. Ask run {parent.id}"):
        asked(system, capped)


def test_two_questions_at_once_both_get_answers_and_a_double_tap_is_one(system, model):
    model.script(finding())
    parent = system.run()
    all_asked = threading.Event()
    model.respond = lambda seen: all_asked.wait(30) and say("One." if "First?" in seen.last_text else "Two.")
    started = [questions.ask(parent.id, text, by="ana") for text in ("First?", "Second?", "First?")]
    with pytest.raises(ConflictError, match="still running"):
        questions.ask(started[0].id, "Well?", by="ana")
    all_asked.set()
    assert [run.answer for run in system.runs()[1:]] == ["One.", "Two."]
    assert started[0].id == started[2].id


def test_a_full_conversation_is_refused_and_a_follow_up_then_starts_again_from_the_run(system, model, monkeypatch):
    model.script(finding(), ANSWER)
    monkeypatch.setattr(questions, "MAX_STEPS", 2)
    parent = system.run()
    first = asked(system, parent)
    with pytest.raises(ConflictError, match=f"too long to continue.*{parent.id}"):
        asked(system, first)
    assert asked(system, parent, "And why?", questions.follow_up).parent_id == parent.id
    monkeypatch.setattr(questions, "MAX_TOKENS", 100)
    with pytest.raises(ConflictError, match="Start a new run"):
        asked(system, parent)


def test_the_built_in_analyst_says_that_questions_need_a_model_until_the_agent_has_one(system, model):
    parent = system.run(model="builtin")
    for run in (asked(system, parent), manual.start_run("looker", "", question="Is web up?")):
        assert "Questions need a language model" in run.answer
    assert limits.read_day(now().date(), "looker").runs == 1
    stored.apply({"agents": [{"name": "looker", "model": BEDROCK}]})
    model.script(ANSWER)
    assert asked(system, parent, "Now?", questions.follow_up).answer == "No, it was the disk [E1]."


def test_the_api_redacts_a_question_records_who_asked_and_lists_it(system, model, api, monkeypatch):
    model.script(finding(), ANSWER)
    parent = system.run()
    for question in (" \n", "x" * 2_001):
        assert (
            "question" in error_of(api.post(f"/api/runs/{parent.id}/ask", json={"question": question}), 400)["message"]
        )
    error_of(api.post("/api/runs/nope/ask", json={"question": "Why?"}), 404)
    for question in ("Is password=hunter2hunter2 wrong?", "And?"):
        api.post(f"/api/runs/{parent.id}/ask", json={"question": question})
        system.stack.wait_idle()
    monkeypatch.setattr("roundsman.web.api.questions._PAGE", 1)
    page = api.get(f"/api/incidents/{parent.incident_id}/questions").json()
    [first] = page["items"]
    rest = api.get(f"/api/runs/{first['id']}/questions", params={"cursor": page["next"]}).json()
    assert ([run["question"] for run in rest["items"]], rest["next"]) == (["And?"], None)
    assert (first["requested_by"], first["answer_evidence"][0]["id"]) == ("tests", "E1")
    assert "hunter2" not in first["question"] + model.requests[1].last_text
    assert api.post(f"/api/runs/{parent.id}/rerun").json()["requested_by"] == "tests"


@pytest.mark.parametrize(("question", "entity"), [("Why is Web-API's disk full?", "web-api"), ("What broke?", None)])
def test_a_run_can_start_with_a_question_and_no_alarm_or_entity(system, model, api, question, entity):
    model.script(ANSWER)
    system.define(agent())
    system.send(*logs("web", broken=False), *logs("web-api"))
    api.post("/api/runs", json={"agent": "looker", "question": question})
    [run] = system.runs(status="concluded")
    assert (run.entity, run.outcome, run.requested_by, incidents.list_incidents().items) == (
        entity,
        "answer",
        "tests",
        [],
    )
    assert question in model.requests[0].first_text
    assert "disk is full" in model.requests[0].first_text
    assert asked(system, run, "And why?").answer
    assert "Name the entity" in error_of(api.post("/api/runs", json={"agent": "looker"}), 400)["message"]
