"""From evidence to confidence: the chance that something is wrong, times the chance that it is this entity.

Every number here is fitted by `python -m tests.bench.fit ../shared`. Z-scores, ratios and the kind of source are
not features, since they do not help on a data set that is left out of the fit.
"""

from collections.abc import Iterable, Sequence
from math import exp
from typing import NamedTuple

from roundsman.ranking.signal import Effect, Weights
from roundsman.ranking.weights import combined_weight


class Features(NamedTuple):
    own: float
    """The weight of its signals that nothing else accounts for."""
    inherited: float
    """The weight of other entities' symptoms that it accounts for."""
    local: float
    """The weight of its strongest signal of a kind that no callee could cause, such as a full disk or a deploy."""


WEIGHTS = Features(own=6.1, inherited=2.5, local=2.4)
TROUBLE_SLOPE, TROUBLE_MIDPOINT = 19, 0.42


def features_of(kept: Weights, inherited: Iterable[float], relevance: float) -> Features:
    local = max((weight for signal, weight in kept.items() if signal.effect is Effect.LOCAL), default=0.0)
    return Features(
        own=relevance * combined_weight(kept.values()),
        inherited=relevance * combined_weight(inherited),
        local=relevance * local,
    )


def score_of(features: Features, weights: Sequence[float] = WEIGHTS) -> float:
    return sum(feature * weight for feature, weight in zip(features, weights, strict=True))


def shares_of(scores: Sequence[float]) -> list[float]:
    """The chance of each, given that one of them is the cause."""
    top = max(scores, default=0.0)
    odds = [exp(score - top) for score in scores]
    total = sum(odds)
    return [each / total for each in odds]


def chance_of_a_fault(trouble: float, slope: float = TROUBLE_SLOPE, midpoint: float = TROUBLE_MIDPOINT) -> float:
    """`trouble` is the weight of the evidence against the entity that has most."""
    return 1 / (1 + exp(slope * (midpoint - trouble)))
