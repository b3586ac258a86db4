"""The ranking: detect signals, weigh them by timing and relevance, and order the entities by blame."""

from dataclasses import dataclass

from roundsman.domain.confidence import CONFIDENT
from roundsman.ranking.blame import assign_blame
from roundsman.ranking.dataset import Dataset
from roundsman.ranking.detectors.durations import logged_duration_signals, pause_signals
from roundsman.ranking.detectors.logs import log_signals
from roundsman.ranking.detectors.metrics import metric_signals
from roundsman.ranking.detectors.reported import alarm_signals, change_signals, named_entity_signals
from roundsman.ranking.detectors.spans import span_signals
from roundsman.ranking.detectors.states import state_signals
from roundsman.ranking.detectors.steps import step_signals
from roundsman.ranking.graph import (
    Edge,
    Graph,
    call_graph,
    linked_to_focus,
    named_in_errors,
    reachable,
    relevance_to_focus,
    with_likely_calls,
)
from roundsman.ranking.overload import as_symptoms, overloading_calls, turned_round
from roundsman.ranking.scoring import WEIGHTS, Features, chance_of_a_fault, features_of, score_of, shares_of
from roundsman.ranking.signal import NOTABLE, STANDS_OUT, Signal, SignalKind, Weights
from roundsman.ranking.weights import strongest_by_kind, trouble_by_entity, weigh

_DETECTORS = (
    log_signals,
    step_signals,
    span_signals,
    logged_duration_signals,
    pause_signals,
    metric_signals,
    state_signals,
)
MAX_SUSPECTS = 5
# Nothing is certain, and what nothing links to the focus stays short of the confidence that anything acts on.
_PERCENT = 0.01
# The chances are fitted as if faults were as common as false alarms. In a schedule's intervals they are far rarer.
_SURE_WITHOUT_AN_ALARM = 0.9
# The onset is the earliest start among the signals with at least this share of the top weight.
_ONSET_WEIGHT_SHARE = 0.7


@dataclass(frozen=True, slots=True)
class Ranked:
    entity: str
    score: float
    confidence: float
    """From 0 to 1: the chance that it is the cause."""
    features: Features
    signals: list[Signal]
    """The strongest first."""
    explains: list[str]
    """The callers whose symptoms it accounts for."""
    path: list[str]
    """The calls between it and the focus, the caller first, if any link them."""
    callee_change: Signal | None = None
    """If its calls fail: the last change to something that it calls."""


@dataclass(frozen=True, slots=True)
class Ranking:
    suspects: list[Ranked]
    weights: Weights
    """Every notable signal, the highest weight first."""
    onset: float | None
    """When the incident began, according to the top suspect's signals."""
    relevance: dict[str, float]
    """For any entity, from 0 to 1: how relevant an anomaly there is to the focus."""
    linked: set[str]
    """The entities that known or likely calls connect to the focus."""
    trouble: float = 0.0
    """The weight of the evidence against the relevant entity that has most."""
    stands_out: bool = False
    """Whether it is likely that one of the candidates is at fault, even if it is not clear which."""

    @property
    def detected(self) -> list[Signal]:
        return [signal for signal in self.weights if signal.is_detected]


def detect(dataset: Dataset) -> list[Signal]:
    return [signal for detector in _DETECTORS for signal in detector(dataset) if signal.strength >= NOTABLE]


def rank(dataset: Dataset, detected: list[Signal] | None = None, limit: int | None = MAX_SUSPECTS) -> Ranking:
    """Detecting is most of the work, so rankings of one dataset for several alarms share what was `detected`."""
    signals = detect(dataset) if detected is None else detected
    named = named_in_errors(dataset, signals)
    calls = call_graph(dataset, named)
    overloading = overloading_calls(dataset, calls, signals)
    graph, signals = turned_round(calls, overloading), as_symptoms(signals, overloading)
    relevance = relevance_to_focus(dataset, graph, signals)
    weights = _weights(dataset, [signal for signal in signals if relevance[signal.entity]], named, relevance)

    leading = strongest_by_kind(dataset, weights)
    likely = with_likely_calls(dataset, graph, leading)
    linked = linked_to_focus(dataset, likely)
    trouble = trouble_by_entity(dataset, weights)
    if calls and dataset.entities.isdisjoint(dataset.subjects):
        # The known calls are all there is to go on: with no data on the focus, not even timing can suggest a link.
        trouble = {entity: weight for entity, weight in trouble.items() if entity in linked}
    worst = max((weight * relevance[entity] for entity, weight in trouble.items()), default=0.0)

    blamed = assign_blame(dataset, likely, leading, list(weights), set(named))
    inherited = {
        entity: {other: mass * relevance[other] for other, mass in blamed[entity].inherited.items()}
        for entity in sorted(trouble)
    }
    features = {e: features_of(blamed[e].kept, masses.values(), relevance[e]) for e, masses in inherited.items()}
    shares = shares_of([score_of(each) for each in features.values()])
    chances = {entity: chance_of_a_fault(worst) * share for entity, share in zip(features, shares, strict=True)}
    needed = _SURE_WITHOUT_AN_ALARM if dataset.is_watch else CONFIDENT
    stands_out = sum(chance for entity, chance in chances.items() if entity in linked) >= needed
    if not chances or (dataset.is_watch and not stands_out):
        return Ranking([], weights, None, relevance, linked, worst)

    order = sorted(chances, key=lambda entity: -score_of(features[entity]))
    best = score_of(features[order[0]])
    before = reachable(calls, dataset.subjects)
    suspects = [
        Ranked(
            entity=entity,
            score=score_of(features[entity]) / WEIGHTS.own,
            confidence=min(round(chances[entity], 2), (1 if entity in linked else CONFIDENT) - _PERCENT),
            features=features[entity],
            signals=sorted(blamed[entity].kept, key=lambda s: (s.source is SignalKind.ALARM, -weights[s])),
            explains=[other for other, mass in _heaviest_first(inherited[entity]) if mass >= NOTABLE and stands_out],
            path=_path(entity, before, overloading),
            callee_change=_callee_change(calls, entity, weights),
        )
        for entity in order[:limit]
        if not limit or score_of(features[entity]) >= NOTABLE * best
    ]
    onset = _onset({signal: weights[signal] for signal in suspects[0].signals if signal.is_detected})
    return Ranking(suspects, weights, onset, relevance, linked, worst, stands_out)


def _weights(
    dataset: Dataset, signals: list[Signal], named: dict[Edge, Signal], relevance: dict[str, float]
) -> Weights:
    """Of the detected signals and of the reported ones, the heaviest first."""
    weights = weigh(dataset, signals)
    strong = {s: w * relevance[s.entity] for s, w in weights.items() if w * relevance[s.entity] >= STANDS_OUT}
    breach = dataset.since if dataset.focus.alarms and dataset.since else _onset(strong)
    anomalous = {entity for entity, weight in trouble_by_entity(dataset, weights).items() if weight >= STANDS_OUT}
    reported = [
        *change_signals(dataset, breach, signals, anomalous, relevance),
        *alarm_signals(dataset, signals),
        *named_entity_signals(dataset, anomalous, named, weights),
    ]
    weights |= {signal: signal.strength for signal in reported if relevance[signal.entity]}
    return {signal: weights[signal] for signal in sorted(weights, key=lambda s: -weights[s] * relevance[s.entity])}


def _heaviest_first(masses: dict[str, float]) -> list[tuple[str, float]]:
    return sorted(masses.items(), key=lambda pair: -pair[1])


def _path(entity: str, before: dict[str, str | None], overloading: set[Edge]) -> list[str]:
    path = [entity] if entity in before else []
    while path and (caller := before[path[0]]):
        path.insert(0, caller)
    return path or next(([entity, callee] for callee in before if (entity, callee) in overloading), [])


def _callee_change(graph: Graph, entity: str, weights: Weights) -> Signal | None:
    failures = [signal.began for signal in weights if signal.entity == entity and signal.is_call_failure]
    callees = reachable(graph, [entity]).keys() - {entity} if failures else set()
    changes = (s for s in weights if s.source is SignalKind.CHANGE and s.entity in callees and weights[s] >= NOTABLE)
    return max((s for s in changes if s.began <= min(failures)), key=lambda signal: signal.began, default=None)


def _onset(weights: Weights) -> float | None:
    enough = _ONSET_WEIGHT_SHARE * max(weights.values(), default=0.0)
    return min((signal.began for signal, weight in weights.items() if weight >= enough), default=None)
