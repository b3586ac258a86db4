"""Tokens, sessions and sign-in links, in the catalog table. Each is stored under the hash of its secret."""

from datetime import UTC, datetime, timedelta
from typing import Literal

from roundsman.domain.values import now
from roundsman.settings import table_name
from roundsman.store.table import IS_NEW, Table, is_live

Kind = Literal["token", "session", "link"]


def _table() -> Table:
    return Table(table_name("catalog"))


def add(kind: Kind, hashed: str, record: str, expires_at: datetime | None) -> None:
    _table().put(f"access#{kind}", hashed, {"record": record, "expires_at": expires_at}).apply()


def put_last_use(grant_id: str, at: datetime, expires_at: datetime | None) -> None:
    """An item of its own, so that this write cannot bring back a grant that has just been revoked."""
    _table().put("access#use", grant_id, {"used_at": at, "expires_at": expires_at}).apply()


def last_uses() -> dict[str, datetime]:
    """By the id of a grant."""
    return {item["sk"]: datetime.fromtimestamp(item["used_at"], UTC) for item in _table().partition("access#use")}


def drop_last_use(grant_id: str) -> None:
    _table().delete("access#use", grant_id).apply()


def claim_form(key: str, lifetime: timedelta) -> bool:
    """False if the form with this idempotency key has been sent before."""
    return _table().put("access#form", key, {"expires_at": now() + lifetime}, when=IS_NEW).attempt()


def read(kind: Kind, hashed: str) -> str | None:
    item = _table().get(f"access#{kind}", hashed)
    return item["record"] if item and is_live(item) else None


def read_all(kind: Kind) -> dict[str, str]:
    """Records by hash."""
    return {item["sk"]: item["record"] for item in _table().partition(f"access#{kind}") if is_live(item)}


def drop(kind: Kind, hashed: str) -> None:
    _table().delete(f"access#{kind}", hashed).apply()
