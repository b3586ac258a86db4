"""Finds a stack's rated incidents and downloads their snapshots. Every request is a read."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from roundsman.domain.feedback import Feedback
from roundsman.domain.finding import Finding
from roundsman.errors import NotFoundError, TooLargeError
from roundsman.incidents.incident import Incident
from roundsman.runs.checkpoint import RunSpec
from roundsman.runs.run import Run
from roundsman.runs.snapshot_page import SnapshotPage
from roundsman_cli.client import Client

MAX_SNAPSHOT_BYTES = 64_000_000
"""Compressed. Several are replayed at once, and each takes many times its size in memory."""


@dataclass(frozen=True)
class Rated:
    incident_id: str
    finding: Finding
    feedback: Feedback
    run: Run | None
    """None if it has expired."""


def rated_incidents(client: Client, since: str) -> list[Rated]:
    """Newest first. Of an agent's rated findings on one incident, the one that was rated last stands."""
    latest: dict[tuple[str, str], Rated] = {}
    for rated in sorted(_rated_findings(client, since), key=lambda each: (_is_replayable(each), each.feedback.time)):
        latest[rated.incident_id, rated.finding.agent] = rated
    return sorted(latest.values(), key=lambda each: each.finding.time, reverse=True)


def chain_of(client: Client, run: Run) -> list[Run]:
    """The runs whose handoffs led to this one, and then itself. Raises `UserError` if one has expired."""
    return [*(Run.model_validate(client.get("runs", link.run_id)) for link in run.chain), run]


def spec_of(client: Client, run_id: str) -> RunSpec:
    return _spec(_page(client, run_id, 0))


def download_snapshot(client: Client, run_id: str, path: Path) -> RunSpec:
    """Returns what the run was started with. Raises `UserError`."""
    first = page = _page(client, run_id, 0)
    if first.size > MAX_SNAPSHOT_BYTES:
        limit = MAX_SNAPSHOT_BYTES / 1e6
        raise TooLargeError(f"Its snapshot is too large: {first.size / 1e6:,.1f} MB, and the limit is {limit:g} MB.")
    with path.open("wb") as file:
        file.write(base64.b64decode(page.data))
        while page.next:
            page = _page(client, run_id, page.next)
            file.write(base64.b64decode(page.data))
    return _spec(first)


def _page(client: Client, run_id: str, offset: int) -> SnapshotPage:
    return SnapshotPage.model_validate(client.get("runs", run_id, "snapshot", offset=offset))


def _spec(first: SnapshotPage) -> RunSpec:
    assert first.spec, "the first page has it"
    return first.spec


def _rated_findings(client: Client, since: str) -> Iterator[Rated]:
    runs = {item["id"]: item for item in client.get_all("runs", status="finding", since=since)}
    incidents = [Incident.model_validate(item) for item in client.get_all("incidents", since=since, summary=True)]
    # An earlier run of an incident that was merged may still have the old incident's id.
    incident_of = {run_id: incident.id for incident in incidents for run_id in incident.run_ids}
    for run in (Run.model_validate(item) for item in runs.values() if item["feedback"]):
        if run.finding and run.feedback:
            yield Rated(incident_of.get(run.id) or run.incident_id or run.id, run.finding, run.feedback, run)
    for incident in incidents:  # An incident keeps its finding's rating after the run has expired.
        if (finding := incident.finding) and finding.feedback and finding.run_id not in runs:
            yield Rated(incident.id, finding, finding.feedback, _find_run(client, finding.run_id))


def _find_run(client: Client, run_id: str) -> Run | None:
    """A run can be missing from the list only because it began just before the period."""
    with suppress(NotFoundError):
        return Run.model_validate(client.get("runs", run_id))
    return None


def _is_replayable(rated: Rated) -> bool:
    return rated.run is not None and rated.run.question is None
