"""Slack's requests while they are handled, and the conversation of each thread that has no incident."""

from datetime import timedelta

from roundsman.domain.values import now
from roundsman.settings import settings, table_name
from roundsman.store.table import IS_NEW, Table, is_live

_ONLY = "-"
_PENDING_FOR = timedelta(days=2)  # Longer than all of a run's executions together.


def add_request(request_id: str, record: str) -> None:
    """A request that is already stored stays as it is."""
    attributes = {"record": record, "expires_at": now() + _PENDING_FOR}
    _limits().put(f"slack request#{request_id}", _ONLY, attributes, IS_NEW).attempt()


def replace_request(request_id: str, record: str) -> None:
    _put(f"slack request#{request_id}", record, _PENDING_FOR)


def read_request(request_id: str) -> str | None:
    return _read(f"slack request#{request_id}")


def put_asker(run_id: str, request_id: str) -> None:
    _put(f"slack asker#{run_id}", request_id, _PENDING_FOR)


def read_asker(run_id: str) -> str | None:
    """The id of the request that waits for this run's answer."""
    return _read(f"slack asker#{run_id}")


def put_conversation(thread: str, run_id: str) -> None:
    _put(f"slack conversation#{thread}", run_id, settings().run_retention)


def read_conversation(thread: str) -> str | None:
    return _read(f"slack conversation#{thread}")


def _put(key: str, record: str, kept: timedelta) -> None:
    _limits().put(key, _ONLY, {"record": record, "expires_at": now() + kept}).apply()


def _read(key: str) -> str | None:
    item = _limits().get(key, _ONLY)
    return item["record"] if item and is_live(item) else None


def _limits() -> Table:
    return Table(table_name("limits"))
