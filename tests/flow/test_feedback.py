"""Rating a finding. One that was marked wrong is never again shown as a fact."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from roundsman.domain.values import now
from roundsman.incidents import records as incidents
from roundsman.runs import feedback, manual, memories, questions, records
from roundsman.runs.completion.messages import result_of
from roundsman.runs.incidents import membership
from roundsman.runs.transcript import read_transcript
from tests.support.scripted_model import conclude, say
from tests.support.slack import TOKEN, Slack
from tests.support.system import LOOK, agent, alarm, finding, logs
from tests.support.web import error_of, person, visitor, words

__all__ = ["person", "visitor"]

WRONG = "Cosmic rays flipped a bit"
ADVICE = "Shield the rack."
NOTHING = conclude(outcome="no_op", note="Nothing.")


@pytest.fixture
def run(system, model, clock):
    model.script(finding(headline=WRONG, next_step=ADVICE))
    return system.run()


def rate(api, run, **body):
    return api.post(f"/api/runs/{run.id}/feedback", json=body)


def all_that_the_model_saw(system, model, start):
    model.reset()
    model.script(LOOK, NOTHING)
    started = start()
    system.runs()
    transcript = read_transcript(started.id)
    return "\n".join([transcript.setup.opening, *(line.text for line in transcript.lines.values())])


def test_a_rating_is_added_to_changed_and_taken_back_and_a_bare_tap_erases_nothing(api, run):
    before = api.get(f"/api/incidents/{run.incident_id}").json()
    rate(api, run, correct=False, entity=" db ", note="A bad\nindex, password=hunter2")
    rate(api, run, correct=False, fix="Dropped it")
    given = rate(api, run, correct=False).json()["feedback"]
    assert given | {"time": None} == {
        "correct": False,
        "entity": "db",
        "note": "A bad index, password=[REDACTED]",
        "fix": "Dropped it",
        "by": "tests",
        "time": None,
    }
    incident = api.get(f"/api/incidents/{run.incident_id}").json()
    assert (incident["feedback"], incident["entity"]) == (given, "db")
    assert [entry["kind"] for entry in incident["history"]].count("rated") == 2
    assert api.get("/api/findings").json()["items"][0]["feedback"] == given

    changed = rate(api, run, correct=True).json()["feedback"]
    assert [changed[key] for key in ("correct", "entity", "note", "fix")] == [True, None, None, "Dropped it"]
    assert api.get("/api/memories").json()["items"][0]["cause"] == run.finding.headline
    assert given["note"] in str(api.get(f"/api/incidents/{run.incident_id}").json()["history"])
    assert rate(api, run, correct=True, fix="").json()["feedback"]["fix"] is None

    assert api.delete(f"/api/runs/{run.id}/feedback").json()["feedback"] is None
    assert api.get(f"/api/incidents/{run.incident_id}").json() | {"history": before["history"]} == before
    assert api.get("/api/memories").json()["items"] == []


def test_a_rating_that_cannot_be_stored_says_why(api, system, model, run):
    assert "correct" in str(error_of(rate(api, run, note="No verdict"), 400))
    assert "cause" in str(error_of(rate(api, run, correct=False, cause="Unknown field"), 400))
    assert "within 1,000" in error_of(rate(api, run, correct=False, note="x" * 1001), 400)["message"]
    error_of(api.post("/api/runs/none/feedback", json={"correct": True}), 404)
    model.script(NOTHING)
    quiet = manual.rerun(run.id)
    system.runs()
    assert "no finding to rate" in error_of(rate(api, quiet, correct=True), 409)["message"]
    assert records.load(run.id).run.feedback is None


def test_ratings_at_once_lose_nothing(run):
    texts = [{"entity": "db"}, {"note": "An index"}, {"note": "A lock"}, {"fix": "Dropped it"}, {}]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda given: feedback.rate(run.id, correct=False, by="ana", **given), texts))

    stored, incident = records.load(run.id).run.feedback, incidents.load(run.incident_id)
    assert (stored.entity, stored.fix, incident.feedback) == ("db", "Dropped it", stored)
    assert all(any(note in entry.text for entry in incident.history) for note in ("An index", "A lock"))
    assert [memory.account for memory in memories.list_memories(None, 9, None)[0]] == [stored.details]


def test_a_rating_that_overtakes_its_findings_delivery_still_reaches_the_incident(run):
    stale = records.load(run.id)
    incidents.update(run.incident_id, lambda it: it.but(finding=None, result=None, history=()))
    feedback.rate(run.id, correct=False, by="ana")

    membership.add_result(stale, result_of(stale.run))
    assert incidents.load(run.incident_id).result.headline == f"Marked wrong: {WRONG}"


def test_a_wrong_finding_leaves_every_later_view_of_the_evidence_even_if_its_memory_is_deleted(
    api, system, model, clock, run
):
    def views():
        query = {"entity": "web"}
        return {
            "a new run": all_that_the_model_saw(system, model, lambda: manual.start_run("looker", "web")),
            "a rerun": all_that_the_model_saw(system, model, lambda: manual.rerun(later.id)),
            "export": api.get(f"/api/runs/{later.id}/export").text,
            "brief": api.get("/api/brief", params=query).text,
            "timeline": api.get("/api/timeline", params=query).text,
        }

    clock.advance(minutes=5)
    model.script(NOTHING)
    later = manual.start_run("looker", "web")
    system.runs()
    rate(api, run, correct=False, note="A bad index")
    api.delete(f"/api/memories/{run.id}").raise_for_status()
    assert [name for name, text in views().items() if WRONG in text] == []

    api.delete(f"/api/runs/{run.id}/feedback")
    assert [name for name, text in views().items() if WRONG not in text] == []


def test_a_run_that_repeats_a_wrong_finding_does_not_make_it_a_fact_again(api, system, clock, run):
    rate(api, run, correct=False)
    clock.advance(minutes=5)
    manual.start_run("looker", "web")
    manual.rerun(run.id)
    system.runs()

    assert incidents.load(run.incident_id).finding.is_wrong
    assert WRONG not in api.get("/api/brief", params={"entity": "web"}).text


def test_a_wrong_finding_is_not_handed_over_again(system, model):
    model.script(finding(headline=WRONG))
    system.define(agent(handoffs=[{"verdict": "rca", "agent": "next"}]), agent("next", trigger=None))
    system.send(*logs(), alarm())
    first, second = system.runs()
    feedback.rate(first.id, correct=False, by="ana", note="A bad index")

    assert records.load(second.id).run.chain[0].headline == f"Marked wrong: {WRONG}"
    seen = all_that_the_model_saw(system, model, lambda: manual.rerun(second.id))
    assert (WRONG in seen, "A bad index" in seen) == (False, False)


def test_a_note_that_cites_a_wrong_finding_shows_it_as_wrong(person, api, system, model, clock, run):
    clock.advance(minutes=5)
    model.respond = lambda seen: finding(evidence=re.findall(rf"\[(E\d+)\].*{WRONG}", seen.first_text))
    later = manual.start_run("looker", "web")
    system.runs()
    cited = records.find(later.id).finding.evidence[0].id
    model.respond = lambda seen: say(f"As before [{cited}].")
    asked = questions.ask(later.id, "Why?", by="ana")
    system.runs()
    incident = f"/incidents/{records.find(later.id).incident_id}"
    pages = [f"/findings/{later.id}", "/explore/timeline?entity=web", incident]
    routes = ["/findings", "/runs", f"/runs/{asked.id}", incident, f"{incident}/questions", f"{incident}/postmortem"]

    def labels():
        texts = [*(words(person, path) for path in pages), *(api.get(f"/api{path}").text for path in routes)]
        return [set(re.findall(r"(Marked wrong: )?looker found", text)) for text in texts]

    feedback.rate(run.id, correct=False, by="ana")
    assert labels() == [{"Marked wrong: "}] * len(pages + routes)
    feedback.take_back(run.id, by="ana")
    assert labels() == [{""}] * len(pages + routes)


def test_a_question_is_told_which_findings_in_its_conversation_are_wrong(system, model, clock, run):
    feedback.rate(run.id, correct=True, by="ben")
    clock.advance(minutes=5)
    model.script(NOTHING)
    later = manual.start_run("looker", "web")
    system.runs()
    feedback.rate(run.id, correct=False, by="ana", note="A bad index")
    model.script("It was not.", "It was not.")

    questions.ask(run.id, "Was it DNS?", by="ana")
    system.runs()
    assert "marked your finding wrong" in model.requests[-1].last_text
    assert "A bad index" in model.requests[-1].last_text

    questions.ask(later.id, "Was it DNS?", by="ana")
    system.runs()
    lines = [line for line in read_transcript(later.id).lines.values() if WRONG in line.text]
    assert [line.kind for line in lines] == ["finding", "memory"]
    assert all(f"Disregard [{line.id}]" in model.requests[-1].last_text for line in lines)


def test_pages_and_mcp_show_a_wrong_finding_only_as_wrong(api, person, run):
    rate(api, run, correct=False, note="A *bad* index")
    pages = ["/", f"/incidents/{run.incident_id}", f"/findings/{run.id}", "/explore/timeline?entity=web"]
    for path in [*pages, "/runs", "/incidents", "/explore"]:
        text = words(person, path)
        assert text.count(WRONG) == text.count(f"Marked wrong: {WRONG}") > 0, path
        assert ADVICE not in text, path
        assert "A *bad* index" in text or path not in pages, path

    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_findings"}}
    answer = api.post("/mcp", json=call, headers={"accept": "application/json, text/event-stream"}).json()
    [listed] = json.loads(answer["result"]["content"][0]["text"])["items"]
    assert (listed["feedback"]["correct"], listed["feedback"]["note"]) == (False, "A *bad* index")


def test_a_thread_is_corrected_and_its_updates_do_not_repeat_a_wrong_finding(monkeypatch, system, model, later):
    with Slack() as slack:
        monkeypatch.setattr("roundsman.delivery.slack_bot.API_URL", slack.api_url)
        monkeypatch.setenv("BOT", TOKEN)
        model.script(finding(headline=WRONG, next_step=ADVICE))
        bot = {"name": "chat", "type": "slack", "token": {"secret": "BOT"}, "channel": "#ops"}
        system.define(agent(), destinations=[bot])
        system.send(*logs(), alarm())
        feedback.rate(system.runs()[0].id, correct=False, by="ana", note="A bad index")
        later(minutes=1)
        [[first]] = slack.threads()
        assert (f"Marked wrong: {WRONG}" in first, "A bad index" in first, ADVICE in first) == (True, True, False)

        system.send(alarm(state="recovered", time=now()))
        later(minutes=1)
        assert f"recovered: Marked wrong: {WRONG}" in slack.threads()[0][1]
