"""The Overview's cards, and the day's runs and spend."""

from roundsman.catalog import stored
from roundsman.domain.values import Value
from roundsman.runs import records
from roundsman.runs.admission.budget import daily_cap
from roundsman.runs.run import Run, Shelf
from roundsman.web import lookups
from roundsman.web.api.schemas import DEFAULT_PAGE, Limit, Page
from roundsman.web.routing import route


class AgentDay(Value):
    agent: str
    runs: int
    daily_cap: int
    spent_usd: float
    unpriced_runs: int
    estimated_usd: float
    """What the runs with no known price count as against the budget. It is not in `spent_usd`."""
    reserved_usd: float
    """For runs that have not ended."""
    daily_budget_usd: float
    refused: int
    """Firings that the cap or the budget rejected."""


class Project(Value):
    name: str
    today: list[AgentDay]


@route("GET", "/api/projects", scope="read")
def list_projects() -> Page[Project]:
    """List projects, with the runs and spend of each of their agents today (UTC)."""
    catalog = stored.load()
    days: dict[str, list[AgentDay]] = {name: [] for name in lookups.projects(catalog)}
    for agent, day in lookups.today(catalog.agents):
        limits = {"daily_cap": daily_cap(agent), "daily_budget_usd": agent.daily_budget_usd}
        days[agent.project].append(AgentDay.model_validate({"agent": agent.name, **vars(day), **limits}))
    return Page(items=[Project(name=name, today=today) for name, today in days.items()])


@route("GET", "/api/overview", scope="read")
def get_overview(
    project: str | None = None, shelf: Shelf = "needs_action", limit: Limit = DEFAULT_PAGE, cursor: str | None = None
) -> Page[Run]:
    """List the cards on one shelf of a project (the first, unless given), newest first. A chain is its latest run."""
    page = records.list_shelf(project or lookups.projects(stored.load())[0], shelf, limit=limit, cursor=cursor)
    return Page(items=page.items, next=page.next)
