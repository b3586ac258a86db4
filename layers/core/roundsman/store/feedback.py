"""What ratings leave in the runs table, in a partition each: memories, and retractions of wrong findings."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

from roundsman.domain.memory import Memory
from roundsman.settings import table_name
from roundsman.store.runs import cursor_of
from roundsman.store.table import EXISTS, Condition, Table, Write, is_live, pack, unpack

MAX_MEMORIES = 500
"""Every brief reads them all, and this many fit in one response."""
_MEMORIES, _RETRACTIONS = "memories", "retractions"


def put_memory(memory: Memory) -> Write:
    attributes = {"body": pack(memory.model_dump_json(exclude_defaults=True)), "expires_at": memory.expires_at}
    return _table().put(_MEMORIES, memory.id, attributes)


def delete_memory(memory_id: str, *, must_exist: bool = False) -> Write:
    return _table().delete(_MEMORIES, memory_id, EXISTS if must_exist else None)


def memories() -> list[Memory]:
    """The latest incident first. There may briefly be more than `MAX_MEMORIES`, until a rating deletes the oldest."""
    items = islice(filter(is_live, _table().partition(_MEMORIES)), 2 * MAX_MEMORIES)
    found = (Memory.model_validate_json(unpack(item["body"])) for item in items)
    return sorted(found, key=position, reverse=True)


def position(memory: Memory) -> str:
    """Its sort key and cursor. A run and its rerun have the same time, and of those the later rating comes first."""
    return cursor_of(memory.time, cursor_of(memory.rated_at, memory.id))


def put_retraction(run_id: str, time: datetime, text_digest: str, expires_at: datetime) -> Write:
    attributes = {"found_at": time, "text_digest": text_digest, "expires_at": expires_at}
    return _table().put(_RETRACTIONS, cursor_of(time, run_id), attributes)


def delete_retraction(run_id: str, time: datetime) -> Write:
    return _table().delete(_RETRACTIONS, cursor_of(time, run_id))


def retractions(start: datetime, end: datetime) -> Iterator[tuple[datetime, str]]:
    """The time and text digest of each wrong finding in that range."""
    bounds = {":pk": _RETRACTIONS, ":start": cursor_of(start, ""), ":end": cursor_of(end, "~")}
    for item in _table().query(Condition("pk = :pk AND sk BETWEEN :start AND :end", bounds)):
        yield datetime.fromtimestamp(item["found_at"], UTC), item["text_digest"]


def _table() -> Table:
    return Table(table_name("runs"))
