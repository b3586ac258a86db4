"""Formats events and log patterns as citable lines for the brief and the timeline, within a character budget."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import TypeVar

from roundsman.brief.citations import Citations
from roundsman.domain.events import Alarm, Change, PastFinding, State
from roundsman.domain.lines import Line
from roundsman.logs.patterns import Pattern
from roundsman.logs.quoting import quote
from roundsman.ranking.dataset import Dataset
from roundsman.ranking.signal import clock, times

_STATES = {"firing": "is firing", "suppressed": "is firing, but suppressed", "recovered": "recovered"}
# After a line that does not fit, a shorter one still might. Give up after this many misses.
_MAX_MISSES = 5
_Row = TypeVar("_Row", Line, str)


def alarm_line(alarm: Alarm) -> Line:
    text = f"alarm {quote(alarm.name, 200)} {_STATES[alarm.state]}"
    if alarm.metric:
        text += f" on {quote(alarm.metric, 100)}"
    if alarm.since and alarm.state != "recovered":
        text += f", in breach since {clock(alarm.since.timestamp())}"
    return Line(alarm.time, alarm.entity, "alarm", f"{text}: {quote(alarm.message)}" if alarm.message else text)


def event_line(event: Change | State | PastFinding) -> Line:
    return Line(event.time, event.entity, event.type, quote(event.message))


def steady_lines(dataset: Dataset, patterns: Iterable[Pattern]) -> Iterator[Line]:
    """A line for each pattern that is in the window, with its count there and before."""
    for pattern in patterns:
        before = bisect_left(pattern.times, dataset.start)
        if during := len(pattern.logs) - before:
            first = pattern.logs[before]
            counts = f"{times(during)} in the window, {before or 'none'} before"
            yield Line(first.time, first.entity, "log", f"logs this {counts}: {quote(first.message)}")


def in_time_order(lines: Iterable[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: (line.time.timestamp() if line.time else 0, line.entity, line.text))


class CharBudget:
    """The characters that are left for a brief or a tool result."""

    def __init__(self, citations: Citations, characters: int) -> None:
        self._citations, self.left = citations, characters
        self._taken: set[Line | str] = set()

    def take(self, lines: Iterable[_Row], at_most: int | None = None) -> list[_Row]:
        """The first of `lines` that fit in `at_most` characters, without those that were taken before."""
        allowed = min(self.left, self.left if at_most is None else at_most)
        taken, misses = [], 0
        for line in lines:
            if line in self._taken:
                continue
            cost = self._citations.cost(line)
            if cost <= allowed:
                allowed -= cost
                self.left -= cost
                self._taken.add(line)
                taken.append(line)
            elif (misses := misses + 1) == _MAX_MISSES:
                break
        return taken

    def __contains__(self, line: Line) -> bool:
        return line in self._taken
