"""The incidents whose news a quiet trial has kept back, so that those that still fire are announced after it."""

from roundsman.domain.values import now
from roundsman.incidents import records
from roundsman.incidents.incident import IncidentRecord
from roundsman.settings import settings
from roundsman.store import deliveries

_RELEASED_PER_TICK = 1000  # Well within the function's time. The next tick takes the rest.


def withhold(incident: IncidentRecord) -> None:
    """Outside a quiet trial, this does nothing."""
    if settings().quiet_trial:
        records.update(incident.id, lambda latest: latest.but(is_withheld=True))
        deliveries.put_withheld(incident.id)


def release_withheld() -> None:
    """Once the trial is over, make those that still fire due for an announcement. The others get one if they reopen."""
    if settings().quiet_trial:
        return
    incident_ids = deliveries.list_withheld(_RELEASED_PER_TICK)
    found = records.find_each(incident_ids)
    for incident_id in incident_ids:
        if (incident := found.get(incident_id)) and incident.needs_announcing:
            records.update(incident.id, lambda latest: latest.but(notify_at=now()))
        deliveries.delete_withheld(incident_id)
