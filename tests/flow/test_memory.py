"""What people said of an earlier incident reaches later briefs on the same entities or errors."""

from dataclasses import replace

import pytest
from botocore.exceptions import ClientError

from roundsman.brief.build import BRIEF_LIMIT
from roundsman.domain.entities import Scope
from roundsman.runs import feedback, manual
from roundsman.runs.transcript import read_transcript
from roundsman.sources.files.formats import read_input
from roundsman.store import feedback as store
from roundsman_cli.incidents import brief_of
from tests.flow.test_snapshots import exported
from tests.support.system import agent, alarm, failing
from tests.support.web import error_of

PROD, STAGING = Scope(environment="prod"), Scope(environment="staging")
FULL = "could not extend file 1742: no space left on device"
ACCOUNT = "At fault: ledger-db. Cause: WAL archiving had stalled. Fix: Restarted the archiver."


@pytest.fixture
def incident(system, clock):
    """A run of the built-in analyst, an hour after the last."""
    system.define(agent(model="builtin"))

    def happen(entity="payments", error=FULL, scope=PROD):
        clock.advance(hours=1)
        system.send(*(replace(event, scope=scope) for event in [*failing(entity, error), alarm(entity)]))
        run = system.runs()[-1]
        system.send(alarm(entity, state="recovered", scope=scope))
        system.runs()
        return run

    return happen


def correct(run):
    texts = {"entity": "ledger-db", "note": "WAL archiving had stalled", "fix": "Restarted the archiver"}
    return feedback.rate(run.id, correct=False, by="ana", **texts)


def brief(run):
    return read_transcript(run.id).setup.brief


def recalled(run):
    return [line.text for line in brief(run).lines if line.kind == "memory"]


def test_a_brief_weeks_later_recalls_the_cause_and_fix_and_ranks_as_it_would_without(api, incident, clock):
    first = correct(incident())
    clock.advance(days=30)
    second = incident()

    assert recalled(second) == [f"a person's account of an earlier incident here, with the same error. {ACCOUNT}"]
    assert (second.finding.entity, "ledger-db" in second.finding.model_dump_json()) == ("payments", False)
    assert ACCOUNT in api.get("/api/brief", params={"entity": "payments"}).json()["text"]
    assert brief_of(read_input("run.jsonl", exported(api, second).encode())).text == brief(second).text

    api.delete(f"/api/memories/{first.id}").raise_for_status()
    error_of(api.delete(f"/api/memories/{first.id}"), 404)
    without = brief_of(read_input("run.jsonl", exported(api, second).encode()))
    assert (ACCOUNT in without.text, without.suspects) == (False, brief(second).suspects)


def test_only_the_same_entity_or_a_specific_error_in_the_same_environment_recalls_it(incident):
    correct(incident())
    correct(incident("search", "upstream request timed out after 30 seconds"))

    assert not recalled(incident(scope=STAGING))
    assert not recalled(incident("payments-v2", "upstream request timed out after 5 seconds"))
    [by_error] = recalled(incident("reports", FULL.replace("1742", "99")))
    [by_cause, _] = recalled(incident("ledger-db", "checksum mismatch in page 7"))
    assert '("error ' in by_error
    assert ("with the same error, on" in by_error, "incident here. At fault" in by_cause) == (True, True)


def test_a_rerun_is_told_neither_its_own_incidents_rating_nor_a_later_ones(system, incident, clock):
    first = incident()
    clock.advance(days=1)
    second = incident()
    relapse = incident()
    assert first.incident_id != second.incident_id == relapse.incident_id
    correct(second)

    reruns = [manual.rerun(run.id) for run in (first, second, relapse)]
    system.runs()
    assert [recalled(run) for run in reruns] == [[], [], []]

    feedback.rate(first.id, correct=True, by="ana", fix="Grew the disk")
    again = manual.rerun(second.id)
    system.runs()
    assert recalled(again)[0].endswith(f"Cause: {first.finding.headline}. Fix: Grew the disk.")


def test_memories_are_bounded_in_number_length_and_age(api, monkeypatch, incident, clock):
    monkeypatch.setattr(store, "MAX_MEMORIES", 3)
    runs = []
    for _ in range(4):
        clock.advance(days=1)
        runs.append(feedback.rate(incident().id, correct=False, by="ana", note="long " * 200, fix="wordy " * 160))

    first = api.get("/api/memories", params={"limit": 2, "entity": "PAY"}).json()
    rest = api.get("/api/memories", params={"cursor": first["next"]}).json()
    assert [each["id"] for each in first["items"] + rest["items"]] == [run.id for run in runs[:0:-1]]
    assert (len(recalled(runs[-1])), len(brief(runs[-1]).text) <= BRIEF_LIMIT) == (2, True)
    clock.advance(days=91)
    assert not recalled(incident())


def test_a_failure_to_read_ratings_fails_no_run_and_shows_no_earlier_finding(stack, incident):
    first = correct(incident())

    def throttle(service, operation, params, send):
        if operation == "Query" and params["ExpressionAttributeValues"].get(":pk", {}).get("S") in partitions:
            raise ClientError({"Error": {"Code": "ThrottlingException"}}, operation)
        return send()

    stack.around_aws, partitions = throttle, ("memories", "retractions")
    second = incident(error="checksum mismatch in page 7")
    assert (second.status, recalled(second), first.finding.headline in brief(second).text) == ("concluded", [], False)
