"""A request to start a run, before the limits have had their say."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from roundsman.catalog.schema import Agent, Trigger
from roundsman.domain.entities import Entity, Scope
from roundsman.domain.events import Alarm
from roundsman.domain.finding import Finding
from roundsman.domain.focus import Focus, focus_on
from roundsman.domain.values import digest, now
from roundsman.incidents.alarm_state import RUNS_BEFORE_FLAPPING, AlarmState
from roundsman.incidents.keys import alarm_id, entity_key
from roundsman.runs.admission.cooldowns import ActiveCooldown
from roundsman.runs.checkpoint import Checkpoint, RunSpec, RunState
from roundsman.runs.run import Link, Run, StartedBy
from roundsman.settings import settings


@dataclass(frozen=True)
class Cooldown:
    source: str
    """The trigger or handoff that it belongs to."""
    length: timedelta
    storm_after: int | None = None


@dataclass(frozen=True)
class FollowUp:
    """What a question inherits from the run that it is asked of."""

    steps: int
    earlier_finding: Finding | None


@dataclass(frozen=True)
class Firing:
    id: str
    """Derived from its cause, so that an event delivered twice is one firing. It becomes its run's id."""
    agent: Agent
    started_by: StartedBy
    entity: str | None
    focus: Focus
    cooldown: Cooldown | None = None
    handed: Finding | None = None
    parent: Run | None = None
    chain: tuple[Link, ...] = ()
    incident_id: str | None = None
    flapping: ActiveCooldown | None = None
    """Its alarm's own cooldown, which is longer than its entity's."""
    has_run_often: bool = False
    """Its alarm has had several runs today."""
    requested_by: str | None = None
    question: str | None = None
    follow_up: FollowUp | None = None

    @property
    def model(self) -> str:
        return self.agent.model or settings().model

    @property
    def scope(self) -> Scope | None:
        return (self.entity and self.focus.scopes_of(self.entity)[0]) or None

    @property
    def entity_key(self) -> str:
        return entity_key(Entity(self.entity or "", self.scope or Scope()))

    @property
    def spares_cap(self) -> bool:
        """Whether it leaves the last fifth of the daily cap and budget to new alarms."""
        return self.has_run_often or self.question is not None

    @property
    def is_manual(self) -> bool:
        return self.started_by in ("hand", "rerun", "continue", "question")

    def new_run(self, at: datetime, cooldown_until: datetime | None = None) -> Checkpoint:
        alarm = None if self.question else next(iter(self.focus.alarms), None)
        taken_over = self.parent if self.started_by == "continue" else None
        run = Run(
            id=self.id,
            agent=self.agent.name,
            agent_first_name=next(iter(self.agent.previous_names), None),
            project=self.agent.project,
            entity=self.entity,
            scope=self.scope,
            rounds=taken_over.rounds if taken_over else 0,
            max_rounds=self.agent.max_rounds,
            inherited_rounds=taken_over.rounds if taken_over else 0,
            inherited_cost_usd=taken_over.total_cost_usd if taken_over else 0.0,
            partial_note=taken_over.partial_note if taken_over else None,
            parent_id=self.parent.id if self.parent else None,
            started_at=at,
            model=taken_over.model if taken_over else self.model,
            started_by=self.started_by,
            incident_id=self.parent.incident_id if self.parent else self.incident_id,
            alarm=alarm.name if alarm else None,
            alarm_at=alarm.time if alarm else None,
            chain=self.chain,
            requested_by=self.requested_by,
            question=self.question,
        )
        spec = RunSpec(agent=self.agent, focus=self.focus, handed=self.handed, cooldown_until=cooldown_until)
        if self.follow_up and self.parent:
            root_id = self.parent.root_id or self.parent.id
            run = run.model_copy(update={"root_id": root_id, "inherited_steps": self.follow_up.steps})
            spec = spec.model_copy(update={"earlier_finding": self.follow_up.earlier_finding})
        # The firings that its cooldown holds are counted on it, so it is kept at least that long.
        expires_at = max(at + settings().run_retention, cooldown_until or at)
        return Checkpoint(run, RunState(spec=spec, expires_at=expires_at))


def child_firing(parent: Checkpoint, firing_id: str, agent: Agent, started_by: StartedBy, by: str | None) -> Firing:
    """For a run that a person starts from another, on the same subject."""
    run, spec = parent.run, parent.state.spec
    return Firing(
        id=firing_id,
        agent=agent,
        started_by=started_by,
        entity=run.entity,
        focus=spec.focus,
        handed=spec.handed,
        parent=run,
        chain=run.chain,
        requested_by=by,
        question=run.question,
    )


def revision(agent: Agent) -> str:
    return digest(agent.model_dump_json(exclude={"previous_names"}))


def alarm_firing(
    agent: Agent, trigger: Trigger, alarms: Sequence[Alarm], state: AlarmState, incident_id: str
) -> Firing:
    """`state` is that of the first alarm, whose entity the run is for."""
    first, at, agent_revision = alarms[0], now(), revision(agent)
    until = state.flapping_until(agent.id, agent_revision, trigger.cooldown, at)
    return Firing(
        id=digest(agent.id, alarm_id(first), f"{first.time.timestamp():.6f}"),
        agent=agent,
        started_by="alarm",
        entity=first.entity,
        focus=focus_on(alarms, trigger.window),
        cooldown=Cooldown(f"trigger {trigger.id}", trigger.cooldown, trigger.storm_after),
        incident_id=incident_id,
        flapping=ActiveCooldown(run_id=state.runs[agent.id].last_id, started_at=at, until=until) if until else None,
        has_run_often=state.runs_today(agent.id, agent_revision, at) >= RUNS_BEFORE_FLAPPING,
    )
