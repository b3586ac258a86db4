"""A notification, and the text formatting that all destinations share."""

import re
from datetime import UTC, datetime
from typing import Literal

from roundsman.domain.entities import Scope, with_scope
from roundsman.domain.values import Value, shorten

# Longer than a headline or a next step may be, to leave room for a failure's cause.
MAX_CHARACTERS = 550

REPORT_KINDS = ("finding", "exhausted", "failed")
STATUS_KINDS = ("recovered", "reopened")

_LABELS = {
    "finding": "Finding",
    "exhausted": "Out of rounds",
    "failed": "Run failed",
    "limit": "Limit reached",
    "recovered": "Recovered",
    "reopened": "Reopened",
    "merged": "Merged",
    "test": "Test",
}
# Control characters, and bidirectional text overrides.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LINK_MARK = re.compile(r":(?=//)|(?<=\bwww)\.|(?<=\bmailto):", re.IGNORECASE)


class MessageAlarm(Value):
    id: str
    name: str
    entity: str
    scope: Scope | None = None
    state: Literal["firing", "recovered"]
    account: str
    region: str
    fired_at: datetime


class Message(Value):
    id: str
    """The same on every attempt, so that a receiver can drop repeats."""
    time: datetime
    kind: Literal["finding", "exhausted", "failed", "limit", "recovered", "reopened", "merged", "test"]
    agent: str
    entity: str | None = None
    scope: Scope | None = None
    verdict: str | None = None
    headline: str
    next_step: str = ""
    link: str
    run_id: str | None = None
    note: str = ""
    incident_id: str | None = None
    incident_ids: tuple[str, ...] = ()
    """In a summary of many incidents, which has no `incident_id`."""
    account: str | None = None
    region: str | None = None
    """Where the entity is."""
    status: Literal["open", "recovered", "handled"] | None = None
    """The incident's."""
    alarms: tuple[MessageAlarm, ...] = ()
    alarm_count: int = 0
    """More than `alarms` holds, in a large storm."""
    firing_count: int = 0


def defang(text: str, limit: int = MAX_CHARACTERS) -> str:
    """Untrusted text (from logs or a model) as one short line with no clickable URL: `https[:]//example.com`."""
    line = " ".join(_INVISIBLE.sub(" ", text).split())
    return shorten(_LINK_MARK.sub(r"[\g<0>]", line), limit)


def title(message: Message) -> str:
    """Such as `rca: checkout`, or `Run failed: checkout`."""
    return defang(
        f"{message.verdict or _LABELS[message.kind]}: {with_scope(message.entity, message.scope) or message.agent}"
    )


def state(message: Message) -> str:
    """Such as `Incident open, 2 of 3 alarms firing`."""
    plural = "" if message.alarm_count == 1 else "s"
    firing = message.alarm_count and f"{message.firing_count} of {message.alarm_count} alarm{plural} firing"
    return ", ".join(part for part in (message.status and f"Incident {message.status}", firing) if part)


def alarm_lines(message: Message, limit: int | None = None) -> list[str]:
    """Such as `HighCPU on checkout (prod, 123456789012, us-east-1): firing`."""
    lines = list(map(_alarm_line, message.alarms[:limit]))
    more = message.alarm_count - len(lines)
    return [*lines, f"and {more} more"] if more > 0 else lines


def _alarm_line(alarm: MessageAlarm) -> str:
    scope = alarm.scope or Scope()
    parts = (scope.environment, scope.cluster, scope.namespace, alarm.account, alarm.region)
    where = shorten(", ".join(filter(None, parts)), 120)
    return defang(f"{alarm.name} on {shorten(alarm.entity, 150)} ({where}): {alarm.state}")


def byline(message: Message) -> str:
    return defang(f"{message.agent}, {message.time.astimezone(UTC):%Y-%m-%d %H:%M} UTC")
