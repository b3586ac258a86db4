"""The audit log: who changed what.

Every route that writes is recorded by `web/routing.py`. A change that arrives any other way is made inside `recording`.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from roundsman.domain.values import Value, now, shorten
from roundsman.settings import settings
from roundsman.store import audit as store
from roundsman.telemetry import logger, safe_traceback

# An import can change thousands of entries. These keep a page of the log within what Lambda can send.
_MAX_DETAILS = 100
_MAX_CHARACTERS = 250


class AuditEntry(Value):
    id: str
    time: datetime
    actor: str
    """A person, or a token's name."""
    credential: str
    """The token or session that was used, with its id. Empty if there was none, as from Slack."""
    action: str
    target: str
    details: tuple[str, ...]
    """Such as the catalog's entries and keys that changed. Never their values."""


@dataclass
class Recording:
    actor: str
    details: list[str] = field(default_factory=list)
    has_changed: bool = False
    """Whether something is known to have been stored, so that it is recorded even if the rest fails."""
    is_discarded: bool = False
    """Set this if the action turns out to have done nothing."""


_active: ContextVar[Recording | None] = ContextVar("recording", default=None)


@contextmanager
def recording(actor: str, action: str, target: str = "", *, credential: str = "") -> Iterator[Recording]:
    """Attribute what the block does to `actor`, and add it to the log unless it fails without changing anything."""
    current = Recording(actor)
    previous = _active.set(current)
    try:
        yield current
    except BaseException:
        current.is_discarded = True
        raise
    finally:
        _active.reset(previous)
        if current.has_changed or not current.is_discarded:
            _add(current, action, target, credential)


def note_change(*details: str) -> None:
    """Say what was just stored, if an action is being recorded. Give names and ids only: this is not redacted."""
    if details and (current := _active.get()):
        current.details += details
        current.has_changed = True


def current_actor() -> str | None:
    return current.actor if (current := _active.get()) else None


def list_entries(limit: int, cursor: str | None = None) -> tuple[list[AuditEntry], str | None]:
    """A page, newest first, and the cursor of the next."""
    entries = list(map(AuditEntry.model_validate_json, islice(store.newest_first(cursor, limit + 1), limit + 1)))
    return entries[:limit], entries[limit - 1].id if entries[limit:] else None


def _add(done: Recording, action: str, target: str, credential: str) -> None:
    details = [shorten(detail, _MAX_CHARACTERS) for detail in done.details[:_MAX_DETAILS]]
    if left_out := len(done.details) - len(details):
        details.append(f"and {left_out:,} more")
    entry = AuditEntry(
        id=f"{time.time_ns():020}-{secrets.token_hex(4)}",
        time=now(),
        actor=done.actor,
        credential=credential,
        action=action,
        target=shorten(target, _MAX_CHARACTERS),
        details=tuple(details),
    )
    try:
        store.add(entry.id, entry.model_dump_json(), entry.time + settings().run_retention)
    except Exception as error:  # The change was made, so its caller must not be told that it failed.
        logger.error("An audit entry was not stored", entry=entry.model_dump(mode="json"), error=safe_traceback(error))
