"""A finding, a run, and what a person can do with them."""

from dataclasses import dataclass

from roundsman.catalog import stored
from roundsman.domain.finding import Finding
from roundsman.domain.lines import ShownLine
from roundsman.domain.values import now
from roundsman.errors import ConflictError
from roundsman.models.conversation import CONCLUDE, ToolResult
from roundsman.runs import manual, records
from roundsman.runs.checkpoint import Checkpoint
from roundsman.runs.completion.handoffs import handoff_id
from roundsman.runs.loop.endings import lack_of_progress, raised_cap
from roundsman.runs.loop.notes import citations
from roundsman.runs.loop.prompts import NOT_RUN
from roundsman.runs.run import Run
from roundsman.runs.transcript import RunStep, Transcript, read_transcript
from roundsman.sources.past_findings import with_wrong_labelled
from roundsman.web.authorization import why_read_only
from roundsman.web.console.charts import plot_metrics
from roundsman.web.console.pages import Html, page, url
from roundsman.web.console.questions import questions_of_run
from roundsman.web.request import current_request
from roundsman.web.responses import redirect
from roundsman.web.routing import route

_LINES_PER_SUSPECT = 3


@dataclass(frozen=True)
class Exchange:
    """One reply of the model, with the results of its tool calls."""

    step: RunStep
    round: int
    results: dict[str, ToolResult]


@route("GET", "/findings/<run_id>", scope="read")
def show_finding(run_id: str) -> Html:
    transcript = read_transcript(run_id)
    finding = transcript.checkpoint.run.finding
    if finding is None:
        return redirect(f"/runs/{transcript.checkpoint.run.id}")
    return page("finding", lines=lines_of_finding(transcript, finding), **_page_context(transcript))


@route("GET", "/runs/<run_id>", scope="read")
def show_run(run_id: str) -> Html:
    transcript = read_transcript(run_id)
    run = transcript.checkpoint.run
    suspect_lines = {suspect.entity: suspect.evidence[:_LINES_PER_SUSPECT] for suspect in run.suspects}
    texts = [run.partial_note or "", *(step.reply.text for step in transcript.steps[run.inherited_steps :])]
    if run.is_news and not run.finding:
        texts += [line for ids in suspect_lines.values() for line in ids]
    return page(
        "run",
        exchanges=_exchanges(transcript),
        lines=_cited(transcript, *texts),
        suspect_lines=suspect_lines,
        not_run=NOT_RUN,
        latest_run_id=(run.id, *transcript.checkpoint.state.rerun_ids)[-1],
        higher_cap=None if lack_of_progress(transcript.steps) else _higher_cap(run),
        **_page_context(transcript),
    )


@route("POST", "/runs/<run_id>/cancel", scope="respond")
def cancel(run_id: str) -> Html:
    try:
        return redirect(f"/runs/{manual.cancel(run_id).id}")
    except ConflictError:
        return redirect(url(f"/runs/{run_id}", done="ended"))


@route("POST", "/runs/<run_id>/rerun", scope="respond")
def rerun(run_id: str, after: str = "") -> Html:
    """`after` is the latest run that the page knew of, so a second click finds the rerun that the first one made."""
    return redirect(f"/runs/{manual.rerun(run_id, idempotency_key=after, by=current_request().actor).id}")


@route("POST", "/runs/<run_id>/continue", scope="respond")
def continue_run(run_id: str) -> Html:
    """If the caller may edit the agent, its cap is raised too. It is never lowered, nor a deleted agent restored."""
    child = manual.continue_run(run_id, _higher_cap(records.load(run_id).run), by=current_request().actor)
    current = stored.current()
    agent = current.catalog.find_agent(child.agent)
    if agent and agent.max_rounds < child.max_rounds and not why_read_only(current_request()):
        seen = {("agents", agent.name): current.fingerprint("agents", agent.name)}
        stored.apply({"agents": [{"name": agent.name, "max_rounds": child.max_rounds}]}, seen=seen)
    return redirect(f"/runs/{child.id}")


@route("POST", "/runs/<run_id>/handled", scope="respond")
def mark_handled(run_id: str, undo: bool = False) -> Html:
    run = manual.mark_handled(run_id, not undo)
    if current_request().form.get("stay"):
        return redirect(f"/{'findings' if run.finding else 'runs'}/{run.id}")
    return redirect(url("/", project=run.project, handled=run.handled and run.incident_id))


def lines_of_finding(transcript: Transcript, finding: Finding) -> dict[str, ShownLine]:
    return _cited(transcript, finding.note, finding.next_step, *(line.id for line in finding.evidence))


def _higher_cap(run: Run) -> int | None:
    """The advised cap, or the agent's own if someone has since set a higher one."""
    advised = raised_cap(run.max_rounds) if run.status == "exhausted" and not run.question else None
    return advised and max([advised, *(agent.max_rounds for agent in stored.load().agents if run.agent in agent.names)])


def _page_context(transcript: Transcript) -> dict[str, object]:
    run, setup = transcript.checkpoint.run, transcript.setup
    child_runs = _child_runs(transcript.checkpoint)
    return {
        "run": run,
        "setup": setup,
        "metric_chart": plot_metrics(setup.brief.chart) if setup else None,
        "child_runs": child_runs,
        "questions": questions_of_run(transcript),
        "is_live": not transcript.checkpoint.state.settled or any(each.status == "running" for each in child_runs),
    }


def _child_runs(checkpoint: Checkpoint) -> list[Run]:
    """Its continuation, reruns and handoffs, newest first. Read by id, so that they are found however old they are."""
    run, state = checkpoint.run, checkpoint.state
    verdict = run.finding and run.finding.verdict
    handoffs = [handoff_id(run.id, each.agent) for each in state.spec.agent.handoffs if each.verdict == verdict]
    children = records.find_each(filter(None, [run.continued_by, *state.rerun_ids, *handoffs]))
    return sorted(children.values(), key=lambda child: child.started_at, reverse=True)


def _cited(transcript: Transcript, *texts: str) -> dict[str, ShownLine]:
    """In time order, in which a cause comes before its effects."""
    ids = {line for text in texts for line in citations(text)}
    lines = with_wrong_labelled([line for line in transcript.lines.values() if line.id in ids])
    return {line.id: line for line in sorted(lines, key=lambda line: line.time or now())}


def _exchanges(transcript: Transcript) -> list[Exchange]:
    answers = [*(step.prompt for step in transcript.steps[1:]), transcript.checkpoint.state.prompt]
    exchanges, rounds = [], 0
    first = transcript.checkpoint.run.inherited_steps
    for step, answer in zip(transcript.steps[first:], answers[first:], strict=False):
        rounds += step.call == "round"
        results = answer.results if answer and answer != step.prompt else ()
        if step is transcript.steps[-1] and transcript.checkpoint.run.status == "concluded":
            results = tuple(result for result in results if result.name != CONCLUDE)  # Accepted, and so not answered.
        exchanges.append(Exchange(step, rounds, {result.call_id: result for result in results}))
    return exchanges
