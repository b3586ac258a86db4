"""An entity's timeline or brief, read on request and outside any run."""

import sys
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING

from roundsman.brief.citations import Citations
from roundsman.brief.parts import Brief
from roundsman.catalog.schema import Catalog
from roundsman.domain.focus import Focus
from roundsman.domain.lines import ShownLine
from roundsman.domain.values import Value
from roundsman.redaction.text import redact

if TYPE_CHECKING:
    from roundsman.sources.snapshot import Snapshot


class Timeline(Value):
    entity: str
    start: datetime
    until: datetime
    lines: list[ShownLine]
    gaps: list[str]
    """A sentence for each source that could not be read whole."""
    left_out: str | None = None
    """A sentence that counts the lines that are left for later parts, if any."""


def _timeline(focus: Focus, catalog: Catalog, part: int = 1) -> Timeline:
    from roundsman.brief.timeline import long_timeline  # Kept out of the cold start of the API's other routes.

    snapshot = _collect(focus, catalog)
    citations = Citations()  # It redacts, as it does for a model.
    lines, left_out = long_timeline(snapshot, snapshot.focus, part)
    citations.show([*lines], sys.maxsize)
    gaps = [redact(gap) for gap in [*snapshot.gaps, *snapshot.sampled]]
    return Timeline(
        entity=focus.entities[0],
        start=focus.start,
        until=focus.until,
        lines=citations.added,
        gaps=gaps,
        left_out=left_out,
    )


def _brief(focus: Focus, catalog: Catalog) -> Brief:
    from roundsman.brief.build import write_brief
    from roundsman.brief.recall import recall
    from roundsman.ranking.dataset import build_dataset
    from roundsman.ranking.suspects import rank

    snapshot = _collect(focus, catalog)
    dataset = build_dataset(snapshot.events, snapshot.focus)
    ranking = rank(dataset)
    return write_brief(dataset, ranking, snapshot, Citations(until=focus.until), recall(dataset, ranking, snapshot))


def _collect(focus: Focus, catalog: Catalog) -> "Snapshot":
    from roundsman.sources.collector import collect
    from roundsman.sources.source import Query

    return collect(Query(focus, catalog))


PREVIEWS: dict[str, Callable[..., Value]] = {"timeline": _timeline, "brief": _brief}
