"""The catalog's document, as one compressed item, so that it is read in one call and written all or nothing."""

import json
import secrets
from datetime import UTC, datetime

from roundsman.domain.values import now
from roundsman.settings import table_name
from roundsman.store.table import IS_NEW, Condition, Table, pack, unpack

MAX_BYTES = 1_000_000
MAX_PACKED_BYTES = 350_000  # DynamoDB's items stop at 400 KB.

_KEY = ("catalog", "document")


def fits(document: object) -> bool:
    text = _json(document)
    return len(text.encode()) <= MAX_BYTES and len(pack(text)) <= MAX_PACKED_BYTES


def read() -> tuple[int, str] | None:
    """The revision and the document's JSON, or None if nothing has been stored."""
    item = Table(table_name("catalog")).get(*_KEY)
    return (item["revision"], unpack(item["document"])) if item else None


def written_at() -> datetime | None:
    item = Table(table_name("catalog")).get(*_KEY) or {}
    return datetime.fromtimestamp(item["written_at"], UTC) if "written_at" in item else None


def write(document: object, over_revision: int) -> bool:
    """Store the next revision, unless someone else already has. Revision 0 is nothing stored."""
    unchanged = Condition("revision = :read", {":read": over_revision}) if over_revision else IS_NEW
    # The SDK sends a write again if its answer is lost. It must not then take its own first try for a rival's.
    write_id = secrets.token_hex(8)
    or_ours = Condition(f"{unchanged.expression} OR write_id = :ours", {**(unchanged.values or {}), ":ours": write_id})
    attributes = {
        "revision": over_revision + 1,
        "write_id": write_id,
        "written_at": now(),
        "document": pack(_json(document)),
    }
    return Table(table_name("catalog")).put(*_KEY, attributes, when=or_ours).attempt()


def _json(document: object) -> str:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))
