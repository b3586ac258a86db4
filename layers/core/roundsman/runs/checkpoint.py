"""The state of a run that is stored between steps. It is everything that the next step needs."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field

from roundsman.catalog.schema import Agent
from roundsman.domain.finding import Finding
from roundsman.domain.focus import Focus
from roundsman.domain.values import Value, now
from roundsman.models.conversation import Prompt
from roundsman.runs.run import Delivery, Run

CallKind = Literal["round", "reminder", "final"]

_RERUNS_KEPT = 10  # The run's page reads each of them.


class RunSpec(Value):
    """What a run was started to do. Later edits of the catalog do not affect it."""

    agent: Agent
    focus: Focus
    handed: Finding | None = None
    """The finding that was handed off to this run."""
    cooldown_until: datetime | None = None
    earlier_finding: Finding | None = None
    """For a follow-up question: the latest finding in its conversation."""


class RunState(Value):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    spec: RunSpec = Field(alias="order")  # Its key in the store.
    changes_complete_at: datetime | None = None
    """If its brief was made while CloudTrail may have been behind: when that will have caught up."""
    expires_at: datetime
    attempt: int = 1
    """Numbers the run's executions: the sweep starts another when one is lost."""
    step: int = 0
    """How many replies the run has processed."""
    prompt: Prompt | None = None
    """What the next model call sends. None until the brief is made."""
    call: CallKind = "round"
    corrected: bool = False
    """The closing call has had its one correction."""
    timeouts: int = 0
    """How many attempts at the next model call have run out of time."""
    incident_version: int = 0
    """The version of its incident whose status the run shows."""
    rerun_ids: tuple[str, ...] = ()
    """Its latest reruns, oldest first."""
    question_ids: tuple[str, ...] = ()
    """The latest questions in the conversation that it began, oldest first."""
    settled: bool = False
    """Its cost is recorded, its handoffs are started and its messages are sent. Nothing is left to do."""


@dataclass(frozen=True)
class Checkpoint:
    run: Run
    state: RunState
    version: int = 0

    def with_run(self, **changes: Any) -> "Checkpoint":
        return Checkpoint(self.run.model_copy(update=changes), self.state, self.version)

    def with_state(self, **changes: Any) -> "Checkpoint":
        return Checkpoint(self.run, self.state.model_copy(update=changes), self.version)

    def with_cost(self, cost_usd: float | None) -> "Checkpoint":
        """One unknown price makes the total unknown. A cost that arrives after the run was settled reopens that."""
        so_far = self.run.cost_usd
        total = None if so_far is None or cost_usd is None else round(so_far + cost_usd, 8)
        return self if total == so_far else self.with_run(cost_usd=total).with_state(settled=False)

    def ended(self, **changes: Any) -> "Checkpoint":
        """A run ends only once: later endings are ignored."""
        if self.run.status != "running":
            return self
        duration_ms = int((now() - self.run.started_at).total_seconds() * 1000)
        return self.with_run(duration_ms=duration_ms, model_error=None, **changes)

    def with_rerun(self, run_id: str) -> "Checkpoint":
        known = self.state.rerun_ids
        return self if run_id in known else self.with_state(rerun_ids=(*known, run_id)[-_RERUNS_KEPT:])

    def with_delivery(self, delivery: Delivery) -> "Checkpoint":
        """A message that was sent stays sent, even if a concurrent attempt failed."""
        by_name = {each.destination: each for each in self.run.deliveries}
        if (last := by_name.get(delivery.destination)) and last.state == "sent":
            return self
        return self.with_run(deliveries=tuple((by_name | {delivery.destination: delivery}).values()))

    def progress(self) -> dict[str, Any]:
        """The state machine's whole state."""
        return {
            "run_id": self.run.id,
            "status": self.run.status,
            "step": self.state.step,
            "rounds": self.run.rounds,
            "max_rounds": self.run.max_rounds,
            "stopped_early": self.state.call == "reminder",
        }
