"""Chooses the memories that a brief shows: those of earlier incidents on its entities, or with its errors."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from roundsman.brief.error_patterns import error_patterns
from roundsman.domain.entities import Entity, Scope, common_scope, with_scope
from roundsman.domain.lines import Line, ShownLine
from roundsman.domain.memory import Memory
from roundsman.domain.values import shorten
from roundsman.ranking.dataset import Dataset
from roundsman.ranking.suspects import Ranking
from roundsman.sources.snapshot import Snapshot
from roundsman.store import feedback as store
from roundsman.telemetry import logger, safe_traceback

MEMORY = "memory"
"""The kind of a memory's line."""
_MAX_RECALLED = 2
# An error that has had this many different entities at fault says nothing of which is at fault now.
_CAUSES_OF_A_GENERIC_ERROR = 3
_PRODUCTION = Scope(environment="production")


@dataclass(frozen=True)
class _Match:
    memory: Memory
    name: str | None
    """The brief's name for an entity that the memory shares."""
    error: str | None
    """An error pattern that the memory shares."""


def recall(dataset: Dataset, ranking: Ranking, snapshot: Snapshot, excluded: Collection[str] = ()) -> list[Line]:
    """The best first. `excluded` has the ids of runs and incidents whose ratings this brief must not see."""
    earlier = [
        memory
        for memory in _read()
        if memory.time < dataset.focus.until and memory.id not in excluded and memory.incident_id not in excluded
    ]
    # A schedule watches many entities, and only one that stands out is having an incident.
    likely = [suspect.entity for suspect in ranking.suspects[:1] if suspect.path]
    names = dict.fromkeys([*likely, *([] if dataset.is_watch else dataset.subjects)])
    if not (earlier and names):
        return []
    entities = {name: _entity(name, snapshot) for name in names}
    best: dict[str, _Match] = {}
    matches = _matches(earlier, entities, error_patterns(ranking))
    for match in sorted(matches, key=lambda match: (not match.error, not match.name)):
        best.setdefault(match.memory.incident_id or match.memory.id, match)
    return [_line(match, next(iter(names))) for match in list(best.values())[:_MAX_RECALLED]]


def still_remembered(lines: Sequence[ShownLine]) -> list[Line]:
    """The memories among a stored brief's lines, without those that have since been deleted or corrected."""
    recalled = [line for line in lines if line.kind == MEMORY]
    accounts = [(memory.time, memory.account) for memory in _read()] if recalled else []
    return [
        Line(line.time, line.entity, line.kind, line.text)
        for line in recalled
        if any(line.time == time and line.text.endswith(account) for time, account in accounts)
    ]


def _read() -> list[Memory]:
    try:
        return store.memories()
    except Exception as error:  # A brief without memories is worth far more than none.
        logger.warning("Memories could not be read.", cause=safe_traceback(error))
        return []


def _entity(name: str, snapshot: Snapshot) -> Entity:
    """An entity without events has only the scope that was asked for."""
    found = snapshot.entities.get(name) or Entity(name)
    return found if found.scope else Entity(found.name, common_scope(snapshot.requested.scopes_of(name)))


def _matches(memories: list[Memory], entities: dict[str, Entity], patterns: Collection[str]) -> Iterator[_Match]:
    causes = defaultdict(set)
    for memory in memories:
        for pattern in memory.error_patterns:
            causes[pattern].add(memory.entity)
    specific = [pattern for pattern in patterns if len(causes[pattern]) < _CAUSES_OF_A_GENERIC_ERROR]
    by_name = defaultdict(list)
    for label, entity in entities.items():
        by_name[entity.name].append((label, entity.scope))
    scopes = {entity.scope for entity in entities.values()}
    for memory in memories:
        shared = (
            label
            for past in memory.entities
            for label, scope in by_name.get(past.name, ())
            if past.scope.agrees_with(scope) and _is_same_environment(past.scope, scope)
        )
        errors = (
            pattern
            for pattern in specific
            if pattern in memory.error_patterns
            for past in memory.entities or [Entity("")]
            if any(_is_same_environment(past.scope, scope) for scope in scopes)
        )
        match = _Match(memory, next(shared, None), next(errors, None))
        if match.name or match.error:
            yield match


def _is_same_environment(one: Scope, other: Scope) -> bool:
    """What does not name its environment is taken for production, so it never shares a memory with staging."""
    return (one.environment_only() or _PRODUCTION).agrees_with(other.environment_only() or _PRODUCTION)


def _line(match: _Match, first_name: str) -> Line:
    """Its entity is one that the brief is about anyway, so that it brings no other into the investigation."""
    if match.name:
        likeness = "here, with the same error" if match.error else "here"
    else:
        others = (with_scope(each.name, each.scope) for each in match.memory.entities)
        likeness = f"with the same error, on {shorten(next(others, None) or 'another entity', 80)}"
        # Some generic errors pass for specific. Named, they let the reader judge how little the two have in common.
        likeness += f' ("{shorten(match.error or "", 80)}")'
    text = f"a person's account of an earlier incident {likeness}. {match.memory.account}"
    return Line(match.memory.time, match.name or first_name, MEMORY, text)
