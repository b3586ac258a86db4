"""How a rating changes an incident. These functions are pure."""

from datetime import datetime

from roundsman.domain.feedback import Feedback
from roundsman.domain.finding import Finding
from roundsman.domain.values import shorten
from roundsman.incidents.incident import IncidentRecord
from roundsman.incidents.rules import logged


def with_rating(incident: IncidentRecord, finding: Finding, by: str, at: datetime) -> IncidentRecord:
    """`finding` has its new rating, or none if that was taken back. The history keeps what a later one replaces."""
    return logged(showing(incident, finding, at), at, "rated", _history_text(finding.feedback, by), finding.run_id)


def showing(incident: IncidentRecord, finding: Finding, at: datetime) -> IncidentRecord:
    """Wherever the incident repeats this finding, it does so with the finding's current rating."""
    words = {"headline": finding.shown_headline, "next_step": finding.shown_next_step}
    notified = {
        name: each.but(content=each.content | words) if each.content.get("run_id") == finding.run_id else each
        for name, each in incident.notified.items()
    }
    ending = {"text": f"{finding.agent}: {finding.shown_headline}"}
    history = (
        entry.model_copy(update=ending) if (entry.kind, entry.run_id) == ("run_ended", finding.run_id) else entry
        for entry in incident.history
    )
    incident = incident.but(history=tuple(history))
    if notified != incident.notified:
        incident = incident.but(notified=notified, notify_at=at)
    if not (incident.finding and incident.result and incident.finding.run_id == finding.run_id):
        return incident
    incident = incident.but(
        finding=incident.finding.model_copy(update={"feedback": finding.feedback}),
        result=incident.result.model_copy(update=words),
    )
    if not incident.alarms:  # Its entity is then what routes and mutes it.
        return incident
    if not (finding.feedback and finding.is_wrong):
        return incident.but(entity=finding.entity, scope=finding.scope)
    if real_entity := finding.feedback.real_entity:
        scope = finding.scope and finding.scope.environment_only()
        return incident.but(entity=real_entity, scope=scope or None)
    return incident.but(entity=incident.alarms[0].entity, scope=incident.alarms[0].scope)


def _history_text(feedback: Feedback | None, by: str) -> str:
    if not feedback:
        return f"{shorten(by, 200)} took back the rating."
    return (
        f"{shorten(by, 200)} marked the finding {'right' if feedback.correct else 'wrong'}. {feedback.details}".strip()
    )
