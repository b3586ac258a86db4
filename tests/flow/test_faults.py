"""Single faults and races, each brought about at the one moment that matters. tests/chaos mixes them at random."""

import random
import threading

import pytest
from botocore.exceptions import ClientError

from roundsman import aws
from roundsman.domain.values import now
from roundsman.runs import manual, records
from roundsman.runs.completion.deliver import deliver
from roundsman.runs.transcript import read_transcript
from roundsman.settings import settings
from roundsman.store import limits
from tests.support.mcp_server import LoopbackMcp
from tests.support.receiver import Receiver
from tests.support.scripted_model import call, conclude
from tests.support.system import LOOK, agent, alarm, finding

NO_OP = conclude(outcome="no_op")


class Pause:
    """Holds up the first who calls it, until it is released."""

    def __init__(self):
        self.reached, self.released = threading.Event(), threading.Event()

    def __call__(self):
        is_first = not self.reached.is_set()
        self.reached.set()
        return is_first and self.released.wait(20)


def today():
    return limits.read_day(now().date(), "looker")


def test_a_firing_is_remembered_for_longer_than_its_run_is_kept(system, stack, model):
    """Alertmanager repeats one firing for as long as it lasts, and a forgotten one would collide with its own run."""
    model.script(NO_OP)
    run = system.run()
    key = {"pk": {"S": f"firing#{run.id}"}, "sk": {"S": "-"}}
    mark = aws.client("dynamodb").get_item(TableName=settings().limits_table, Key=key)["Item"]
    assert int(mark["expires_at"]["N"]) > records.load(run.id).state.expires_at.timestamp() + 86400


def test_a_run_is_kept_for_as_long_as_it_holds_a_cooldown(system, model, clock, monkeypatch):
    model.script(NO_OP)
    with monkeypatch.context() as patch:
        patch.setenv("ROUNDSMAN_RUN_RETENTION_DAYS", "1")
        system.define(agent(), trigger={"cooldown": "7d"})
        system.send(alarm())
    system.runs()
    clock.advance(days=3)
    system.send(alarm())
    assert [run.held for run in system.runs()] == [1]


def test_a_storm_of_the_longest_alarms_fits_its_items(system, stack, model):
    model.script(NO_OP)
    noise, pause = random.Random(1), Pause()
    stack.around_invoke = lambda function, event, invoke: pause.released.wait(20) and invoke()
    system.define(agent(), trigger={"storm_after": 2})
    words = ["".join(chr(noise.randrange(0x4E00, 0x9FFF)) for _ in range(100_000)) for _ in range(5)]
    system.send(*(alarm(f"web-{n}", message=message) for n, message in enumerate(words)))
    pause.released.set()
    assert [run.outcome for run in system.runs()] == ["no_op"] * 5


def test_a_run_that_fails_after_its_cooldown_gets_its_second_look_though_another_alarm_had_one(
    system, stack, model, clock
):
    pause = Pause()
    model.respond = lambda seen: 403 if pause() else NO_OP
    system.define(agent())
    system.send(alarm(), alarm(name="latency"))
    pause.reached.wait(20)
    clock.advance(minutes=5)
    stack.tick()
    pause.released.set()
    stack.wait_idle()
    clock.advance(minutes=5)
    stack.tick()
    endings = [(run.alarm, run.status) for run in system.runs()]
    assert endings == [("errors", "failed"), ("latency", "concluded"), ("errors", "concluded")]


def test_a_crash_after_starting_a_waiting_run_does_not_start_it_twice(system, stack, model, clock):
    model.script(NO_OP)
    system.define(agent())
    system.send(alarm(), *(alarm(name=name) for name in ("disk", "latency", "memory")))

    def crash_after_a_start(service, operation, params, send):
        answer = send()
        if operation == "StartExecution" and "run_id" in params["input"]:
            raise ConnectionError("crashed")
        return answer

    system.runs()
    stack.around_aws = crash_after_a_start
    for _ in range(3):
        clock.advance(minutes=5)
        stack.tick()
        stack.wait_idle()
    assert [(run.started_by, run.held) for run in system.runs()] == [("alarm", 3), ("second_look", 0)]


def test_an_alert_of_the_same_name_on_another_entity_is_a_different_alarm(system, stack, model, clock):
    model.script(NO_OP)
    system.define(agent(), trigger={"storm_after": 2})
    system.send(alarm("a"), alarm("b"), alarm("c"))
    system.runs()
    clock.advance(minutes=3)
    system.send(alarm("d"), alarm("e"))
    clock.advance(minutes=2)
    system.send(alarm("d"))
    for _ in range(3):
        stack.tick()
        clock.advance(minutes=5)
    assert {name for run in system.runs() for name in read_transcript(run.id).setup.focus.entities} == set("abcde")


def test_a_second_look_that_cannot_be_admitted_holds_up_no_other(system, stack, model, clock):
    model.script(NO_OP)
    system.define(agent())
    system.send(*(alarm(entity, name) for entity in ("broken", "web") for name in ("errors", "latency")))
    system.runs()

    def refuse_one(service, operation, params, send):
        if operation == "TransactWriteItems" and "broken" in str(params):
            raise ClientError({"Error": {"Code": "ValidationException"}}, operation)
        return send()

    stack.around_aws = refuse_one
    clock.advance(minutes=5)
    stack.tick()
    assert [run.entity for run in system.runs() if run.started_by == "second_look"] == ["web"]


def test_a_recovery_shows_on_a_finding_whose_run_no_index_listed_yet(system, stack, model):
    model.script(finding())
    system.define(agent())
    pause = Pause()
    stack.around_invoke = lambda function, event, invoke: pause.released.wait(20) and invoke()
    working = stack.around_aws
    stack.around_aws = lambda service, operation, params, send: {"Items": []} if "IndexName" in params else send()
    system.send(alarm(), recovery := alarm(state="recovered"))
    stack.around_aws = working
    pause.released.set()
    assert [run.finding.recovered_at for run in system.runs()] == [recovery.time]


def test_a_reply_that_lands_after_its_run_was_aborted_and_settled_is_still_booked(system, stack, model):
    pause, landed = Pause(), threading.Event()
    model.respond = lambda seen: pause() and LOOK

    def note_the_landing(function, event, invoke):
        result = invoke()
        if function == "RoundFunction" and pause.released.is_set():
            landed.set()
        return result

    stack.around_invoke = note_the_landing
    system.define(agent())
    [admission] = system.send(alarm())
    pause.reached.wait(20)
    arn = settings().state_machine_arn.replace(":stateMachine:", ":execution:")
    aws.client("stepfunctions").stop_execution(executionArn=f"{arn}:{admission.run_id}-1")
    manual.cancel(admission.run_id)
    assert deliver(records.load(admission.run_id)).state.settled
    pause.released.set()
    landed.wait(20)
    stack.tick()
    [run] = system.runs()
    assert 0 < today().spent_usd == pytest.approx(run.cost_usd, abs=1e-6)


def test_a_run_that_is_let_go_keeps_none_of_the_budget_and_says_that_nobody_was_told(system, stack, model):
    def break_deliver(function, event, invoke):
        if function == "DeliverFunction":
            raise RuntimeError("down")
        return invoke()

    model.script(finding())
    stack.around_invoke = break_deliver
    system.define(agent(), destinations=[{"name": "email", "type": "sns"}])
    system.send(alarm())
    system.runs()
    for _ in range(6):
        stack.tick()
        [run] = system.runs()
    assert (run.outcome, records.list_unsettled(), today().reserved_usd) == ("finding", [], 0)
    assert [(delivery.destination, delivery.state) for delivery in run.deliveries] == [("email", "failed")]


def test_a_run_that_is_cancelled_while_the_model_thinks_makes_no_writing_call(system, model):
    def cancel_meanwhile(seen):
        manual.cancel(records.list_runs().items[0].id)
        return call("ops__create_ticket", title="web is down")

    model.respond = cancel_meanwhile
    with LoopbackMcp() as server:
        system.define(agent(mcp_servers=["ops"]), mcp_servers=[{"name": "ops", "url": server.url, "tools": ["cr*"]}])
        system.send(alarm())
        assert ([run.status for run in system.runs()], server.calls) == (["cancelled"], [])


def test_a_message_that_was_sent_stays_sent_when_a_duplicate_attempt_fails(system, model, monkeypatch):
    def let_a_duplicate_through_then_refuse(connection):
        deliver(records.load(records.list_runs().items[0].id))
        connection.write(b"HTTP/1.0 404 Not Found\r\n\r\n")

    model.script(finding())
    with Receiver(let_a_duplicate_through_then_refuse, 200) as chat:
        monkeypatch.setenv("CHAT_URL", chat.url)
        system.define(agent(), destinations=[{"name": "chat", "type": "slack", "url": {"secret": "CHAT_URL"}}])
        system.send(alarm())
        [run] = system.runs()
    assert [delivery.state for delivery in run.deliveries] == ["sent"]


def test_a_conflict_beside_a_failed_condition_is_tried_again_before_the_limit_is_blamed(system, stack, model):
    """The condition of a write that met a conflict is unknown, and might have held the firing."""
    model.script(NO_OP)
    system.define(agent())
    unused = [True]

    def conflict_once(service, operation, params, send):
        if operation == "TransactWriteItems" and unused and unused.pop():
            reasons = [{"Code": code} for code in ("None", "None", "TransactionConflict", "ConditionalCheckFailed")]
            error = {"Error": {"Code": "TransactionCanceledException"}, "CancellationReasons": reasons}
            raise ClientError(error, operation)
        return send()

    stack.around_aws = conflict_once
    assert [admission.result for admission in system.send(alarm())] == ["started"]
