"""What a reply means for its run: an ending, or another model call. Pure functions, with no I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from roundsman.catalog.schema import MAX_ROUNDS, Agent
from roundsman.domain.lines import ShownLine
from roundsman.domain.values import shorten
from roundsman.models.conversation import CONCLUDE, Reply, ToolCall
from roundsman.runs.checkpoint import CallKind, Checkpoint
from roundsman.runs.loop import prompts
from roundsman.runs.loop.conclude import (
    MAX_NOTE,
    Conclusion,
    InvalidConclusion,
    NoOp,
    ShownEvidence,
    check_conclude,
    conclusion_from,
    has_conclude,
)
from roundsman.runs.loop.notes import citations, is_tool_markup
from roundsman.runs.transcript import RunStep

_FIRST_RAISE = 12
_RAISE_STEP = 6
_STUCK_ROUNDS = 4  # Fewer may be a model's fair retries of a tool that failed.
_QUESTION_ADVICE = "Ask a narrower question, or raise the agent's max rounds."


@dataclass(frozen=True)
class Turn:
    """The model call that a reply answers."""

    agent: Agent
    shown: ShownEvidence
    call: CallKind
    corrected: bool
    rounds_left: int
    """After this call."""
    earlier: Sequence[RunStep] = ()
    is_question: bool = False

    @property
    def must_conclude(self) -> bool:
        return self.agent.concludes and not self.is_question


@dataclass(frozen=True)
class Concluded:
    conclusion: Conclusion | NoOp


@dataclass(frozen=True)
class Answered:
    text: str
    evidence: tuple[ShownLine, ...]
    conclusion: Conclusion | None = None
    """The finding that takes the place of the earlier one."""

    def without_conclusion(self) -> "Answered":
        """The headline and next step may hold the answer, so they join its text."""
        headline, step = (self.conclusion.headline, self.conclusion.next_step) if self.conclusion else ("", "")
        parts = [headline * (headline not in self.text), self.text, f"Next step: {step}" * (step not in self.text)]
        return Answered("\n\n".join(filter(None, parts)), self.evidence)


@dataclass(frozen=True)
class Exhausted:
    advice: str | None = None
    """In place of the advice to raise the cap."""


@dataclass(frozen=True)
class Failed:
    error: str


@dataclass(frozen=True)
class Continue:
    call: CallKind
    text: str
    to_run: tuple[ToolCall, ...] = ()
    errors: Mapping[str, str] = field(default_factory=dict)
    """By call id, the error returned for each call that is not run."""
    is_correction: bool = False


Ending = Concluded | Answered | Exhausted | Failed


def judge(reply: Reply, turn: Turn) -> Ending | Continue:
    if reply.stop == "refused":
        return Failed("The model refused to answer. Read the transcript, then reword the prompt or use another model.")
    if reply.stop != "done" or (not reply.calls and is_tool_markup(reply.text)):
        text = {"cut_off": prompts.CUT_OFF, "malformed": prompts.MALFORMED, "done": prompts.CALL_AS_TEXT}[reply.stop]
        return _next_round(turn, text, reply) if turn.call == "round" else _correction(turn, text, reply)

    rejections = {}
    for call in reply.calls:
        if call.name == CONCLUDE and has_conclude(turn.agent):
            checked = check_conclude(call.arguments, turn.agent, turn.shown, closing=turn.call != "round")
            if isinstance(checked, InvalidConclusion):
                rejections[call.id] = checked.message
            elif not turn.is_question:
                return Concluded(checked)
            elif isinstance(checked, Conclusion):
                return _answered(f"{_prose(reply)}\n\n{checked.note}", turn, checked)
            elif text := reply_text(reply):  # `no_op` says that there is nothing new, so the finding stands.
                return _answered(text, turn)
            else:
                rejections[call.id] = prompts.NO_ANSWER

    if not reply.calls and turn.is_question and reply.text.strip():
        return _answered(reply.text, turn)
    if not reply.calls and not turn.agent.concludes and reply.text.strip():
        entity = turn.shown.trigger_entity or next(iter(turn.shown.entities), turn.agent.name)
        return Concluded(conclusion_from(reply.text.strip(), entity, turn.shown))
    if turn.call != "round":
        return _correction(turn, prompts.CONCLUSION_REJECTED, reply, rejections) if rejections else _unconcluded(turn)
    if reply.calls:
        kind, text = _after_round(turn)
        return Continue(kind, text, tuple(call for call in reply.calls if call.id not in rejections), rejections)
    if turn.must_conclude:
        return Continue("reminder", prompts.REMINDER)
    return Failed("The model's answer was empty. Rerun it; if that happens again, try another model.")


def after_reply(checkpoint: Checkpoint, step: RunStep) -> Checkpoint:
    """Count a reply's round, tokens and cost, and keep its text as the partial note."""
    run = checkpoint.run
    counted = checkpoint.with_state(step=checkpoint.state.step + 1, timeouts=0).with_run(
        model_error=None,
        rounds=run.rounds + (step.call == "round"),
        usage=run.usage + step.reply.usage,
        partial_note=shorten(reply_text(step.reply), MAX_NOTE) or run.partial_note,
    )
    return counted.with_cost(step.reply.cost_usd)


def raised_cap(max_rounds: int) -> int | None:
    """The cap to try after running out at `max_rounds`. None at the highest."""
    if max_rounds >= MAX_ROUNDS:
        return None
    return _FIRST_RAISE if max_rounds < _FIRST_RAISE else min(max_rounds + _RAISE_STEP, MAX_ROUNDS)


def lack_of_progress(steps: Sequence[RunStep]) -> str | None:
    """Why more rounds would not help, if the last ones went nowhere."""
    replies = [step.reply for step in steps if step.call == "round"][-_STUCK_ROUNDS:]
    if len(replies) < _STUCK_ROUNDS:
        return None
    if all(reply.stop == "malformed" for reply in replies):
        return "The model kept writing invalid tool calls, so more rounds would not help. Use a stronger model."
    calls = [[(call.name, call.arguments) for call in reply.calls] for reply in replies]
    if calls[0] and all(each == calls[0] for each in calls):
        return (
            "The model kept repeating the same tool call, so more rounds would not help. "
            "Write a tighter prompt that says when to conclude, or use a stronger model."
        )
    return None


def advice(max_rounds: int) -> str:
    if cap := raised_cap(max_rounds):
        return f"Raise max rounds from {max_rounds} to {cap}, and continue the run."
    return f"Max rounds is at its highest, {MAX_ROUNDS}. Give the agent a tighter prompt that asks for less."


def reply_text(reply: Reply) -> str:
    """What the model said in this reply: its text, else the note of a conclusion that was not accepted."""
    notes = [(call.arguments or {}).get("note") for call in reply.calls if call.name == CONCLUDE]
    return next((text.strip() for text in [_prose(reply), *notes] if isinstance(text, str) and text.strip()), "")


def _prose(reply: Reply) -> str:
    return "" if is_tool_markup(reply.text) else reply.text


def _answered(text: str, turn: Turn, conclusion: Conclusion | None = None) -> Answered:
    text = shorten(text.strip(), MAX_NOTE)
    ids = [*citations(text), *(line.id for line in (conclusion.evidence if conclusion else ()))]
    return Answered(text, turn.shown.cited(ids), conclusion)


def _after_round(turn: Turn) -> tuple[CallKind, str]:
    if turn.rounds_left:
        return "round", prompts.rounds_left(turn.rounds_left)
    return "final", prompts.final_call(turn.agent, must_conclude=turn.must_conclude)


def _next_round(turn: Turn, text: str, reply: Reply) -> Continue:
    call, status = _after_round(turn)
    return Continue(call, f"{text} {status}", errors={each.id: prompts.NOT_RUN for each in reply.calls})


def _correction(turn: Turn, text: str, reply: Reply, rejections: Mapping[str, str] | None = None) -> Ending | Continue:
    if turn.corrected:
        return _unconcluded(turn)
    errors = {call.id: prompts.NOT_RUN for call in reply.calls} | dict(rejections or {})
    last_chance = prompts.last_chance(turn.agent, must_conclude=turn.must_conclude)
    return Continue(turn.call, f"{text} {last_chance}", errors=errors, is_correction=True)


def _unconcluded(turn: Turn) -> Ending:
    if turn.call == "final":
        return Exhausted(_QUESTION_ADVICE if turn.is_question else lack_of_progress(turn.earlier))
    return Failed(
        "The model stopped without a valid conclusion, even after a reminder. More rounds would not help: "
        "check that the prompt and the verdicts fit the job, or use a stronger model."
    )
