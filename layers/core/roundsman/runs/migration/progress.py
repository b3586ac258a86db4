"""Runs the migration, a few seconds at a time, from whichever function first needs its result.

Every step is safe to repeat, so callers need no lock. Once it has finished, a call costs one read.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from pydantic import ValidationError

from roundsman.catalog.schema import Catalog
from roundsman.domain.events import Alarm, Event
from roundsman.domain.values import digest, now
from roundsman.errors import NotFoundError
from roundsman.incidents.routing import triggered_agents
from roundsman.runs import records
from roundsman.runs.migration import adoption, matching
from roundsman.runs.run import Run
from roundsman.store import format1, limits
from roundsman.store import runs as runs_store
from roundsman.telemetry import logger, safe_traceback

# A person or a sender is waiting for a request. Nobody waits for the tick.
_REQUEST_SECONDS, _TICK_SECONDS = 3.0, 40.0
_PAGE = 100
# A stack's functions are not updated at the same instant, so an old one may have written behind the first pass.
_SECOND_PASS_AFTER = timedelta(minutes=15)


def migrate(seconds: float | None = None) -> format1.Progress:
    """Makes at least one step, and starts none after `seconds`."""
    progress = format1.read_progress()
    if progress.finished_at:
        return progress
    deadline = time.monotonic() + (_REQUEST_SECONDS if seconds is None else seconds)
    for cursor in _steps(progress.cursor):
        if time.monotonic() >= deadline:
            if cursor:
                format1.save_cursor(cursor)
            break
    else:
        format1.finish()
    return format1.read_progress()


def migrate_on_tick() -> None:
    progress = migrate(_TICK_SECONDS)
    is_due = progress.finished_at and now() - progress.finished_at > _SECOND_PASS_AFTER
    if is_due and progress.alarm_names and not progress.is_second_pass:
        format1.start_second_pass()


def migrate_before_receiving(events: Sequence[Event], catalog: Catalog) -> None:
    """So that each alarm among `events` meets the incident that format 1's record of it has become."""
    from roundsman.runs.admission.alarms import alarms_among  # Kept out of the tick's cold start.

    if not any(isinstance(event, Alarm) for event in events):
        return
    progress = migrate()
    if progress.finished_at and not progress.alarm_names:
        return
    for alarm in alarms_among(events, catalog):
        if not progress.finished_at:
            _migrate_out_of_turn(alarm, catalog)
        if not progress.finished_at or progress.has_alarm(alarm.name):
            matching.match(alarm, catalog)


def _steps(cursor: str | None) -> Iterator[str | None]:
    """Deferred alarms, and then the newest runs, are the likeliest to be still firing."""
    while deferred := format1.deferred(_PAGE):
        for key, record in deferred:
            with _skipping_unreadable():
                adoption.adopt_deferred(record)
            format1.drop_deferred(key)
            yield None
    for row in runs_store.newest(agents=(), entity=None, states=(), before=cursor, page_size=_PAGE):
        with _skipping_unreadable():
            adoption.adopt_run(Run.model_validate_json(row.record))
        yield row.cursor


def _migrate_out_of_turn(alarm: Alarm, catalog: Catalog) -> None:
    """The migration may not have reached this alarm's run. A recovery is left where it will look for one."""
    if alarm.state == "recovered":
        format1.save_alarm_state(alarm.name, alarm.entity, alarm.state, alarm.time)
        return
    for agent, _ in triggered_agents(catalog):
        firing_id = digest(agent.name, alarm.name, alarm.entity, f"{alarm.time.timestamp():.6f}")
        if run_id := limits.run_of_firing(firing_id):
            with _skipping_unreadable():
                adoption.adopt_run(records.load(run_id).run)


@contextmanager
def _skipping_unreadable() -> Iterator[None]:
    """One item that has just expired, or is damaged, must not stop the migration and every alarm behind it."""
    try:
        yield
    except (NotFoundError, ValidationError) as error:
        logger.warning("An item was not migrated", error=safe_traceback(error))
