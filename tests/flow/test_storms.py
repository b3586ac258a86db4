"""Many alarms at once: each is accounted for, and each cause has one run and one message."""

import random
from types import SimpleNamespace

import pytest

from roundsman.domain.values import now
from roundsman.incidents import records
from roundsman.runs.completion import notify
from roundsman.sources.pushed import push
from roundsman.store import incidents as store
from tests.support import storms
from tests.support.alarm_payloads import StateChange, metric
from tests.support.shop_account import Shop
from tests.support.storms import CALLERS
from tests.support.system import agent, callers_of_a_broken_database

EMAIL = [{"name": "email", "type": "sns"}]


@pytest.fixture
def messages(monkeypatch):
    sent, send = [], notify.send
    monkeypatch.setattr(notify, "send", lambda message, *rest: sent.append(message) or send(message, *rest))
    return sent


def post(api, alerts):
    response = api.post("/api/alerts", json={"alerts": alerts})
    assert response.status_code < 300, response.text
    return response.json()["firings"]


def as_one_webhook(api, stack, events, alarms):
    push(events)
    post(api, [storms.alert(*each) for each in alarms])


def one_by_one(api, stack, events, alarms):
    push(events)
    for each in alarms:
        post(api, [storms.alert(*each)])


def from_cloudwatch(api, stack, events, alarms):
    """The evidence is in the account too: ECS services, their log groups and X-Ray's graph."""
    answers, around = {}, stack.around_aws
    Shop(events).serve(SimpleNamespace(answer=answers.__setitem__))

    def answering(service, operation, params, call):
        answer = answers.get(f"{service}.{operation}")
        if answer is None:
            return around(service, operation, params, call)
        return answer(**params) if callable(answer) else answer

    stack.around_aws = answering
    for service, name in alarms:
        watched = metric("AWS/ECS", "CPUUtilization", ClusterName="shop", ServiceName=service)
        stack.put_event(StateChange(name=name, metrics=[watched], time=now()).eventbridge())


@pytest.mark.parametrize("storm_after", [5, None])
@pytest.mark.parametrize("has_calls", [True, False])
@pytest.mark.parametrize("send", [as_one_webhook, one_by_one, from_cloudwatch])
def test_thirty_alarms_with_three_causes_are_three_incidents_and_three_messages_in_any_order(
    api, system, stack, messages, send, has_calls, storm_after
):
    system.define(agent(model="builtin"), trigger={"storm_after": storm_after}, destinations=EMAIL)
    events = [event for event in storms.evidence_of_thirty() if has_calls or event.type != "call"]
    alarms = storms.thirty_alarms()
    random.Random(f"{send.__name__} {has_calls} {storm_after}").shuffle(alarms)

    send(api, stack, events, alarms)

    investigated = [run for run in system.runs() if run.status != "skipped"]
    incidents = storms.all_incidents(api)
    assert sorted(each["alarm_count"] for each in incidents) == [3, 3, 24]
    assert len(storms.accounted_for(incidents)) == 30
    assert (len(investigated), len(stack.published)) == (3, 3)
    if send is as_one_webhook:
        assert sorted(len(message.alarms) for message in messages) == [3, 3, 24]


@pytest.mark.parametrize("one_cause", [True, False])
def test_a_request_that_runs_out_of_time_queues_its_alarms_and_each_is_accounted_for(
    api, system, stack, clock, monkeypatch, one_cause
):
    system.define(agent(model="builtin", daily_cap=3), destinations=EMAIL)
    services = [f"service-{n}" for n in range(45)]
    push(storms.evidence(services, one_cause=one_cause))
    alerts = [storms.alert(name) for name in services]
    with monkeypatch.context() as patch:
        patch.setattr("roundsman.runs.admission.alarms.ADMISSION_SECONDS", 0)
        assert [each["result"] for each in post(api, alerts)] == ["queued"] * 45
    clock.advance(minutes=1)
    stack.tick(now())

    runs, incidents = system.runs(), storms.all_incidents(api)
    assert (len(incidents), len(runs)) == ((1, 1) if one_cause else (45, 3))
    assert len(storms.accounted_for(incidents)) == len(set(storms.accounted_for(incidents))) == 45
    if one_cause:
        assert {(each["result"], each["run_id"]) for each in post(api, alerts)} == {("repeat", runs[0].id)}
        version = records.load(incidents[0]["id"]).version
        with monkeypatch.context() as patch:
            patch.setattr("roundsman.runs.executions.start_grouping", lambda after_a_pause: None)
            post(api, storms.resolved(alerts))
        incident = records.load(incidents[0]["id"])
        assert (incident.status, incident.version - version) == ("recovered", 3)  # One write for 20 alarms.


def test_alarms_that_a_full_incident_cannot_take_share_a_second(api, system, monkeypatch):
    monkeypatch.setattr("roundsman.store.incidents.fits", lambda record: record.count('"fired_at"') <= 7)
    system.define(agent(model="builtin"), trigger={"storm_after": 1})
    push(callers_of_a_broken_database(CALLERS))
    for services in (CALLERS[:5], CALLERS[5:]):
        post(api, [storms.alert(name) for name in services])
        system.runs()

    assert [each["alarm_count"] for each in storms.all_incidents(api)] == [3, 5]


@pytest.fixture
def large_incident(api, system):
    """The alerts of one incident of 30, and its id."""
    system.define(agent(model="builtin"), trigger={"storm_after": 1}, destinations=EMAIL)
    services = [f"service-{n}" for n in range(30)]
    push(storms.evidence(services, one_cause=True))
    post(api, alerts := [storms.alert(name) for name in services])
    system.runs()
    [incident] = storms.all_incidents(api)
    return alerts, incident["id"]


@pytest.mark.parametrize("relapses", [False, True])
def test_separate_recoveries_of_a_large_incident_are_applied_together(
    api, clock, large_incident, later, incidents, messages, monkeypatch, relapses
):
    alerts, incident_id = large_incident
    version = records.load(incident_id).version
    with monkeypatch.context() as patch:
        patch.setattr("roundsman.runs.executions.start_grouping", lambda after_a_pause: None)
        for each in storms.resolved(alerts):
            post(api, [each])
        assert records.load(incident_id).version == version
        if relapses:
            post(api, [storms.alert("service-3")])
    later(minutes=1)

    firing = [each["entity"] for incident in incidents() for each in incident["alarms"] if each["state"] == "firing"]
    assert firing == ["service-3"] * relapses
    assert relapses or [message.kind for message in messages] == ["recovered"]
    assert not store.deferred_recoveries()


def test_a_summary_of_a_large_incident_has_its_first_alarms_and_their_calls(api, large_incident):
    summary = api.get(f"/api/incidents/{large_incident[1]}", params={"summary": True}).json()
    assert (summary["alarm_count"], len(summary["alarms"])) == (30, 20)
    assert {caller for caller, _ in summary["calls"]} == {each["entity"] for each in summary["alarms"]}


def test_an_incident_that_recovers_before_its_limit_was_announced_is_still_mentioned(
    api, system, clock, incidents, later, messages
):
    system.define(agent(model="builtin", daily_cap=1), destinations=EMAIL)
    # One has the run. The next six use up the period's separate messages and its summary.
    for n in range(8):
        post(api, alerts := [storms.alert(f"service-{n}")])
        incidents()
    assert not any(each.entity == "service-7" for message in messages for each in message.alarms)

    post(api, storms.resolved(alerts))
    later(minutes=6)
    later(minutes=6)

    about = [message for message in messages if any(each.entity == "service-7" for each in message.alarms)]
    assert [message.kind for message in about] == ["recovered"]
