"""What a run started from, so that it can be replayed elsewhere."""

import base64
from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query

from roundsman.errors import NotFoundError
from roundsman.runs import records
from roundsman.runs.snapshot_page import SnapshotPage
from roundsman.store import snapshots
from roundsman.web.routing import route

# Lambda answers with at most 6 MB. Base64 adds a third, and the first page also has a storm's alarms.
_PAGE_BYTES = 2_000_000


@route("GET", "/api/runs/<run_id>/snapshot", scope="read")
def get_snapshot(run_id: str, offset: Annotated[int, Query(ge=0)] = 0) -> SnapshotPage:
    """Read a run's stored snapshot in pages, for `roundsman eval --past`. To read its events, use `export`."""
    spec = records.load(run_id).state.spec
    if (stored := snapshots.load(run_id)) is None:
        raise NotFoundError(f"Run {run_id} has no snapshot: it was made before snapshots were kept, or it has expired.")
    end = offset + _PAGE_BYTES
    return SnapshotPage(
        spec=None if offset else spec,
        size=len(stored),
        data=base64.b64encode(stored[offset:end]).decode(),
        next=end if end < len(stored) else None,
    )
