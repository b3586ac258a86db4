"""How an incident changes. These functions are pure: `records.update` stores what they return."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from roundsman.domain.entities import with_scope
from roundsman.domain.finding import Finding
from roundsman.incidents.incident import (
    LIMITS,
    Assignment,
    HistoryEntry,
    IncidentAlarm,
    IncidentRecord,
    IncidentStatus,
    Result,
    WaitingFor,
    with_question_ids,
)

# How long after its last news an incident still takes alarms. Later, the same cause is a new incident with a new run.
JOINABLE_FOR = timedelta(hours=6)
# Direct admission follows acceptance at once. If it has not by this time, its function crashed.
ADMISSION_TIME = timedelta(seconds=45)
_HISTORY_START, _HISTORY_END = 40, 160
_MAX_RUNS = 200
_WAITING_FOR = {"daily_cap": "the daily cap", "budget": "the daily budget", "cooldown": "a cooldown", "mute": "a mute"}


def is_joinable(incident: IncidentRecord, at: datetime) -> bool:
    return at - incident.updated_at <= JOINABLE_FOR or bool(incident.waiting)


def opened(incident_id: str, at: datetime) -> IncidentRecord:
    return IncidentRecord(id=incident_id, entity=None, projects=(), opened_at=at, updated_at=at)


def with_firing(
    incident: IncidentRecord, alarm: IncidentAlarm, agents: Mapping[str, str], at: datetime
) -> IncidentRecord:
    """`alarm` opens the incident, or is the only one of it that fires. `agents` gives each agent's project."""
    waiting = dict.fromkeys(agents, Assignment(waiting_for="grouping", until=at + ADMISSION_TIME))
    # An alarm that fires again without having recovered is the same trouble, which its last run still explains.
    is_repeat = bool(incident.firing)
    incident = incident.but(
        entity=incident.entity or alarm.entity,
        scope=incident.scope if incident.entity else alarm.scope,
        projects=tuple(dict.fromkeys([*incident.projects, *agents.values()])),
        alarms=tuple(({each.id: each for each in incident.alarms} | {alarm.id: alarm}).values()),
        assignments=waiting | incident.assignments if is_repeat else waiting,
        is_grouped=incident.is_grouped and is_repeat,
        fired_at=incident.fired_at if is_repeat else at,
        handled_at=None,
        updated_at=at,
    )
    return logged(incident, at, "fired", f"{alarm.name} fired on {with_scope(alarm.entity, alarm.scope)}.")


def with_recovery(incident: IncidentRecord, alarm_id: str, recovered_at: datetime, at: datetime) -> IncidentRecord:
    alarm = next((each for each in incident.firing if each.id == alarm_id), None)
    if not alarm:
        return incident
    recovered = alarm.model_copy(update={"state": "recovered", "recovered_at": recovered_at})
    incident = incident.but(alarms=tuple(recovered if each is alarm else each for each in incident.alarms))
    text = f"{alarm.name} recovered on {with_scope(alarm.entity, alarm.scope)}."
    return logged(incident.but(updated_at=at), at, "recovered", text)


def without_alarm(incident: IncidentRecord, alarm_id: str) -> IncidentRecord:
    return incident.but(alarms=tuple(alarm for alarm in incident.alarms if alarm.id != alarm_id))


def with_wait(
    incident: IncidentRecord, agent: str, waiting_for: WaitingFor, until: datetime, at: datetime, *, name: str = ""
) -> IncidentRecord:
    """Only an agent that owes it a run can wait. `agent` is its id, and `name` what the history calls it."""
    before = incident.waiting.get(agent)
    if not before:
        return incident
    incident = _assigned(incident, agent, Assignment(waiting_for=waiting_for, until=until))
    if waiting_for == before.waiting_for or waiting_for == "grouping":
        return incident
    incident = incident.but(notify_at=at) if waiting_for in LIMITS else incident
    return logged(incident, at, "waiting", f"{name or agent} is waiting for {_WAITING_FOR[waiting_for]}.")


def with_mute(
    incident: IncidentRecord, mute: str, until: datetime, at: datetime, by: str | None = None
) -> IncidentRecord:
    if (incident.muted_by, incident.muted_until) == (mute, until):
        return incident
    text = f"Muted by {by or mute} until {until:%Y-%m-%d %H:%M} UTC."
    return logged(incident.but(muted_by=mute, muted_until=until), at, "waiting", text)


def without_mute(incident: IncidentRecord, at: datetime, by: str | None = None) -> IncidentRecord:
    """If it still fires, it is treated as new: each agent owes it a run, whose finding is sent even if unchanged."""
    if not incident.muted_until:
        return incident.but(muted_by=None) if incident.firing else incident
    incident = incident.but(muted_until=None, notify_at=at if incident.notified else None)
    if incident.firing:
        owed = Assignment(waiting_for="grouping", until=at)
        incident = incident.but(
            muted_by=None,
            assignments={
                agent: each if each.run_id and not each.has_ended else owed
                for agent, each in incident.assignments.items()
            },
            notified={name: each.model_copy(update={"report": ""}) for name, each in incident.notified.items()},
        )
    return logged(
        incident, at, "reopened" if incident.firing else "waiting", f"Unmuted by {by}." if by else "The mute ended."
    )


def without_agent(incident: IncidentRecord, agent: str) -> IncidentRecord:
    return incident.but(assignments={name: each for name, each in incident.assignments.items() if name != agent})


def with_run(
    incident: IncidentRecord,
    run_id: str,
    agent: str,
    project: str,
    at: datetime,
    *,
    name: str = "",
    gives_way: bool = False,
) -> IncidentRecord:
    """The run began `at`. One that `gives_way` is not needed if the incident has another run of the same agent."""
    is_taken = gives_way and incident.assignments.get(agent, Assignment()).run_id
    if is_taken or run_id in incident.run_ids:
        return incident
    if at >= (incident.fired_at or at):
        before = incident.assignments.get(agent, Assignment())
        is_owed = before.is_owed or before.waiting_for is not None
        incident = _assigned(incident, agent, Assignment(run_id=run_id, is_owed=is_owed))
    incident = incident.but(
        run_ids=(*incident.run_ids, run_id)[-_MAX_RUNS:], projects=tuple(dict.fromkeys([*incident.projects, project]))
    )
    return logged(incident, at, "run_started", f"{name or agent} started.", run_id)


def without_run(incident: IncidentRecord, run_id: str, at: datetime) -> IncidentRecord:
    """For a run that was skipped, because another had the incident. If that one has since failed, a run is owed."""
    owed = Assignment(waiting_for="grouping", until=at)
    return incident.but(
        assignments={agent: owed if each.run_id == run_id else each for agent, each in incident.assignments.items()},
        run_ids=tuple(each for each in incident.run_ids if each != run_id),
        history=tuple(entry for entry in incident.history if entry.run_id != run_id),
    )


def with_result(
    incident: IncidentRecord,
    result: Result,
    finding: Finding | None,
    retry_at: datetime | None,
    at: datetime,
    previous_names: Collection[str] = (),
) -> IncidentRecord:
    """A run has ended. With `retry_at`, it failed, and its agent owes the incident another.

    `previous_names` are the agent's.
    """
    if any(entry.kind == "run_ended" and entry.run_id == result.run_id for entry in incident.history):
        return incident
    if agent := next((agent for agent, each in incident.assignments.items() if each.run_id == result.run_id), None):
        ended = Assignment(run_id=result.run_id, has_ended=True, dismissed_at=None if result.next_step else at)
        retry = Assignment(waiting_for="cooldown", until=retry_at)
        incident = _assigned(incident, agent, retry if retry_at else ended)
    if finding:
        # A person who handled the incident has not seen a different finding from a run that began afterwards.
        is_new = finding.digest() != (incident.finding and incident.finding.digest())
        if is_new and incident.handled_at and _started_at(incident, result.run_id) > incident.handled_at:
            incident = incident.but(handled_at=None)
        # A run that only repeats a wrong finding does not make it a fact again.
        if is_new or not (incident.finding and incident.finding.is_wrong):
            incident = incident.but(finding=finding, result=result, entity=finding.entity, scope=finding.scope)
    elif result.kind in ("failed", "exhausted") and _is_dismissal_outdated(incident):
        incident = incident.but(finding=None, result=result)
    elif not incident.finding and _replaces(result, incident.result, previous_names):
        incident = incident.but(result=result)
    # The headline of a failed or exhausted run already begins with its agent.
    text = result.headline if result.kind in ("failed", "exhausted") else f"{result.agent}: {result.headline}"
    return logged(incident.but(updated_at=at), at, "run_ended", text, result.run_id)


def _replaces(result: Result, shown: Result | None, previous_names: Collection[str]) -> bool:
    """An agent that has nothing to report has got over its own failure or limit, but not another agent's."""
    if shown is None or result.kind not in ("no_op", "cancelled"):
        return True
    return result.kind == "no_op" and shown.agent in (result.agent, *previous_names)


def _is_dismissal_outdated(incident: IncidentRecord) -> bool:
    """A finding that asked nobody to act says nothing of an alarm that fired after it."""
    finding = incident.finding
    return bool(finding and not finding.next_step and incident.firing and finding.time < incident.last_fired_at)


def with_recheck(incident: IncidentRecord, agent: str, run_id: str, recheck_at: datetime) -> IncidentRecord:
    assigned = incident.assignments.get(agent, Assignment())
    if assigned.run_id != run_id:
        return incident
    return _assigned(incident, agent, assigned.model_copy(update={"recheck_at": recheck_at}))


def rechecked(incident: IncidentRecord, agent: str, run_id: str, is_owed: bool, at: datetime) -> IncidentRecord:
    """If a late change was found, the agent owes it another run, under the usual cooldown and limits."""
    assigned = incident.assignments.get(agent, Assignment())
    if assigned.run_id != run_id:
        return incident
    if not is_owed:
        return _assigned(incident, agent, assigned.model_copy(update={"recheck_at": None}))
    incident = _assigned(incident, agent, Assignment(waiting_for="cooldown", until=at))
    return logged(incident, at, "waiting", f"CloudTrail delivered a related change late, so {agent} will run again.")


def with_handled(incident: IncidentRecord, handled: bool, at: datetime, by: str | None = None) -> IncidentRecord:
    if handled == (incident.handled_at is not None):
        return incident
    incident = incident.but(handled_at=at if handled else None)
    # Nobody is told of it. But if an alarm reopens a handled incident, that is a change for every destination.
    status = _status(incident)
    incident = incident.but(
        notified={name: each.model_copy(update={"status": status}) for name, each in incident.notified.items()}
    )
    kind, text = ("handled", "Marked as handled") if handled else ("reopened", "Reopened")
    return logged(incident, at, kind, f"{text} by {by}." if by else f"{text}.")


def merged(kept: IncidentRecord, other: IncidentRecord, at: datetime) -> IncidentRecord:
    """`other` has the same cause, and `kept` takes over its alarms and runs."""
    if other.firing and not other.muted_until:
        kept = without_mute(kept, at).but(muted_by=None)
    latest = max(kept, other, key=lambda each: each.finding.time.timestamp() if each.finding else 0)
    if kept.finding and other.finding and kept.finding.digest() == other.finding.digest():
        latest = next((each for each in (latest, kept, other) if each.finding and each.finding.is_wrong), latest)
    # A run that saw an incident before it recovered does not explain the other's alarms, which still fire.
    current = [each for each in (kept, other) if each.firing or not each.alarms]
    current = current if any(each.firing for each in current) else [kept, other]
    assignments = dict(current[0].assignments)
    for agent, theirs in current[-1].assignments.items():
        ours = assignments.get(agent)
        if not ours or _coverage(theirs, kept) > _coverage(ours, other):
            assignments[agent] = theirs
    has_other_finding = other.finding and other.finding.digest() != (kept.finding and kept.finding.digest())
    is_news = (other.firing or has_other_finding) and not other.handled_at
    told_of_both = {
        name: each.merged(other.notified[name]) for name, each in kept.notified.items() if name in other.notified
    }
    history = sorted([*kept.history, *other.history], key=lambda entry: entry.time)
    return kept.but(
        entity=latest.entity,
        scope=latest.scope,
        projects=tuple(dict.fromkeys([*kept.projects, *other.projects])),
        alarms=tuple({alarm.id: alarm for alarm in _firing_last(kept, other)}.values()),
        run_ids=tuple(dict.fromkeys([*kept.run_ids, *other.run_ids]))[-_MAX_RUNS:],
        question_ids=with_question_ids(kept.question_ids, *other.question_ids),
        suspects=kept.suspects or other.suspects,
        calls=tuple(dict.fromkeys([*kept.calls, *other.calls])),
        finding=latest.finding,
        result=latest.result or other.result,
        assignments=assignments,
        fired_at=min(filter(None, (each.fired_at for each in current)), default=None),
        notified=other.notified | kept.notified | told_of_both,
        notify_at=at if other.notify_at or other.result or other.notified or kept.result else kept.notify_at,
        is_withheld=kept.is_withheld or other.is_withheld,
        handled_at=None if is_news else kept.handled_at,
        updated_at=at,
        history=_trimmed(history),
    )


def summarised(incident: IncidentRecord, at: datetime) -> IncidentRecord:
    """With the fields that follow from the others brought up to date."""
    status, firing = _status(incident), incident.firing
    if status != incident.status:
        is_shown = bool(incident.run_ids or incident.notified or incident.limited)
        recoveries = incident.recoveries + (status == "recovered")
        incident = incident.but(status=status, recoveries=recoveries, notify_at=at if is_shown else None)
    has_other_alarms = (len(incident.alarms), len(firing)) != (incident.alarm_count, incident.firing_count)
    if has_other_alarms and any(each.shown for each in incident.notified.values()):
        incident = incident.but(notify_at=at)  # A Slack thread lists them, and each may have a PagerDuty incident.
    waits = sorted(incident.waiting.values(), key=lambda each: each.waiting_for not in LIMITS)
    wait = waits[0] if waits else Assignment()
    if incident.muted_until and status == "open":
        wait = Assignment(waiting_for="mute", until=incident.muted_until)
    return incident.but(
        feedback=incident.finding.feedback if incident.finding else None,
        alarm_count=len(incident.alarms),
        firing_count=len(firing),
        recovered_at=None if firing else max(filter(None, (a.recovered_at for a in incident.alarms)), default=None),
        running=any(each.run_id and not each.has_ended for each in incident.assignments.values()),
        waiting_for=wait.waiting_for,
        waiting_until=wait.until if wait.waiting_for in ("cooldown", "mute") else None,
    )


def _status(incident: IncidentRecord) -> IncidentStatus:
    if incident.handled_at:
        return "handled"
    return "recovered" if incident.alarms and not incident.firing else "open"


def _coverage(assignment: Assignment, joining: IncidentRecord) -> int:
    """A run is better than a wait, unless it found nothing to do before the joining incident's alarms fired."""
    if assignment.dismissed_at and assignment.dismissed_at < (joining.fired_at or joining.updated_at):
        return 0
    return 2 if assignment.run_id else 1


def _firing_last(*incidents: IncidentRecord) -> list[IncidentAlarm]:
    """An alarm that recovered in one incident may be firing in the other, and then it is firing."""
    alarms = [alarm for incident in incidents for alarm in incident.alarms]
    return [*alarms, *(alarm for alarm in alarms if alarm.state == "firing")]


def _assigned(incident: IncidentRecord, agent: str, assignment: Assignment) -> IncidentRecord:
    return incident.but(assignments=incident.assignments | {agent: assignment})


def _started_at(incident: IncidentRecord, run_id: str) -> datetime:
    return next((entry.time for entry in incident.history if entry.run_id == run_id), incident.opened_at)


def logged(incident: IncidentRecord, at: datetime, kind: str, text: str, run_id: str | None = None) -> IncidentRecord:
    entry = HistoryEntry.model_validate({"time": at, "kind": kind, "text": text, "run_id": run_id})
    return incident.but(history=_trimmed([*incident.history, entry]))


def _trimmed(history: list[HistoryEntry]) -> tuple[HistoryEntry, ...]:
    """A storm's history keeps how it began, and the latest."""
    return (*history[:_HISTORY_START], *history[_HISTORY_START:][-_HISTORY_END:])
