"""Incidents: the alarms that share a cause, with their runs and finding."""

from roundsman.catalog.schema import MuteDuration
from roundsman.domain.period import parse_period
from roundsman.incidents import mutes, records
from roundsman.incidents.incident import Incident, IncidentDetail, IncidentStatus
from roundsman.runs import cards
from roundsman.runs.migration.progress import migrate
from roundsman.web.api.runs import HandledRequest
from roundsman.web.api.schemas import DEFAULT_PAGE, Body, Limit, Page, Time
from roundsman.web.routing import route


class MuteRequest(Body):
    duration: MuteDuration


@route("GET", "/api/incidents", scope="read")
def list_incidents(
    status: IncidentStatus | None = None,
    project: str | None = None,
    since: Time = None,
    until: Time = None,
    summary: bool = False,
    limit: Limit = DEFAULT_PAGE,
    cursor: str | None = None,
) -> Page[Incident]:
    """List incidents, newest first: the alarms that share a cause, with the finding or what it is waiting for.

    With `summary`, each has only its first 20 alarms, without their labels.
    """
    start, end = parse_period(since, until)
    migrate()
    page = records.list_incidents(
        status=status, project=project, since=start, until=end, limit=limit, cursor=cursor, whole=not summary
    )
    return Page(items=page.items, next=page.next)


@route("GET", "/api/incidents/<incident_id>", scope="read")
def get_incident(incident_id: str, summary: bool = False) -> IncidentDetail:
    """Read one incident, with what happened in order. One that was merged answers with the one that it joined.

    With `summary`, it has only its first 20 alarms, and only the calls that lead from those.
    """
    incident = records.load(incident_id)
    if summary:
        brief = incident.with_first_alarms()
        left_out = {alarm.entity for alarm in incident.alarms} - {alarm.entity for alarm in brief.alarms}
        left_out -= {callee for _, callee in incident.calls}
        incident = brief.but(calls=tuple(call for call in incident.calls if call[0] not in left_out))
    return IncidentDetail.model_validate(incident, from_attributes=True)


@route("POST", "/api/incidents/<incident_id>/handled", scope="respond")
def mark_incident_handled(incident_id: str, body: HandledRequest) -> Incident:
    """Mark an incident as handled, or take that back. A new or relapsing alarm reopens it."""
    return cards.mark_handled(incident_id, body.handled).public()


@route("POST", "/api/incidents/<incident_id>/mute", scope="respond")
def mute_incident(incident_id: str, body: MuteRequest) -> Incident:
    """Mute an incident's alarms for a while. This adds a mute to the catalog."""
    return mutes.mute_incident(incident_id, body.duration).public()


@route("DELETE", "/api/incidents/<incident_id>/mute", scope="respond")
def unmute_incident(incident_id: str) -> Incident:
    """End an incident's mute early. If it is still firing, it is treated as new."""
    return mutes.unmute_incident(incident_id).public()
