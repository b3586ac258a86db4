"""Pushed events, in compressed batches, and the names of the entities that they came from.

A batch's sort key begins with the time of its last event, and no batch crosses the end of its stream's period. So one
range of keys holds every batch that overlaps a stretch of time, and a stretch that ends now reads nothing else.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from botocore.exceptions import ClientError

from roundsman.concurrency import map_concurrently
from roundsman.domain.values import digest, now
from roundsman.settings import settings, table_name
from roundsman.store.table import Condition, Item, Table, Write, is_live, pack, unpack

MAX_PACKED_BYTES = 390_000
"""DynamoDB takes items of 400 KB, keys and all."""

_WRITERS = 8
# A stream is one partition, which takes 1 MB a second. So DynamoDB throttles a large request for longer than the SDK
# retries. This is time for all that Lambda lets through, and ends before API Gateway's 30 seconds.
_RETRY_SECONDS = 20
_THROTTLED = ("ProvisionedThroughputExceededException", "ThrottlingException")
_ENTITIES = "entities"
_NAMES_PER_ITEM = 200


@dataclass(frozen=True)
class Stream:
    """Events of the kinds that are read together."""

    name: str
    period: timedelta

    def period_of(self, at: datetime) -> float:
        return at.timestamp() // self.period.total_seconds()

    def period_end(self, at: datetime) -> datetime:
        return datetime.fromtimestamp((self.period_of(at) + 1) * self.period.total_seconds(), UTC)


@dataclass(frozen=True)
class Batch:
    stream: Stream
    first: datetime
    last: datetime
    size: int
    """Unpacked."""
    packed: bytes
    key: str = ""
    """Its sort key, once it is stored."""


def save(batches: Sequence[Batch]) -> None:
    """Keys derive from the content, so saving the same batches again, after a failure or not, stores them once."""
    table, expires_at = _table(), now() + _retention()
    request = digest(*(batch.packed.hex() for batch in batches))
    writes = [
        table.put(
            f"events#{batch.stream.name}",
            f"{_key(batch.last)}#{request}#{position:05}",
            {"first": _key(batch.first), "size": batch.size, "packed": batch.packed, "expires_at": expires_at},
        )
        for position, batch in enumerate(batches)
    ]
    deadline = time.monotonic() + _RETRY_SECONDS
    map_concurrently(partial(_apply_by, deadline), writes, _WRITERS)


def _apply_by(deadline: float, write: Write) -> None:
    """No pause is needed here: the SDK has backed off before it raises."""
    while True:
        try:
            return write.apply()
        except ClientError as error:
            if error.response["Error"]["Code"] not in _THROTTLED or time.monotonic() > deadline:
                raise


def batches_ending(stream: Stream, start: datetime, end: datetime, *, newest_first: bool = False) -> Iterator[Batch]:
    """The batches whose last event is at or after `start` and before `end`, fetched as they are consumed."""
    keys = Condition(
        "pk = :pk AND sk BETWEEN :start AND :end",
        {":pk": f"events#{stream.name}", ":start": _key(start), ":end": _key(end)},
    )
    for item in filter(is_live, _table().query(keys, newest_first=newest_first)):
        last = datetime.fromisoformat(item["sk"].partition("#")[0])
        yield Batch(stream, datetime.fromisoformat(item["first"]), last, item["size"], item["packed"], item["sk"])


def note_entities(names: Iterable[str]) -> None:
    """List `names` for as long as events pushed today are kept."""
    table, today = _table(), now().replace(hour=0, minute=0, second=0, microsecond=0)
    new = sorted(set(names))
    # A single name, such as an alarm's, overwrites its own item. Listing for each would make a storm quadratic.
    if len(new) > 1:
        listed = table.query(Condition("pk = :pk AND sk >= :today", {":pk": _ENTITIES, ":today": _key(today)}))
        new = sorted(set(new) - _names(listed))
    for at in range(0, len(new), _NAMES_PER_ITEM):
        text = "\0".join(new[at : at + _NAMES_PER_ITEM])
        attributes = {"names": pack(text), "expires_at": today + timedelta(days=1) + _retention()}
        table.put(_ENTITIES, f"{_key(today)}#{digest(text)}", attributes).apply()


def entities() -> list[str]:
    return sorted(_names(_table().partition(_ENTITIES)))


def _names(items: Iterable[Item]) -> set[str]:
    return {name for item in filter(is_live, items) for name in unpack(item["names"]).split("\0")}


def _key(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="microseconds")


def _retention() -> timedelta:
    return timedelta(days=settings().event_retention_days)


def _table() -> Table:
    return Table(table_name("events"))
