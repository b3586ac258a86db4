"""What format 1 stored in place of incidents, and the records of its migration."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice

from roundsman.domain.values import digest, now
from roundsman.settings import settings, table_name
from roundsman.store.table import EXISTS, Condition, Table, Write, is_live, unpack

_PROGRESS, _DEFERRED, _ONLY = "format 1 migration", "look", "-"
_ALARM_MEMORY = timedelta(days=2)  # Format 1 forgot an alarm's state after this long.


@dataclass(frozen=True)
class Progress:
    cursor: str | None
    """The last run that was looked at."""
    finished_at: datetime | None
    is_second_pass: bool
    alarm_names: set[str]
    """Digests of the migrated alarms' names, so that any other alarm needs no lookup."""

    def has_alarm(self, name: str) -> bool:
        return _short(name) in self.alarm_names


def read_progress() -> Progress:
    item = _limits().get(_PROGRESS, _ONLY) or {}
    finished_at = datetime.fromtimestamp(item["finished_at"], UTC) if "finished_at" in item else None
    return Progress(item.get("cursor"), finished_at, "second_pass" in item, item.get("alarm_names", set()))


def save_cursor(cursor: str) -> None:
    _limits().update(_PROGRESS, _ONLY, {"cursor": cursor}).apply()


def finish() -> None:
    _limits().update(_PROGRESS, _ONLY, {"finished_at": now()}).apply()


def start_second_pass() -> None:
    _limits().update(_PROGRESS, _ONLY, {"cursor": None, "finished_at": None, "second_pass": True}).apply()


def add_unmatched(name: str, alarm_id: str, record: str) -> list[Write]:
    """A migrated alarm that no event has been matched to yet. It is kept as long as its incident."""
    expires_at = now() + settings().run_retention
    return [
        _limits().put(_unmatched(name), alarm_id, {"record": record, "expires_at": expires_at}),
        _limits().update(_PROGRESS, _ONLY, add={"alarm_names": {_short(name)}}),
    ]


def unmatched(name: str) -> list[str]:
    return [item["record"] for item in _limits().partition(_unmatched(name)) if is_live(item)]


def drop_unmatched(name: str, alarm_id: str) -> Write:
    return _limits().delete(_unmatched(name), alarm_id, EXISTS)


def deferred(limit: int) -> list[tuple[str, str]]:
    """The keys and records of some alarms that wait for a cooldown to end."""
    items = _limits().query(Condition("pk = :pk", {":pk": _DEFERRED}), page_size=limit)
    return [(item["sk"], item["record"]) for item in islice(items, limit)]


def drop_deferred(key: str) -> None:
    _limits().delete(_DEFERRED, key).apply()


def alarm_state(name: str, entity: str) -> tuple[str, datetime] | None:
    """An alarm's last known state, and since when."""
    item = _limits().get(f"alarm#{digest(name, entity)}", _ONLY)
    if not item or not is_live(item):
        return None
    return item["alarm_state"], datetime.fromisoformat(item["changed_at"]).replace(tzinfo=UTC)


def save_alarm_state(name: str, entity: str, state: str, at: datetime) -> None:
    moment = f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}"
    is_latest = Condition("attribute_not_exists(pk) OR changed_at <= :moment", {":moment": moment})
    attributes = {"alarm_state": state, "changed_at": moment, "expires_at": now() + _ALARM_MEMORY}
    _limits().put(f"alarm#{digest(name, entity)}", _ONLY, attributes, is_latest).attempt()


def read_setup(run_id: str) -> str | None:
    """A storm's run has only its first alarm. Its setup has all those that its brief ranked."""
    item = Table(table_name("runs")).get(run_id, "setup")
    return unpack(item["body"]) if item else None


def _unmatched(name: str) -> str:
    return f"format 1 alarms#{digest(name)}"


def _short(name: str) -> str:
    return digest(name)[:8]


def _limits() -> Table:
    return Table(table_name("limits"))
