"""Each kind of condition, update, transaction and query that the store sends to DynamoDB."""

from datetime import timedelta
from itertools import product

import pytest

from roundsman.domain.values import now
from roundsman.store import catalog, events, grants, incidents, limits, runs, schedules
from roundsman.store.table import ConditionFailedError, transact

pytestmark = pytest.mark.usefixtures("backend")

NOW = now().replace(microsecond=0)
MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
TODAY = NOW.date()


def listing(minute=0, agent="a", entity="web", state="running"):
    return runs.Listing(NOW + minute * MINUTE, agent, entity, state, entity, None, state == "running")


def test_a_run_is_created_once_and_replaced_only_from_its_latest_version():
    create = runs.create("r", listing(), "new", "state", NOW + DAY)
    assert [create.attempt(), create.attempt()] == [True, False]
    assert [runs.count_held(run_id).attempt() for run_id in ("r", "r", "missing")] == [True, True, False]
    assert [row.record for row in runs.unsettled()] == ["new"]
    assert [runs.replace("r", 0, listing(state="done"), record, "") for record in ("won", "lost")] == [True, False]
    row = runs.read("r")
    assert (row.record, row.held, row.version) == ("won", 2, 1)
    assert not list(runs.unsettled())


def test_steps_are_written_once_and_read_in_order():
    added = [runs.add_step("r", number, text, NOW + DAY) for number, text in [(10, "c"), (2, "b"), (1, "a"), (2, "x")]]
    assert added == [True, True, True, False]
    assert runs.read_partition("r").steps == ["a", "b", "c"]


def test_every_list_of_runs_is_filtered_paged_and_newest_first():
    stored = list(enumerate(product("ab", ("web", "db"), ("running", "done"))))
    for minute, keys in stored:
        runs.create(f"r{minute}", listing(minute, *keys), str(minute), "", NOW + DAY).apply()
    runs.create("expired", listing(99), "99", "", NOW - DAY).apply()
    cursors = {None: len(stored), runs.read("r5").cursor: 5}
    scopes, states = [(None, None), ("a", None), (None, "db")], [[], ["done"], ["done", "running"]]
    for (agent, entity), wanted, before in product(scopes, states, cursors):
        rows = runs.newest(agents=[agent] if agent else [], entity=entity, states=wanted, before=before, page_size=3)
        assert [int(row.record) for row in rows] == [
            minute
            for minute, (its_agent, its_entity, state) in reversed(stored[: cursors[before]])
            if agent in (None, its_agent) and entity in (None, its_entity) and state in (wanted or [state])
        ]


def test_a_transaction_names_the_conditions_that_failed_and_writes_nothing():
    def admit(firing):
        transact(limits.mark_firing(firing, "r"), limits.reserve(TODAY, "a", 0.1, cap=2, max_committed_usd=1))

    admit("first")
    admit("second")
    for firing, failed in [("third", {1}), ("first", {0, 1})]:
        with pytest.raises(ConditionFailedError) as error:
            admit(firing)
        assert error.value.failed == failed
    assert (limits.run_of_firing("third"), limits.read_day(TODAY, "a").runs) == (None, 2)


def test_costs_add_up_exactly_and_are_booked_once():
    for estimate in (0.1, 0.2):
        limits.reserve(TODAY, "a", estimate, cap=9, max_committed_usd=0.1).apply()
    assert not limits.reserve(TODAY, "a", 0.1, cap=9, max_committed_usd=0.299999).attempt()
    for cost in (0.000007, 0.000007, 0.05):
        limits.settle("r", TODAY, "a", 0.1, cost)
    assert limits.read_days(TODAY) == {"a": limits.Day(runs=2, spent_usd=0.05, reserved_usd=0.2)}


def test_a_cooldown_and_the_catalog_are_replaced_only_by_whoever_read_the_latest():
    for revision in (0, 1):
        cooldown = limits.read_cooldown("web")
        assert [cooldown.replace(record, NOW).attempt() for record in ("won", "lost")] == [True, False]
        assert [catalog.write(document, revision) for document in ("won", "lost")] == [True, False]
    assert (limits.read_cooldown("web").record, catalog.read()) == ("won", (2, '"won"'))


def test_a_schedule_only_moves_forward():
    for at in (NOW, NOW - MINUTE):
        schedules.serve_schedule("hourly", at)
    assert schedules.schedules() == {"hourly": NOW}


def test_an_alarms_state_a_cause_and_the_lease_go_to_one_writer():
    assert [incidents.put_alarm("a", 1, record).attempt() for record in ("won", "lost")] == [True, False]
    assert [incidents.claim_cause("c", name, None).attempt() for name in ("won", "lost")] == [True, False]
    assert [incidents.take_lease(holder, MINUTE) for holder in ("won", "lost", "won")] == [True, False, True]
    incidents.release_lease("won")
    assert (incidents.read_alarm("a"), incidents.read_cause("c")) == ("won", "won")
    assert incidents.take_lease("next", MINUTE)


def test_batches_of_events_are_read_by_time_across_pages():
    stream = events.Stream("logs", DAY)
    times = [NOW + minute * MINUTE for minute in range(6)]
    events.save([events.Batch(stream, at, at, 1, b"x" * events.MAX_PACKED_BYTES) for at in times])
    assert [batch.last for batch in events.batches_ending(stream, times[1], times[5])] == times[1:5]


def test_expired_and_dropped_grants_are_not_read():
    for name, expires_at in [("forever", None), ("live", NOW + DAY), ("expired", NOW - DAY), ("dropped", None)]:
        grants.add("token", name, name, expires_at)
    grants.drop("token", "dropped")
    assert list(grants.read_all("token")) == ["forever", "live"]
