"""In a quiet trial nobody is sent anything. After it, only what still fires is announced."""

import os
import threading

import pytest

from roundsman.catalog import stored
from roundsman.delivery.message import Message
from roundsman.delivery.send import DeliveryError, refresh, reply_only, send
from roundsman.domain.values import now
from roundsman.incidents import records
from roundsman.runs import manual
from roundsman.settings import settings
from roundsman_cli.local.stack import LocalStack
from tests.support.mcp_server import LoopbackMcp
from tests.support.policies import Deployed
from tests.support.receiver import Answer, Receiver
from tests.support.scripted_model import call, turn
from tests.support.slack import CHANNEL, TOKEN, Slack
from tests.support.system import agent, alarm, finding

EMAIL = {"name": "email", "type": "sns"}
BOT = {"name": "chat", "type": "slack", "token": {"secret": "BOT"}, "channel": CHANNEL}


@pytest.fixture
def trial(system, model, clock):
    """`trial(False)` ends it, as an update of the stack would."""

    def switch(is_on):
        system.stack.wait_idle()
        os.environ["ROUNDSMAN_QUIET_TRIAL"] = str(is_on)  # The stack restores it.

    model.script(finding(headline="The disk is full", next_step="Grow it."))
    system.define(agent(), destinations=[EMAIL])
    switch(True)
    return switch


def subjects(stack):
    return [each["Subject"].removeprefix("[Roundsman] ") for each in stack.published]


def test_findings_limits_recoveries_and_tests_reach_nobody(trial, system, stack, api, later, monkeypatch):
    with Slack() as slack:
        monkeypatch.setattr("roundsman.delivery.slack_bot.API_URL", slack.api_url)
        monkeypatch.setenv("BOT", TOKEN)
        system.define(agent(daily_cap=1), destinations=[EMAIL, BOT])
        for event in (alarm("a"), alarm("b"), alarm("a", state="recovered"), alarm("b", state="recovered")):
            system.send(event)
            later(minutes=1)
        checks = [api.post(f"/api/checks/{subject}").json()["items"] for subject in ("trial", "destinations")]
        message = Message(id="1", time=now(), kind="test", agent="a", headline="Hello", link="")
        for attempt in (send, refresh, reply_only):
            with pytest.raises(DeliveryError, match="quiet trial"):
                attempt(message, stored.load().destinations[1], f"{CHANNEL}:1.2")
        assert all("Quiet trial" in api.get(path).text for path in ("/", "/runs", "/setup", "/runs/none"))

        trial(False)
        later(minutes=1)
        assert (stack.published, slack.requests) == ([], [])
    assert all(each["ok"] and "quiet trial" in each["detail"] for [each] in checks)
    assert [(bool(run.finding), run.deliveries) for run in system.runs(status="concluded")] == [(True, ())]
    assert "Quiet trial" not in api.get("/").text


def test_what_still_fires_is_announced_once_and_then_followed(trial, system, stack, api, later, incidents):
    for name in ("firing", "over", "handled"):
        system.send(alarm(name))
        later(minutes=1)
    system.send(alarm("over", state="recovered"))
    api.post(f"/api/incidents/{incidents()[2]['id']}/handled", json={})
    later(minutes=1)

    trial(False)
    later(minutes=1)
    later(minutes=1)
    assert subjects(stack) == ["rca: firing: The disk is full"]

    system.send(alarm("firing", state="recovered"), alarm("over"))  # The second is within its cooldown.
    later(minutes=1)
    later(minutes=1)
    assert sorted(each.rpartition(": The")[0] for each in subjects(stack)[1:]) == [
        "Recovered: firing: All alarms have recovered",
        "rca: over",
    ]


def test_many_that_still_fire_are_one_message_and_limits_are_announced_too(trial, system, stack, later, incidents):
    system.define(agent(daily_cap=6), destinations=[EMAIL])
    for name in "abcdefg":
        system.send(alarm(name))
        stack.wait_idle()
    later(minutes=1)

    trial(False)
    later(minutes=1)
    later(minutes=6)

    assert sorted(subjects(stack)) == [
        "Finding: looker: 6 incidents still firing at the end of the quiet trial",
        "Limit reached: g: Not investigated: looker has met its daily cap",
    ]
    assert not any(records.load(each["id"]).is_withheld for each in incidents())


def test_a_destination_that_is_down_when_the_trial_ends_is_tried_again(trial, system, later, monkeypatch):
    with Slack() as slack:
        monkeypatch.setattr("roundsman.delivery.slack_bot.API_URL", slack.api_url)
        monkeypatch.setenv("BOT", TOKEN)
        system.define(agent(), destinations=[BOT | {"match": {"entities": ["web"]}}])
        system.send(alarm("web"), alarm("other"))
        trial(False)
        slack.refusals = [Answer(502)]
        for _ in range(3):
            later(minutes=2)
        [[first]] = slack.threads()
    assert "rca: web" in first


def test_a_trial_that_begins_during_retries_fails_no_delivery(trial, system, stack, monkeypatch):
    def begin_trial(request):
        os.environ["ROUNDSMAN_QUIET_TRIAL"] = "true"
        return Answer(503)

    trial(False)
    with Receiver() as hook:
        hook.take = begin_trial
        monkeypatch.setenv("HOOK", hook.url)
        system.define(agent(), destinations=[{"name": "hook", "type": "slack", "url": {"secret": "HOOK"}}])
        system.send(alarm())
        [run] = system.runs()
    assert (settings().quiet_trial, run.deliveries) == (True, ())


def test_a_tool_that_writes_is_not_run(trial, system, model):
    model.script(turn(call("ops__search_logs", query="web"), call("ops__create_ticket", title="Down")), finding())
    with LoopbackMcp() as server:
        tools = ["search_logs", "create_ticket"]
        system.define(agent(mcp_servers=["ops"]), mcp_servers=[{"name": "ops", "url": server.url, "tools": tools}])
        system.send(alarm())
        system.runs()
    assert [name for name, _ in server.calls] == ["search_logs"]
    assert "quiet trial" in model.requests[1].last_results[1].text


def test_the_parameter_reaches_the_functions_and_silences_the_health_alarms():
    for value, is_on in (("true", True), ("false", False)):
        template = Deployed(QuietTrial=value)
        assert {template.get(each, "ActionsEnabled") for each in template.ids("AWS::CloudWatch::Alarm")} == {not is_on}
        assert bool(template.variables()["ROUNDSMAN_QUIET_TRIAL"]) == is_on
    with LocalStack(ticking=False, quiet_trial=True):
        assert settings().quiet_trial


@pytest.mark.parametrize("is_new_run_first", [True, False])
def test_an_announcement_that_meets_a_new_runs_delivery_is_one_message(trial, system, stack, clock, is_new_run_first):
    system.send(alarm())
    trial(False)
    publishing, other_is_done = threading.Event(), threading.Event()

    def invoke(function, event, call):
        is_second = function == "DeliverFunction" and ("lease" in event) == is_new_run_first
        if is_second:
            publishing.wait(5)
        try:
            return call()
        finally:
            if is_second:
                other_is_done.set()

    def request(service, operation, params, call):
        if operation == "Publish" and not publishing.is_set():
            publishing.set()
            other_is_done.wait(0.5)  # A sender that takes its turn is not done until this one is.
        return call()

    stack.around_invoke, stack.around_aws = invoke, request
    manual.rerun(system.runs()[0].id, by="tests")
    clock.advance(minutes=1)
    stack.tick(now())
    stack.wait_idle()
    assert subjects(stack) == ["rca: web: The disk is full"]
