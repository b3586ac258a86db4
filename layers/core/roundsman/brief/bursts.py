"""Warnings and errors that come back after a silence. A pattern's own line shows only when it began."""

from bisect import bisect_left
from itertools import pairwise

from roundsman.domain.lines import Line
from roundsman.logs.levels import Severity
from roundsman.logs.patterns import Pattern
from roundsman.logs.quoting import quote
from roundsman.ranking.dataset import Dataset
from roundsman.ranking.signal import clock, times

_MIN_SILENCE_S = 600
_MAX_BURSTS_PER_PATTERN = 24  # A longer window needs a longer silence.


def later_bursts(dataset: Dataset) -> list[tuple[Pattern, int, int]]:
    """Each burst after its pattern's first in the window, as a range of the pattern's lines. Newest first."""
    silence = max(_MIN_SILENCE_S, (dataset.until - dataset.start) / _MAX_BURSTS_PER_PATTERN)
    bursts = []
    for entity in dataset.subjects:
        for pattern in dataset.patterns.get(entity, ()):
            if pattern.severity > Severity.INFO:
                own, first = pattern.times, bisect_left(pattern.times, dataset.start)
                starts = [index for index in range(first + 1, len(own)) if own[index] - own[index - 1] > silence]
                bursts += [(pattern, start, end) for start, end in pairwise([*starts, len(own)])]
    return sorted(bursts, key=lambda burst: -burst[0].times[burst[1]])


def burst_line(pattern: Pattern, start: int, end: int) -> Line:
    first, own = pattern.logs[start], pattern.times
    text = f"logs this again, {times(end - start)} by {clock(own[end - 1])}, after none since {clock(own[start - 1])}"
    return Line(first.time, first.entity, "log", f"{text}: {quote(first.message)}")
