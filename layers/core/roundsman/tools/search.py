"""A search of log lines, and the lines around a match."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import takewhile
from operator import attrgetter

from roundsman.domain.events import Event, Log
from roundsman.domain.lines import EvidenceText, Line
from roundsman.logs.patterns import Pattern, patterns_of
from roundsman.logs.quoting import LINE_LIMIT, quote
from roundsman.redaction.text import redact
from roundsman.tools.pages import ROOM, fitting
from roundsman.tools.run_evidence import View

_CONTEXT_ROOM = ROOM // 3
_AROUND_A_MATCH = 100


def matches(view: View, text: str) -> list[Pattern]:
    """The patterns among the lines that match."""
    wanted, patterns = text.lower(), []
    for entity in view.names:
        groups = view.snapshot.logs.between(entity, view.focus.start)
        if text:
            groups = [[log for log in own if wanted in log.message.lower() or log.trace_id == text] for own in groups]
        patterns += patterns_of([own for own in groups if own])
    return patterns


def first_match(view: View, found: Sequence[Pattern]) -> Log:
    """Of the matches that share the earliest time, the one that was written first."""
    time = min(pattern.logs[0].time for pattern in found)
    earliest = {id(log) for pattern in found for log in takewhile(lambda log: log.time == time, pattern.logs)}
    return next(event for event in view.events() if isinstance(event, Log) and id(event) in earliest)


def matches_page(found: Sequence[Pattern], text: str) -> EvidenceText:
    """The first line of each pattern. If they do not all fit the rarest stay, for the brief has shown what is loud."""
    patterns = [pattern.logs for pattern in found]
    room = ROOM - _CONTEXT_ROOM
    length = max(LINE_LIMIT, room // len(patterns) // 2)
    shown = fitting((_line(logs, text, length) for logs in sorted(patterns, key=len)), room)
    page: list[str | Line] = [f"Matching lines: {sum(map(len, patterns))}. Patterns among them: {len(patterns)}."]
    page += sorted(shown, key=attrgetter("time"))
    if left_out := len(patterns) - len(shown):
        page.append(f"{left_out} patterns were left out. Narrow it with a longer `text`, an `entity` or a `window`.")
    return page


def context_page(match: Log, events: Sequence[Event], count: int) -> EvidenceText:
    """Up to `count` of the entity's lines on either side of `match`."""
    own = (event for event in events if isinstance(event, Log) and event.entity == match.entity)
    logs = sorted(own, key=attrgetter("time"))
    try:
        at = logs.index(match, bisect_left(logs, match.time, key=attrgetter("time")))
    except ValueError:
        return ["The lines around the first match could not be read."]
    nearest_first = sorted(range(max(0, at - count), min(len(logs), at + count + 1)), key=lambda near: abs(near - at))
    lines = fitting((_line([logs[near]], "", LINE_LIMIT) for near in nearest_first), _CONTEXT_ROOM)
    in_order = [line for _, line in sorted(zip(nearest_first, lines, strict=False), key=lambda pair: pair[0])]
    left_out = len(nearest_first) - len(lines)
    return ["Around the first match:", *in_order, *([f"{left_out} further lines did not fit."] if left_out else [])]


def _line(logs: Sequence[Log], text: str, length: int) -> Line:
    first, quoted = logs[0], quote(logs[0].message, length)
    wanted = text.lower()
    if wanted not in quoted.lower() and (at := (whole := redact(first.message)).lower().find(wanted)) >= 0:
        quoted += f"\nThe match: …{whole[max(0, at - _AROUND_A_MATCH) : at + len(text) + _AROUND_A_MATCH]}…"
    repeats = f" ({len(logs)} like this, the last at {logs[-1].time:%H:%M:%S})" if len(logs) > 1 else ""
    return Line(first.time, first.entity, "log", quoted + repeats)
