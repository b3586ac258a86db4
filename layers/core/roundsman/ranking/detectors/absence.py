"""Detects log lines that stopped: one pattern, or all of an entity's lines."""

from dataclasses import replace
from itertools import accumulate

from roundsman.logs.levels import Severity
from roundsman.logs.patterns import Pattern
from roundsman.ranking.dataset import Dataset
from roundsman.ranking.detectors.rates import Baseline, LinesAMinute, burst_count, pattern_signal
from roundsman.ranking.signal import Effect, Signal, SignalKind, times
from roundsman.ranking.significance import DISCOUNT, SLACK_S, SURGE_FACTOR, confidence, surprise_of_share

# Absence is weak evidence: a line may stop because an earlier step did, and an entity because nobody calls it.
_SILENT_WEIGHT = 0.6
_GONE_WEIGHT = _SILENT_WEIGHT * DISCOUNT
# A service that has stopped working may still log this share of what it did.
_RESIDUAL_SHARE = 0.15


def _confidence_in_absence(dataset: Dataset, own: list[float], expected: float, residual: int = 0) -> float:
    if own[-1] < dataset.start or dataset.until - own[-1] < SLACK_S:
        return 0.0
    # Lines that came in one short period, as a batch job's do, were never a steady stream.
    steady = own[-1] - own[0] >= min(dataset.until - own[-1], own[-1] - dataset.start)
    return confidence(surprise_of_share(residual, burst_count(own) - 1 + residual, expected)) if steady else 0.0


def stopped_pattern(dataset: Dataset, pattern: Pattern, baseline: Baseline) -> Signal | None:
    own = pattern.times
    certainty = _confidence_in_absence(dataset, own, min(baseline.shares_after(own[-1], own)))
    if not certainty or pattern.severity >= Severity.WARNING:
        return None
    fact = f"stopped logging this line, seen {times(len(own))} until then"
    return replace(
        pattern_signal(pattern, len(own) - 1, fact, certainty * _GONE_WEIGHT, baseline), last_seen=dataset.until
    )


def went_silent(dataset: Dataset, entity: str, patterns: list[Pattern], baseline: Baseline) -> Signal | None:
    lines = baseline.lines
    if not (count := _lines_before_silence(lines, dataset.until)):
        return None
    last, residual = lines[count - 1], len(lines) - count
    certainty = _confidence_in_absence(dataset, lines[:count], baseline.time_after(last), residual)
    # An entity that logged for less time than it had been silent before is not a steady logger.
    if not certainty or lines[0] - baseline.first >= last - lines[0]:
        return None
    return Signal(
        entity=entity,
        source=SignalKind.LOG,
        effect=Effect.SILENT,
        began=last,
        last_seen=dataset.until,
        strength=certainty * _SILENT_WEIGHT,
        fact=f"is {'almost ' * bool(residual)}silent, after {count:,} lines. Its last line",
        sample=max(patterns, key=lambda pattern: pattern.times[-1]).logs[-1].message,
        points=LinesAMinute(lines, baseline),
        unit="all lines a minute, up to",
    )


def _lines_before_silence(lines: list[float], until: float) -> int | None:
    """Sampled logs have gaps and batch jobs pause, so only a silence far longer than any earlier one counts."""
    longest_pauses = list(accumulate(map(float.__sub__, lines[1:], lines), max, initial=0.0))
    busy = burst_count(lines)
    for residual in reversed(range(int(busy * _RESIDUAL_SHARE) + 1)):
        count = len(lines) - residual
        before, after = lines[count - 1] - lines[0], until - lines[count - 1]
        if after >= SURGE_FACTOR * longest_pauses[count - 1] and residual * before <= _RESIDUAL_SHARE * busy * after:
            return count
    return None
