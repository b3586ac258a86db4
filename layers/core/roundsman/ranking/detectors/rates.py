"""The rate of a log pattern, and the baseline that it is compared with."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import log2
from statistics import median
from typing import Any

from roundsman.logs.levels import Severity
from roundsman.logs.patterns import Pattern
from roundsman.ranking.dataset import Point
from roundsman.ranking.signal import NOTABLE, Effect, Signal, SignalKind
from roundsman.ranking.significance import MIN_SAMPLES, SLACK_S, SURGE_FACTOR

# Lines this close together count as one burst: a loop or a retry logs many, and they are not independent.
BURST_S = 5
_CHART_POINTS = 60
_MINUTE_S = 60


@dataclass(frozen=True, slots=True)
class Baseline:
    """What a pattern's rate is judged against: elapsed time, and the other lines of its entity."""

    first: float
    until: float
    lines: list[float]

    def time_after(self, cut: float) -> float:
        """The share of the time that follows `cut`."""
        return (self.until - cut) / ((self.until - self.first) or 1)

    def shares_after(self, cut: float, own: list[float]) -> list[float]:
        """The share of `own` that would follow `cut` if it kept pace with time, or with the other lines.

        A change must show against both, so that neither more traffic nor log sampling is mistaken for one.
        """
        shares = [self.time_after(cut)]
        if (others := len(self.lines) - len(own)) > 0:
            before = bisect_left(self.lines, cut) - bisect_left(own, cut)
            shares.append((others - before + shares[0]) / (others + 1))
        return shares


def burst_count(own: list[float]) -> float:
    """The effective number of independent events among these timestamps."""
    apart = len({time // BURST_S for time in own})
    return apart + log2(len(own) / apart)


def lines_a_minute(own: list[float], first: float, until: float) -> list[Point]:
    """The rate over the last minute or more, at even steps.

    Counting whole lines in buckets would draw a slow, steady rate as spikes. So each burst of lines is spread over the
    time until the next one or, if a silence follows, over the usual gap.
    """
    window = max((until - first) / _CHART_POINTS, _MINUTE_S)
    burst_s = window * BURST_S / _MINUTE_S
    counts = [0]  # The lines before each burst, and then all of them.
    while counts[-1] < len(own):
        counts.append(bisect_left(own, own[counts[-1]] + burst_s))
    starts = [own[index] for index in counts[:-1]]
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    usual = median(gaps or [burst_s])
    if len(gaps) < MIN_SAMPLES:
        usual = min(usual, window)
    lengths = [*(gap if gap <= SURGE_FACTOR * usual else usual for gap in gaps), usual]

    def lines_by(time: float) -> float:
        if (burst := bisect_left(starts, time) - 1) < 0:
            return 0.0
        return counts[burst] + (counts[burst + 1] - counts[burst]) * min(1.0, (time - starts[burst]) / lengths[burst])

    # The wait for the first of a steady series is no dip in its rate.
    begins = (starts[0] if starts and starts[0] - first <= usual else first) + window
    begins = begins if begins < until else first
    steps = (begins + (until - begins) * step / (_CHART_POINTS - 1) for step in range(_CHART_POINTS))
    return [(time, round((lines_by(time) - lines_by(time - window)) * _MINUTE_S / window, 3)) for time in steps]


@dataclass
class LinesAMinute(Sequence[Point]):
    """`lines_a_minute`, worked out when it is first read. Of all the signals, only a few are ever drawn."""

    own: list[float]
    baseline: Baseline

    def __getitem__(self, index: Any) -> Any:
        return self._points[index]

    def __len__(self) -> int:
        return _CHART_POINTS

    @cached_property
    def _points(self) -> list[Point]:
        return lines_a_minute(self.own, self.baseline.first, self.baseline.until)


def pattern_signal(pattern: Pattern, index: int, fact: str, strength: float, baseline: Baseline) -> Signal:
    logs = pattern.logs[index:]
    began, last_seen = pattern.times[index], pattern.times[-1]
    # Only the entity's later lines show that it recovered. A job that failed and stopped has not.
    is_blip = last_seen - began < SLACK_S < max(baseline.lines[-1:], default=0) - last_seen
    effects = {Severity.INFO: Effect.MOVED, Severity.FATAL: Effect.LOCAL}
    return Signal(
        entity=logs[0].entity,
        source=SignalKind.LOG,
        effect=effects.get(pattern.severity, Effect.FAILING),
        began=began,
        last_seen=last_seen,
        strength=strength,
        is_blip=is_blip and pattern.severity is not Severity.FATAL,
        fact=fact,
        sample=logs[0].message,
        traces=frozenset(log.trace_id for log in logs if log.trace_id),
        pattern=pattern,
        points=LinesAMinute(pattern.times, baseline) if strength >= NOTABLE else (),
        unit="lines a minute",
    )
