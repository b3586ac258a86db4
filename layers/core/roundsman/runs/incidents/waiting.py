"""The Group state: groups the alarms that got no run, and starts each run that an incident is owed and may now have."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import islice, takewhile
from typing import TypeVar

from roundsman.catalog import stored
from roundsman.catalog.schema import Catalog
from roundsman.domain.values import digest, now
from roundsman.incidents import records as incidents
from roundsman.incidents import recoveries, rules
from roundsman.incidents.alarm_state import AlarmState
from roundsman.incidents.causes import Diagnosis
from roundsman.incidents.incident import IncidentRecord, WaitingFor
from roundsman.incidents.keys import limits_digest
from roundsman.incidents.merging import merge
from roundsman.incidents.mutes import apply_mutes, mute_of_alarm
from roundsman.incidents.routing import woken_by
from roundsman.runs import executions, records
from roundsman.runs.admission import budget
from roundsman.runs.admission.admit import admit, held_until
from roundsman.runs.admission.alarms import record_start
from roundsman.runs.admission.firing import Firing, alarm_firing
from roundsman.runs.incidents import grouping, late_changes
from roundsman.runs.incidents.queue import due_incidents
from roundsman.store import incidents as store

T = TypeVar("T")

MAX_ALARMS = 60
"""In one run's focus. More would not fit a brief, which still shows the rest among the other alarms."""
# With a last read of 20 s and its ranking, this ends within the function's time. What is left is still due.
_GROUPING_SECONDS, _CHECKING_SECONDS, _STARTING_SECONDS = 45, 85, 105
# Grouping that keeps failing must not keep an alarm from its run.
_GIVE_UP_GROUPING = timedelta(minutes=15)
# A limit also gives way when runs end under their estimate, or are skipped.
_RECHECK_SOON, _RECHECK = timedelta(minutes=1), timedelta(minutes=15)


def group_and_start(lease: str) -> None:
    if not store.take_lease(lease, executions.LEASE):
        return
    started, catalog = time.monotonic(), stored.load()
    errors: list[Exception] = []

    def in_time(items: Iterable[T], seconds: float) -> Iterator[T]:
        return takewhile(lambda _: time.monotonic() - started < seconds, items)

    with _kept_in(errors):
        recoveries.apply_deferred()
    due, rechecks = [], []
    for incident in in_time(due_incidents(catalog), _GROUPING_SECONDS):
        with _kept_in(errors):
            if (incident := apply_mutes(incident, catalog)).waiting:
                due.append(incident)
            if incident.rechecks:
                rechecks.append(incident)
    ungrouped = [each for each in due if not each.is_grouped]
    overdue = {each.id for each in ungrouped if each.due and now() - each.due > _GIVE_UP_GROUPING}
    grouping.apply_diagnoses([(incident_id, Diagnosis()) for incident_id in overdue])
    for batch in in_time(grouping.batches(each for each in ungrouped if each.id not in overdue), _GROUPING_SECONDS):
        with _kept_in(errors):
            grouping.group(batch, catalog)

    latest = {each.id: each for each in incidents.find_each(incident.id for incident in due).values()}
    # If a limit leaves room for only some, the incidents with the most alarms go first.
    ready = sorted((each for each in latest.values() if each.is_grouped), key=lambda each: -each.firing_count)
    sharing: defaultdict[tuple[str, str], list[tuple[IncidentRecord, Firing]]] = defaultdict(list)
    for incident in in_time(ready, _CHECKING_SECONDS):
        with _kept_in(errors):
            for firing in _admissible(incident, catalog):
                sharing[firing.agent.id, firing.entity_key].append((incident, firing))
    for behind_one_cooldown in in_time(sharing.values(), _STARTING_SECONDS):
        with _kept_in(errors):
            _start(behind_one_cooldown, catalog)
    # Last, since an alarm that has had no run matters more. The next tick starts any run that these are owed.
    for incident in in_time(rechecks, _CHECKING_SECONDS):
        with _kept_in(errors):
            late_changes.recheck(incident, catalog)
    if errors:
        raise errors[0]


@contextmanager
def _kept_in(errors: list[Exception]) -> Iterator[None]:
    """One incident's failure must not hold up the others."""
    try:
        yield
    except Exception as error:
        errors.append(error)


def _admissible(incident: IncidentRecord, catalog: Catalog) -> Iterator[Firing]:
    """The runs that the incident is owed and that nothing holds back now. Of the others, it records what does."""
    for agent in incident.waiting:
        if not (firing := _firing(incident, agent, catalog)):
            incidents.update(incident.id, partial(rules.without_agent, agent=agent))
        elif until := _muted_until(firing, catalog):
            _wait(firing, "mute", until, catalog)
        elif not _must_wait(firing, catalog):
            yield firing


def _muted_until(firing: Firing, catalog: Catalog) -> datetime | None:
    """In an incident that is not muted as a whole, all the alarms that wake one agent may be."""
    mutes = [mute_of_alarm(alarm, catalog, now()) for alarm in firing.focus.alarms]
    return min(mute.until for mute in mutes if mute) if all(mutes) else None


def _start(candidates: list[tuple[IncidentRecord, Firing]], catalog: Catalog) -> None:
    """One run for an agent and entity. Its incidents with no known cause are investigated together, and so merged."""
    incident, firing = candidates[0]
    unexplained = [each.id for each, _ in candidates if not each.cause]
    if not incident.cause and len(unexplained) > 1 and not _must_wait(firing, catalog):
        incident = merge(unexplained)
        firing = _firing(incident, firing.agent.id, catalog) or firing
        candidates = [(incident, firing), *(pair for pair in candidates if pair[0].cause)]
    for incident, firing in candidates:
        if firing.agent.id not in incidents.load(incident.id).waiting or _must_wait(firing, catalog):
            continue
        admission = admit(firing)
        if admission.run_id == firing.id and (run := records.load(firing.id).run).status != "skipped":
            record_start(run, firing)
        else:  # Another firing got in first.
            _wait(firing, "cooldown", now() + _RECHECK_SOON, catalog)


def _firing(incident: IncidentRecord, agent_id: str, catalog: Catalog) -> Firing | None:
    """None if none of the incident's firing alarms wakes that agent any more."""
    states = filter(None, (incidents.find_alarm(alarm.id) for alarm in incident.firing))
    woken = (
        (state, agent, trigger)
        for state in states
        for agent, trigger in woken_by(state.latest, catalog)
        if agent.id == agent_id
    )
    if not (found := list(islice(woken, MAX_ALARMS))):
        return None
    # An alarm that flaps must not delay one that does not.
    found.sort(key=lambda each: each[0].runs[agent_id].count if agent_id in each[0].runs else 0)
    lead, agent, trigger = found[0]
    firing = alarm_firing(agent, trigger, [state.latest for state, _, _ in found], lead, incident.id)
    focus = firing.focus.model_copy(update=_window_until_now([state for state, _, _ in found]))
    return replace(
        firing,
        id=digest("waited", incident.id, agent_id, str(incident.version)),
        started_by="storm" if incident.waiting[agent_id].waiting_for == "grouping" else "second_look",
        focus=focus,
        cooldown=firing.cooldown and replace(firing.cooldown, storm_after=None),
    )


def _window_until_now(states: list[AlarmState]) -> dict[str, datetime]:
    """From the breach, however long the run has waited. The end is as much later than the alarms as the run is, which
    also holds when an old incident is replayed."""
    return {
        "since": min(state.latest.since or state.latest.time for state in states),
        "until": max(state.latest.time + (now() - state.received_at) for state in states),
    }


def _must_wait(firing: Firing, catalog: Catalog) -> bool:
    at = now()
    if until := held_until(firing, at):
        _wait(firing, "cooldown", until, catalog)
        return True
    today = budget.read_today(firing.agent)
    if limit := budget.limit_reached(firing.agent, today, spare_last_fifth=firing.spares_cap):
        midnight = (at + timedelta(days=1)).replace(hour=0, minute=0, second=0, microsecond=0)
        _wait(firing, limit, min(midnight, at + (_RECHECK_SOON if today.reserved_usd else _RECHECK)), catalog)
    return limit is not None


def _wait(firing: Firing, waiting_for: WaitingFor, until: datetime, catalog: Catalog) -> None:
    def waiting(latest: IncidentRecord) -> IncidentRecord:
        latest = rules.with_wait(latest, firing.agent.id, waiting_for, until, now(), name=firing.agent.name)
        return latest.but(checked_under=limits_digest(catalog))

    incidents.update(firing.incident_id or "", waiting)
