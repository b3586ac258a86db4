"""The audit log, in the catalog table. The API's function writes to it, and Deliver for Slack."""

import re
from collections.abc import Iterator
from datetime import datetime

from roundsman.errors import InvalidCursorError
from roundsman.settings import table_name
from roundsman.store.table import Condition, Table, is_live, pack, unpack

_PARTITION = "audit"


def add(entry_id: str, record: str, expires_at: datetime) -> None:
    Table(table_name("catalog")).put(_PARTITION, entry_id, {"record": pack(record), "expires_at": expires_at}).apply()


def newest_first(before_id: str | None, page_size: int) -> Iterator[str]:
    if before_id and not re.fullmatch(r"\d{20}-\w+", before_id):
        raise InvalidCursorError
    keys = Condition("pk = :pk AND sk < :before", {":pk": _PARTITION, ":before": before_id or "~"})
    items = Table(table_name("catalog")).query(keys, newest_first=True, page_size=page_size)
    return (unpack(item["record"]) for item in items if is_live(item))
