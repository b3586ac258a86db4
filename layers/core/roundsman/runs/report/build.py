"""Makes the report for a period."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import TypeVar

from roundsman.catalog import stored
from roundsman.domain.period import Period
from roundsman.domain.values import now
from roundsman.errors import UserError
from roundsman.runs.migration.progress import migrate
from roundsman.runs.report import figures
from roundsman.runs.report.history import RunRow, read_history
from roundsman.runs.report.schema import Interval, Report
from roundsman.settings import settings

T = TypeVar("T")

DEFAULT_DAYS = 30
_NOISIEST = 10
# A series has the shortest interval that gives at most this many bars, which are still 3 px wide on a phone.
_MAX_INTERVALS = 92
_INTERVALS = (timedelta(hours=1), timedelta(days=1), timedelta(weeks=1), timedelta(weeks=4))
_A_MONDAY = datetime(2001, 1, 1, tzinfo=UTC)
_TOLERANCE = timedelta(minutes=1)  # `since=90d` was worked out a moment ago, and is within a retention of 90 days.


def build_report(period: Period, project: str | None = None) -> Report:
    since, until, notes = _within_retention(period)
    if not migrate().finished_at:
        notes.append("An upgrade is still putting older runs in incidents, so the figures on incidents are too low.")
    history = read_history(since, until)
    runs = [run for run in history.runs if project in (None, run.project)]
    incidents = figures.timed(
        (each for each in history.incidents if not project or project in each.projects),
        [*history.runs, *history.other_runs],
    )
    logged, unlogged = (
        [row for row in rows if not project or project in row.firing.projects]
        for rows in (history.firings, figures.unlogged_firings(history))
    )
    if unlogged:
        notes.append(
            f"Firings up to {max(row.time for row in unlogged):%Y-%m-%d %H:%M} UTC are counted from the runs of an "
            "earlier version. One that was held counts for the alarm whose run held it."
        )
    firings = logged + unlogged
    if project and not (runs or incidents or firings):
        notes += _unless_project_exists(project)
    interval, edges = _edges(since, until)
    parts = zip(
        _split(runs, lambda run: run.started_at, edges),
        _split(incidents, lambda incident: incident.opened_at, edges),
        _split(firings, lambda firing: firing.time, edges),
        strict=True,
    )
    alarms, noisiest = figures.by_alarm(firings, runs, _NOISIEST)
    return Report(
        **dict(figures.figures_of(runs, incidents, firings)),
        since=since,
        until=until,
        project=project,
        notes=notes,
        agents=figures.by_agent(_under_current_names(runs)),
        alarms=alarms,
        noisiest_alarms=noisiest,
        interval=interval,
        series=[
            Interval(since=start, until=end, **dict(figures.figures_of(*part)))
            for (start, end), part in zip(pairwise(edges), parts, strict=True)
        ],
    )


def _within_retention(period: Period) -> tuple[datetime, datetime, list[str]]:
    """Some incidents outlive the retention and runs do not, so all figures stop at the same time."""
    at, days = now(), settings().run_retention_days
    kept_from, until = at - timedelta(days=days), min(period.until or at, at)
    since = period.since or max(until - timedelta(days=DEFAULT_DAYS), kept_from)
    kept = f"Runs are kept for {days} day{'s' * (days != 1)} (RunRetentionDays)"
    if until <= kept_from:
        raise UserError(
            f"{kept}, so nothing is left from before {kept_from:%Y-%m-%d %H:%M} UTC. Choose a later period."
        )
    if since >= until:
        raise UserError("That period has not begun yet. Choose an earlier `since`.")
    is_cut = since < kept_from - _TOLERANCE
    notes = [f"{kept}, so this report begins at {kept_from:%Y-%m-%d %H:%M} UTC, later than asked."] if is_cut else []
    return max(since, kept_from), until, notes


def _under_current_names(runs: Iterable[RunRow]) -> list[RunRow]:
    """So that a renamed agent has one row."""
    renamed = {old: agent.name for agent in stored.load().agents for old in agent.previous_names}
    return [run.model_copy(update={"agent": renamed[run.agent]}) if run.agent in renamed else run for run in runs]


def _unless_project_exists(project: str) -> list[str]:
    """So that a typo is not taken for a quiet month."""
    known = sorted({agent.project for agent in stored.load().agents})
    return [] if project in known else [f"No agent is in that project. The projects are: {', '.join(known) or 'none'}."]


def _edges(since: datetime, until: datetime) -> tuple[timedelta, list[datetime]]:
    interval = next((each for each in _INTERVALS if (until - since) / each <= _MAX_INTERVALS), _INTERVALS[-1])
    edges, edge = [since], since - (since - _A_MONDAY) % interval
    while (edge := edge + interval) < until:
        edges.append(edge)
    return interval, [*edges, until]


def _split(rows: Iterable[T], time_of: Callable[[T], datetime], edges: Sequence[datetime]) -> list[list[T]]:
    parts: list[list[T]] = [[] for _ in edges[1:]]
    inner = edges[1:-1]
    for row in rows:
        parts[bisect_right(inner, time_of(row))].append(row)
    return parts
