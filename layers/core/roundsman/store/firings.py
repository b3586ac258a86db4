"""A log of alarms' firings, in the limits table. An incident keeps only an alarm's latest, and most get no run."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from roundsman.settings import settings, table_name
from roundsman.store.runs import cursor_of
from roundsman.store.table import Condition, Item, Table, Write

_LOG = "firings"
_MARGIN = timedelta(days=1)  # So that no run outlives the firing that started it.


def add(time: datetime, alarm_id: str, record: str) -> Write:
    expires_at = time + settings().run_retention + _MARGIN
    return _table().put(_LOG, cursor_of(time, alarm_id), {"record": record, "expires_at": expires_at})


def between(since: datetime, until: datetime) -> Iterator[tuple[datetime, str]]:
    """Each one's time and record, oldest first."""
    values = {":pk": _LOG, ":low": cursor_of(since, ""), ":high": cursor_of(until, "")}
    items = _table().query(Condition("pk = :pk AND sk BETWEEN :low AND :high", values))
    return ((_time(item), item["record"]) for item in items)


def first_time() -> datetime | None:
    return next(map(_time, _table().query(Condition("pk = :pk", {":pk": _LOG}), page_size=1)), None)


def _time(item: Item) -> datetime:
    return datetime.fromtimestamp(int(item["sk"].partition("-")[0]) / 1e6, UTC)


def _table() -> Table:
    return Table(table_name("limits"))
