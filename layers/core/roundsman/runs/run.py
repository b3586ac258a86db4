"""A run and its finding, as people and the API see them."""

from datetime import datetime
from typing import Literal

from roundsman.brief.parts import Suspect
from roundsman.domain.entities import Scope
from roundsman.domain.feedback import Feedback
from roundsman.domain.finding import Finding
from roundsman.domain.lines import CitedLines
from roundsman.domain.values import Value
from roundsman.models.conversation import Usage

Status = Literal["running", "concluded", "exhausted", "failed", "cancelled", "skipped"]
Outcome = Literal["finding", "no_op", "answer"]
StatusOrOutcome = Literal[Status, Outcome]
SkipReason = Literal["daily_cap", "budget", "handoff_limit", "quiet", "joined"]
StartedBy = Literal["alarm", "storm", "second_look", "schedule", "handoff", "hand", "rerun", "continue", "question"]
WOKEN_BY_ALARM: tuple[StartedBy, ...] = ("alarm", "storm", "second_look")
Shelf = Literal["needs_action", "for_information", "handled"]


class Link(Value):
    """An earlier run of a chain."""

    run_id: str
    agent: str
    verdict: str | None
    headline: str | None


class Delivery(Value):
    destination: str
    state: Literal["sent", "retrying", "failed"]
    attempts: int
    error: str | None = None


class Run(Value):
    id: str
    agent: str
    agent_first_name: str | None = None
    """Only if the agent had been renamed when the run started."""
    project: str
    entity: str | None
    """The entity that woke it. A scheduled run has none."""
    scope: Scope | None = None
    status: Status = "running"
    outcome: Outcome | None = None
    reason: SkipReason | None = None
    rounds: int = 0
    """With those of the runs that it continues, since `max_rounds` limits them all."""
    max_rounds: int
    inherited_rounds: int = 0
    """For a continued run: how many of `rounds` came before it."""
    finding: Finding | None = None
    feedback: Feedback | None = None
    """The latest rating of its finding."""
    question: str | None = None
    answer: str | None = None
    """The answer to `question`, in Markdown with citations, once the run has ended."""
    answer_evidence: CitedLines = ()
    """The lines that the answer cites."""
    root_id: str | None = None
    """For a follow-up question: the run that began its conversation."""
    inherited_steps: int = 0
    """For a follow-up question: how many of its transcript's steps came before it."""
    requested_by: str | None = None
    """The person or token that started it, if one did."""
    partial_note: str | None = None
    advice: str | None = None
    error: str | None = None
    model_error: str | None = None
    """Why its last call to the model failed, while that call is being retried."""
    parent_id: str | None = None
    """The run that handed off to this one, or that this one reruns, continues or asks a question of."""
    started_at: datetime
    duration_ms: int | None = None
    model: str
    usage: Usage = Usage()
    cost_usd: float | None = 0.0
    """Of its model calls and log scans. None where a price is not known."""
    inherited_cost_usd: float | None = 0.0
    """For a continued run: what its inherited rounds cost. The earlier runs count that, so `cost_usd` does not."""

    started_by: StartedBy
    incident_id: str | None = None
    alarm: str | None = None
    alarm_at: datetime | None = None
    recovered_at: datetime | None = None
    held: int = 0
    """Firings that this run's cooldown held back."""
    chain: tuple[Link, ...] = ()
    """The runs whose handoffs led here, oldest first."""
    suspects: tuple[Suspect, ...] = ()
    """The top of the brief's ranking, which stands even if the model fails."""
    announces_limit: bool = False
    """This is the day's first firing that the agent's cap or budget refused."""
    deliveries: tuple[Delivery, ...] = ()
    continued_by: str | None = None
    superseded: bool = False
    """A later run of its chain has taken its place on the Overview."""
    handled: bool = False

    @property
    def agent_id(self) -> str:
        return self.agent_first_name or self.agent

    @property
    def subject(self) -> str | None:
        return self.finding.entity if self.finding else self.entity

    @property
    def subject_scope(self) -> Scope | None:
        return self.finding.scope if self.finding else self.scope

    @property
    def own_rounds(self) -> int:
        return self.rounds - self.inherited_rounds

    @property
    def total_cost_usd(self) -> float | None:
        """What all of `rounds` cost. Summing it over runs would count a continued run's parent twice."""
        if self.cost_usd is None or self.inherited_cost_usd is None:
            return None
        return round(self.cost_usd + self.inherited_cost_usd, 8)

    @property
    def is_woken_by_alarm(self) -> bool:
        return self.started_by in WOKEN_BY_ALARM

    @property
    def is_follow_up(self) -> bool:
        return self.root_id is not None

    @property
    def is_answer_only(self) -> bool:
        """A question that changed no finding. However it ends, that concerns only the person who asked."""
        return self.question is not None and self.finding is None

    @property
    def why_unanswered(self) -> str | None:
        """For a question that ended without an answer: what to tell the person who asked."""
        limit = "daily cap" if self.reason == "daily_cap" else "daily budget"
        return {
            "skipped": (
                f"Not answered: {self.agent} has reached its {limit}, or the part that is kept for alarms: a fifth, "
                "and at least one run. Raise that, or ask after midnight UTC."
            ),
            "exhausted": f"Not answered: {self.agent} ran out of rounds. {self.advice}",
            "failed": f"Not answered: {self.error}",
            "cancelled": "Not answered: the question was cancelled.",
        }.get(self.status)

    def gives_way_in(self, incident_id: str) -> bool:
        """Whether another run of its agent on that incident makes it needless. An alarm that fires again in its own
        incident, past the cooldown, gets a new run."""
        return self.is_woken_by_alarm and not (self.started_by == "alarm" and incident_id == self.incident_id)

    @property
    def is_news(self) -> bool:
        """Whether people are told of it, and it gets a card."""
        if self.is_answer_only:
            return False
        return self.finding is not None or self.status in ("exhausted", "failed") or self.announces_limit

    @property
    def shelf(self) -> Shelf | None:
        """Where its card stands on the Overview."""
        if not self.is_news or self.superseded:
            return None
        if self.handled:
            return "handled"
        return "for_information" if self.finding and not self.finding.next_step else "needs_action"
