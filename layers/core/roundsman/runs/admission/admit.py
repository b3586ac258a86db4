"""Whether a firing starts a run.

Each answer is one transaction, which marks the firing as seen together with all that follows from it. So the limits
are exact under concurrency, a repeated delivery changes nothing, and an admitted run cannot be lost: should its
execution never start, the sweep finds the run and starts it.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from roundsman.domain.model_names import BUILTIN
from roundsman.domain.values import digest, now
from roundsman.errors import ConflictError
from roundsman.runs import executions, records
from roundsman.runs.admission import budget
from roundsman.runs.admission.cooldowns import ActiveCooldown, RecentStarts
from roundsman.runs.admission.firing import Cooldown, Firing
from roundsman.runs.checkpoint import Checkpoint
from roundsman.runs.run import Run, SkipReason
from roundsman.store import limits
from roundsman.store import runs as runs_store
from roundsman.store.table import ConditionFailedError, Write, retry_if_overtaken, transact

NEEDS_A_MODEL = (
    "Questions need a language model, and this agent uses the built-in analyst, which only ranks the evidence. "
    "Set a `model` on the agent, or the stack's Model parameter, and ask again."
)


@dataclass(frozen=True)
class Admission:
    result: Literal["started", "held", "skipped", "repeat", "queued"]
    run_id: str
    """The new run, the run that holds the cooldown, or the run that this firing met the first time. Empty if queued."""


def admit(firing: Firing, skip: SkipReason | None = None) -> Admission:
    """With `skip`, the firing is only recorded as a skipped run."""
    return admit_with_run(firing, skip)[0]


def admit_with_run(
    firing: Firing, skip: SkipReason | None = None, *, expect_new: bool = False
) -> tuple[Admission, Run | None]:
    """As `admit`, with the run if it started one. `expect_new` leaves it to the transaction to detect a repeat."""

    def attempt() -> Admission | Run:
        nonlocal expect_new
        must_check, expect_new = not expect_new, False
        if must_check and (run_id := limits.run_of_firing(firing.id)):
            return Admission("repeat", run_id)
        if firing.question and firing.model in BUILTIN:
            return _answer_without_model(firing)
        return _skip(firing, skip) if skip else _pass_cooldown(firing, now())

    outcome = retry_if_overtaken(attempt)
    return (Admission("started", outcome.id), outcome) if isinstance(outcome, Run) else (outcome, None)


def held_until(firing: Firing, at: datetime) -> datetime | None:
    """When the cooldowns that would hold this firing end."""
    ends = [firing.flapping.until] if firing.flapping else []
    if firing.cooldown and (active := _read_cooldown(firing, firing.cooldown)[1]):
        ends.append(active.end(firing.cooldown.length))
    return max((end for end in ends if end > at), default=None)


def _pass_cooldown(firing: Firing, at: datetime) -> Admission | Run:
    cooldown = firing.cooldown
    if not cooldown or not cooldown.length:
        return _start(firing, firing.new_run(at))

    record, active = _read_cooldown(firing, cooldown)
    if active and at < active.end(cooldown.length):
        return _hold(firing, active.run_id)
    if firing.flapping:
        return _hold(firing, firing.flapping.run_id)

    until = at + cooldown.length
    writes = [record.replace(ActiveCooldown(run_id=firing.id, started_at=at, until=until).model_dump_json(), until)]
    if cooldown.storm_after:
        storm = limits.read_cooldown(digest(firing.agent.id, cooldown.source, "starts"))
        starts = RecentStarts.model_validate_json(storm.record or "{}")
        recent = starts.within(cooldown.length, at)
        if len(recent) >= cooldown.storm_after and starts.last_run_id:
            return _hold(firing, starts.last_run_id)
        starts = RecentStarts(by_entity=recent | {digest(firing.entity_key): at}, last_run_id=firing.id)
        writes.append(storm.replace(starts.model_dump_json(), until))
    return _start(firing, firing.new_run(at, until), *writes)


def _read_cooldown(firing: Firing, cooldown: Cooldown) -> tuple[limits.CooldownRecord, ActiveCooldown | None]:
    record = limits.read_cooldown(digest(firing.agent.id, cooldown.source, f"entity {firing.entity_key}"))
    return record, ActiveCooldown.model_validate_json(record.record) if record.record else None


def _hold(firing: Firing, run_id: str) -> Admission:
    _commit(firing, run_id, runs_store.count_held(run_id))
    return Admission("held", run_id)


def _start(firing: Firing, checkpoint: Checkpoint, *writes: Write) -> Admission | Run:
    day = checkpoint.run.started_at.date()
    limit = budget.reserve(firing.agent, day, spare_last_fifth=firing.spares_cap)
    if not _commit(firing, firing.id, records.create(checkpoint), *writes, limit=limit):
        return _refuse(firing)
    executions.start(checkpoint)
    return checkpoint.run


def _refuse(firing: Firing) -> Admission:
    """A refused firing starts no cooldown. An alarm's incident waits, and tells people so. Of other firings the day's
    first tells them, since they would otherwise hear only silence."""
    day, today = now().date(), budget.read_today(firing.agent)
    reason = budget.limit_reached(firing.agent, today, spare_last_fifth=firing.spares_cap)
    if not reason:
        raise ConditionFailedError  # A run has ended since, and made room.
    if firing.started_by == "continue":  # Its parent stays as it is, ready to be continued later.
        limit = "daily cap" if reason == "daily_cap" else "daily budget"
        raise ConflictError(
            f"{firing.agent.name} has reached its {limit}, so the run was not continued. "
            "Raise that, or try after midnight UTC."
        )
    if firing.is_manual:
        return _skip(firing, reason)
    if firing.incident_id:
        return _skip(firing, reason, limits.count_refusal(day, firing.agent.id, first=False))
    first = not today.announced
    return _skip(firing, reason, limits.count_refusal(day, firing.agent.id, first=first), announce=first)


def _skip(firing: Firing, reason: SkipReason, *writes: Write, announce: bool = False) -> Admission:
    skipped = firing.new_run(now()).ended(status="skipped", reason=reason, announces_limit=announce)
    skipped = skipped.with_state(settled=not announce)
    _commit(firing, firing.id, records.create(skipped), *writes)
    if announce:
        executions.start(skipped)
    return Admission("skipped", firing.id)


def _answer_without_model(firing: Firing) -> Admission:
    """It starts no execution, and takes no place under the daily cap."""
    answered = firing.new_run(now()).ended(status="concluded", outcome="answer", answer=NEEDS_A_MODEL)
    _commit(firing, firing.id, records.create(answered.with_state(settled=True)))
    return Admission("skipped", firing.id)


def _commit(firing: Firing, run_id: str, *writes: Write, limit: Write | None = None) -> bool:
    """False if `limit` alone stood in the way."""
    writes = (limits.mark_firing(firing.id, run_id), *writes)
    try:
        transact(*writes, *([limit] if limit else []))
    except ConditionFailedError as error:
        if error.failed == {len(writes)}:
            return False
        raise
    return True
