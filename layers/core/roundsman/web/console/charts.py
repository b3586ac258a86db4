"""Layout of the console's charts. Positions are percentages, so that a chart fits any screen."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import isfinite
from statistics import median

from roundsman.brief.parts import Chart, Mark, Series
from roundsman.runs.run import Run

_FLOOR, _CEILING = 96, 8  # Margins for the stroke width.
# The baseline is at most this many times as wide as the incident, which would otherwise be too narrow on a phone.
_LEAD_IN = 2
_SHORTEST_LEAD_IN = timedelta(minutes=10)
# A move of less than this share of the baseline can hardly be seen on a scale from zero. It gets the whole height if it
# is this many times the range of a baseline with this many points.
_SMALL_MOVE, _TIMES_THE_NOISE, _BASELINE_POINTS = 0.1, 3, 5


@dataclass(frozen=True)
class PlottedSeries:
    entity: str
    name: str
    baseline: float | None
    """Before the onset. None if it has no point that early."""
    peak: float
    """The furthest that it has been from the baseline since."""
    line: str
    area: str


@dataclass(frozen=True)
class MetricChart:
    rows: list[PlottedSeries]
    marks: list[tuple[float, Mark]]
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Bar:
    rounds: int
    concluded: int
    exhausted: int
    share: float
    """The height of one run."""


def plot_metrics(chart: Chart) -> MetricChart | None:
    """One row for each series, over one stretch of time. None if there is nothing to draw."""
    drawn = [(series, points) for series in chart.series if (points := _finite(series))]
    marks = sorted(chart.marks, key=lambda mark: mark.time)
    times = [time for _, points in drawn for time, _ in points] + [mark.time for mark in marks]
    if not drawn or min(times) == max(times):
        return None
    start, end = min(times), max(times)
    if incident := [mark.time for mark in marks if mark.kind != "alarm"]:
        start = max(start, marks[0].time - max(_LEAD_IN * (end - incident[0]), _SHORTEST_LEAD_IN))
    onset = next((mark.time for kind in ("onset", "alarm") for mark in marks if mark.kind == kind), end)

    def x_of(time: datetime) -> float:
        return round(100 * (time - start) / (end - start), 2)

    rows = []
    for series, points in drawn:
        values = [value for _, value in points]
        before = [value for time, value in points if time < onset]
        baseline = median(before) if before else None
        peak = max(values[len(before) :] or values[-1:], key=lambda value: abs(value - (baseline or 0)))
        heights = _heights(values, from_zero=not _is_small_but_clear(before, peak))
        line = "M" + " L".join(f"{x_of(time)},{y}" for (time, _), y in zip(points, heights, strict=True))
        area = f"{line} V100 H{x_of(points[0][0])} Z"
        rows.append(PlottedSeries(series.entity, series.name, baseline, peak, line, area))
    return MetricChart(rows, [(x_of(mark.time), mark) for mark in marks], start, end)


def plot_rounds(runs: Sequence[Run], cap: int) -> list[Bar]:
    """How many runs used each number of rounds. One that failed or was stopped says nothing about the cap."""
    counts = Counter((run.rounds, run.status) for run in runs if run.status in ("concluded", "exhausted"))
    if not counts:
        return []
    used = range(1, max(cap, *(rounds for rounds, _ in counts)) + 1)
    tallest = max(1, *(counts[rounds, "concluded"] + counts[rounds, "exhausted"] for rounds in used))
    return [Bar(rounds, counts[rounds, "concluded"], counts[rounds, "exhausted"], 100 / tallest) for rounds in used]


def _finite(series: Series) -> list[tuple[datetime, float]]:
    return sorted(point for point in series.points if isfinite(point[1]))


def _is_small_but_clear(before: Sequence[float], peak: float) -> bool:
    """Such as an availability that falls from 99.999 to 99.951."""
    if len(before) < _BASELINE_POINTS:
        return False
    baseline = median(before)
    return _TIMES_THE_NOISE * (max(before) - min(before)) < abs(peak - baseline) < _SMALL_MOVE * abs(baseline)


def _heights(values: Sequence[float], *, from_zero: bool) -> list[float]:
    """A scale that takes in zero keeps noise from looking like a swing."""
    largest = max(map(abs, values)) or 1
    scaled = [value / largest for value in values]
    low, high = (min(0, *scaled), max(0, *scaled)) if from_zero else (min(scaled), max(scaled))
    return [round(_FLOOR + (_CEILING - _FLOOR) * (value - low) / ((high - low) or 1), 1) for value in scaled]
