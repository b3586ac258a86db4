"""What a person can do with runs. None of it is a firing: it skips the cooldown, and counts toward the daily cap."""

import re
import secrets
from dataclasses import replace

from roundsman.catalog import stored
from roundsman.catalog.schema import DEFAULT_WINDOW, MAX_ROUNDS, Catalog
from roundsman.domain.focus import Focus
from roundsman.domain.values import digest, now
from roundsman.errors import ConflictError, UserError
from roundsman.incidents import records as incidents
from roundsman.runs import cards, questions, records
from roundsman.runs.admission.admit import admit
from roundsman.runs.admission.firing import Firing, child_firing
from roundsman.runs.loop.endings import advice, raised_cap
from roundsman.runs.run import Run
from roundsman.runs.transcript import read_transcript
from roundsman.sources.files.records import MAX_NAME
from roundsman.store.events import entities as pushed_entities


def start_run(
    agent_name: str, entity: str, idempotency_key: str = "", *, question: str | None = None, by: str | None = None
) -> Run:
    """Asked again with the same key, it answers with the same run. A question needs no entity: the run looks at those
    that the question names, or else at all."""
    entity = entity.strip()
    question = None if question is None else questions.checked_question(question)
    if not ((entity or question) and len(entity) <= MAX_NAME and entity.isprintable()):
        raise UserError(f"Name the entity to look at, on one line of at most {MAX_NAME} characters, or ask a question.")
    catalog = stored.load()
    agent = catalog.agent(agent_name)
    window = catalog.trigger(agent.trigger).window if agent.trigger else DEFAULT_WINDOW
    named = [entity] if entity else _entities_named_in(question or "", catalog)
    firing = Firing(
        id=_firing_id(idempotency_key, agent.name, entity, question or ""),
        agent=agent,
        started_by="question" if question else "hand",
        entity=next(iter(named), None),
        focus=Focus(entities=tuple(named) or ("*",), until=now(), window=window),
        requested_by=by,
        question=question,
    )
    return _start(firing)


def rerun(run_id: str, idempotency_key: str = "", *, by: str | None = None) -> Run:
    """The same evidence, before the agent as it stands now. A follow-up question is asked again of the same run."""
    earlier = read_transcript(run_id)
    run, spec = earlier.checkpoint.run, earlier.checkpoint.state.spec
    if run.status == "running":
        raise ConflictError(f"Run {run_id} is still running. Wait for it to end, or cancel it.")
    firing_id = _firing_id(idempotency_key, run.id)
    if run.is_follow_up:
        child = questions.ask(run.parent_id or "", run.question or "", by=by or "", idempotency_key=firing_id)
    else:
        firing = child_firing(earlier.checkpoint, firing_id, stored.load().agent(run.agent), "rerun", by)
        child = _start(replace(firing, focus=earlier.setup.focus if earlier.setup else spec.focus))
    records.update(earlier.checkpoint, lambda latest: latest.with_rerun(child.id))
    return child


def continue_run(run_id: str, max_rounds: int | None = None, *, by: str | None = None) -> Run:
    """Asked twice, it answers with the run that already continues this one."""
    exhausted = records.load(run_id)
    run, spec = exhausted.run, exhausted.state.spec
    cap = _higher_cap(run, max_rounds)
    if run.continued_by:
        child = records.load(run.continued_by).run
        if child.status in ("running", "concluded", "exhausted"):
            return child

    # It goes on as the agent that it began as, but under today's limits.
    today = stored.load().find_agent(run.agent) or spec.agent
    limits = {"max_rounds": cap, "daily_cap": today.daily_cap, "daily_budget_usd": today.daily_budget_usd}
    firing_id = digest("continue", run.id, run.continued_by or "")
    firing = child_firing(exhausted, firing_id, spec.agent.model_copy(update=limits), "continue", by)
    child = _start(firing)
    records.update(exhausted, lambda now: now.with_run(continued_by=child.id))
    return child


def cancel(run_id: str) -> Run:
    """Its execution sees this at its next step, and goes on to book what the run has cost."""
    run = records.update(records.load(run_id), lambda now: now.ended(status="cancelled")).run
    if run.status != "cancelled":
        raise ConflictError(f"Run {run_id} has already ended, as {run.status}.")
    return run


def mark_handled(run_id: str, handled: bool = True) -> Run:
    """It is the run's whole incident that is marked."""
    checkpoint = records.load(run_id)
    if (incident_id := checkpoint.run.incident_id) and incidents.find(incident_id):
        cards.mark_handled(incident_id, handled)
    return records.update(records.load(run_id), lambda latest: latest.with_run(handled=handled)).run


def _entities_named_in(question: str, catalog: Catalog) -> list[str]:
    """In the question's order. Only a whole name counts, so `checkout-api` does not name `checkout`."""
    known = {name.casefold(): name for name in [*pushed_entities(), *(entity.name for entity in catalog.entities)]}
    words = (word.rstrip(".:") for word in re.findall(r"[\w.:/@-]+", question.casefold()))
    return list(dict.fromkeys(known[word] for word in words if word in known))


def _higher_cap(run: Run, asked: int | None) -> int:
    if run.question:
        raise ConflictError(f"Run {run.id} is a question. To continue its conversation, ask it another.")
    if run.status != "exhausted":
        raise ConflictError(f"Run {run.id} is {run.status}. Only an exhausted run can be continued; rerun any other.")
    advised = raised_cap(run.max_rounds)
    if advised is None:
        raise ConflictError(advice(run.max_rounds))
    if asked is not None and not run.max_rounds < asked <= MAX_ROUNDS:
        raise UserError(f"Max rounds must be from {run.max_rounds + 1} to {MAX_ROUNDS} to continue this run.")
    return asked or advised


def _firing_id(idempotency_key: str, *request: str) -> str:
    return digest("manual", idempotency_key, *request) if idempotency_key else secrets.token_hex(10)


def _start(firing: Firing) -> Run:
    return records.load(admit(firing).run_id).run
