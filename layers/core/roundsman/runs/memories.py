"""Makes a memory of a rated finding, and lists and deletes memories. `brief/recall.py` chooses those for a brief."""

import re

from roundsman.domain.entities import Entity, Scope, common_scope, is_glob
from roundsman.domain.finding import Finding
from roundsman.domain.focus import Focus
from roundsman.domain.memory import Memory
from roundsman.domain.values import shorten
from roundsman.errors import InvalidCursorError, NotFoundError
from roundsman.runs.transcript import Setup
from roundsman.settings import settings
from roundsman.store import feedback as store
from roundsman.store.table import Write

# A brief gives a memory a line or two. The rating keeps the whole text.
_MAX_CAUSE, _MAX_FIX, _MAX_NAME = 220, 180, 100
_MAX_ENTITIES = 12


def saved(finding: Finding, incident_id: str | None, focus: Focus, setup: Setup | None) -> Write:
    """The write that brings the finding's memory in line with its rating. A bare "wrong" teaches nothing."""
    feedback = finding.feedback
    if not feedback or not (feedback.correct or feedback.details):
        return store.delete_memory(finding.run_id)
    known = setup.entities if setup else {}
    subjects = _subjects(focus, known)
    cause = feedback.note or (finding.headline if feedback.correct else None)
    if feedback.correct:
        at_fault = [Entity(finding.entity, finding.scope or Scope())]
    else:
        home = common_scope(each.scope for each in subjects) or finding.scope or Scope()
        at_fault = [known.get(name) or Entity(name, home.environment_only()) for name in [feedback.entity] if name]
    memory = Memory(
        id=finding.run_id,
        incident_id=incident_id,
        time=focus.until,
        entities=tuple(dict.fromkeys([*at_fault, *subjects]))[:_MAX_ENTITIES],
        error_patterns=setup.brief.error_patterns if setup else (),
        entity=shorten(at_fault[0].name, _MAX_NAME) if at_fault else None,
        cause=cause and shorten(cause, _MAX_CAUSE),
        fix=feedback.fix and shorten(feedback.fix, _MAX_FIX),
        by=feedback.by,
        rated_at=feedback.time,
        expires_at=feedback.time + settings().run_retention,
    )
    return store.put_memory(memory)


def list_memories(entity: str | None, limit: int, cursor: str | None) -> tuple[list[Memory], str | None]:
    """A page, the latest incident first, and the next one's cursor. `entity` is any part of an entity's name."""
    if cursor and not re.fullmatch(r"\d{17}-\d{17}-\w+", cursor):
        raise InvalidCursorError
    sought = (entity or "").strip().casefold()
    found = [
        memory
        for memory in store.memories()
        if not cursor or store.position(memory) < cursor
        if not sought or any(sought in each.name.casefold() for each in memory.entities)
    ]
    return found[:limit], store.position(found[limit - 1]) if found[limit:] else None


def forget(memory_id: str) -> None:
    """The rating stays, and so a wrong finding stays retracted."""
    if not store.delete_memory(memory_id, must_exist=True).attempt():
        raise NotFoundError(f"There is no memory {memory_id}. It may have been deleted; the list shows the others.")


def delete_oldest() -> None:
    for memory in store.memories()[store.MAX_MEMORIES :]:
        store.delete_memory(memory.id).apply()


def _subjects(focus: Focus, known: dict[str, Entity]) -> list[Entity]:
    """What the run was about. A schedule watches many entities, of which only the one at fault had the incident."""
    if focus.is_scheduled:
        return []
    named = [Entity(name, scope) for name in focus.entities if not is_glob(name) for scope in focus.scopes_of(name)]
    return [
        found if (found := known.get(each.name)) and found.scope.agrees_with(each.scope) else each
        for each in dict.fromkeys([*named, *(alarm.subject for alarm in focus.alarms)])
    ]
