"""What a run's tools read: its snapshot, and the sources only for what that lacks."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from itertools import chain

from roundsman.catalog.schema import Catalog, CatalogEntity
from roundsman.domain.arn import Arn
from roundsman.domain.entities import Scope, common_scope, matches_any
from roundsman.domain.events import EVENT_TYPES, Event, Metric
from roundsman.domain.focus import Focus
from roundsman.sources.snapshot import Snapshot
from roundsman.sources.source import Query

# Each read from the sources can be as large as the snapshot, and a turn may ask for eight.
_READS_AT_ONCE = 2
# Beside a snapshot of more events than this, the function has the memory for only one.
_LARGE_SNAPSHOT = 200_000
# In memory: an event without its text, and one value of a metric.
_EVENT_BYTES, _VALUE_BYTES = 350, 100


@dataclass(frozen=True)
class View:
    """The evidence for one tool call."""

    snapshot: Snapshot
    focus: Focus
    entity: str
    """The name or glob that was asked for. Empty for all."""
    was_looked_up: bool = False
    """It is a resource or a log group that the run came upon, and no entity that was known."""

    @cached_property
    def names(self) -> list[str]:
        """The entities that were asked for, as the snapshot names them. `web` is both `web@prod` and `web@staging`."""
        return [
            name
            for name, entity in self.snapshot.entities.items()
            if not self.entity or matches_any(name, [self.entity]) or entity.is_named(self.entity)
        ]

    def events(self) -> list[Event]:
        return list(chain.from_iterable(self.snapshot.by_entity.get(name, ()) for name in self.names))

    def caveats(self) -> list[str]:
        return [*self.snapshot.gaps, *self.snapshot.sampled]


class RunEvidence:
    """Shared by the concurrent tool calls of a run. Nothing is loaded until a tool asks."""

    def __init__(self, focus: Focus, catalog: Catalog, load: Callable[[], Snapshot | None] = lambda: None) -> None:
        self.focus, self.catalog = focus, catalog
        self.approximate_bytes = 0
        """The memory that its snapshot takes, once that is loaded."""
        self._load = load
        self._snapshot: Snapshot | None = None
        self._loading = threading.Lock()
        self._reading = threading.Semaphore(_READS_AT_ONCE)
        self._reading_alone = threading.Semaphore()
        self._looked_up: dict[str, list[CatalogEntity]] = {}
        self._charges: list[float] = []

    @property
    def snapshot(self) -> Snapshot:
        with self._loading:
            if not self._snapshot:
                self._snapshot = self._load() or self._collect(Query(self.focus, self.catalog))
                self.approximate_bytes = sum(map(_approximate_bytes, self._snapshot.events))
            return self._snapshot

    @contextmanager
    def view(
        self, entity: str, window: timedelta | None, types: Collection[str] = EVENT_TYPES, containing: str | None = None
    ) -> Iterator[View]:
        window = window or self.focus.window
        stored = View(self.snapshot, self.snapshot.focus.model_copy(update={"window": window}), entity)
        if not _lacks(stored, types, containing):
            yield stored
            return
        with self.read(self.focus.model_copy(update={"window": window}), entity, types, containing) as fresh:
            # The sources may no longer have what they had when the snapshot was made.
            yield fresh if fresh.events() or not stored.events() else stored

    @contextmanager
    def read(self, focus: Focus, entity: str, types: Collection[str], containing: str | None = None) -> Iterator[View]:
        """From the sources. Only a few are held in memory at once, so use it inside the `with` alone."""
        with self._reading_alone if len(self.snapshot.events) > _LARGE_SNAPSHOT else self._reading:
            query = Query(self._focus_on(entity, focus), self.catalog, types, containing)
            if entity in self._looked_up or Arn.parse(entity):
                yield self._look_up(entity, query)
                return
            snapshot = self._collect(query)
            is_unknown = entity in snapshot.unlocated
            yield self._look_up(entity, query, snapshot) if is_unknown else View(snapshot, snapshot.focus, entity)

    def query_about(self, entity: str) -> Query:
        """It keeps the run's alarms, which say what resources their entities stand for."""
        return Query(self._focus_on(entity, self.focus), self.catalog)

    def take_cost(self) -> float:
        """What the tools' reads have cost since this was last called, in US dollars."""
        charges, self._charges = self._charges, []
        return sum(charges)

    def _look_up(self, entity: str, query: Query, without: Snapshot | None = None) -> View:
        """Reads a resource or a log group as if the catalog listed it. `without` is what was read before."""
        from roundsman.sources import lookups

        known = self._looked_up.get(entity)
        located = lookups.Answer(known, []) if known else lookups.locate(query, entity)
        if not located.items:
            snapshot = without or self._collect(query)
            return View(replace(snapshot, gaps=[*located.gaps, *snapshot.gaps]), snapshot.focus, entity)
        name = located.items[0].name
        self._looked_up[entity] = located.items
        self._looked_up.setdefault(name, located.items)  # Its lines carry this name, so it may be asked for by it.
        catalog = self.catalog.model_copy(update={"entities": (*self.catalog.entities, *located.items)})
        focus = query.focus.model_copy(update={"entities": (name,), "scope": None})
        snapshot = self._collect(replace(query, focus=focus, catalog=catalog))
        snapshot.gaps[:0] = located.gaps
        return View(snapshot, snapshot.focus, name, was_looked_up=True)

    def _collect(self, query: Query) -> Snapshot:
        from roundsman.sources.collector import collect  # Most rounds need no source, and should not load them.

        snapshot = collect(query)
        self._charges.append(snapshot.cost_usd)
        return snapshot

    def _focus_on(self, entity: str, focus: Focus) -> Focus:
        if not entity:
            return focus
        return focus.model_copy(update={"entities": (entity,), "scope": self._scope_of(entity) or None})

    def _scope_of(self, entity: str) -> Scope:
        """A bare name means the entity in the run's own deployment. Only a qualified one reaches another."""
        home = common_scope(scope for name in self.focus.entities for scope in self.focus.scopes_of(name))
        if known := self.snapshot.entities.get(entity):
            return known.scope or home
        return Scope() if "@" in entity or Arn.parse(entity) else home.environment_only()


def _approximate_bytes(event: Event) -> int:
    if isinstance(event, Metric):
        return _EVENT_BYTES + _VALUE_BYTES * len(event.values)
    return _EVENT_BYTES + len(getattr(event, "message", ""))


def _lacks(view: View, types: Collection[str], containing: str | None) -> bool:
    snapshot, wanted, held = view.snapshot, view.focus, view.snapshot.focus
    if "log" not in types:
        reaches_further = wanted.long_baseline_start < held.long_baseline_start
    else:  # A search needs no baseline.
        reaches_further = (wanted.start if len(types) == 1 else wanted.short_baseline_start) < held.short_baseline_start
    # Another sample of a busy log would be no better, but a search of it finds what the sample missed.
    may_have_missed = snapshot.incomplete.issuperset(types) and ("log" not in types or containing is not None)
    is_unread = bool(view.entity) and (
        any(matches_any(name, [view.entity]) for name in snapshot.unread)
        or view.entity in snapshot.unlocated
        or not (view.names or view.entity in held.entities)
    )
    return reaches_further or may_have_missed or is_unread
