"""What both the console and the API look up, beyond runs."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import AfterValidator

from roundsman.brief.parts import Brief
from roundsman.catalog import stored
from roundsman.catalog.schema import Agent, Catalog
from roundsman.domain.focus import Focus
from roundsman.domain.values import now
from roundsman.runs import records
from roundsman.runs.previews import PREVIEWS, Timeline
from roundsman.runs.run import Run
from roundsman.settings import settings
from roundsman.sources.pushed import known_entities
from roundsman.store import limits
from roundsman.web.functions import invoke

_RECENT_FINDINGS = 50
# Windows and baselines are reckoned from a moment, and must stay on the calendar.
_FIRST_YEAR, _LAST_YEAR = 1971, 2999


def _within_reach(moment: datetime) -> datetime:
    if not _FIRST_YEAR <= moment.year <= _LAST_YEAR:
        raise ValueError(f"give a time from the years {_FIRST_YEAR} to {_LAST_YEAR}")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


TimelinePart = Annotated[int, Query(ge=1, le=100)]
Moment = Annotated[datetime, AfterValidator(_within_reach)]


def projects(catalog: Catalog) -> list[str]:
    return list(dict.fromkeys(agent.project for agent in catalog.agents)) or ["Default"]


def today(agents: Iterable[Agent]) -> list[tuple[Agent, limits.Day]]:
    days = limits.read_days(now().date())
    return [(agent, days.get(agent.id, limits.Day())) for agent in agents]


def entities_like(sought: str) -> dict[str, Run | None]:
    """Names that contain `sought`, each with the run of its latest finding if that is recent. Those come first."""
    found: dict[str, Run | None] = {}
    for run in records.list_runs(status="finding", limit=_RECENT_FINDINGS).items:
        found.setdefault(run.subject or "", run)
    for name in sorted({*known_entities(), *(entity.name for entity in stored.load().entities)}):
        found.setdefault(name, None)
    return {name: run for name, run in found.items() if name and sought.strip().casefold() in name.casefold()}


def timeline_of(focus: Focus, part: int) -> Timeline:
    return Timeline.model_validate(_preview("timeline", focus, part=part))


def brief_of(focus: Focus) -> Brief:
    return Brief.model_validate(_preview("brief", focus))


def _preview(name: str, focus: Focus, **options: int) -> object:
    """The API faces the internet, so it has neither the sources' secrets nor their network. Brief has both."""
    catalog = stored.load()
    if catalog.sources:
        event = {"preview": name, "focus": focus.model_dump(mode="json"), "options": options}
        return invoke(settings().brief_function, event)
    return PREVIEWS[name](focus, catalog, **options)
