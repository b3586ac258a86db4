"""Starts a run on a local stack from another stack's snapshot."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from roundsman.catalog import stored
from roundsman.catalog.schema import Agent
from roundsman.domain.entities import Entity
from roundsman.domain.events import Event, PastFinding
from roundsman.errors import UserError
from roundsman.models.ask import check_ready
from roundsman.runs.admission.admit import admit
from roundsman.runs.admission.firing import Firing
from roundsman.runs.completion.handoffs import MAX_HANDOFFS, handoff_id
from roundsman.sources import snapshot as snapshots
from roundsman_cli.local.stack import LocalStack

_DROPPED = {"trigger", "enabled", "preset", "mcp_servers", "notify", "daily_cap", "daily_budget_usd"}


def entities_in(path: Path) -> dict[str, Entity]:
    with _reading():
        return snapshots.decode_header(path.read_bytes()).entities


def replay_snapshot(path: Path, firing: Firing, handed_to: Sequence[Agent], stack: LocalStack) -> None:
    """Earlier findings may give the answer, so they are left out. The empty stack has no ratings or memories.

    Every run of a chain reads the first one's snapshot, since a later one's was chosen by the finding handed to it.
    """
    agents = _isolated([firing.agent, *handed_to])
    for agent in agents.values():
        check_ready(agent.model or "builtin")
    with _reading():
        snapshot = snapshots.decode(path.read_bytes())
    events: list[Event] = [event for event in snapshot.events if not isinstance(event, PastFinding)]
    # No source can be read again, and the stack has already paid for the queries.
    snapshots.save(firing.id, replace(snapshot, events=events, incomplete=set(), cost_usd=0.0))
    for run_id in _handoff_ids(firing.id, agents[firing.agent.name], agents, MAX_HANDOFFS):
        snapshots.copy(firing.id, run_id)
    admit(replace(firing, agent=agents[firing.agent.name]))


def _isolated(chain: Sequence[Agent]) -> dict[str, Agent]:
    """Stores the agents without their limits, and without what they refer to outside the chain."""
    later = {agent.name for agent in chain[1:]}
    entries = {
        agent.name: agent.model_dump(mode="json", exclude=_DROPPED)
        | {"handoffs": [each.model_dump(mode="json") for each in agent.handoffs if each.agent in later]}
        for agent in chain
    }
    stored.apply({"agents": list(entries.values())})
    return {agent.name: agent for agent in stored.load().agents if agent.name in entries}


def _handoff_ids(run_id: str, agent: Agent, agents: Mapping[str, Agent], depth: int) -> Iterator[str]:
    for name in {handoff.agent for handoff in agent.handoffs if depth}:
        yield handoff_id(run_id, name)
        yield from _handoff_ids(handoff_id(run_id, name), agents[name], agents, depth - 1)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (zlib.error, ValidationError, StopIteration):
        raise UserError("Its snapshot is damaged, or from a later version than this command.") from None
