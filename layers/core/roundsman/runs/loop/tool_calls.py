"""Runs the tool calls of one turn, side by side. Whatever goes wrong with one goes back to the model as its result."""

from collections.abc import Mapping, Sequence

from roundsman.brief.citations import Citations
from roundsman.concurrency import map_concurrently
from roundsman.domain.lines import EvidenceText
from roundsman.models.conversation import Prompt, ToolCall, ToolResult
from roundsman.runs import records
from roundsman.runs.loop import prompts
from roundsman.runs.loop.endings import Continue
from roundsman.runs.loop.warm_evidence import evidence_of
from roundsman.runs.transcript import Setup, Transcript
from roundsman.settings import settings
from roundsman.telemetry import logger, safe_traceback
from roundsman.tools.evidence import evidence_tools
from roundsman.tools.mcp import bind
from roundsman.tools.run_evidence import RunEvidence
from roundsman.tools.tool import Tool, ToolError

_MAX_CALLS = 8
# In characters. A turn's results share the second, which keeps a step well inside DynamoDB's item limit.
_MAX_RESULT = 8_000
_MAX_RESULTS = 24_000


def answer_calls(
    calls: Sequence[ToolCall], outcome: Continue, transcript: Transcript, setup: Setup, *, is_first_try: bool
) -> tuple[Prompt, float]:
    """The results, and what reading them cost in US dollars."""
    to_run, too_many = outcome.to_run[:_MAX_CALLS], outcome.to_run[_MAX_CALLS:]
    errors = {**outcome.errors, **{call.id: f"Not run: at most {_MAX_CALLS} calls a turn." for call in too_many}}
    pages: dict[str, EvidenceText] = {}
    cost_usd = 0.0
    if to_run:
        run, offered = transcript.checkpoint.run, [spec.name for spec in setup.tools]
        evidence = evidence_of(run, setup.focus)
        tools = _tools(setup, evidence)
        writes = any(call.name in tools and not tools[call.name].read_only for call in to_run)
        objection = _objection_to_writing(transcript, is_first_try) if writes else None
        ran = map_concurrently(lambda call: _run(call, tools, offered, objection), to_run, _MAX_CALLS)
        cost_usd = evidence.take_cost()
        for call, output in zip(to_run, ran, strict=True):
            if isinstance(output, str):
                errors[call.id] = output
            else:
                pages[call.id] = output

    citations = Citations(transcript.lines.values(), setup.focus.until)
    limit = min(_MAX_RESULT, _MAX_RESULTS // max(len(to_run), 1))

    def result(call: ToolCall) -> ToolResult:
        if call.id in errors:
            return ToolResult(
                call_id=call.id, name=call.name, text=citations.show([errors[call.id]], limit), failed=True
            )
        text = prompts.as_evidence(citations.show(pages[call.id], limit))
        return ToolResult(call_id=call.id, name=call.name, text=text)

    results = tuple(map(result, calls))
    return Prompt(results=results, text=outcome.text, lines=tuple(citations.added)), cost_usd


def _tools(setup: Setup, evidence: RunEvidence) -> dict[str, Tool]:
    servers = {server.name: server for server in setup.mcp_servers}
    tools = [
        *evidence_tools(evidence),
        *(bind(remote, servers[remote.server]) for remote in setup.remote_tools),
    ]
    return {tool.spec.name: tool for tool in tools}


def _objection_to_writing(transcript: Transcript, is_first_try: bool) -> str | None:
    if settings().quiet_trial:
        return "Not run: this is a quiet trial, in which tools that write are turned off. Continue without it."
    if not is_first_try:
        return "This step was interrupted, so the call may or may not have taken effect. Check before you repeat it."
    # Read again: a person may have cancelled the run while the model was answering.
    return None if records.load(transcript.checkpoint.run.id).run.status == "running" else prompts.NOT_RUN


def _run(
    call: ToolCall, tools: Mapping[str, Tool], offered: Sequence[str], objection: str | None
) -> EvidenceText | str:
    """What the call shows, or the error that the model is told."""
    if call.name not in offered or call.name not in tools:
        return f"There is no tool `{call.name}`. The tools are: {', '.join(offered)}."
    if call.arguments is None:
        return "The arguments must be a JSON object."
    if objection and not tools[call.name].read_only:
        return objection
    try:
        return tools[call.name].run(call.arguments)
    except ToolError as error:
        return str(error)
    except Exception as error:
        logger.error("A tool failed", tool=call.name, error=safe_traceback(error))
        return f"The tool failed ({type(error).__name__}), so what it would have shown is unknown."
