"""The runs table. A run's partition holds the run itself, its setup, and one item for each step."""

import heapq
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from operator import attrgetter

from roundsman.domain.period import ALL_TIME, Period
from roundsman.domain.values import digest
from roundsman.errors import InvalidCursorError
from roundsman.settings import table_name
from roundsman.store.table import EXISTS, IS_NEW, Condition, Item, Table, Write, is_live, pack, unpack

_RUN, _SETUP, _STEP = "run", "setup", "step#"
_MAX_KEY_BYTES = 2048  # DynamoDB refuses a longer partition key, in an index too.
_CURSOR = re.compile(r"\d{17}-\w{1,64}", re.ASCII)
_CURSOR_OF_ROW = attrgetter("cursor")


@dataclass(frozen=True)
class Listing:
    """A run's index keys. Each list has an index, so a page costs the same however many runs are stored."""

    started_at: datetime
    agent: str
    entity: str | None
    state: str
    subject: str | None
    """The entity that the run ended up being about."""
    shelf: str | None
    unsettled: bool


@dataclass(frozen=True)
class Row:
    record: str
    """The `Run` as JSON, which is what lists show."""
    held: int
    cursor: str
    """The sort key of every index, which is also the pagination cursor."""
    version: int = 0
    run_state: str = ""
    """The run's `RunState`, which only its own steps need. Lists leave it out."""


@dataclass(frozen=True)
class Partition:
    row: Row | None
    setup: str | None
    steps: list[str]


def _table() -> Table:
    return Table(table_name("runs"))


def _attributes(run_id: str, listing: Listing, record: str, run_state: str) -> Item:
    return {
        "record": record,
        "work": pack(run_state),
        "place": cursor_of(listing.started_at, run_id),
        "by_time": "all",
        "by_agent": listing.agent,
        "by_entity": (listing.entity or listing.subject or "").lower() or None,
        "by_state": listing.state,
        "by_agent_state": _in_state(listing.state, listing.agent),
        "by_entity_state": listing.subject and _in_state(listing.state, listing.subject.lower()),
        "by_desk": listing.shelf,  # The Overview's sections.
        "by_unsettled": "all" if listing.unsettled else None,
    }


def cursor_of(time: datetime, item_id: str) -> str:
    return f"{_time_key(time)}-{item_id}"


def _time_key(time: datetime) -> str:
    """Sorts just before the cursor of every item of that time."""
    return f"{int(time.timestamp() * 1e6):017d}"


def _in_state(state: str, name: str) -> str:
    """An entity's name can reach the key size limit by itself, so an oversized key is hashed."""
    key = f"{state}#{name}"
    return key if len(key.encode()) <= _MAX_KEY_BYTES else f"{state}#{digest(name)}"


def _row(item: Item) -> Row:
    run_state = unpack(item["work"]) if "work" in item else ""
    return Row(item["record"], item.get("held", 0), item["place"], item.get("version", 0), run_state)


def create(run_id: str, listing: Listing, record: str, run_state: str, expires_at: datetime) -> Write:
    attributes = {**_attributes(run_id, listing, record, run_state), "version": 0, "expires_at": expires_at}
    return _table().put(run_id, _RUN, attributes, when=IS_NEW)


def replace(run_id: str, version: int, listing: Listing, record: str, run_state: str) -> bool:
    """False if the run has changed since it was read at `version`."""
    return replacement(run_id, version, listing, record, run_state).attempt()


def replacement(run_id: str, version: int, listing: Listing, record: str, run_state: str) -> Write:
    attributes = {**_attributes(run_id, listing, record, run_state), "version": version + 1}
    unchanged = Condition("version = :version", {":version": version})
    return _table().update(run_id, _RUN, attributes, when=unchanged)


def count_held(run_id: str) -> Write:
    return _table().update(run_id, _RUN, add={"held": 1}, when=EXISTS)


def add_setup(run_id: str, setup: str, expires_at: datetime) -> bool:
    """False if one is stored already."""
    return _table().put(run_id, _SETUP, {"body": pack(setup), "expires_at": expires_at}, when=IS_NEW).attempt()


def add_step(run_id: str, number: int, step: str, expires_at: datetime) -> bool:
    """False if that step is stored already."""
    attributes = {"body": pack(step), "expires_at": expires_at}
    return _table().put(run_id, f"{_STEP}{number:03d}", attributes, when=IS_NEW).attempt()


def read(run_id: str) -> Row | None:
    item = _table().get(run_id, _RUN)
    return _row(item) if item and is_live(item) else None


def read_partition(run_id: str) -> Partition:
    items = {item["sk"]: item for item in _table().partition(run_id) if is_live(item)}
    return Partition(
        row=_row(items[_RUN]) if _RUN in items else None,
        setup=unpack(items[_SETUP]["body"]) if _SETUP in items else None,
        steps=[unpack(item["body"]) for sk, item in items.items() if sk.startswith(_STEP)],
    )


def newest(
    *,
    agents: Collection[str],
    entity: str | None,
    states: Collection[str],
    before: str | None,
    page_size: int,
    subject_only: bool = False,
    period: Period = ALL_TIME,
) -> Iterator[Row]:
    """Runs, newest first. There is no index of agent and entity together: given both, this goes by entity alone.

    An entity's runs are those whose subject it is and, unless `subject_only`, those that it woke. With "finding" among
    `states`, the latter come in every state, for the caller to filter.
    """
    if entity:
        keys = _entity_keys(entity, states, subject_only)
    elif agents and states:
        keys = [("by_agent_state", _in_state(state, agent)) for agent in agents for state in states]
    elif agents:
        keys = [("by_agent", agent) for agent in agents]
    else:
        keys = [("by_state", state) for state in states] or [("by_time", "all")]
    lists = [newest_in(index, key, before, page_size, period) for index, key in keys]
    merged = heapq.merge(*lists, key=_CURSOR_OF_ROW, reverse=True)
    return (next(copies) for _, copies in groupby(merged, _CURSOR_OF_ROW))


def _entity_keys(entity: str, states: Collection[str], subject_only: bool) -> list[tuple[str, str]]:
    """Only a finding can have a subject other than the entity that woke its run."""
    names = dict.fromkeys([entity.lower(), entity])  # Runs stored by 0.1.0 are indexed in their own letter case.
    keys = [("by_entity_state", _in_state(state, name)) for state in states or ["finding"] for name in names]
    if not subject_only and (not states or "finding" in states):
        keys += [("by_entity", name) for name in names]
    return keys


def newest_on_shelf(shelf: str, before: str | None, page_size: int) -> Iterator[Row]:
    return newest_in("by_desk", shelf, before, page_size)


def unsettled() -> Iterator[Row]:
    return newest_in("by_unsettled", "all", None, None)


def newest_in(
    index: str, key: str, before: str | None, page_size: int | None, period: Period = ALL_TIME
) -> Iterator[Row]:
    if before and not _CURSOR.fullmatch(before):
        raise InvalidCursorError
    # A key condition takes one comparison of the sort key, and BETWEEN includes both of its ends.
    below_cursor = f"{before[:-1]}{chr(ord(before[-1]) - 1)}~" if before else "~"
    low = _time_key(period.since) if period.since else "0"
    high = min(below_cursor, _time_key(period.until) if period.until else "~")
    if low > high:  # DynamoDB would refuse the query.
        return iter(())
    keys = Condition(f"{index} = :key AND place BETWEEN :low AND :high", {":key": key, ":low": low, ":high": high})
    return map(_row, filter(is_live, _table().query(keys, index=index, newest_first=True, page_size=page_size)))
