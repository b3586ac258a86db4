"""Runs and findings."""

from roundsman.brief.parts import Brief
from roundsman.domain.finding import Finding
from roundsman.domain.period import parse_period
from roundsman.domain.values import Value
from roundsman.errors import NotFoundError
from roundsman.models.conversation import Prompt
from roundsman.runs import manual, records
from roundsman.runs.run import Run, StatusOrOutcome
from roundsman.runs.transcript import RunStep, read_transcript
from roundsman.web.api.schemas import DEFAULT_PAGE, Body, Limit, Page, Time
from roundsman.web.request import current_request
from roundsman.web.routing import route


class Conversation(Value):
    run: Run
    system: str | None
    tools: list[str]
    brief: Brief | None
    """None until it has been made."""
    steps: list[RunStep]
    """The results of a step's tool calls are in the prompt of the next."""
    pending: Prompt | None
    """What was to be sent after the last step."""


class StartRequest(Body):
    agent: str
    entity: str = ""
    """Optional with a question: the run then looks at the entities that the question names, or else at all."""
    question: str | None = None


class ContinueRequest(Body):
    max_rounds: int | None = None
    """The advised number, unless given."""


class HandledRequest(Body):
    handled: bool = True


@route("GET", "/api/runs", scope="read")
def list_runs(
    agent: str | None = None,
    entity: str | None = None,
    status: StatusOrOutcome | None = None,
    verdict: str | None = None,
    project: str | None = None,
    kind: records.Kind | None = None,
    rated: records.Rating | None = None,
    since: Time = None,
    until: Time = None,
    limit: Limit = DEFAULT_PAGE,
    cursor: str | None = None,
) -> Page[Run]:
    """List runs, newest first."""
    start, end = parse_period(since, until)
    page = records.list_runs(
        agent=agent,
        entity=entity,
        status=status,
        verdict=verdict,
        project=project,
        kind=kind,
        rated=rated,
        since=start,
        until=end,
        limit=limit,
        cursor=cursor,
    )
    return Page(items=page.items, next=page.next)


@route("GET", "/api/findings", scope="read")
def list_findings(
    agent: str | None = None,
    entity: str | None = None,
    verdict: str | None = None,
    since: Time = None,
    until: Time = None,
    limit: Limit = DEFAULT_PAGE,
    cursor: str | None = None,
) -> Page[Finding]:
    """List findings, newest first: what broke, why, and what to do next."""
    start, end = parse_period(since, until)
    page = records.list_runs(
        agent=agent,
        entity=entity,
        status="finding",
        verdict=verdict,
        since=start,
        until=end,
        limit=limit,
        cursor=cursor,
        blamed_only=True,
    )
    return Page(items=[run.finding for run in page.items if run.finding], next=page.next)


@route("GET", "/api/runs/<run_id>", scope="read")
def get_run(run_id: str) -> Run:
    """Read one run: how it ended, what it cost, and its finding if it has one."""
    return records.load(run_id).run


@route("GET", "/api/findings/<run_id>", scope="read")
def get_finding(run_id: str) -> Finding:
    """Read one run's finding, with the lines of evidence that it cites."""
    run = get_run(run_id)
    if run.finding is None:
        raise NotFoundError(f"Run {run_id} has no finding: it is {run.outcome or run.status}. Read the run itself.")
    return run.finding


@route("GET", "/api/runs/<run_id>/transcript", scope="read")
def get_transcript(run_id: str) -> Conversation:
    """Read a run's brief and every round, tool call and result."""
    transcript = read_transcript(run_id)
    setup = transcript.setup
    return Conversation(
        run=transcript.checkpoint.run,
        system=setup.system if setup else None,
        tools=[tool.name for tool in setup.tools] if setup else [],
        brief=setup.brief if setup else None,
        steps=[_without_wire(step) for step in transcript.steps],
        pending=_unsent(transcript.checkpoint.state.prompt, transcript.steps),
    )


@route("POST", "/api/runs", scope="respond")
def start_run(body: StartRequest) -> Run:
    """Start an agent now, on an entity or with a question."""
    return manual.start_run(body.agent, body.entity, question=body.question, by=current_request().actor)


@route("POST", "/api/runs/<run_id>/rerun", scope="respond")
def rerun(run_id: str) -> Run:
    """Run the agent, as it is now configured, on the same evidence. Returns the new run."""
    return manual.rerun(run_id, by=current_request().actor)


@route("POST", "/api/runs/<run_id>/cancel", scope="respond")
def cancel_run(run_id: str) -> Run:
    """Stop a run that is in progress."""
    return manual.cancel(run_id)


@route("POST", "/api/runs/<run_id>/continue", scope="respond")
def continue_run(run_id: str, body: ContinueRequest) -> Run:
    """Continue an exhausted run under a higher cap. Returns the new run."""
    return manual.continue_run(run_id, body.max_rounds, by=current_request().actor)


@route("POST", "/api/runs/<run_id>/handled", scope="respond")
def mark_handled(run_id: str, body: HandledRequest) -> Run:
    """Mark a run's card as handled, or undo that."""
    return manual.mark_handled(run_id, body.handled)


def _without_wire(step: RunStep) -> RunStep:
    """The provider's own form of a reply doubles its size, and means nothing to a reader."""
    return step.model_copy(update={"reply": step.reply.model_copy(update={"wire": ""})})


def _unsent(prompt: Prompt | None, steps: tuple[RunStep, ...]) -> Prompt | None:
    return None if steps and steps[-1].prompt == prompt else prompt
