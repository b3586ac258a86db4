"""What delivery keeps in the limits table: short locks, each Slack thread's incident, and a quiet trial's incidents."""

from datetime import datetime, timedelta
from itertools import islice

from roundsman.domain.values import now
from roundsman.settings import settings, table_name
from roundsman.store.table import Condition, Table, is_live

_ONLY = "-"
_WITHHELD = "incidents withheld"


def take_lock(name: str, holder: str, length: timedelta) -> bool:
    """False if another holds it."""
    is_free = Condition(
        "attribute_not_exists(pk) OR holder = :holder OR expires_at < :now", {":holder": holder, ":now": now()}
    )
    lock = {"holder": holder, "expires_at": now() + length}
    return _limits().put(f"delivery lock#{name}", _ONLY, lock, is_free).attempt()


def release_lock(name: str, holder: str) -> None:
    _limits().delete(f"delivery lock#{name}", _ONLY, Condition("holder = :holder", {":holder": holder})).attempt()


def put_thread(thread: str, incident_id: str) -> None:
    _limits().put(f"thread#{thread}", _ONLY, {"incident_id": incident_id, "expires_at": _expiry()}).apply()


def read_thread(thread: str) -> str | None:
    item = _limits().get(f"thread#{thread}", _ONLY)
    return item["incident_id"] if item and is_live(item) else None


def put_withheld(incident_id: str) -> None:
    _limits().put(_WITHHELD, incident_id, {"expires_at": _expiry()}).apply()


def list_withheld(limit: int) -> list[str]:
    return [item["sk"] for item in islice(_limits().partition(_WITHHELD), limit)]


def delete_withheld(incident_id: str) -> None:
    _limits().delete(_WITHHELD, incident_id).apply()


def _expiry() -> datetime:
    return now() + settings().run_retention


def _limits() -> Table:
    return Table(table_name("limits"))
