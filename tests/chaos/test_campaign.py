"""The short campaign, and proof that it can fail."""

from dataclasses import replace

import pytest

from roundsman.incidents import rules
from roundsman.incidents.alarm_state import AlarmState
from roundsman.runs.loop import step
from roundsman.runs.tick import jobs as tick
from roundsman.store import limits
from tests.chaos import episode, saboteur
from tests.chaos.world import world


@pytest.fixture(scope="module")
def around():
    with world() as running:
        yield running


def test_nothing_is_lost_doubled_or_paid_for_twice_under_faults(around):
    audit = episode.play(around, seed=1, crashed_at={})
    assert audit.breaches == []
    assert len(audit.runs) >= 10
    assert {"crash before a write", "crash after a write", "conflict", "twice at once"} <= around.injected.keys()


def ask_again_at_every_try(patch):
    guarded = step._load_or_request_step

    def unguarded(transcript, setup):
        return guarded(replace(transcript, steps=transcript.steps[: transcript.checkpoint.state.step]), setup)

    patch.setattr(step, "_load_or_request_step", unguarded)


def repeat_writing_calls(patch):
    patch.setattr("roundsman.runs.loop.tool_calls._objection_to_writing", lambda transcript, is_first_try: None)


def settle_at_every_try(patch):
    settle, tries = limits.settle, iter(range(10**6))
    patch.setattr(limits, "settle", lambda run_id, *rest, **keys: settle(f"{run_id}-{next(tries)}", *rest, **keys))


def never_sweep(patch):
    patch.setattr(tick, "sweep_run", lambda run_id: None)


def drop_what_must_wait(patch):
    patch.setattr(rules, "with_wait", lambda incident, agent, *_: rules.without_agent(incident, agent))


def let_the_last_to_arrive_win(patch):
    patch.setattr(AlarmState, "is_superseded_by", lambda state, event: True)
    patch.setattr(episode, "LATE_SHARE", 0.5)


def keep_a_joined_run_under_the_cap(patch):
    settle = limits.settle
    patch.setattr(limits, "settle", lambda *amounts, uncount: settle(*amounts))


def never_work_through_the_queue(patch):
    patch.setattr(tick, "due_ids", lambda catalog: [])


def never_record_an_ending(patch):
    patch.setattr(rules, "with_result", lambda incident, *_: incident)


GUARDS_OUT = {
    "runs": {
        "no_stored_reply_is_paid_for_again": ask_again_at_every_try,
        "no_writing_call_is_repeated": repeat_writing_calls,
        "budgets_settle_exactly": settle_at_every_try,
        "every_run_has_ended": never_sweep,
    },
    "alarms": {
        "no_alarm_is_lost": drop_what_must_wait,
        "no_incident_is_recovered_while_an_alarm_fires": let_the_last_to_arrive_win,
    },
    "incidents": {
        "budgets_settle_exactly": keep_a_joined_run_under_the_cap,
        "every_wait_ends": never_work_through_the_queue,
        "no_incident_is_running_for_ever": never_record_an_ending,
    },
}


@pytest.mark.parametrize("part", GUARDS_OUT)
def test_with_its_guard_taken_out_each_invariant_breaks(around, monkeypatch, part):
    for take_out in GUARDS_OUT[part].values():
        take_out(monkeypatch)
    # Threads make a seed's course vary, so duplicates and tool calls are made common, and there are seeds to spare.
    if part == "runs":
        monkeypatch.setitem(saboteur.AT_TASKS, "twice at once", 90)
        monkeypatch.setattr("tests.chaos.world.TOOLS_WEIGHT", 100)
    unbroken = set(GUARDS_OUT[part])
    for seed in range(1, 30):
        breaches = episode.play(around, seed, {}, waves=2 if part == "runs" else 4).breaches
        unbroken -= {breach.partition(":")[0] for breach in breaches}
        if not unbroken:
            break
    assert not unbroken
