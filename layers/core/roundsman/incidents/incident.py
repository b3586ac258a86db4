"""An incident, as people and the API see it, and as it is stored."""

from datetime import datetime
from typing import Any, Literal, Self

from roundsman.brief.parts import Suspect
from roundsman.domain.entities import Scope
from roundsman.domain.feedback import Feedback
from roundsman.domain.finding import Finding
from roundsman.domain.values import Value

IncidentStatus = Literal["open", "recovered", "handled"]
WaitingFor = Literal["grouping", "cooldown", "daily_cap", "budget", "mute"]
Section = Literal["needs_action", "for_information", "muted", "handled"]
LIMITS: tuple[WaitingFor, ...] = ("daily_cap", "budget")
MAX_QUESTIONS = 200
_SUMMARY_ALARMS = 20


class IncidentAlarm(Value):
    id: str
    name: str
    entity: str
    scope: Scope | None = None
    labels: dict[str, str] = {}
    state: Literal["firing", "recovered"]
    fired_at: datetime
    recovered_at: datetime | None = None


class HistoryEntry(Value):
    time: datetime
    kind: Literal["fired", "recovered", "run_started", "run_ended", "waiting", "handled", "reopened", "rated"]
    text: str
    run_id: str | None = None


class Result(Value):
    """How the run that the incident's card shows ended."""

    run_id: str
    agent: str
    kind: Literal["finding", "no_op", "exhausted", "failed", "cancelled", "limit"]
    headline: str
    next_step: str


class Incident(Value):
    id: str
    status: IncidentStatus = "open"
    entity: str | None
    """The cause: the finding's entity, else the top suspect, else the first alarm's entity. A rating corrects it."""
    scope: Scope | None = None
    projects: tuple[str, ...]
    alarms: tuple[IncidentAlarm, ...] = ()
    alarm_count: int = 0
    firing_count: int = 0
    run_ids: tuple[str, ...] = ()
    """The runs that investigated it, oldest first. A run that was skipped is not among them."""
    running: bool = False
    waiting_for: WaitingFor | None = None
    waiting_until: datetime | None = None
    muted_by: str | None = None
    """The mute that silences it, or did when it recovered."""
    suspects: tuple[Suspect, ...] = ()
    """From the ranking, with no model."""
    finding: Finding | None = None
    feedback: Feedback | None = None
    """The rating of that finding."""
    result: Result | None = None
    opened_at: datetime
    updated_at: datetime
    """When an alarm of it last fired or recovered, or a run reported on it."""
    recovered_at: datetime | None = None
    handled_at: datetime | None = None

    def with_first_alarms(self) -> Self:
        """For a summary. Those that fire come first."""
        first = sorted(self.alarms, key=lambda alarm: alarm.state != "firing")[:_SUMMARY_ALARMS]
        return self.model_copy(update={"alarms": tuple(first)})

    @property
    def section(self) -> Section | None:
        """Where its card is on the Overview. An incident whose agent had nothing to report has none."""
        if self.status == "handled":
            return "handled"
        if self.muted_by and self.waiting_for == "mute":
            return "muted"
        if self.muted_by and not (self.result or self.running):
            return None
        if self.running or self.waiting_for:
            return "needs_action"
        if self.result and self.result.kind == "no_op":
            return None
        return "needs_action" if self.result and self.result.next_step else "for_information"


class IncidentDetail(Incident):
    calls: tuple[tuple[str, str], ...]
    """The calls that lead from its alarmed entities to the cause, as caller and callee."""
    history: tuple[HistoryEntry, ...]


class Assignment(Value):
    """One agent's part in an incident since it last opened: its run, or what that run is waiting for."""

    run_id: str | None = None
    has_ended: bool = False
    is_owed: bool = False
    """Its run took the place of one that was waiting, so another is due if it fails."""
    dismissed_at: datetime | None = None
    """When its run ended without asking anyone to act. That says nothing of an alarm that fires later."""
    waiting_for: WaitingFor | None = None
    until: datetime | None = None
    """When to try again."""
    recheck_at: datetime | None = None
    """Its run found no cause while CloudTrail may have been behind. This is when to look for a late change."""


class Notified(Value):
    """What one destination was last told."""

    status: IncidentStatus
    report: str
    """A digest of the finding, failure or limit."""
    message_id: str
    reference: str | None = None
    """The destination's own id for the incident, such as a Slack thread's."""
    content: dict[str, Any] = {}
    """The words of its last finding, or else of its last failure or limit. Updates to it repeat no other agent's."""
    shown: str = ""
    """A digest of what the destination shows, if that is kept up to date."""
    merged_references: tuple[str, ...] = ()
    """The threads of incidents that were merged into this one, until each has been told so."""

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def with_thread(self, *references: str | None) -> Self:
        threads = dict.fromkeys([*self.merged_references, *references])
        return self.but(merged_references=tuple(each for each in threads if each and each != self.reference))

    def without_thread(self, reference: str) -> Self:
        return self.but(merged_references=tuple(each for each in self.merged_references if each != reference))

    def merged(self, other: Self) -> Self:
        """One thread goes on. It shows a finding, if either incident's did."""
        kept = self if self.reference or not other.reference else other
        content = next((each.content for each in (self, other) if each.content.get("kind") == "finding"), kept.content)
        return kept.but(content=content).with_thread(other.reference, *other.merged_references)


def with_question_ids(known: tuple[str, ...], *added: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*known, *added]))[-MAX_QUESTIONS:]


class IncidentRecord(Incident):
    version: int = 0
    merged_into: str | None = None
    fired_at: datetime | None = None
    """When an alarm last opened or reopened it. A run that began earlier does not cover that firing."""
    is_grouped: bool = False
    """Whether the ranking has looked for its cause since it last opened."""
    cause: str | None = None
    """The key of the entity that the evidence links its alarms to."""
    calls: tuple[tuple[str, str], ...] = ()
    """The calls that lead from its alarmed entities to the cause."""
    assignments: dict[str, Assignment] = {}
    """By the id of the agent, which is its first name."""
    checked_under: str = ""
    """A digest of the catalog and limits under which its assignments were made to wait."""
    muted_until: datetime | None = None
    """While this is set, it starts no run and sends no message."""
    recoveries: int = 0
    notified: dict[str, Notified] = {}
    """By the id of the destination."""
    notify_at: datetime | None = None
    """When to check that its runs and destinations reflect its status."""
    notify_attempts: int = 0
    is_withheld: bool = False
    """A quiet trial has kept news of it from the destinations, and it has not been announced since."""
    question_ids: tuple[str, ...] = ()
    """The latest questions about its runs. One is also among `run_ids` only if it changed the finding."""
    history: tuple[HistoryEntry, ...] = ()

    def public(self) -> Incident:
        return Incident.model_construct(**{name: getattr(self, name) for name in Incident.model_fields})

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @property
    def firing(self) -> list[IncidentAlarm]:
        return [alarm for alarm in self.alarms if alarm.state == "firing"]

    @property
    def needs_announcing(self) -> bool:
        return self.is_withheld and self.status == "open" and bool(self.firing)

    @property
    def waiting(self) -> dict[str, Assignment]:
        """The agents that owe it a run. None does once it has recovered or been handled, or while it is muted."""
        owed = {agent: each for agent, each in self.assignments.items() if each.waiting_for}
        return owed if self.status == "open" and not self.muted_until else {}

    @property
    def limited(self) -> list[str]:
        """The agents that a daily cap or budget keeps from it, or did when it recovered."""
        return [agent for agent, each in self.assignments.items() if each.waiting_for in LIMITS]

    @property
    def last_fired_at(self) -> datetime:
        """By the wall clock, whatever time the event gave."""
        return max((entry.time for entry in self.history if entry.kind == "fired"), default=self.opened_at)

    @property
    def rechecks(self) -> dict[str, Assignment]:
        """The agents whose runs a late change would repeat. None once it has recovered, or been handled or muted."""
        pending = {agent: each for agent, each in self.assignments.items() if each.recheck_at}
        return pending if self.status == "open" and not self.muted_until else {}

    @property
    def due(self) -> datetime | None:
        """When it next needs attention that no run will give it."""
        times = [each.until or self.updated_at for each in self.waiting.values()]
        rechecks = [each.recheck_at for each in self.rechecks.values()]
        return min(filter(None, [*times, *rechecks, self.notify_at, self.muted_until]), default=None)
