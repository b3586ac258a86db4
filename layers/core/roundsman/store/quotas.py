"""What concurrent briefs share, in the limits table: turns at AWS's quotas, and CloudTrail's latest answers."""

from dataclasses import dataclass
from datetime import timedelta

from roundsman.domain.values import now
from roundsman.settings import table_name
from roundsman.store.table import Condition, Item, Table, pack, unpack

_PARTITION = "quotas"  # The only one of the table that the Round function may use.
_RETENTION = timedelta(minutes=5)


@dataclass(frozen=True)
class Lease:
    answer: str | None
    """None while its holder is still asking."""


def take_lease(name: str, seconds: float) -> bool:
    """Hold `name` for that long, unless it is held already."""
    is_free = Condition("attribute_not_exists(held_until) OR held_until <= :now", {":now": now().timestamp()})
    return _table().update(_PARTITION, name, _held(seconds, None), when=is_free).attempt()


def read_lease(name: str) -> Lease | None:
    item = _table().get(_PARTITION, name)
    if not item or item["held_until"] <= now().timestamp():
        return None
    return Lease(unpack(item["answer"]) if "answer" in item else None)


def save_answer(name: str, answer: str, keep: timedelta) -> None:
    _table().update(_PARTITION, name, _held(keep.total_seconds(), answer)).apply()


def end_lease(name: str) -> None:
    _table().update(_PARTITION, name, _held(0, None)).apply()


def _held(seconds: float, answer: str | None) -> Item:
    return {
        "held_until": now().timestamp() + seconds,
        "answer": answer and pack(answer),
        "expires_at": now() + _RETENTION,
    }


def _table() -> Table:
    return Table(table_name("limits"))
