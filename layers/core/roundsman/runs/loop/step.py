"""One step of a run: one model call, and the tool calls that it asks for.

A step makes three DynamoDB requests: it reads the transcript, stores the reply, and updates the checkpoint. A crashed
or concurrent invocation may already have made either write, in which case the stored value wins.
"""

from collections.abc import Mapping
from typing import Literal

from roundsman.domain.entities import Entity, Scope
from roundsman.domain.finding import Finding
from roundsman.domain.values import now
from roundsman.models.conversation import ModelFailedError, Prompt, Request, ToolResult
from roundsman.redaction.text import redact
from roundsman.runs import records
from roundsman.runs.checkpoint import CallKind, Checkpoint
from roundsman.runs.loop import prompts
from roundsman.runs.loop.conclude import Conclusion, ShownEvidence, has_conclude
from roundsman.runs.loop.endings import (
    Answered,
    Concluded,
    Continue,
    Ending,
    Exhausted,
    Failed,
    Turn,
    advice,
    after_reply,
    judge,
)
from roundsman.runs.loop.model_call import call_model
from roundsman.runs.loop.revisions import is_new_finding
from roundsman.runs.loop.tool_calls import answer_calls
from roundsman.runs.run import Run
from roundsman.runs.transcript import RunStep, Setup, Transcript, add_step, read_transcript


def take_step(run_id: str, number: int, call: CallKind) -> Checkpoint:
    transcript = read_transcript(run_id)
    checkpoint, setup = transcript.checkpoint, transcript.setup
    if not _is_due(checkpoint, number, call):
        return checkpoint
    assert setup, "a run that is due a step has its brief"

    try:
        step, is_first_try = _load_or_request_step(transcript, setup)
    except ModelFailedError as error:
        failed = Failed(str(error))
        return records.update(
            checkpoint, lambda latest: end(latest, failed, setup.entities) if _is_due(latest, number, call) else latest
        )

    outcome = judge(step.reply, _turn(transcript, setup))
    if isinstance(outcome, Answered) and outcome.conclusion:
        proposed = _finding(outcome.conclusion, checkpoint.run, setup.entities)
        if not is_new_finding(proposed, checkpoint, setup.entities.values()):
            outcome = outcome.without_conclusion()
    if isinstance(outcome, Continue):
        prompt, tools_usd = answer_calls(step.reply.calls, outcome, transcript, setup, is_first_try=is_first_try)
    else:
        # Every call needs its result, in case this run is continued later.
        not_run = [ToolResult(call_id=c.id, name=c.name, text=prompts.NOT_RUN, failed=True) for c in step.reply.calls]
        prompt, tools_usd = Prompt(results=tuple(not_run)), 0.0

    def advance(latest: Checkpoint) -> Checkpoint:
        if latest.state.step != number:
            return latest
        latest = after_reply(latest, step).with_cost(tools_usd).with_state(prompt=prompt)
        return continue_run(latest, outcome) if isinstance(outcome, Continue) else end(latest, outcome, setup.entities)

    return records.update(checkpoint, advance)


def _is_due(checkpoint: Checkpoint, number: int, call: CallKind) -> bool:
    return checkpoint.run.status == "running" and (checkpoint.state.step, checkpoint.state.call) == (number, call)


def _load_or_request_step(transcript: Transcript, setup: Setup) -> tuple[RunStep, bool]:
    """The current step, and whether this invocation is the one that stored it."""
    checkpoint = transcript.checkpoint
    number = checkpoint.state.step
    if number < len(transcript.steps):
        return transcript.steps[number], False
    request = _request(transcript, setup)
    step = RunStep(prompt=request.prompt, reply=call_model(request, checkpoint), call=checkpoint.state.call)
    if add_step(checkpoint, number, step):
        return step, True
    return read_transcript(checkpoint.run.id).steps[number], False


def _request(transcript: Transcript, setup: Setup) -> Request:
    run, state = transcript.checkpoint.run, transcript.checkpoint.state
    assert state.prompt, "a run that is due a step has its prompt"
    agent = state.spec.agent
    tool_choice: Literal["auto", "none", "conclude"] = "auto"
    if state.call != "round":
        tool_choice = "conclude" if agent.concludes and not run.question else "auto" if has_conclude(agent) else "none"
    return Request(
        model=run.model,
        system=setup.system,
        tools=setup.tools,
        steps=transcript.steps,
        prompt=state.prompt,
        max_tokens=agent.max_tokens,
        tool_choice=tool_choice,
        suspects=setup.brief.suspects,
        entity=run.entity,
        gaps=setup.brief.gaps,
    )


def _turn(transcript: Transcript, setup: Setup) -> Turn:
    run, state, lines = transcript.checkpoint.run, transcript.checkpoint.state, transcript.lines
    entities = [
        *(suspect.entity for suspect in setup.brief.suspects),
        run.entity,
        *(alarm.entity for alarm in setup.focus.alarms),
        *(line.entity for line in lines.values()),
    ]
    shown = ShownEvidence(run.entity, tuple(dict.fromkeys(filter(None, entities))), lines)
    rounds_left = run.max_rounds - run.rounds - (state.call == "round")
    return Turn(state.spec.agent, shown, state.call, state.corrected, rounds_left, transcript.steps, bool(run.question))


def continue_run(checkpoint: Checkpoint, outcome: Continue) -> Checkpoint:
    return checkpoint.with_state(call=outcome.call, corrected=outcome.is_correction)


def end(checkpoint: Checkpoint, ending: Ending, entities: Mapping[str, Entity]) -> Checkpoint:
    run = checkpoint.run
    match ending:
        case Concluded(Conclusion() as conclusion):
            finding = _finding(conclusion, run, entities)
            return checkpoint.ended(status="concluded", outcome="finding", finding=finding, partial_note=None)
        case Concluded():
            return checkpoint.ended(status="concluded", outcome="no_op", partial_note=None)
        case Answered(text, evidence, revised):
            return checkpoint.ended(
                status="concluded",
                outcome="finding" if revised else "answer",
                finding=revised and _finding(revised, run, entities),
                answer=text,
                answer_evidence=evidence,
                partial_note=None,
            )
        case Exhausted():
            return checkpoint.ended(status="exhausted", advice=ending.advice or advice(run.max_rounds))
        case Failed(error):
            return checkpoint.ended(status="failed", error=redact(error))


def _finding(conclusion: Conclusion, run: Run, entities: Mapping[str, Entity]) -> Finding:
    about = {"run_id": run.id, "agent": run.agent, "time": now(), "recovered_at": run.recovered_at}
    # Evidence without a scope was taken to be of the deployment that woke the run.
    entity = entities.get(conclusion.entity) or Entity(conclusion.entity, run.scope or Scope())
    return Finding.model_validate(vars(conclusion) | about | {"entity": entity.name, "scope": entity.scope or None})
