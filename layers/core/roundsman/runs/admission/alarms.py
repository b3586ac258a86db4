"""Takes in events. Each alarm among them is put in an incident, and wakes the agents whose triggers match it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from roundsman.alarms.labels import bounded
from roundsman.catalog.schema import Agent, Catalog, Trigger
from roundsman.domain.events import MAX_ALARMS_AT_ONCE, TAGS_UNREAD, Alarm, Event
from roundsman.domain.values import now, shorten
from roundsman.errors import TooLargeError
from roundsman.incidents import records as incidents
from roundsman.incidents import rules
from roundsman.incidents.alarm_state import AlarmState
from roundsman.incidents.incident import Assignment, IncidentRecord
from roundsman.incidents.intake import Accepted, accept, in_batches
from roundsman.incidents.keys import alarm_id
from roundsman.incidents.mutes import apply_mutes, mute_of_alarm
from roundsman.incidents.routing import woken_by
from roundsman.redaction.events import redacted
from roundsman.runs import cards, executions
from roundsman.runs.admission.admit import Admission, admit_with_run
from roundsman.runs.admission.firing import Firing, alarm_firing, revision
from roundsman.runs.run import Run
from roundsman.sources.aws.alarm_tags import with_tags
from roundsman.sources.pushed import push
from roundsman.store import limits
from roundsman.store.table import ConditionFailedError

# A run keeps the messages of up to 60 alarms in one item. The timeline has them whole.
_MAX_MESSAGE = 1_000
_MAX_LABEL_CHARACTERS = 1_500
_MAX_EXPRESSION_BYTES = 1_000  # A longer one is looked up in Prometheus's rules.
# The API has 29 s. After this long a request's other alarms are only accepted, and the Group state starts their runs.
ADMISSION_SECONDS = 8


def receive(events: Sequence[Event], catalog: Catalog) -> list[Admission]:
    """Safe to repeat, in whole or after a crash part of the way."""
    alarms = alarms_among(events, catalog)
    evidence = filter(_is_evidence, events)
    push([replace(event, labels=None, expression=None) if isinstance(event, Alarm) else event for event in evidence])
    return wake(alarms, catalog)


def _is_evidence(event: Event) -> bool:
    """A deployment that succeeds is a recovery only if the one before it failed."""
    if not (isinstance(event, Alarm) and event.state == "recovered" and event.origin):
        return True
    if event.origin.event in (None, "health"):
        return True
    return any(state.latest.state == "firing" for state in incidents.find_alarms([alarm_id(event)]).values())


def alarms_among(events: Sequence[Event], catalog: Catalog) -> list[Alarm]:
    """Oldest first, and redacted and short, since runs keep them."""
    alarms = [event for event in events if isinstance(event, Alarm)]
    if len(alarms) > MAX_ALARMS_AT_ONCE:
        raise TooLargeError(f"That is {len(alarms)} alarms. Send at most {MAX_ALARMS_AT_ONCE} at a time.")
    # Labels that are cut or redacted below still tell alarms apart.
    alarms = [replace(alarm, id=alarm_id(alarm)) if alarm.labels else alarm for alarm in alarms]
    if matched := catalog.matched_labels():
        alarms = [with_tags(alarm) if alarm.state == "firing" else alarm for alarm in alarms]
    needed = {TAGS_UNREAD, *(key for key, _ in matched)}
    alarms = [replace(alarm, labels=bounded(alarm.labels or {}, _MAX_LABEL_CHARACTERS, needed)) for alarm in alarms]
    kept = []
    for given, safe in zip(alarms, redacted(alarms), strict=True):
        assert isinstance(safe, Alarm), "redaction keeps an event's type"
        # A value that the catalog spells out, such as an owner's address, is no secret, and must still match.
        labels = (safe.labels or {}) | dict(matched.intersection((given.labels or {}).items()))
        expression = safe.expression if len((safe.expression or "").encode()) <= _MAX_EXPRESSION_BYTES else None
        message = shorten(safe.message, _MAX_MESSAGE)
        kept.append(replace(safe, message=message, labels=labels or None, expression=expression))
    return sorted(kept, key=lambda alarm: alarm.time)


def wake(alarms: Sequence[Alarm], catalog: Catalog) -> list[Admission]:
    admissions: list[Admission] = []
    touched: dict[str, IncidentRecord] = {}
    deadline, has_deferred = time.monotonic() + ADMISSION_SECONDS, False
    for batch in in_batches(alarms):
        woken = [woken_by(alarm, catalog) if alarm.state == "firing" else [] for alarm in batch]
        projects = [{agent.id: agent.project for agent, _ in pairs} for pairs in woken]
        checked: dict[str, IncidentRecord] = {}  # For mutes, which takes a look at each of an incident's alarms.
        for alarm, pairs, accepted in zip(batch, woken, accept(list(zip(batch, projects, strict=True))), strict=True):
            has_deferred |= accepted.is_deferred
            if accepted.is_deferred or not (incident := accepted.incident):
                continue
            if incident.id not in checked and time.monotonic() < deadline:
                checked[incident.id] = apply_mutes(incident, catalog)
            incident = checked.get(incident.id, incident)
            for agent, trigger in [] if mute_of_alarm(alarm, catalog, now()) else pairs:
                admission = Admission("queued", "")
                if time.monotonic() < deadline:
                    admission, incident = _admit(alarm, accepted, incident, agent, trigger)
                admissions.append(admission)
            touched[incident.id] = incident
    if has_deferred or any(incident.due and incident.due <= now() for incident in touched.values()):
        executions.start_grouping(after_a_pause=True)
    for incident in touched.values():
        if incident.notify_at and time.monotonic() < deadline:  # The Notify state does the rest.
            cards.show_on_runs(incident)
    return admissions


def _admit(
    alarm: Alarm, accepted: Accepted, incident: IncidentRecord, agent: Agent, trigger: Trigger
) -> tuple[Admission, IncidentRecord]:
    state, assigned = accepted.state, incident.assignments.get(agent.id, Assignment())
    if state.latest.state == "firing" and assigned.waiting_for not in (None, "grouping"):
        alarm = state.latest  # An old firing that arrives late must not take the run that the present one is owed.
    firing = alarm_firing(agent, trigger, [alarm], state, state.incident_id or incident.id)
    if assigned.run_id and alarm.time == state.latest.time and now() - state.received_at > rules.ADMISSION_TIME:
        # It is sent again, and has had its run, perhaps from the queue.
        return Admission("repeat", limits.run_of_firing(firing.id) or assigned.run_id), incident
    admission, run = admit_with_run(firing, expect_new=accepted.is_new)
    if run:
        return admission, record_start(run, firing, (state, incident))
    return admission, _record_wait(admission, firing, incident)


def record_start(
    run: Run, firing: Firing, last_seen: tuple[AlarmState, IncidentRecord] | None = None
) -> IncidentRecord:
    """Count an alarm's new run, on its incident and toward its flapping.

    If the alarm's state and its incident are still as `last_seen`, that takes one request in place of four.
    """
    key = alarm_id(firing.focus.alarms[0])

    def counted(state: AlarmState) -> AlarmState:
        return state.with_run(firing.agent.id, revision(firing.agent), run.id, run.started_at)

    if last_seen:
        state, before = last_seen
        incident, writes = incidents.saved(with_start(run, before), before)
        with suppress(ConditionFailedError):
            incidents.commit(incidents.saved_alarm(key, counted(state)), *writes)
            return incident
    incidents.update_alarm(key, counted)
    return incidents.update(run.incident_id or "", partial(with_start, run))


def with_start(run: Run, incident: IncidentRecord) -> IncidentRecord:
    gives_way = run.gives_way_in(incident.id)
    return rules.with_run(
        incident, run.id, run.agent_id, run.project, run.started_at, name=run.agent, gives_way=gives_way
    )


def _record_wait(admission: Admission, firing: Firing, incident: IncidentRecord) -> IncidentRecord:
    """A firing that got no run is grouped first, since another incident's run may explain it."""
    if admission.result == "repeat" or firing.agent.id not in incident.waiting or incident.is_grouped:
        return incident
    return incidents.update(
        incident.id, lambda it: rules.with_wait(it, firing.agent.id, "grouping", now(), now()), incident
    )
