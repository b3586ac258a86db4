"""The report's arithmetic. These functions are pure."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from math import ceil, fsum
from statistics import median
from typing import NamedTuple

from roundsman.domain.entities import Entity, Scope
from roundsman.incidents.firings import LoggedFiring
from roundsman.incidents.keys import entity_key
from roundsman.runs.records import kind_of
from roundsman.runs.report.history import FiringRow, History, IncidentRow, RunRow
from roundsman.runs.report.schema import AgentFigures, Figures, NoisyAlarm, RunFigures, TimeToFinding
from roundsman.runs.run import WOKEN_BY_ALARM


class TimedIncident(NamedTuple):
    opened_at: datetime
    seconds_to_finding: float | None


def figures_of(runs: Sequence[RunRow], incidents: Sequence[TimedIncident], firings: Iterable[FiringRow]) -> Figures:
    waits = sorted(each.seconds_to_finding for each in incidents if each.seconds_to_finding is not None)
    return Figures(
        **dict(_run_figures(runs)),
        incidents=len(incidents),
        time_to_finding=TimeToFinding(
            incidents=len(waits),
            median_seconds=round(median(waits), 3) if waits else None,
            p90_seconds=round(waits[ceil(len(waits) * 9 / 10) - 1], 3) if waits else None,
        ),
        firings=sum(each.number for each in firings),
    )


def by_agent(runs: Iterable[RunRow]) -> list[AgentFigures]:
    grouped = defaultdict(list)
    for run in runs:
        grouped[run.agent].append(run)
    agents = [AgentFigures(agent=agent, **dict(_run_figures(its_runs))) for agent, its_runs in grouped.items()]
    return sorted(agents, key=lambda each: (-(each.cost_usd or 0), -each.investigations, each.agent))


def _run_figures(runs: Sequence[RunRow]) -> RunFigures:
    kinds = Counter((kind_of(run.status, run.started_by), run.status == "exhausted") for run in runs)
    ratings = Counter(run.is_right for run in runs if run.found_at)
    rated = ratings[True] + ratings[False]
    unpriced = sum(run.cost_usd is None for run in runs)
    cost = round(fsum(run.cost_usd or 0 for run in runs), 6)
    return RunFigures(
        investigations=kinds["investigation", False] + kinds["investigation", True],
        exhausted=kinds["investigation", True],
        questions=kinds["question", False] + kinds["question", True],
        findings=ratings.total(),
        rated=rated,
        rated_right=ratings[True],
        share_right=ratings[True] / rated if rated else None,
        cost_usd=None if unpriced and not cost else cost,
        unpriced_runs=unpriced,
    )


def timed(incidents: Iterable[IncidentRow], runs: Iterable[RunRow]) -> list[TimedIncident]:
    """A run may still name an incident that was merged away, and an incident lists only its latest runs: both count."""
    by_id, by_incident = {}, defaultdict(list)
    for run in runs:
        by_id[run.id] = run
        by_incident[run.incident_id].append(run)
    return [
        TimedIncident(each.opened_at, _wait(each, [*by_incident[each.id], *filter(None, map(by_id.get, each.run_ids))]))
        for each in incidents
    ]


def _wait(incident: IncidentRow, runs: Sequence[RunRow]) -> float | None:
    """An alarm that fires again has a new `fired_at`, but its runs and `opened_at` still show when it first fired."""
    fired = [alarm.fired_at for alarm in incident.alarms] + [run.alarm_at for run in runs if run.alarm_at]
    found_at = min((run.found_at for run in runs if run.found_at), default=None)
    if not (fired and found_at):
        return None
    seconds = (found_at - min(incident.opened_at, *fired)).total_seconds()
    return seconds if seconds >= 0 else None  # A schedule or a person found it before any alarm fired.


def unlogged_firings(history: History) -> list[FiringRow]:
    """Version 0.1.0 kept no log of firings. Its runs show the one that started each, and how many it then held."""
    logged_from = history.firings_logged_from
    grouped = defaultdict(list)
    for run in history.runs:
        if run.started_by == "alarm" and (not logged_from or run.started_at < logged_from):
            grouped[run.alarm, run.entity, run.scope, run.alarm_at].append(run)  # One run for each agent that it woke.
    return [
        FiringRow(
            runs[0].started_at,
            LoggedFiring(
                alarm=alarm or "",
                entity=entity or "",
                scope=scope,
                projects=tuple(run.project for run in runs),
                incident_id=runs[0].incident_id,
            ),
            1 + max(run.held for run in runs),
        )
        for (alarm, entity, scope, _), runs in grouped.items()
    ]


def by_alarm(firings: Iterable[FiringRow], runs: Iterable[RunRow], limit: int) -> tuple[int, list[NoisyAlarm]]:
    """How many alarms fired, and the noisiest. Alerts that differ only in a label, such as the pod, are one alarm."""

    @cache
    def key(name: str | None, entity: str | None, scope: Scope | None) -> tuple[str, str]:
        return name or "", entity_key(Entity(entity or "", scope or Scope()))

    counts: Counter[tuple[str, str]] = Counter()
    latest = {}
    for _, firing, number in sorted(firings, key=lambda each: each.time):
        counts[alarm := key(firing.alarm, firing.entity, firing.scope)] += number
        latest[alarm] = firing
    started = Counter(
        key(run.alarm, run.entity, run.scope)
        for run in runs
        if run.started_by in WOKEN_BY_ALARM and run.status != "skipped"
    )
    return len(counts), [
        NoisyAlarm(
            name=latest[alarm].alarm,
            entity=latest[alarm].entity,
            scope=latest[alarm].scope,
            firings=counts[alarm],
            investigations=started[alarm],
            incident_id=latest[alarm].incident_id,
        )
        for alarm in sorted(counts, key=lambda alarm: (-counts[alarm], alarm))[:limit]
    ]
