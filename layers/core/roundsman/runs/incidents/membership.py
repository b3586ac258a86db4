"""A run's part in its incident: whether another run already has it, and what the run adds when it ends."""

from contextlib import suppress
from datetime import timedelta
from functools import partial

from roundsman.domain.entities import Entity, Scope
from roundsman.domain.values import digest, now
from roundsman.incidents import records as incidents
from roundsman.incidents import rules
from roundsman.incidents.incident import Assignment, IncidentRecord, Result, with_question_ids
from roundsman.incidents.keys import cause_key
from roundsman.incidents.merging import merge_by_cause
from roundsman.runs import cards, records
from roundsman.runs.admission.alarms import with_start
from roundsman.runs.checkpoint import Checkpoint
from roundsman.runs.incidents.queue import wait_for_grouping
from roundsman.runs.run import Run
from roundsman.store.table import ConditionFailedError

_SHORTEST_RETRY = timedelta(minutes=1)
# Not every sender reports recovery, so an alarm that is this old earns no more retries of a run that keeps failing.
_RETRIES_FOR = timedelta(days=2)


def add_run(run: Run) -> IncidentRecord | None:
    """Record a run on its incident, in case its admission did not get that far."""
    incident = incidents.find(run.incident_id) if run.incident_id else None
    if not incident or run.id in incident.run_ids:
        return incident
    return incidents.update(incident.id, partial(with_start, run), incident)


def is_taken_from(run: Run, incident: IncidentRecord) -> bool:
    """Whether another run of the same agent has the incident that the run's alarm has joined."""
    assigned = incident.assignments.get(run.agent_id)
    return run.gives_way_in(incident.id) and assigned is not None and assigned.run_id not in (None, run.id)


def add_result(checkpoint: Checkpoint, result: Result | None) -> tuple[Checkpoint, IncidentRecord | None]:
    """Record how a run ended, and return it and its incident as they then stand.

    `result` is None for a run that was skipped without telling anyone.
    """
    run = checkpoint.run
    incident = incidents.find(run.incident_id) if run.incident_id else None
    if not result:
        without = partial(rules.without_run, run_id=run.id, at=now())
        return checkpoint, incident and incidents.update(incident.id, without, incident)
    if not (incident or run.is_news):
        return checkpoint, None
    incident = incident or _opened_for(run)
    retry_at = max(checkpoint.state.spec.cooldown_until or now(), now() + _SHORTEST_RETRY)
    previous_names = checkpoint.state.spec.agent.previous_names

    def ended(latest: IncidentRecord) -> IncidentRecord:
        latest = _with_run(latest, run)
        latest = latest.but(suspects=latest.suspects or run.suspects)
        is_owed = run.is_woken_by_alarm or latest.assignments.get(run.agent_id, Assignment()).is_owed
        may_retry = run.status == "failed" and is_owed and now() - latest.last_fired_at < _RETRIES_FOR
        recorded = rules.with_result(
            latest, result, run.finding, retry_at if may_retry else None, now(), previous_names
        )
        recheck_at = checkpoint.state.changes_complete_at
        if recheck_at and recorded is not latest and _found_no_cause(run):
            return rules.with_recheck(recorded, run.agent_id, run.id, recheck_at)
        return recorded

    if run.finding and not incident.alarms:  # A scheduled or manual finding joins the incident with its cause.
        cause = cause_key(Entity(run.finding.entity, run.finding.scope or Scope()))
        incident = merge_by_cause(cause, [(incident.id, ended)])
    else:
        incident = incidents.update(incident.id, ended, incident)
    shown = cards.show_on_runs(incident)
    if run.is_news and run.is_woken_by_alarm and incident.cause and not (incident.notified or run.deliveries):
        ended_at = max((entry.time for entry in incident.history if entry.run_id == run.id), default=now())
        wait_for_grouping(ended_at)  # So that its first message names the rest of the storm.
        return records.load(run.id), incidents.load(incident.id)
    return shown.get(run.id) or records.load(run.id), incident


def _with_run(incident: IncidentRecord, run: Run) -> IncidentRecord:
    started = rules.with_run(incident, run.id, run.agent_id, run.project, run.started_at, name=run.agent)
    if not run.question:
        return started
    started = started.but(question_ids=with_question_ids(incident.question_ids, run.id))
    # A follow-up read old evidence, so it stands in for no run that is under way or still owed.
    assigned = incident.assignments.get(run.agent_id)
    is_pending = run.is_follow_up and assigned is not None and not assigned.has_ended
    return started.but(assignments=incident.assignments) if is_pending else started


def _found_no_cause(run: Run) -> bool:
    verdict = run.finding.verdict if run.finding else None
    is_unexplained = verdict == "inconclusive" or (
        verdict != "rca" and not any(each.is_likely for each in run.suspects)
    )
    return is_unexplained and run.is_woken_by_alarm and run.status in ("concluded", "exhausted")


def _opened_for(run: Run) -> IncidentRecord:
    incident = rules.opened(digest("incident", run.id), now()).but(entity=run.subject, scope=run.subject_scope)
    with suppress(ConditionFailedError):  # An earlier attempt opened it.
        incidents.commit(*incidents.saved(incident.but(is_grouped=True), None)[1])
    return incidents.load(incident.id)
