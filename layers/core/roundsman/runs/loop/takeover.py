"""A continued run or a question takes over its parent's conversation as it stands, so no round is paid for twice."""

from roundsman.models.conversation import CONCLUDE, Prompt, ToolCall, ToolResult
from roundsman.runs.checkpoint import Checkpoint
from roundsman.runs.loop import prompts
from roundsman.runs.loop.corrections import corrections
from roundsman.runs.transcript import Setup, Transcript, add_setup, add_step, read_transcript
from roundsman.sources import snapshot as snapshots


def take_over(checkpoint: Checkpoint) -> tuple[Setup, Prompt, int]:
    """Copies the parent's snapshot, setup and steps. Returns the setup, the next prompt, and the number of steps."""
    run = checkpoint.run
    parent = read_transcript(run.parent_id or "")
    assert parent.setup, "only a run that has had its brief is continued or asked"
    # A cancelled parent may store one more reply after the question was asked.
    count = run.inherited_steps if run.question else len(parent.steps)
    snapshots.copy(parent.checkpoint.run.id, run.id)
    add_setup(checkpoint, parent.setup)
    for number, step in enumerate(parent.steps[:count]):
        add_step(checkpoint, number, step)

    if run.question:
        agent, age = checkpoint.state.spec.agent, run.started_at - parent.setup.focus.until
        text = prompts.follow_up(run.question, agent, run.max_rounds, age)
    else:
        text = prompts.continued(run.max_rounds - run.rounds)
    text = "\n".join([*corrections(parent), text])
    if not count:
        return parent.setup, Prompt(text=f"{parent.setup.opening}\n{text}", lines=parent.setup.brief.lines), count
    return parent.setup, _results_of_step(parent, count - 1).model_copy(update={"text": text}), count


def _results_of_step(parent: Transcript, number: int) -> Prompt:
    """A result for each of the step's calls, as every API requires."""
    run, step = parent.checkpoint.run, parent.steps[number]
    following = parent.steps[number + 1].prompt if number + 1 < len(parent.steps) else parent.checkpoint.state.prompt
    if not following or following == step.prompt:  # The run was stopped from outside before it processed this reply.
        return Prompt(results=tuple(_result(call, prompts.INTERRUPTED, failed=True) for call in step.reply.calls))
    if run.status != "concluded":
        return following
    accepted = prompts.concluded(run.finding)
    results = (
        _result(call, accepted, failed=False) if call.name == CONCLUDE else result
        for call, result in zip(step.reply.calls, following.results, strict=True)
    )
    return Prompt(results=tuple(results))


def _result(call: ToolCall, text: str, *, failed: bool) -> ToolResult:
    return ToolResult(call_id=call.id, name=call.name, text=text, failed=failed)
