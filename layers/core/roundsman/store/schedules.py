"""How far each schedule has been served, in the limits table."""

from datetime import UTC, datetime

from roundsman.settings import table_name
from roundsman.store.table import Condition, Table


def _table() -> Table:
    return Table(table_name("limits"))


def schedules() -> dict[str, datetime]:
    """For each schedule, the time up to which it has run."""
    return {item["sk"]: datetime.fromtimestamp(item["served"], UTC) for item in _table().partition("schedule")}


def serve_schedule(key: str, until: datetime) -> None:
    moves_on = Condition("attribute_not_exists(pk) OR served < :until", {":until": until})
    _table().put("schedule", key, {"served": until}, moves_on).attempt()


def drop_schedule(key: str) -> None:
    _table().delete("schedule", key).apply()
