"""Loads, updates and lists runs."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from roundsman.catalog import stored
from roundsman.domain.period import Period
from roundsman.errors import NotFoundError
from roundsman.runs.checkpoint import Checkpoint, RunState
from roundsman.runs.run import Run, Shelf, StatusOrOutcome
from roundsman.store import runs as store
from roundsman.store.table import Write, read_each

MAX_PAGE = 200
# A page ends early, with a cursor, rather than exceed Lambda's response limit or filter an unbounded number of rows.
_MAX_PAGE_BYTES = 1_500_000
_MAX_SCANNED = 1000
_FILTERED_READ = 200  # Projects, kinds and ratings have no index, so a short page may have to sift many rows.

Kind = Literal["investigation", "continuation", "question", "skipped"]
Rating = Literal["right", "wrong"]


@dataclass(frozen=True)
class RunPage:
    items: list[Run]
    next: str | None


def create(checkpoint: Checkpoint) -> Write:
    return store.create(checkpoint.run.id, *_stored(checkpoint), checkpoint.state.expires_at)


def load(run_id: str) -> Checkpoint:
    return checkpoint_of(run_id, store.read(run_id))


def find(run_id: str) -> Run | None:
    """None once it has expired."""
    return _run(row) if (row := store.read(run_id)) else None


def find_each(run_ids: Iterable[str]) -> dict[str, Run]:
    """Those that have not expired, in the order given."""
    return read_each(find, run_ids)


def checkpoint_of(run_id: str, row: store.Row | None) -> Checkpoint:
    if row is None:
        raise NotFoundError(f"There is no run {run_id}. It may have expired; the list of runs shows those that remain.")
    return Checkpoint(_run(row), RunState.model_validate_json(row.run_state), row.version)


def saved(checkpoint: Checkpoint) -> Write:
    """The write that stores it, unless the run has changed since it was loaded."""
    return store.replacement(checkpoint.run.id, checkpoint.version, *_stored(checkpoint))


def update(checkpoint: Checkpoint, change: Callable[[Checkpoint], Checkpoint]) -> Checkpoint:
    """Store `change(checkpoint)` with optimistic locking: on a conflict, reload and apply `change` again."""
    while (changed := change(checkpoint)) != checkpoint:
        if store.replace(checkpoint.run.id, checkpoint.version, *_stored(changed)):
            return replace(changed, version=checkpoint.version + 1)
        checkpoint = load(checkpoint.run.id)
    return checkpoint


def list_runs(
    *,
    agent: str | None = None,
    entity: str | None = None,
    status: StatusOrOutcome | None = None,
    verdict: str | None = None,
    project: str | None = None,
    kind: Kind | None = None,
    rated: Rating | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int = 50,
    cursor: str | None = None,
    blamed_only: bool = False,
) -> RunPage:
    """Newest first. `entity`, in any letter case, is the one that a finding blames or that woke the run.

    `blamed_only` leaves out the findings that it woke and that blame another.
    `since` and `until` go by when a run started. `agent` includes its runs under previous names.
    """
    states: Collection[str] = [status] if status else ["finding"] if verdict or rated else []
    if status == "concluded":
        states = ["finding", "no_op", "answer"]

    found = stored.load().find_agent(agent) if agent else None
    names: Collection[str] = found.names if found else [agent] if agent else []

    def is_wanted(run: Run) -> bool:
        has_verdict = not verdict or (run.finding is not None and run.finding.verdict == verdict.strip().lower())
        has_state = not states or (run.outcome or run.status) in states
        pairs = [
            (project, run.project),
            (kind, kind_of(run.status, run.started_by)),
            (rated, run.feedback and ("right" if run.feedback.correct else "wrong")),
        ]
        is_by_agent = not agent or run.agent in names
        return (
            is_by_agent
            and has_state
            and has_verdict
            and all(not wanted or wanted == actual for wanted, actual in pairs)
        )

    rows = store.newest(
        agents=names,
        entity=entity,
        states=states,
        before=cursor,
        page_size=_FILTERED_READ if project or kind or rated else limit + 1,
        subject_only=blamed_only,
        period=Period(since, until),
    )
    return _page(rows, limit, is_wanted)


def kind_of(status: str, started_by: str) -> Kind:
    """A continuation or a question carries on an earlier run's conversation, so it is not another investigation."""
    kinds: dict[str, Kind] = {"continue": "continuation", "question": "question"}
    return "skipped" if status == "skipped" else kinds.get(started_by, "investigation")


def list_shelf(project: str, shelf: Shelf, *, limit: int = 50, cursor: str | None = None) -> RunPage:
    """The Overview's cards, newest first. A chain of runs appears once, as its latest run."""
    return _page(store.newest_on_shelf(f"{shelf}#{project}", cursor, limit + 1), limit, lambda run: True)


def list_unsettled() -> list[Run]:
    return [_run(row) for row in store.unsettled()]


def _page(rows: Iterator[store.Row], limit: int, is_wanted: Callable[[Run], bool]) -> RunPage:
    items: list[Run] = []
    size, last = 0, None
    for scanned, row in enumerate(rows):
        if len(items) == limit or size > _MAX_PAGE_BYTES or scanned == _MAX_SCANNED:
            return RunPage(items, last)
        last = row.cursor
        if is_wanted(run := _run(row)):
            items.append(run)
            size += len(row.record.encode())
    return RunPage(items, None)


def _run(row: store.Row) -> Run:
    return Run.model_validate_json(row.record).model_copy(update={"held": row.held})


def _stored(checkpoint: Checkpoint) -> tuple[store.Listing, str, str]:
    run = checkpoint.run
    listing = store.Listing(
        started_at=run.started_at,
        agent=run.agent,
        entity=run.entity,
        state=run.outcome or run.status,
        subject=run.subject,
        shelf=run.shelf and f"{run.shelf}#{run.project}",
        unsettled=not checkpoint.state.settled,
    )
    return listing, run.model_dump_json(exclude={"held"}), checkpoint.state.model_dump_json()
