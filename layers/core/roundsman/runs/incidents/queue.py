"""The incidents that are due attention. Each tick starts an execution for them, unless one is under way."""

import time
from datetime import datetime

from roundsman.catalog.schema import Catalog
from roundsman.domain.values import now
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import IncidentRecord
from roundsman.incidents.keys import limits_digest
from roundsman.incidents.rules import ADMISSION_TIME
from roundsman.store import incidents as store

GROUPING_WAIT_SECONDS = 20.0
"""The Gather state's pause, and a little for the Group state."""
_SEARCH_PAGE = 100


def due_ids(catalog: Catalog) -> list[str]:
    queued = store.queue()
    current, at = ("", limits_digest(catalog)) if queued else (), now()
    return [each.incident_id for each in queued if each.due <= at or each.checked_under not in current]


def due_incidents(catalog: Catalog) -> list[IncidentRecord]:
    return list({incident.id: incident for incident in incidents.find_each(due_ids(catalog)).values()}.values())


def wait_for_grouping(since: datetime) -> None:
    """Return once no recent alarm is waiting to be grouped, or `GROUPING_WAIT_SECONDS` after `since`. A step that is
    retried therefore does not wait again."""
    deadline, pause = time.monotonic() + GROUPING_WAIT_SECONDS - (now() - since).total_seconds(), 0.05
    awaited = None
    while time.monotonic() < deadline:
        # A storm's queue is long, so it is searched again only when the one that was found has been grouped.
        if not (awaited and _awaits_grouping(store.read_queued(awaited.incident_id))):
            awaited = next(filter(_awaits_grouping, store.each_queued(_SEARCH_PAGE)), None)
        if not awaited:
            return
        time.sleep(pause := min(pause * 1.5, 2))


def _awaits_grouping(queued: store.Queued | None) -> bool:
    return queued is not None and queued.is_ungrouped and queued.due > now() - ADMISSION_TIME
