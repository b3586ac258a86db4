"""A person's questions about a run. Each is a run of its own, which continues the conversation of the one asked.

A conversation's first run and its incident each keep the ids of their latest questions.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from roundsman.catalog import stored
from roundsman.domain.model_names import BUILTIN
from roundsman.domain.values import digest, now
from roundsman.errors import ConflictError, NotFoundError, UserError
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import IncidentRecord, with_question_ids
from roundsman.redaction.text import redact
from roundsman.runs import records
from roundsman.runs.admission.admit import NEEDS_A_MODEL, admit
from roundsman.runs.admission.firing import Firing, FollowUp, child_firing
from roundsman.runs.checkpoint import Checkpoint
from roundsman.runs.run import Run
from roundsman.runs.transcript import Transcript, read_transcript
from roundsman.settings import settings
from roundsman.store.limits import run_of_firing

MAX_QUESTION = 2_000
# Each question stores a copy of the steps before it, and every round reads them all.
MAX_STEPS = 100
# This leaves a context window of 200,000 tokens room for several rounds of tool results.
MAX_TOKENS = 150_000


class ConversationFullError(ConflictError):
    pass


def ask(run_id: str, question: str, *, by: str, idempotency_key: str = "") -> Run:
    """Continue this run's conversation. The run that is returned has already ended if a limit refused it, or if its
    agent has no language model.

    Asked again with the same key, or with no key while it is still being answered, it is the same question.
    """
    question = checked_question(question)
    asked = read_transcript(run_id)
    run = asked.checkpoint.run
    firing_id = _firing_id(run, question, by, idempotency_key)
    if not run_of_firing(firing_id):
        _check_can_continue(asked)
        admit(_firing(firing_id, asked, question, by))
    child = records.load(firing_id).run
    add_to_lists(child)
    return child


def follow_up(run_id: str, question: str, *, by: str, idempotency_key: str = "") -> Run:
    """As `ask`, but after the latest answer in this run's conversation, so that "and why?" makes sense. Once that is
    too long to continue, it goes back to the first run."""
    asked = records.load(run_id)
    answered = (each for each in map(records.find, reversed(ids_of_run(asked))) if each and each.answer and each.rounds)
    root_id = asked.run.root_id or run_id
    with suppress(ConversationFullError):
        return ask(next((each.id for each in answered), root_id), question, by=by, idempotency_key=idempotency_key)
    return ask(root_id, question, by=by, idempotency_key=idempotency_key)


def run_to_ask(incident: IncidentRecord) -> str:
    """The id of the run that a question about the incident goes to: the one whose result it shows."""
    if not incident.result:
        raise ConflictError("No run on this incident has ended yet. Ask once one has.")
    return incident.result.run_id


def of_incident(incident: IncidentRecord) -> list[Run]:
    """Its questions, oldest first."""
    return load_each(incident.question_ids)


def ids_of_run(checkpoint: Checkpoint) -> tuple[str, ...]:
    """The questions that were asked in the conversation that this run is part of, oldest first."""
    root = checkpoint
    with suppress(NotFoundError):  # The first run is the first to expire.
        root = records.load(checkpoint.run.root_id) if checkpoint.run.root_id else checkpoint
    return ((root.run.id,) if root.run.question else ()) + root.state.question_ids


def load_each(question_ids: Sequence[str]) -> list[Run]:
    """Those that have not expired, oldest first."""
    return sorted(records.find_each(question_ids).values(), key=lambda run: run.started_at)


def add_to_lists(question: Run) -> None:
    """Idempotent. The question's first step repeats it, in case the request stopped short of it."""
    with suppress(NotFoundError):
        if question.root_id:
            records.update(
                records.load(question.root_id),
                lambda root: root.with_state(question_ids=_with_question(root.state.question_ids, question.id)),
            )
    with suppress(NotFoundError):
        if question.incident_id:
            incidents.update(
                question.incident_id, lambda it: it.but(question_ids=_with_question(it.question_ids, question.id))
            )


def _with_question(ids: tuple[str, ...], added: str) -> tuple[str, ...]:
    """A refused question is listed only until the next is asked. Nothing limits how many are refused, so they would
    otherwise push the answers off the list."""
    last = records.find(ids[-1]) if ids and added not in ids else None
    is_refused = last is not None and (last.status == "skipped" or last.answer == NEEDS_A_MODEL)
    return with_question_ids(ids[:-1] if is_refused else ids, added)


def checked_question(text: str) -> str:
    """The question as it is stored and sent to the model."""
    text = text.replace("\r\n", "\n").strip()
    if not text:
        raise UserError("The question is empty. Write what you want to know.")
    if len(text) > MAX_QUESTION:
        raise UserError(f"The question has {len(text):,} characters. Shorten it to at most {MAX_QUESTION:,}.")
    return redact(text.encode(errors="replace").decode())


def _firing_id(asked: Run, question: str, by: str, idempotency_key: str) -> str:
    if idempotency_key:
        # Of the whole conversation: by the time of a repeat, `follow_up` may pick a later run in it.
        return digest("question", idempotency_key, asked.root_id or asked.id, by, question)
    firing_id = digest("question", now().date().isoformat(), asked.id, by, question)
    while (earlier := records.find(firing_id)) and earlier.status != "running":
        firing_id = digest(firing_id)
    return firing_id


def _check_can_continue(asked: Transcript) -> None:
    run = asked.checkpoint.run
    if run.status == "running":
        raise ConflictError(f"Run {run.id} is still running. Ask once it has ended.")
    if not asked.setup:
        instead = f"Ask run {run.parent_id} instead." if run.is_follow_up else "Rerun it, and ask the new run."
        raise ConflictError(f"Run {run.id} ended before it read any evidence, so it has no conversation. {instead}")
    tokens = max((step.reply.usage.input_tokens + step.reply.usage.output_tokens for step in asked.steps), default=0)
    if len(asked.steps) >= MAX_STEPS or tokens >= MAX_TOKENS:
        instead = f"Ask its first run, {run.root_id}" if run.root_id else "Start a new run with your question"
        raise ConversationFullError(
            f"This conversation is too long to continue: it has {len(asked.steps)} replies and {tokens:,} tokens, "
            f"and the limits are {MAX_STEPS} and {MAX_TOKENS:,}. {instead}."
        )


def _firing(firing_id: str, asked: Transcript, question: str, by: str) -> Firing:
    """It goes on as the agent that it began as, but under today's limits."""
    run, spec = asked.checkpoint.run, asked.checkpoint.state.spec
    today = stored.load().find_agent(run.agent) or spec.agent
    limits = {name: getattr(today, name) for name in ("max_rounds", "daily_cap", "daily_budget_usd")}
    # The prompt cache and signed thinking belong to the language model that has replied so far, if one has.
    model = run.model if asked.steps and run.model not in BUILTIN else today.model or settings().model
    agent = spec.agent.model_copy(update={**limits, "model": model})
    inherited = FollowUp(len(asked.steps), run.finding or spec.earlier_finding)
    firing = child_firing(asked.checkpoint, firing_id, agent, "question", by)
    return replace(firing, question=question, follow_up=inherited)
