"""Commands that list incidents, runs and findings, and that start and stop runs."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from roundsman.errors import UserError
from roundsman_cli.client import Client
from roundsman_cli.discovery import connect
from roundsman_cli.options import AsJson, Since, Stack, Until, Url
from roundsman_cli.terminal import err, out, print_json, say

if TYPE_CHECKING:
    from roundsman.runs.run import Run

app = typer.Typer()

Agent = Annotated[str | None, typer.Option(help="Only this agent's.")]
Entity = Annotated[str | None, typer.Option(help="Only this entity's.")]
Limit = Annotated[int, typer.Option(min=1, max=200, help="How many to list.")]
Cursor = Annotated[str | None, typer.Option(help="Continue from the previous page.")]


@app.command()
def incidents(
    incident_id: Annotated[str | None, typer.Argument(help="Show this one, with its alarms and history.")] = None,
    status: Annotated[str | None, typer.Option(help="open, recovered or handled.")] = None,
    project: Annotated[str | None, typer.Option(help="Only this project's.")] = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = 20,
    cursor: Cursor = None,
    as_json: AsJson = False,
    url: Url = None,
    stack: Stack = None,
) -> None:
    """List incidents, newest first, or show one."""
    client = connect(url, stack)
    query = {"status": status, "project": project, "limit": limit, "cursor": cursor, "summary": not as_json}
    answer = (
        client.get("incidents", incident_id)
        if incident_id
        else client.get("incidents", since=since, until=until, **query)
    )
    if as_json:
        return print_json(answer)
    from roundsman.incidents.incident import Incident, IncidentDetail
    from roundsman_cli.display import incident_detail, incidents_list

    if incident_id:
        return out.print(incident_detail(IncidentDetail.model_validate(answer)))
    found = [Incident.model_validate(item) for item in answer["items"]]
    out.print(incidents_list(found) if found else "No incidents.")
    return _offer_more(answer)


@app.command()
def runs(
    agent: Agent = None,
    entity: Entity = None,
    status: Annotated[str | None, typer.Option(help="Such as running, exhausted or failed.")] = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = 20,
    cursor: Cursor = None,
    as_json: AsJson = False,
    url: Url = None,
    stack: Stack = None,
) -> None:
    """List runs, newest first."""
    page = connect(url, stack).get(
        "runs", agent=agent, entity=entity, status=status, since=since, until=until, limit=limit, cursor=cursor
    )
    if as_json:
        return print_json(page)
    from roundsman.runs.run import Run
    from roundsman_cli.display import runs_table

    out.print(runs_table([Run.model_validate(item) for item in page["items"]]) if page["items"] else "No runs.")
    return _offer_more(page)


@app.command()
def findings(
    agent: Agent = None,
    entity: Entity = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = 20,
    cursor: Cursor = None,
    as_json: AsJson = False,
    url: Url = None,
    stack: Stack = None,
) -> None:
    """List findings, newest first."""
    page = connect(url, stack).get(
        "findings", agent=agent, entity=entity, since=since, until=until, limit=limit, cursor=cursor
    )
    if as_json:
        return print_json(page)
    from roundsman.domain.finding import Finding
    from roundsman_cli.display import findings_list

    found = [Finding.model_validate(item) for item in page["items"]]
    out.print(findings_list(found) if found else "No findings.")
    return _offer_more(page)


@app.command()
def run(
    agent: str,
    entity: Annotated[str, typer.Argument(help="Optional with --question.")] = "",
    question: Annotated[str | None, typer.Option(help="End with an answer to this.")] = None,
    as_json: AsJson = False,
    url: Url = None,
    stack: Stack = None,
) -> None:
    """Have an agent look at an entity now, or answer a question, and watch its rounds."""
    client = connect(url, stack)
    body = {"agent": agent, "entity": entity} | ({} if question is None else {"question": question})
    _watch(client, client.post("runs", body=body), as_json)


@app.command()
def ask(run_id: str, text: str, as_json: AsJson = False, url: Url = None, stack: Stack = None) -> None:
    """Ask a question of a run that has ended, and wait for the answer. To follow up, ask the answer's run."""
    client = connect(url, stack)
    _watch(client, client.post("runs", run_id, "ask", body={"question": text}), as_json)


@app.command()
def show(run_id: str, as_json: AsJson = False, url: Url = None, stack: Stack = None) -> None:
    """Show a run's rounds and how it ended."""
    _follow(connect(url, stack), run_id, as_json)


@app.command()
def rerun(run_id: str, as_json: AsJson = False, url: Url = None, stack: Stack = None) -> None:
    """Run again on the same evidence, with the agent's current settings."""
    client = connect(url, stack)
    _watch(client, client.post("runs", run_id, "rerun"), as_json)


@app.command("continue")
def continue_(
    run_id: str,
    max_rounds: Annotated[int | None, typer.Option(help="The higher cap. By default, the one advised.")] = None,
    as_json: AsJson = False,
    url: Url = None,
    stack: Stack = None,
) -> None:
    """Continue an exhausted run with a higher cap, without repeating its rounds."""
    client = connect(url, stack)
    _watch(client, client.post("runs", run_id, "continue", body={"max_rounds": max_rounds}), as_json)


@app.command()
def cancel(run_id: str, url: Url = None, stack: Stack = None) -> None:
    """Stop a run."""
    connect(url, stack).post("runs", run_id, "cancel")
    say(f"Cancelled run {run_id}.")


@app.command()
def export(run_id: str, url: Url = None, stack: Stack = None) -> None:
    """Print the evidence that a run's brief was made from, as an incident file."""
    client, cursor = connect(url, stack), "0"
    while cursor:
        page = client.get("runs", run_id, "export", cursor=cursor)
        print("\n".join(map(json.dumps, page["items"])))
        cursor = page["next"]


def _watch(client: Client, started: dict[str, Any], as_json: bool) -> None:
    from roundsman.runs.completion.messages import headline

    ended = _follow(client, started["id"], as_json)
    if ended.question and ended.why_unanswered:
        if as_json:
            raise UserError(ended.why_unanswered)
        raise typer.Exit(1)  # The ending has said why.
    if ended.status == "skipped":
        raise UserError(f"{headline(ended)}. Raise that limit in the catalog, or wait until 00:00 UTC.")


def _follow(client: Client, run_id: str, as_json: bool) -> "Run":
    from roundsman_cli.display import show_endings
    from roundsman_cli.narrator import Narrator

    ended = Narrator(client, err if as_json else out).follow(run_id)
    if as_json:
        print_json(ended.model_dump(mode="json"))
    else:
        show_endings([ended])
    return ended


def _offer_more(page: dict[str, Any]) -> None:
    if page["next"]:
        say(f"There are more: add --cursor {page['next']}", "dim")
