"""Lists of runs and of incidents, with their filters."""

from collections.abc import Callable
from functools import partial
from typing import get_args

from roundsman.catalog import stored
from roundsman.domain.period import parse_period
from roundsman.errors import UserError
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import IncidentStatus
from roundsman.runs import records
from roundsman.runs.migration.progress import migrate
from roundsman.runs.records import Kind, Rating
from roundsman.runs.run import StatusOrOutcome
from roundsman.web.console.pages import Html, page
from roundsman.web.routing import route

_PAGE = 25


@route("GET", "/runs", scope="read")
@route("GET", "/agents/<name>/runs", scope="read")
def list_runs(
    name: str = "",
    status: StatusOrOutcome | None = None,
    verdict: str = "",
    entity: str = "",
    agent: str = "",
    project: str = "",
    kind: Kind | None = None,
    rated: Rating | None = None,
    since: str = "",
    until: str = "",
    cursor: str | None = None,
) -> Html:
    """`agent` also finds the runs of an agent that has been deleted, which has no page."""
    filters = {"status": status, "verdict": verdict, "entity": entity.strip(), "agent": agent, "project": project}
    filters |= {"kind": kind, "rated": rated, "since": since, "until": until}
    return _list_page(
        "runs",
        partial(records.list_runs, agent=name or agent),
        filters,
        cursor,
        agent=stored.load().agent(name) if name else None,
        choices={"kind": get_args(Kind), "rated": get_args(Rating)},
    )


@route("GET", "/incidents", scope="read")
def list_incidents(
    status: IncidentStatus | None = None, project: str = "", since: str = "", until: str = "", cursor: str | None = None
) -> Html:
    migrate()
    filters = {"status": status, "project": project, "since": since, "until": until}
    return _list_page("incidents", incidents.list_incidents, filters, cursor, statuses=get_args(IncidentStatus))


def _list_page(
    template: str, read: Callable[..., object], filters: dict[str, str | None], cursor: str | None, **context: object
) -> Html:
    """A mistyped time is shown with the form, so that the other filters are not lost."""
    context |= {"filters": {name: value or "" for name, value in filters.items()}, "cursor": cursor}
    try:
        period = parse_period(filters["since"], filters["until"])
    except UserError as error:
        return page(template, error.http_status, found=None, error=str(error), **context)
    given = {name: value for name, value in filters.items() if value} | period._asdict()
    return page(template, found=read(**given, limit=_PAGE, cursor=cursor), error="", **context)
