"""The limits table: firings already handled, cooldowns and daily counters.

Functions that return a `Write` leave it to the caller to join them in one transaction.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal

from roundsman.domain.values import now
from roundsman.settings import settings, table_name
from roundsman.store.table import IS_NEW, Condition, ConditionFailedError, Item, Table, Write, transact

# How long an item is kept after its last use: longer than DynamoDB's TTL deletion delay, and than any retry.
_RETENTION = timedelta(days=7)
_NO_SORT_KEY = "-"


def _table() -> Table:
    return Table(table_name("limits"))


def _usd(amount: float) -> Decimal:
    return Decimal(f"{amount:.6f}")


def mark_firing(firing_id: str, run_id: str) -> Write:
    """Deduplicates a firing: the write fails if it has been handled before.

    The marker outlives the firing's run, since Alertmanager resends a firing for as long as it lasts.
    """
    expires_at = now() + settings().run_retention + _RETENTION
    return _table().put(f"firing#{firing_id}", _NO_SORT_KEY, {"run_id": run_id, "expires_at": expires_at}, IS_NEW)


def run_of_firing(firing_id: str) -> str | None:
    item = _table().get(f"firing#{firing_id}", _NO_SORT_KEY)
    return item["run_id"] if item else None


@dataclass(frozen=True)
class CooldownRecord:
    """A record that admission reads, and then replaces with optimistic locking."""

    key: str
    record: str | None
    version: int

    def replace(self, record: str, needed_until: datetime) -> Write:
        attributes = {"record": record, "version": self.version + 1, "expires_at": needed_until + _RETENTION}
        unchanged = Condition("version = :version", {":version": self.version}) if self.version else IS_NEW
        return _table().put(f"gate#{self.key}", _NO_SORT_KEY, attributes, unchanged)


def read_cooldown(key: str) -> CooldownRecord:
    item = _table().get(f"gate#{key}", _NO_SORT_KEY) or {}
    return CooldownRecord(key, item.get("record"), item.get("version", 0))


@dataclass(frozen=True)
class Day:
    """One agent's counters for one UTC day."""

    runs: int = 0
    spent_usd: float = 0.0
    reserved_usd: float = 0.0
    refused: int = 0
    announced: bool = False
    """A run has told people that a limit was reached."""
    unpriced_runs: int = 0
    estimated_usd: float = 0.0
    """What the unpriced runs count as against the budget. It is not in `spent_usd`."""

    @property
    def committed_usd(self) -> float:
        return round(self.spent_usd + self.reserved_usd + self.estimated_usd, 6)


def _day(item: Item) -> Day:
    reserved, estimated = float(item.get("reserved", 0)), float(item.get("estimated", 0))
    return Day(
        runs=item.get("runs", 0),
        spent_usd=round(item.get("committed", 0) - reserved - estimated, 6),
        reserved_usd=reserved,
        refused=item.get("refused", 0),
        announced="announced" in item,
        unpriced_runs=item.get("unpriced", 0),
        estimated_usd=estimated,
    )


def _add_to_day(day: date, agent: str, amounts: Item, when: Condition | None = None) -> Write:
    return _table().update(f"day#{day}", agent, {"expires_at": now() + _RETENTION}, amounts, when)


def read_day(day: date, agent: str) -> Day:
    return _day(_table().get(f"day#{day}", agent) or {})


def read_days(day: date) -> dict[str, Day]:
    return {item["sk"]: _day(item) for item in _table().partition(f"day#{day}")}


def reserve(day: date, agent: str, estimate_usd: float, *, cap: int, max_committed_usd: float) -> Write:
    """Count one run. Fails at `cap` runs, or once more than `max_committed_usd` is spent or reserved."""
    expression = "runs < :cap AND committed <= :most"
    if cap > 0 and max_committed_usd >= 0:
        expression = f"attribute_not_exists(runs) OR ({expression})"
    within_limits = Condition(expression, {":cap": cap, ":most": _usd(max_committed_usd)})
    amounts = {"runs": 1, "committed": _usd(estimate_usd), "reserved": _usd(estimate_usd)}
    return _add_to_day(day, agent, amounts, within_limits)


def settle(
    run_id: str, day: date, agent: str, estimate_usd: float, cost_usd: float | None, *, uncount: bool = False
) -> None:
    """Replace a run's reserved cost with its actual cost. A repeat call adds only any increase in the cost.

    A run with no known price keeps its estimate, which is counted apart from money spent.
    """
    key, estimate = f"settled#{run_id}", _usd(estimate_usd)
    cost, unpriced = (estimate, {"unpriced": 1, "estimated": estimate}) if cost_usd is None else (_usd(cost_usd), {})
    amounts, unchanged = {"committed": cost - estimate, "reserved": -estimate, "runs": -uncount}, IS_NEW
    while True:
        mark = _table().put(key, _NO_SORT_KEY, {"booked": cost, "expires_at": now() + _RETENTION}, unchanged)
        with suppress(ConditionFailedError):
            return transact(mark, _add_to_day(day, agent, amounts | unpriced))
        booked = _usd((_table().get(key, _NO_SORT_KEY) or {})["booked"])
        if booked >= cost:
            return None
        amounts, unchanged = {"committed": cost - booked}, Condition("booked = :booked", {":booked": booked})


def count_refusal(day: date, agent: str, *, first: bool) -> Write:
    """Count a run refused by a daily limit. With `first`, it is announced, which fails if one already was that day."""
    if not first:
        return _add_to_day(day, agent, {"refused": 1})
    return _add_to_day(day, agent, {"refused": 1, "announced": 1}, Condition("attribute_not_exists(announced)"))
