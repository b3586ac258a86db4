"""A run's snapshot, as the lines of an incident file."""

from typing import Annotated, Any

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic_core import to_json

from roundsman.domain.events import Event
from roundsman.errors import NotFoundError
from roundsman.runs.transcript import read_transcript
from roundsman.store import snapshots
from roundsman.web.api.schemas import Page
from roundsman.web.routing import route

# Lambda answers with at most 6 MB, in which this JSON is escaped once more.
_PAGE_BYTES = 2_000_000


@route("GET", "/api/runs/<run_id>/export", scope="read")
def export_run(
    run_id: str, cursor: Annotated[str, Query(pattern=r"^[0-9]{1,9}(\.[0-9]{1,9})?$")] = "0"
) -> Page[dict[str, Any]]:
    """List the evidence that a run's brief was made from. Written one to a line, the items are an incident file."""
    from roundsman.brief.recall import still_remembered  # These are kept out of the cold start of other routes.
    from roundsman.sources.files.incident import ExportHeader, as_json, export
    from roundsman.sources.past_findings import without_wrong

    setup = read_transcript(run_id).setup
    snapshot = setup and snapshots.load(run_id)
    if not (setup and snapshot):
        raise NotFoundError(
            f"Run {run_id} has no snapshot: it has had no brief, or had it before snapshots were kept. "
            "Rerun it, and export the new run."
        )

    def up_to_date(record: ExportHeader | Event) -> ExportHeader | Event:
        """Without what people have since marked wrong or deleted."""
        if not isinstance(record, ExportHeader):
            return record
        current = {"findings": without_wrong(record.findings), "memories": still_remembered(setup.brief.lines)}
        return record.model_copy(update=current)

    first_part, _, offset = cursor.partition(".")
    skipped, size = int(offset or 0), 0
    items: list[dict[str, Any]] = []
    for part, records in enumerate(export(snapshot, list(setup.brief.gaps), int(first_part)), int(first_part)):
        for position, record in enumerate(map(as_json, map(up_to_date, records[skipped:])), skipped):
            size += len(to_json(record, ensure_ascii=True))
            if items and size > _PAGE_BYTES:
                return Page(items=items, next=f"{part}.{position}")
            items.append(record)
        skipped = 0
    return Page(items=items)
