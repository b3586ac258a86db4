"""Incidents, in the runs table, where they share its indexes. What concerns them between runs is in the limits table:
alarm states, causes, the queue of incidents that are due attention, and the lease on working through it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from roundsman.domain.period import ALL_TIME, Period
from roundsman.domain.values import now
from roundsman.settings import settings, table_name
from roundsman.store import runs
from roundsman.store.table import IS_NEW, Condition, Item, Table, Write, is_live, pack, unpack

MAX_PACKED_BYTES = 280_000
"""With its summary, an incident of this size still fits DynamoDB's 400 KB."""
_ONLY = "-"
_QUEUE = "incidents due"
_LEASE = "incidents lease"
_MUTES = "mutes applied"
_RECOVERIES = "recoveries due"


@dataclass(frozen=True)
class Listing:
    opened_at: datetime
    status: str
    section: str | None
    summary: str
    """What lists read, from the indexes."""


@dataclass(frozen=True)
class Queued:
    incident_id: str
    due: datetime
    checked_under: str
    is_ungrouped: bool


def put(incident_id: str, version: int, record: str, listing: Listing | None) -> Write:
    """Fails unless `version` follows the one that is stored. An incident without a listing is in no list."""
    attributes = {"work": pack(record), "version": version, "expires_at": _expiry()}
    if listing:
        attributes |= {
            "record": listing.summary,
            "place": runs.cursor_of(listing.opened_at, incident_id),
            "by_time": "incidents",
            "by_state": f"incident#{listing.status}",
            "by_desk": listing.section and f"incident#{listing.section}",
        }
    return _runs().put(f"incident#{incident_id}", _ONLY, attributes, _follows(version))


def fits(record: str) -> bool:
    return len(record) <= MAX_PACKED_BYTES // 4 or len(pack(record)) <= MAX_PACKED_BYTES


def read(incident_id: str) -> str | None:
    item = _runs().get(f"incident#{incident_id}", _ONLY)
    return unpack(item["work"]) if item and is_live(item) else None


def newest(
    *, status: str | None, section: str | None, before: str | None, page_size: int | None, period: Period = ALL_TIME
) -> Iterator[runs.Row]:
    if section:
        return runs.newest_in("by_desk", f"incident#{section}", before, page_size, period)
    if status:
        return runs.newest_in("by_state", f"incident#{status}", before, page_size, period)
    return runs.newest_in("by_time", "incidents", before, page_size, period)


def put_alarm(alarm_id: str, version: int, record: str) -> Write:
    attributes = {"record": record, "version": version, "expires_at": _expiry()}
    return _limits().put(f"alarm state#{alarm_id}", _ONLY, attributes, _follows(version))


def read_alarm(alarm_id: str) -> str | None:
    item = _limits().get(f"alarm state#{alarm_id}", _ONLY)
    return item["record"] if item else None


def claim_cause(cause: str, incident_id: str, previous: str | None) -> Write:
    """Fails if another incident has claimed it since `previous` was read."""
    unchanged = Condition("incident_id = :previous", {":previous": previous}) if previous else IS_NEW
    return _limits().put(f"cause#{cause}", _ONLY, {"incident_id": incident_id, "expires_at": _expiry()}, unchanged)


def read_cause(cause: str) -> str | None:
    item = _limits().get(f"cause#{cause}", _ONLY)
    return item["incident_id"] if item else None


def enqueue(queued: Queued) -> Write:
    attributes = {"due": queued.due, "checked_under": queued.checked_under, "is_ungrouped": queued.is_ungrouped}
    return _limits().put(_QUEUE, queued.incident_id, attributes | {"expires_at": _expiry()})


def dequeue(incident_id: str) -> Write:
    return _limits().delete(_QUEUE, incident_id)


def queue() -> list[Queued]:
    return list(each_queued(page_size=None))


def each_queued(page_size: int | None) -> Iterator[Queued]:
    items = _limits().query(Condition("pk = :pk", {":pk": _QUEUE}), page_size=page_size)
    return map(_queued, filter(is_live, items))


def read_queued(incident_id: str) -> Queued | None:
    item = _limits().get(_QUEUE, incident_id)
    return _queued(item) if item and is_live(item) else None


def _queued(item: Item) -> Queued:
    return Queued(item["sk"], datetime.fromtimestamp(item["due"], UTC), item["checked_under"], item["is_ungrouped"])


def read_mutes_applied() -> str:
    """A digest of the mutes that were in force when the open incidents were last checked against them."""
    item = _limits().get(_MUTES, _ONLY)
    return item["applied"] if item else ""


def put_mutes_applied(applied: str) -> None:
    _limits().put(_MUTES, _ONLY, {"applied": applied}).apply()


def defer_recovery(alarm_id: str, version: int) -> Write:
    """`version` is that of the alarm's state, which is written in the same transaction."""
    return _limits().put(_RECOVERIES, alarm_id, {"version": version, "expires_at": _expiry()})


def deferred_recoveries() -> dict[str, int]:
    return {item["sk"]: item["version"] for item in _limits().partition(_RECOVERIES)}


def drop_recovery(alarm_id: str, version: int) -> None:
    """One that has been deferred again since is kept."""
    _limits().delete(_RECOVERIES, alarm_id, Condition("version = :read", {":read": version})).attempt()


def take_lease(holder: str, length: timedelta) -> bool:
    """False if another holds it. Its holder renews it by taking it again."""
    is_free = Condition(
        "attribute_not_exists(pk) OR holder = :holder OR held_until < :now", {":holder": holder, ":now": now()}
    )
    return _limits().put(_LEASE, _ONLY, {"holder": holder, "held_until": now() + length}, is_free).attempt()


def release_lease(holder: str) -> None:
    _limits().delete(_LEASE, _ONLY, Condition("holder = :holder", {":holder": holder})).attempt()


def _follows(version: int) -> Condition:
    return Condition("version = :before", {":before": version - 1}) if version > 1 else IS_NEW


def _expiry() -> datetime:
    return now() + settings().run_retention


def _runs() -> Table:
    return Table(table_name("runs"))


def _limits() -> Table:
    return Table(table_name("limits"))
