"""`roundsman doctor`, and replaying dead letters."""

import json
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from roundsman import aws
from roundsman.web.auth import tokens
from roundsman_cli import dead_letters
from roundsman_cli.client import Client
from roundsman_cli.main import app
from tests.support.alarm_payloads import StateChange
from tests.support.receiver import Receiver
from tests.support.system import BEDROCK, agent


@pytest.fixture
def doctor(stack):
    def run(*words):
        env = {"ROUNDSMAN_URL": stack.url, "ROUNDSMAN_TOKEN": tokens.issue("doctor", ["admin"])}
        done = CliRunner().invoke(app, ["doctor", "--json", *words], env=env, catch_exceptions=False)
        wrong = {check["name"]: check["detail"] for check in json.loads(done.stdout)["items"] if not check["ok"]}
        assert done.exit_code == bool(wrong)
        return wrong

    return run


def test_a_new_stack_is_well_and_its_destination_gets_a_test_message(doctor, stack):
    assert (doctor("--no-send"), stack.published) == ({}, [])
    assert doctor() == {}
    assert "test message" in stack.published[0]["Message"]


def test_each_fault_is_named_with_its_remedy(doctor, system, model, monkeypatch):
    model.script(403)
    with Receiver(404) as chat:
        monkeypatch.setenv("CHAT_URL", chat.url)
        system.define(
            agent(),
            entities=[{"name": "web", "log_groups": ["/no/such/group"]}],
            mcp_servers=[{"name": "ops", "url": chat.url, "tools": ["*"]}],
            destinations=[{"name": "chat", "type": "slack", "url": {"secret": "CHAT_URL"}}],
        )
        wrong = doctor()
    assert set(wrong) == {f"model {BEDROCK}", "evidence", "MCP ops", "destination chat"}
    assert "bedrock:InvokeModel" in wrong[f"model {BEDROCK}"]
    assert "CHAT_URL" in wrong["destination chat"]


def test_a_model_that_answers_only_until_its_subscription_fails_is_found(api, system, model):
    def check(name):
        system.define(agent(model=name))
        [found] = api.post("/api/checks/models").json()["items"]
        return found["ok"], found["detail"]

    profile = "bedrock:arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1"
    assert check(BEDROCK) == (True, "It answers.")
    assert model.control_plane.asked == ["anthropic.claude-sonnet-5-6"]
    model.control_plane.agreement = {"status": "ERROR", "errorMessage": "No payment method."}
    ok, detail = check(BEDROCK)
    assert (ok, "No payment method." in detail) == (False, True)
    model.control_plane.status = 403
    ok, detail = check(BEDROCK)
    assert (ok, "could not be checked" in detail) == (True, True)
    ok, detail = check(profile)
    assert (ok, "bedrock:GetInferenceProfile" in detail) == (False, True)


def test_a_schedule_that_the_tick_has_stopped_serving_is_found(doctor, system, stack, clock):
    agents = agent(model="builtin"), agent("timed", trigger="often", model="builtin")
    system.define(*agents, triggers=[{"name": "often", "every": "10m"}])
    assert doctor("--no-send") == {}, "It is new."
    clock.advance(minutes=5)
    assert set(doctor("--no-send")) == {"schedule of timed"}, "No tick has seen it."
    stack.tick(clock.now().astimezone())
    assert doctor("--no-send") == {}
    clock.ahead += timedelta(hours=1)
    assert set(doctor("--no-send")) == {"schedule of timed"}


def test_a_dead_letter_leaves_the_queue_only_once_the_stack_has_taken_it(system, stack):
    def break_dispatch(function, event, invoke):
        if function == "DispatchFunction":
            raise RuntimeError("down")
        return invoke()

    stack.around_invoke = break_dispatch
    event = StateChange().eventbridge()
    stack.put_event(event)
    stack.put_event(event | {"detail": {}})
    [queue] = aws.client("sqs").list_queues()["QueueUrls"]
    replayed = list(dead_letters.replay(queue, Client(stack.url, tokens.issue("replay", ["ingest"]))))
    assert sorted(bool(letter.error) for letter in replayed) == [False, True]
    assert (dead_letters.count(queue), len(system.runs())) == (1, 1)
