"""The chart that is kept with a brief."""

from collections.abc import Iterator, Sequence
from statistics import median

from roundsman.brief.parts import Chart, Mark, Series
from roundsman.logs.quoting import gist
from roundsman.ranking.dataset import Dataset, Point
from roundsman.ranking.detectors.rates import lines_a_minute
from roundsman.ranking.signal import Signal, moment
from roundsman.ranking.suspects import Ranking

MAX_SERIES = 4
MAX_POINTS = 120
_MAX_MARKS_PER_KIND = 5
_MAX_LABEL = 80


def draw_chart(dataset: Dataset, ranking: Ranking) -> Chart:
    start = dataset.focus.short_baseline_start.timestamp()
    series: dict[tuple[str, str], Series] = {}
    for entity, name, points in _candidates(dataset, ranking):
        recent = [point for point in points if point[0] >= start]
        if len(recent) > 1 and (entity, name) not in series:
            thinned = tuple((moment(time), value) for time, value in _downsampled(recent))
            series[entity, name] = Series(entity=entity, name=gist(name, _MAX_LABEL), points=thinned)
        if len(series) == MAX_SERIES:
            break
    return Chart(series=tuple(series.values()), marks=tuple(sorted(_marks(dataset, ranking), key=lambda m: m.time)))


def _candidates(dataset: Dataset, ranking: Ranking) -> Iterator[tuple[str, str, Sequence[Point]]]:
    """In order: the alarm's metric, the top suspect's signals, those of linked entities, then unmoved series."""
    for entity, name in sorted(dataset.watched)[:1]:
        yield entity, name, dataset.series.get(entity, {}).get(name, [])
    supporting = [signal for suspect in ranking.suspects[:1] for signal in suspect.signals if signal.points]
    linked = [signal for signal in ranking.weights if signal.entity in ranking.linked]
    for signal in [*supporting[:1], *sorted([*supporting, *linked], key=lambda signal: not signal.metric)]:
        yield signal.entity, _label(signal), signal.points
    for entity in dataset.subjects:
        for name, points in dataset.series.get(entity, {}).items():
            yield entity, name, points
    for entity in dataset.subjects:
        if times := sorted(time for pattern in dataset.patterns.get(entity, ()) for time in pattern.times):
            yield entity, "all lines a minute", lines_a_minute(times, times[0], dataset.until)


def _label(signal: Signal) -> str:
    return signal.metric or f"{signal.unit}: {gist(signal.sample, _MAX_LABEL) or 'waiting'}"


def _downsampled(points: list[Point]) -> list[Point]:
    """Downsample by keeping each bucket's point furthest from the median, so that no spike is averaged away."""
    size, usual = -(-len(points) // MAX_POINTS), median(value for _, value in points)
    buckets = (points[start : start + size] for start in range(0, len(points), size))
    return [max(bucket, key=lambda point: abs(point[1] - usual)) for bucket in buckets]


def _marks(dataset: Dataset, ranking: Ranking) -> Iterator[Mark]:
    triggering = [alarm for alarm in dataset.alarms if alarm in dataset.focus.alarms]
    for alarm in triggering[:_MAX_MARKS_PER_KIND]:
        yield Mark(time=alarm.time, kind="alarm", label=gist(alarm.name, _MAX_LABEL))
    if onset := ranking.onset or (dataset.since if triggering else None):
        yield Mark(time=moment(onset), kind="onset", label="First sign" if ranking.onset else "Breach began")
    top = {suspect.entity for suspect in ranking.suspects[:1]}
    involved = {*dataset.subjects, *top, *(each.entity for each in ranking.suspects if each.entity in ranking.linked)}
    changes = [c for c in dataset.changes if c.entity in involved and c.time >= dataset.focus.short_baseline_start]
    changes.sort(key=lambda change: change.entity in top)  # Others' later changes must not crowd out the cause.
    for change in changes[-_MAX_MARKS_PER_KIND:]:
        yield Mark(time=change.time, kind="change", label=gist(f"{change.entity}: {change.message}", _MAX_LABEL))
