"""Starts a run on a local stack from another stack's snapshot."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from roundsman.domain.entities import Entity
from roundsman.domain.events import Event, PastFinding
from roundsman.errors import UserError
from roundsman.models.ask import check_ready
from roundsman.runs.admission.admit import admit
from roundsman.runs.admission.budget import ESTIMATE_USD
from roundsman.runs.admission.firing import Firing
from roundsman.sources import snapshot as snapshots
from roundsman_cli.local.stack import LocalStack


def entities_in(path: Path) -> dict[str, Entity]:
    with _reading():
        return snapshots.decode_header(path.read_bytes()).entities


def replay_snapshot(path: Path, firing: Firing, stack: LocalStack) -> None:
    """Earlier findings may give the answer, so they are left out. The empty stack has no ratings or memories."""
    check_ready(firing.agent.model or "builtin")
    with _reading():
        snapshot = snapshots.decode(path.read_bytes())
    events: list[Event] = [event for event in snapshot.events if not isinstance(event, PastFinding)]
    # No source can be read again, and the stack has already paid for the queries.
    snapshots.save(firing.id, replace(snapshot, events=events, incomplete=set(), cost_usd=0.0))
    admit(replace(firing, agent=firing.agent.model_copy(update={"daily_budget_usd": ESTIMATE_USD})))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (zlib.error, ValidationError, StopIteration):
        raise UserError("Its snapshot is damaged, or from a later version than this command.") from None
