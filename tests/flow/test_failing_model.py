"""A model that fails, hangs or is slow, as the person who waits for it sees it."""

import io
import threading

import pytest
from rich.console import Console

from roundsman.models import timeouts
from roundsman.runs import questions, records
from roundsman.web.auth import tokens
from roundsman_cli.client import Client
from roundsman_cli.narrator import Narrator
from tests.support.scripted_model import Fault, say
from tests.support.system import BEDROCK, LOOK, agent, alarm, finding
from tests.support.web import person, visitor, words

__all__ = ["person", "visitor"]

LOCAL = "openai:qwen3:8b"
OUTAGE = Fault(503, "<b>Down</b> for repairs")


def hold_the_retry(model, reply):
    """The next call fails. Its retry sets the first event, and waits for the second."""
    retrying, release = threading.Event(), threading.Event()
    model.respond = lambda seen: (retrying.set(), release.wait(30), reply)[-1]
    model.fail_next(OUTAGE)
    return retrying, release


def test_the_last_error_is_shown_wherever_a_person_waits_until_the_model_answers(system, stack, model, api, person):
    retrying, release = hold_the_retry(model, finding())
    system.define(agent())
    [admission] = system.send(alarm())
    assert retrying.wait(30)
    run = api.get(f"/api/runs/{admission.run_id}").json()
    assert OUTAGE.message in run["model_error"]
    pages = [f"/runs/{run['id']}", f"/incidents/{run['incident_id']}", "/"]
    assert [page for page in pages if OUTAGE.message not in words(person, page)] == []

    terminal, client = Console(file=io.StringIO(), width=300), Client(stack.url, tokens.issue("cli", ["read"]))
    polls = iter([False, False])
    Narrator(client, terminal).follow_all(lambda: next(polls, True))
    assert terminal.file.getvalue().count(OUTAGE.message) == 1
    release.set()
    assert [(each.outcome, each.model_error) for each in system.runs()] == [("finding", None)]

    retrying, release = hold_the_retry(model, say("Yes."))
    questions.ask(run["id"], "Was it the disk?", by="ana")
    assert retrying.wait(30)
    assert OUTAGE.message in words(person, f"/findings/{run['id']}")
    release.set()
    assert system.runs()[-1].answer == "Yes."


@pytest.mark.parametrize(("name", "attempts"), [(BEDROCK, 2), (LOCAL, 3)])
def test_a_model_that_hangs_fails_its_run_after_few_attempts(system, model, monkeypatch, name, attempts):
    monkeypatch.setattr(timeouts, "CALL_SECONDS", 0.05)
    model.script("hang")
    run = system.run(model=name)
    assert (run.status, run.model_error) == ("failed", None)
    assert f"{attempts} attempts timed out" in run.error


def test_timeouts_are_counted_afresh_after_each_reply(system, model):
    answers = iter([504, LOOK, 408, finding()])
    model.respond = lambda seen: next(answers)
    run = system.run()
    assert (run.outcome, records.load(run.id).state.timeouts) == ("finding", 0)


def test_a_slow_model_gets_all_the_time_that_a_round_has(model):
    assert timeouts.attempt_seconds(BEDROCK, 2048) == (pytest.approx(61, abs=1), 200)
    assert timeouts.attempt_seconds(BEDROCK, 16_000) == (200, 200)
    assert timeouts.attempt_seconds(LOCAL, 160) == (200, 200, 200)
