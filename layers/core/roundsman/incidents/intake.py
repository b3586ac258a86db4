"""Accepts alarms' events. One transaction stores an alarm's state and puts it in an incident, so it cannot be lost."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from roundsman.domain.events import Alarm
from roundsman.domain.values import digest, now
from roundsman.incidents import firings, records, recoveries, rules
from roundsman.incidents.alarm_state import AlarmState
from roundsman.incidents.incident import IncidentAlarm, IncidentRecord
from roundsman.incidents.keys import alarm_id
from roundsman.store import incidents as store
from roundsman.store.table import retry_if_overtaken

# An alarm takes up to six of a transaction's 100 writes: its state, its firing, and two incidents and queue entries.
_MAX_AT_ONCE = 16


@dataclass(frozen=True)
class Accepted:
    state: AlarmState
    incident: IncidentRecord | None
    """None if the alarm has never woken an agent."""
    is_deferred: bool = False
    """It is a recovery that the Group state has yet to apply to the incident."""
    is_new: bool = False
    """The event changed the alarm's state, so it is not one that was sent again."""


def in_batches(alarms: Iterable[Alarm]) -> Iterator[list[Alarm]]:
    """As many as `accept` takes, in order. An alarm is in a batch only once."""
    batch: dict[str, Alarm] = {}
    for alarm in alarms:
        if (key := alarm_id(alarm)) in batch or len(batch) == _MAX_AT_ONCE:
            yield list(batch.values())
            batch = {}
        batch[key] = alarm
    if batch:
        yield list(batch.values())


def accept(batch: Sequence[tuple[Alarm, Mapping[str, str]]]) -> list[Accepted]:
    """Each alarm comes with the agents that it wakes, and their projects. Safe to repeat."""
    return retry_if_overtaken(lambda: _accept(batch, now()))


def _accept(batch: Sequence[tuple[Alarm, Mapping[str, str]]], at: datetime) -> list[Accepted]:
    before = records.find_alarms(alarm_id(alarm) for alarm, _ in batch)
    found = records.find_each(state.incident_id for state in before.values() if state.incident_id)
    stored = {incident.id: incident for incident in found.values()}
    if len(batch) == 1 and (deferred := _defer_recovery(batch[0][0], before, found)):
        return [deferred]
    incidents, states, writes = dict(stored), {}, []
    for alarm, agents in batch:
        state = before.get(key := alarm_id(alarm))
        last = incidents[found[state.incident_id].id] if state and state.incident_id in found else None
        states[key], changed = _after(alarm, agents, state, last, at)
        incidents |= {incident.id: incident for incident in changed}
        if changed and alarm.state == "firing":
            writes.append(firings.logged(alarm, agents.values() or changed[-1].projects, changed[-1].id, at))

    new = {key: state for key, state in states.items() if state is not before.get(key)}
    writes += [records.saved_alarm(key, state) for key, state in new.items()]
    states |= {key: records.as_saved(state) for key, state in new.items()}
    for incident in list(incidents.values()):
        if incident is not stored.get(incident.id):
            incidents[incident.id], saved = records.saved(incident, stored.get(incident.id))
            writes += saved
    if writes:
        records.commit(*writes)
    by_id = incidents | {key: incidents[incident.id] for key, incident in found.items()}
    return [Accepted(state, by_id.get(state.incident_id or ""), is_new=key in new) for key, state in states.items()]


def _defer_recovery(
    alarm: Alarm, states: Mapping[str, AlarmState], found: Mapping[str, IncidentRecord]
) -> Accepted | None:
    before = states.get(key := alarm_id(alarm))
    if not (before and alarm.state == "recovered" and before.is_superseded_by(alarm)):
        return None
    incident = found.get(before.incident_id or "")
    if not incident or incident.firing_count <= recoveries.MAX_FIRING_APPLIED_AT_ONCE:
        return None
    state = before.after(alarm, now())
    records.commit(records.saved_alarm(key, state), store.defer_recovery(key, state.version))
    return Accepted(state, incident, is_deferred=True)


def _after(
    alarm: Alarm, agents: Mapping[str, str], before: AlarmState | None, last: IncidentRecord | None, at: datetime
) -> tuple[AlarmState, list[IncidentRecord]]:
    """The alarm's state after this event, and the incidents that it changes. `last` is the one that it was in."""
    key, is_firing = alarm_id(alarm), alarm.state == "firing"
    if not before or before.is_superseded_by(alarm):
        state = before.after(alarm, at) if before else AlarmState(latest=alarm, received_at=at)
    else:
        # A late firing changes no state. But an alarm that has no incident for it gets one: its recovery came first,
        # or it woke nobody when it was first sent.
        is_listed = last and (before.latest.state == "recovered" or any(each.id == key for each in last.firing))
        if is_listed or not (is_firing and agents):
            return before, []
        state = before

    if last and before:
        last = recoveries.with_state(last, key, before)
    changed = [last] if last else []
    if is_firing:
        changed = _with_firing(last, alarm if state.latest.state == "recovered" else state.latest, agents, state, at)
    if changed and state.latest.state == "recovered":
        changed[-1] = rules.with_recovery(changed[-1], key, state.latest.time, at)
    return state.model_copy(update={"incident_id": changed[-1].id if changed else None}), changed


def _with_firing(
    last: IncidentRecord | None, alarm: Alarm, agents: Mapping[str, str], state: AlarmState, at: datetime
) -> list[IncidentRecord]:
    """The alarm reopens its last incident, or opens its own. It also leaves an incident whose other alarms still fire,
    since its cause may be a new one: if it is not, grouping brings it back. The last of the result has the alarm."""
    key = alarm_id(alarm)
    member = IncidentAlarm(
        id=key,
        name=alarm.name,
        entity=alarm.entity,
        scope=alarm.scope,
        labels=alarm.labels or {},
        state="firing",
        fired_at=alarm.time,
    )
    firing = {each.id for each in last.firing} if last else set()
    # One that no longer wakes anyone opens no incident, but its own must not go on calling it recovered.
    if last and ((firing == {key} or not agents) if firing else rules.is_joinable(last, at)):
        return [rules.with_firing(last, member, agents, at)]
    if not agents:
        return []
    left = [rules.without_alarm(last, key)] if last and firing else []
    own = rules.opened(digest("incident", key, alarm.time.isoformat(), str(state.version)), at)
    return [*left, rules.with_firing(own, member, agents, at)]
