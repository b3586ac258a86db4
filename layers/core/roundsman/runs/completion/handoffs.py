"""A finding's verdict hands it on to other agents."""

from roundsman.catalog.schema import Catalog
from roundsman.domain.focus import Focus
from roundsman.domain.values import digest, now
from roundsman.runs.admission.admit import admit
from roundsman.runs.admission.firing import Cooldown, Firing
from roundsman.runs.checkpoint import Checkpoint
from roundsman.runs.run import Link

MAX_HANDOFFS = 3


def handoff_id(run_id: str, agent_name: str) -> str:
    """The id of the run that a handoff to this agent starts, unless a cooldown holds it."""
    return digest("handoff", run_id, agent_name)


def hand_off(checkpoint: Checkpoint, catalog: Catalog) -> None:
    run, spec = checkpoint.run, checkpoint.state.spec
    if not (finding := run.finding) or finding.is_wrong:
        return
    targets = {name: agent for agent in catalog.agents if agent.enabled for name in agent.names}
    chain = (*run.chain, Link(run_id=run.id, agent=run.agent, verdict=finding.verdict, headline=finding.headline))
    focus = Focus(
        entities=(finding.entity,),
        scope=finding.scope,
        alarms=spec.focus.alarms,
        since=spec.focus.since,
        # Fresh by as long as this run took, which also holds when an old incident is replayed.
        until=spec.focus.until + (now() - run.started_at),
        window=spec.focus.window,
    )
    for handoff in spec.agent.handoffs:
        if handoff.verdict == finding.verdict and handoff.agent in targets:
            firing = Firing(
                id=handoff_id(run.id, handoff.agent),
                agent=targets[handoff.agent],
                started_by="handoff",
                entity=finding.entity,
                focus=focus,
                cooldown=Cooldown(f"handoff {run.agent_id}", handoff.cooldown),
                handed=finding,
                parent=run,
                chain=chain,
            )
            admit(firing, skip="handoff_limit" if len(chain) > MAX_HANDOFFS else None)
