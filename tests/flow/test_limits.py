"""Cooldowns, the daily cap, the budget and storms."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from botocore.exceptions import ClientError

from roundsman.catalog import stored
from roundsman.domain.values import now
from roundsman.runs import manual
from roundsman.store import limits
from tests.support.scripted_model import conclude
from tests.support.system import agent, alarm

NO_OP = conclude(outcome="no_op")


@pytest.fixture(autouse=True)
def _quick_model(model):
    model.script(NO_OP)


def send_at_once(system, alarms):
    with ThreadPoolExecutor(16) as pool:
        return Counter(admission.result for [admission] in pool.map(system.send, alarms))


def endings(runs):
    return [run.reason or run.status for run in runs]


def test_a_trigger_starts_an_agent_once_per_cooldown_for_each_entity(system):
    system.define(agent())
    system.send(alarm("web"), alarm("web"), alarm("web", "latency"), alarm("db"))
    assert [(run.entity, run.held) for run in system.runs()] == [("web", 2), ("db", 0)]


def test_an_event_delivered_twice_is_one_firing_whether_it_started_a_run_or_was_held(system, clock):
    system.define(agent())
    events = [alarm(), alarm()]
    system.send(*events)
    clock.advance(minutes=6)
    assert [admission.result for admission in system.send(*events)] == ["repeat", "repeat"]
    assert [run.held for run in system.runs()] == [1]


def test_a_cooldown_goes_by_the_wall_clock_not_by_the_events_time(system, clock):
    system.define(agent())
    system.send(alarm(time=now() - timedelta(days=400)), alarm(time=now() + timedelta(hours=1)))
    assert len(system.runs()) == 1
    clock.advance(minutes=5)
    system.send(alarm())
    assert len(system.runs()) == 2


def test_only_enabled_agents_whose_trigger_matches_are_woken(system):
    system.define(agent(), agent("off", enabled=False), agent("idle", trigger=None), trigger={"alarms": ["prod-*"]})
    system.send(alarm("web", "prod-errors"), alarm("db", "test-errors"))
    assert [(run.agent, run.entity) for run in system.runs()] == [("looker", "web")]


def test_fifty_firings_at_once_for_one_entity_start_one_run(system):
    system.define(agent())
    alarms = [alarm(time=now() - timedelta(seconds=n)) for n in range(50)]
    assert send_at_once(system, alarms) == {"started": 1, "held": 49}
    assert [run.held for run in system.runs()] == [49]


def test_a_hundred_firings_from_sixteen_threads_on_the_default_cap_start_fifty_runs(system, stack):
    system.define(agent(model="builtin"), destinations=[{"name": "email", "type": "sns"}])
    assert send_at_once(system, [alarm(f"web-{n}") for n in range(100)]) == {"started": 50, "skipped": 50}
    assert Counter(endings(system.runs())) == {"concluded": 50, "daily_cap": 50}
    limited = [mail["Message"] for mail in stack.published if "daily cap" in mail["Message"]]
    assert 0 < len(limited) < 50


@pytest.mark.parametrize("variable", ["TARES_AGENT_DAILY_CAP", "ROUNDSMAN_AGENT_DAILY_CAP"])
def test_either_variable_sets_the_daily_cap_and_an_agents_own_wins(system, stack, monkeypatch, variable):
    with monkeypatch.context() as patch:
        patch.setenv(variable, "1")
        system.define(agent(max_rounds=24), agent("own", daily_cap=2))
        system.send(alarm("a"), alarm("b"), alarm("c"))
        stack.wait_idle()
    assert endings(system.runs(agent="looker")) == ["concluded", "daily_cap", "daily_cap"]
    assert endings(system.runs(agent="own")) == ["concluded", "concluded", "daily_cap"]


def test_a_firing_that_the_cap_refuses_starts_no_cooldown_and_uses_none_of_the_cap(system):
    system.define(agent(daily_cap=1))
    system.send(alarm("a"), alarm("b"))
    stored.apply({"agents": [{"name": "looker", "daily_cap": 2}]})
    system.send(alarm("b"))
    assert endings(system.runs()) == ["concluded", "daily_cap", "concluded"]


def test_the_cap_starts_anew_each_day(system, clock):
    system.define(agent(daily_cap=1))
    system.send(alarm("a"))
    clock.advance(days=1)
    system.send(alarm("b"))
    assert endings(system.runs()) == ["concluded", "concluded"]


def test_a_run_by_hand_skips_the_cooldown_and_counts_toward_the_cap(system):
    system.define(agent(daily_cap=2))
    system.send(alarm())
    manual.start_run("looker", "web")
    manual.start_run("looker", "web")
    assert endings(system.runs()) == ["concluded", "concluded", "daily_cap"]


@pytest.mark.parametrize(("budget", "started"), [(0.01, 1), (0.35, 3), (0.5, 5)])
def test_the_budget_holds_when_thirty_runs_start_at_once(system, model, budget, started):
    all_sent = threading.Event()
    model.respond = lambda seen: all_sent.wait(20) and NO_OP
    system.define(agent(daily_budget_usd=budget))
    assert send_at_once(system, [alarm(f"web-{n}") for n in range(30)])["started"] == started
    all_sent.set()
    runs = system.runs()
    assert endings(runs).count("budget") == 30 - started
    today = limits.read_day(now().date(), "looker")
    assert today.reserved_usd == 0
    assert today.spent_usd == pytest.approx(sum(run.cost_usd for run in runs), abs=1e-5)


def test_a_model_with_no_known_price_costs_the_estimate(system):
    assert system.run(model="openai-chat:homemade").cost_usd is None
    today = limits.read_day(now().date(), "looker")
    assert (today.committed_usd, today.spent_usd, today.unpriced_runs) == (0.10, 0, 1)


def test_transaction_conflicts_are_retried(system, stack):
    conflicts = [{"Code": "None"}, {"Code": "TransactionConflict"}]
    answers = [{"Error": {"Code": "TransactionCanceledException"}, "CancellationReasons": conflicts}] * 2

    def conflict(service, operation, params, send):
        if operation == "TransactWriteItems" and answers:
            raise ClientError(answers.pop(), operation)
        return send()

    stack.around_aws = conflict
    assert (system.run().status, answers) == ("concluded", [])


def test_a_flapping_alarm_is_damped(system, clock):
    system.define(agent())
    for _ in range(13):
        system.send(alarm())
        clock.advance(minutes=5)
    assert [run.held for run in system.runs()] == [0, 0, 0, 1, 3, 3]


def test_a_different_alarm_that_was_held_and_still_fires_gets_one_second_look(system, stack, clock):
    system.define(agent())
    system.send(alarm(), alarm(name="latency"), alarm(name="disk"), alarm(name="disk", state="recovered"))
    stack.tick()
    assert len(system.runs()) == 1
    for _ in range(2):
        clock.advance(minutes=5)
        stack.tick()
    assert [(run.started_by, run.alarm) for run in system.runs()] == [("alarm", "errors"), ("second_look", "latency")]


def test_the_same_alarm_held_again_gets_no_second_look(system, stack, clock):
    system.define(agent())
    system.send(alarm(), alarm())
    clock.advance(minutes=5)
    stack.tick()
    assert len(system.runs()) == 1


@pytest.mark.parametrize(("state", "expected"), [("firing", ["failed", "concluded"]), ("recovered", ["failed"])])
def test_a_failed_run_gets_a_second_look_if_its_alarm_still_fires(system, stack, model, clock, state, expected):
    model.fail_next(403)
    system.run()
    system.send(alarm(state=state))
    clock.advance(minutes=5)
    stack.tick()
    assert endings(system.runs()) == expected


def test_a_storm_of_unrelated_alarms_gets_one_run_for_each_entity_and_leaves_none_out(system, stack, api):
    all_sent = threading.Event()
    stack.around_invoke = lambda function, event, invoke: all_sent.wait(20) and invoke()
    results = send_at_once(system, [alarm(f"shop-{n % 12}", f"alarm-{n}") for n in range(30)])
    all_sent.set()

    assert results == {"started": 5, "held": 25}
    assert Counter(run.started_by for run in system.runs()) == {"alarm": 5, "storm": 7}
    incidents = api.get("/api/incidents").json()["items"]
    assert sum(len(incident["alarms"]) for incident in incidents) == 30
    assert all(incident["run_ids"] or incident["waiting_for"] == "cooldown" for incident in incidents)
