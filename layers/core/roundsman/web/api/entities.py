"""Entities. One is named in the query, since API Gateway decodes a path, and a name may hold a slash."""

from datetime import datetime, timedelta
from typing import Annotated

from roundsman.brief.parts import Brief
from roundsman.catalog.fields import lasting
from roundsman.catalog.schema import DEFAULT_WINDOW
from roundsman.domain.focus import Focus
from roundsman.domain.values import Duration, Value, now
from roundsman.runs.previews import Timeline
from roundsman.web import lookups
from roundsman.web.api.schemas import DEFAULT_PAGE, Limit, Page
from roundsman.web.lookups import Moment, TimelinePart
from roundsman.web.routing import route

# Optional, since a schema would show a default as "PT15M", which is not a valid window.
Window = Annotated[Duration, lasting("1m", "1d")] | None

_TIMELINE_WINDOW = timedelta(hours=1)


class KnownEntity(Value):
    name: str
    latest_finding: str | None
    """The id of the run that made it, if that is recent."""


@route("GET", "/api/entities", scope="read")
def find_entities(q: str = "", limit: Limit = DEFAULT_PAGE, cursor: str = "") -> Page[KnownEntity]:
    """List the entities whose name contains `q`, in order of name."""
    found = lookups.entities_like(q)
    names = sorted(name for name in found if name > cursor)
    items = [KnownEntity(name=name, latest_finding=run.id if (run := found[name]) else None) for name in names[:limit]]
    return Page(items=items, next=names[limit - 1] if len(names) > limit else None)


@route("GET", "/api/timeline", scope="read")
def get_timeline(entity: str, window: Window = None, until: Moment | None = None, part: TimelinePart = 1) -> Timeline:
    """Read an entity's log patterns, metric shifts, changes and alarms over `window` (1h) up to `until` (now).

    While the answer has `left_out`, ask for the next `part` with the same `until`.
    """
    return lookups.timeline_of(_focus(entity, window or _TIMELINE_WINDOW, until), part)


@route("GET", "/api/brief", scope="read")
def get_brief(entity: str, window: Window = None, until: Moment | None = None) -> Brief:
    """Rank what is wrong with an entity and those that it calls, over `window` (15m) up to `until` (now).

    This is what an agent would be given. No model is called.
    """
    return lookups.brief_of(_focus(entity, window or DEFAULT_WINDOW, until))


def _focus(entity: str, window: timedelta, until: datetime | None) -> Focus:
    return Focus(entities=(entity,), until=until or now(), window=window)
