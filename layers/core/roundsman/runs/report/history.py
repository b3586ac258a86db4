"""Reads a period's runs, incidents and firings, and keeps only the fields that the report needs."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise
from typing import NamedTuple, TypeVar

from pydantic import AliasPath, Field

from roundsman.domain.entities import Scope
from roundsman.domain.period import Period
from roundsman.domain.values import Value
from roundsman.errors import UserError
from roundsman.incidents.firings import LoggedFiring
from roundsman.store import firings, incidents, runs
from roundsman.store.table import read_each

T = TypeVar("T")

READ_SECONDS = 20
"""The API has 29 s. A period that cannot be read in this time is refused, since part of it would give wrong figures."""
# A query's 1 MB pages come one after another, so a long period is read in parts at once.
CONCURRENT_READS = 8
_PART = timedelta(days=3)
_MAX_PARTS = 32


class RunRow(Value):
    """Fields of `Run`."""

    id: str
    agent: str
    project: str
    status: str
    started_by: str
    started_at: datetime
    cost_usd: float | None = 0.0
    found_at: datetime | None = Field(None, validation_alias=AliasPath("finding", "time"))
    is_right: bool | None = Field(None, validation_alias=AliasPath("feedback", "correct"))
    incident_id: str | None = None
    entity: str | None = None
    scope: Scope | None = None
    alarm: str | None = None
    alarm_at: datetime | None = None
    held: int = 0


class _AlarmRow(Value):
    fired_at: datetime


class IncidentRow(Value):
    """Fields of `Incident`."""

    id: str
    projects: tuple[str, ...]
    opened_at: datetime
    alarms: tuple[_AlarmRow, ...] = ()
    run_ids: tuple[str, ...] = ()


class FiringRow(NamedTuple):
    time: datetime
    firing: LoggedFiring
    number: int = 1


@dataclass(frozen=True)
class History:
    runs: list[RunRow]
    incidents: list[IncidentRow]
    firings: list[FiringRow]
    other_runs: list[RunRow]
    """Runs of these incidents that started outside the period."""
    firings_logged_from: datetime | None


def read_history(since: datetime, until: datetime) -> History:
    deadline = time.monotonic() + READ_SECONDS
    count = max(1, min(_MAX_PARTS, (until - since) // _PART))
    parts = list(pairwise([*(since + (until - since) / count * number for number in range(count)), until]))

    def in_time(row: T) -> T:
        if time.monotonic() > deadline:
            raise UserError(f"This period holds more than can be read in {READ_SECONDS} s. Choose a shorter one.")
        return row

    with ThreadPoolExecutor(CONCURRENT_READS) as pool:

        def submit(read: Callable[[datetime, datetime], Iterator[T]]) -> list[Future[list[T]]]:
            def read_part(start: datetime, end: datetime) -> list[T]:
                return list(map(in_time, read(start, end)))

            return [pool.submit(copy_context().run, read_part, start, end) for start, end in parts]

        reads = submit(_runs), submit(_incidents), submit(_firings)
    run_rows, incident_rows = _joined(reads[0]), _joined(reads[1])
    missing = {run_id for each in incident_rows for run_id in each.run_ids} - {run.id for run in run_rows}
    other_runs = read_each(lambda run_id: _run(in_time(run_id)), missing)
    return History(run_rows, incident_rows, _joined(reads[2]), list(other_runs.values()), firings.first_time())


def _joined(parts: list[Future[list[T]]]) -> list[T]:
    return [row for part in parts for row in part.result()]


def _runs(since: datetime, until: datetime) -> Iterator[RunRow]:
    rows = runs.newest_in("by_time", "all", None, None, Period(since, until))
    return map(_run_row, rows)


def _run(run_id: str) -> RunRow | None:
    return _run_row(row) if (row := runs.read(run_id)) else None


def _run_row(row: runs.Row) -> RunRow:
    run = RunRow.model_validate_json(row.record)
    return run.model_copy(update={"held": row.held}) if row.held else run


def _incidents(since: datetime, until: datetime) -> Iterator[IncidentRow]:
    rows = incidents.newest(status=None, section=None, before=None, page_size=None, period=Period(since, until))
    return (IncidentRow.model_validate_json(row.record) for row in rows)


def _firings(since: datetime, until: datetime) -> Iterator[FiringRow]:
    parse = cache(LoggedFiring.model_validate_json)  # A flapping alarm's firings share one record.
    return (FiringRow(at, parse(record)) for at, record in firings.between(since, until))
