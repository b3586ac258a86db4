"""Metrics, changes and lookups as pages, and the bound on what a tool shows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from statistics import fmean, median

from roundsman.brief.citations import Citations
from roundsman.domain.events import Change, Event, Metric
from roundsman.domain.focus import Focus
from roundsman.domain.lines import EvidenceText, Line
from roundsman.domain.values import shorten
from roundsman.logs.quoting import quote
from roundsman.redaction.text import redact

ROOM = 5_500
"""Characters of lines in one result: about 1,500 tokens, which are paid for again in every later round."""

_LONGEST_CHANGE = 600
_LONGEST_LOOKUP = 900
_STEPS = 12
_Points = list[tuple[datetime, float]]


def fitting(lines: Iterable[Line], room: int = ROOM) -> list[Line]:
    """The first of `lines`, as many as fit."""
    citations, kept = Citations(), []
    for line in lines:
        room -= citations.cost(line)
        if room < 0:
            break
        kept.append(line)
    return kept


def lookup_page(lines: Sequence[Line]) -> EvidenceText:
    shown = fitting(replace(line, text=shorten(redact(line.text), _LONGEST_LOOKUP)) for line in lines)
    left_out = len(lines) - len(shown)
    return [*shown, *([f"{left_out} more lines were left out."] if left_out else [])]


def changes_page(events: Sequence[Event]) -> EvidenceText:
    changes = sorted((event for event in events if isinstance(event, Change)), key=lambda event: event.time)
    shown = fitting(
        Line(change.time, change.entity, "change", quote(change.message, _LONGEST_CHANGE))
        for change in reversed(changes)
    )
    older = len(changes) - len(shown)
    return [
        *([f"{older} older changes were left out. Name an `entity` to see its own."] if older else []),
        *shown[::-1],
    ]


def metrics_page(events: Sequence[Event], focus: Focus, containing: str) -> EvidenceText:
    series: defaultdict[tuple[str, str], _Points] = defaultdict(list)
    for event in sorted((event for event in events if isinstance(event, Metric)), key=lambda e: e.time):
        for name, value in event.values.items():
            series[event.entity, name].append((event.time, value))
    wanted = [key for key in sorted(series) if containing.casefold() in key[1].casefold()]
    if not wanted:
        names = shorten(", ".join(sorted({name for _, name in series})), ROOM // 4)
        return [f"No metric's name contains that. There are: {names}."] if series else []
    wanted.sort(key=lambda key: -_movement(series[key], focus))
    shown = fitting(_series_line(entity, name, series[entity, name], focus) for entity, name in wanted)
    rest = [name for _, name in wanted[len(shown) :]]
    left_out = f"{len(rest)} steadier metrics were left out. Ask for one by `name`: {shorten(', '.join(rest), 300)}"
    return [*shown, *([left_out] if rest else [])]


def _usual(points: _Points, focus: Focus) -> list[float]:
    return [value for time, value in points if time < focus.start]


def _movement(points: _Points, focus: Focus) -> float:
    """From 0 to 1: how far the series went outside its earlier range, for its size. One that stopped has moved."""
    usual, recent = _usual(points, focus), [value for time, value in points if time >= focus.start]
    if not recent:
        return 1.0
    usual = usual or recent[:1]
    beyond = max(max(recent) - max(usual), min(usual) - min(recent), 0)
    return beyond / (beyond + abs(median(usual))) if beyond else 0.0


def _series_line(entity: str, name: str, points: _Points, focus: Focus) -> Line:
    usual, recent = _usual(points, focus), [point for point in points if point[0] >= focus.start]
    lowest, highest = min(value for _, value in points), max(value for _, value in points)
    # An availability that falls from 99.999 to 99.951 must not read as 100 throughout.
    number = "{:.8g}".format if lowest != highest and _number(lowest) == _number(highest) else _number
    before = "no earlier data"
    if usual:
        before = f"usually {number(median(usual))} ({number(min(usual))} to {number(max(usual))})"
    if not recent:
        return Line(points[-1][0], entity, "metric", f"{name}: {before}; no data since this time")
    size = -(-len(recent) // _STEPS)
    steps = [recent[at : at + size] for at in range(0, len(recent), size)]
    course = ", ".join(f"{step[0][0]:%H:%M} {number(fmean(value for _, value in step))}" for step in steps)
    values = [value for _, value in recent]
    if min(values) == max(values):
        course = f"{number(values[0])} until {recent[-1][0]:%H:%M}"
    elif size > 1:
        course += f" (means; lowest {number(min(values))}, highest {number(max(values))})"
    return Line(recent[0][0], entity, "metric", f"{name}: {before}; then {course}")


def _number(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
