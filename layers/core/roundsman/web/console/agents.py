"""Agents."""

from roundsman.catalog import stored
from roundsman.catalog.presets import PRESETS
from roundsman.errors import UserError
from roundsman.runs import manual, records
from roundsman.runs.loop.conclude import has_conclude
from roundsman.web import lookups
from roundsman.web.console.charts import plot_rounds
from roundsman.web.console.pages import Html, page
from roundsman.web.request import current_request
from roundsman.web.responses import redirect
from roundsman.web.routing import route

_RUNS_PLOTTED = 50


@route("GET", "/agents", scope="read")
def list_agents() -> Html:
    catalog = stored.load()
    return page("agents", catalog=catalog, today=lookups.today(catalog.agents))


@route("GET", "/agents/<name>", scope="read")
def show_agent(name: str) -> Html:
    return _summary(name)


@route("POST", "/agents/<name>/run", scope="respond")
def run_now(name: str) -> Html:
    form = current_request().form
    entity = form.get("entity", "")
    try:
        return redirect(f"/runs/{manual.start_run(name, entity, form.get('idempotency_key', '')).id}")
    except UserError as error:
        return _summary(name, error.http_status, entity, str(error))


def _summary(name: str, status: int = 200, entity: str = "", error: str = "") -> Html:
    catalog = stored.load()
    agent = catalog.agent(name)
    [(_, today)] = lookups.today([agent])
    recent = records.list_runs(agent=name, limit=_RUNS_PLOTTED).items
    ran_out = any(run.status == "exhausted" and run.max_rounds >= agent.max_rounds for run in recent)
    return page(
        "agent",
        status,
        agent=agent,
        catalog=catalog,
        presets=PRESETS,
        has_conclude=has_conclude(agent),
        today=today,
        bars=plot_rounds(recent, agent.max_rounds),
        ran_out=ran_out,
        values={"entity": entity},
        errors={"entity": error},
    )
