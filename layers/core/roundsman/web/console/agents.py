"""Agents."""

from roundsman.catalog import stored
from roundsman.catalog.presets import PRESETS
from roundsman.catalog.schema import Catalog, Handoff
from roundsman.errors import UserError
from roundsman.runs import manual, records
from roundsman.runs.loop.conclude import has_conclude
from roundsman.web import lookups
from roundsman.web.console.charts import plot_rounds
from roundsman.web.console.pages import Html, page
from roundsman.web.console.setup import warnings_of
from roundsman.web.request import current_request
from roundsman.web.responses import redirect
from roundsman.web.routing import route

_RUNS_PLOTTED = 50


@route("GET", "/agents", scope="read")
def list_agents() -> Html:
    catalog = stored.load()
    return page("agents", catalog=catalog, handoffs=_working_handoffs(catalog), today=lookups.today(catalog.agents))


@route("GET", "/agents/<name>", scope="read")
def show_agent(name: str) -> Html:
    agent = stored.load().find_agent(name)
    return redirect(f"/agents/{agent.name}") if agent and agent.name != name else _summary(name)


@route("POST", "/agents/<name>/run", scope="respond")
def run_now(name: str) -> Html:
    request = current_request()
    entity, question, key = (request.form.get(field, "") for field in ("entity", "question", "idempotency_key"))
    try:
        run = manual.start_run(name, entity, key, question=question.strip() or None, by=request.actor)
    except UserError as error:
        return _summary(name, error.http_status, entity, question, str(error))
    return redirect(f"/runs/{run.id}")


def _working_handoffs(catalog: Catalog) -> dict[str, list[Handoff]]:
    """By agent."""
    enabled = {agent.name for agent in catalog.agents if agent.enabled}
    return {
        agent.name: [each for each in agent.handoffs if each.agent in enabled and has_conclude(agent)]
        for agent in catalog.agents
    }


def _summary(name: str, status: int = 200, entity: str = "", question: str = "", error: str = "") -> Html:
    catalog = stored.load()
    if not catalog.find_agent(name) and records.list_runs(agent=name, limit=1).items:
        return page("deleted_agent", status, name=name)
    agent = catalog.agent(name)
    [(_, today)] = lookups.today([agent])
    recent = [run for run in records.list_runs(agent=name, limit=_RUNS_PLOTTED).items if not run.question]
    ran_out = any(run.status == "exhausted" and run.max_rounds >= agent.max_rounds for run in recent)
    return page(
        "agent",
        status,
        agent=agent,
        catalog=catalog,
        presets=PRESETS,
        has_conclude=has_conclude(agent),
        handoffs=_working_handoffs(catalog)[agent.name],
        warnings=warnings_of(catalog)("agents", agent.name),
        today=today,
        bars=plot_rounds(recent, agent.max_rounds),
        ran_out=ran_out,
        values={"entity": entity, "question": question},
        errors={"question" if question.strip() else "entity": error},
    )
