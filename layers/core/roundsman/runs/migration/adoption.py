"""Puts format 1's runs and deferred alarms in incidents. Nobody is told: they have had their messages."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from roundsman.domain.events import Alarm
from roundsman.domain.focus import Focus
from roundsman.domain.values import Value, digest, now
from roundsman.errors import NotFoundError
from roundsman.incidents import records as incidents
from roundsman.incidents import rules
from roundsman.incidents.alarm_state import AlarmState
from roundsman.incidents.incident import Assignment, IncidentAlarm, IncidentRecord, Result
from roundsman.incidents.keys import alarm_id
from roundsman.runs import records
from roundsman.runs.checkpoint import Checkpoint
from roundsman.runs.migration.matching import Unmatched
from roundsman.runs.run import Run
from roundsman.store import format1
from roundsman.store.table import Write, retry_if_overtaken


class _Deferred(Value):
    agent: str
    run_id: str
    """The run whose cooldown it waits behind."""
    alarm: Alarm
    noted_at: datetime


class _Setup(Value):
    focus: Focus


def adopt_deferred(record: str) -> None:
    """If the alarm still fires, its agent owes it a run, which the queue starts when the cooldown allows."""
    deferred = _Deferred.model_validate_json(record)
    alarm, state = deferred.alarm, format1.alarm_state(deferred.alarm.name, deferred.alarm.entity)
    if not state or state[0] != "firing":
        return
    project = records.load(deferred.run_id).run.project
    incident_id = _incident_for(alarm)
    _add_alarm(incident_id, alarm, deferred.noted_at, None, deferred.run_id)

    def waiting(incident: IncidentRecord) -> IncidentRecord:
        owed = {deferred.agent: Assignment(waiting_for="grouping", until=now())}
        projects = tuple(dict.fromkeys([*incident.projects, project]))
        return incident.but(assignments=owed | incident.assignments, projects=projects)

    _update(incident_id, deferred.noted_at, waiting)


def adopt_run(run: Run) -> None:
    """A chain of runs shares the incident of its first. A run that format 2 would leave without one gets none."""
    if run.incident_id or run.question or (run.status == "skipped" and not run.announces_limit):
        return
    if not (run.is_woken_by_alarm or run.is_news or run.parent_id):
        return
    checkpoint = records.load(run.id)
    first = _first_of_chain(checkpoint)
    has_card = run.is_news and checkpoint.state.settled
    follows_card = first is not checkpoint and (first.run.is_news or first.run.incident_id)
    if checkpoint.run.incident_id or not (has_card or follows_card or first.run.is_woken_by_alarm):
        return
    incident_id = first.run.incident_id or _add_alarms_of(first)
    _update(incident_id, first.run.started_at, lambda incident: _with_run(incident, checkpoint))
    records.update(checkpoint, lambda latest: latest.with_run(incident_id=latest.run.incident_id or incident_id))


def _first_of_chain(checkpoint: Checkpoint) -> Checkpoint:
    with suppress(NotFoundError):  # The earlier runs have expired.
        while checkpoint.run.parent_id and not checkpoint.run.incident_id:
            checkpoint = records.load(checkpoint.run.parent_id)
    return checkpoint


def _add_alarms_of(checkpoint: Checkpoint) -> str:
    """Returns their incident's id."""
    run, alarms = checkpoint.run, checkpoint.state.spec.focus.alarms
    if not alarms:
        return digest("incident", run.id)
    if run.started_by == "storm" and (setup := format1.read_setup(run.id)):
        alarms = _Setup.model_validate_json(setup).focus.alarms
    incident_id = _incident_for(alarms[0])
    for alarm in alarms:
        state, since = format1.alarm_state(alarm.name, alarm.entity) or (None, alarm.time)
        # A run shows the recovery of its first alarm only, and keeps it after the alarm's state is forgotten.
        shown = run.recovered_at if alarm is alarms[0] else None
        recovered_at = shown or (since if state == "recovered" and since >= alarm.time else None)
        _add_alarm(incident_id, alarm, run.started_at, recovered_at, None if run.status == "skipped" else run.id)
    return incident_id


def _incident_for(alarm: Alarm) -> str:
    """All runs on one firing share an incident."""
    state = incidents.find_alarm(alarm_id(alarm))
    if state and state.incident_id and state.latest.state == "firing" and state.latest.time <= alarm.time:
        return state.incident_id
    return digest("migrated incident", alarm_id(alarm), alarm.time.isoformat())


def _add_alarm(incident_id: str, alarm: Alarm, at: datetime, recovered_at: datetime | None, run_id: str | None) -> None:
    """Runs are migrated newest first, so an alarm that has a state already belongs to a later incident."""
    key = alarm_id(alarm)

    def attempt() -> None:
        state, ended, writes = incidents.find_alarm(key), recovered_at, []
        if not state:
            latest = replace(alarm, state="recovered", time=ended) if ended else alarm
            state = AlarmState(latest=latest, received_at=at, incident_id=incident_id)
            record = Unmatched(alarm=alarm, run_id=run_id).model_dump_json(exclude_defaults=True)
            writes = [incidents.saved_alarm(key, state), *format1.add_unmatched(alarm.name, key, record)]
        elif state.latest.time > alarm.time:
            ended = ended or state.latest.time  # It has recovered, or it could not have fired again.
        elif not ended:
            return
        member = IncidentAlarm(id=key, name=alarm.name, entity=alarm.entity, state="firing", fired_at=alarm.time)

        def with_alarm(incident: IncidentRecord) -> IncidentRecord:
            if any((each.name, each.entity) == (alarm.name, alarm.entity) for each in incident.alarms):
                return incident
            changed = rules.with_firing(incident, member, {}, at)
            changed = rules.with_recovery(changed, key, ended, ended) if ended else changed
            return changed.but(assignments=incident.assignments, handled_at=incident.handled_at)

        _commit(incident_id, at, with_alarm, writes)

    retry_if_overtaken(attempt)


def _with_run(incident: IncidentRecord, checkpoint: Checkpoint) -> IncidentRecord:
    from roundsman.runs.completion.messages import result_of  # Imported here, since only an upgrade needs it.

    run = checkpoint.run
    if run.id in incident.run_ids:
        return incident
    changed = rules.with_run(incident, run.id, run.agent_id, run.project, run.started_at, name=run.agent)
    ended_at = run.started_at + timedelta(milliseconds=run.duration_ms or 0)
    # The result of a run that is not settled is added when it is delivered.
    if checkpoint.state.settled and (result := result_of(run)):
        changed = rules.with_result(changed, result, run.finding, None, ended_at)
        if incident.result and _weight(incident.result) >= _weight(result) and not _is_later(run, incident):
            changed = changed.but(
                **{name: getattr(incident, name) for name in ("finding", "result", "entity", "scope")}
            )
    handled_at = incident.handled_at
    if run.shelf:  # An incident is handled only if all of its cards were.
        is_first_card = not (incident.result and _weight(incident.result))
        is_handled = run.handled and not incident.waiting and (is_first_card or handled_at)
        handled_at = (handled_at or ended_at) if is_handled else None
    started = {entry.run_id: entry.time for entry in changed.history if entry.kind == "run_started"}
    return changed.but(
        entity=changed.entity or run.subject,
        suspects=incident.suspects or run.suspects,
        run_ids=tuple(sorted(changed.run_ids, key=lambda run_id: started.get(run_id, incident.opened_at))),
        assignments=changed.assignments | (incident.assignments if checkpoint.state.settled else {}),
        is_grouped=incident.is_grouped or not incident.waiting,
        handled_at=handled_at,
    )


def _weight(result: Result) -> int:
    """A finding outranks a failure, which outranks a run with nothing to report."""
    return {"finding": 2, "no_op": 0, "cancelled": 0}.get(result.kind, 1)


def _is_later(run: Run, incident: IncidentRecord) -> bool:
    return bool(run.finding and incident.finding and run.finding.time > incident.finding.time)


def _update(incident_id: str, at: datetime, change: Callable[[IncidentRecord], IncidentRecord]) -> None:
    retry_if_overtaken(lambda: _commit(incident_id, at, change, []))


def _commit(
    incident_id: str, at: datetime, change: Callable[[IncidentRecord], IncidentRecord], writes: list[Write]
) -> None:
    """Opens the incident as of `at`, if it is new. Its changes come in any order, and none of them is news."""
    before = incidents.find(incident_id)
    incident = before or rules.opened(incident_id, at)
    changed = rules.summarised(change(incident), at)
    changed = changed.but(
        notify_at=incident.notify_at,
        opened_at=min(incident.opened_at, at),
        updated_at=max(incident.updated_at, changed.updated_at),
        history=tuple(sorted(changed.history, key=lambda entry: entry.time)),
    )
    if writes or changed != before:
        incidents.commit(*writes, *incidents.saved(changed, before)[1])
