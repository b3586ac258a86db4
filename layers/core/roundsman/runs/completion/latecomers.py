"""Tells a destination what was found earlier: after a quiet trial, or when the alarm that it matches joins late."""

from contextlib import suppress

from roundsman.catalog.schema import Destination
from roundsman.delivery.message import Message
from roundsman.delivery.send import accepts
from roundsman.errors import NotFoundError
from roundsman.incidents.incident import IncidentRecord
from roundsman.incidents.routing import is_routed_to
from roundsman.runs import records
from roundsman.runs.checkpoint import Checkpoint
from roundsman.runs.completion.messages import message_of
from roundsman.runs.completion.notify import notify


def send_missed_reports(incident: IncidentRecord, destination: Destination) -> bool:
    """False if a run is still delivering, and may or may not get to this destination. Raises `DeliveryError`."""
    told = incident.notified.get(destination.id)
    if incident.needs_announcing:  # `withheld_report` has its message, once no run is delivering.
        return all(each.state.settled for each in _withheld_reports(incident, destination))
    if incident.is_withheld or (told and told.content.get("run_id")):
        return True
    if not (incident.status == "open" and destination.match and is_routed_to(destination, incident)):
        return True
    missed = [] if incident.muted_until else [each for each in _ended_runs(incident) if _missed(each, destination)]
    if not all(each.state.settled for each in missed):
        return False
    for checkpoint in missed:
        if accepts(destination, message := message_of(checkpoint.run, incident)):
            notify(message, destination, incident)
    return True


def withheld_report(incident: IncidentRecord, destination: Destination) -> Message | None:
    """The one report that stands for all that a quiet trial kept from the destination: the latest finding, if any."""
    reports = _withheld_reports(incident, destination)
    if not (reports and all(each.state.settled for each in reports)):
        return None
    best = max(reports, key=lambda each: (each.run.finding is not None, each.run.started_at))
    return message_of(best.run, incident) if _missed(best, destination) else None


def _withheld_reports(incident: IncidentRecord, destination: Destination) -> list[Checkpoint]:
    if not (incident.needs_announcing and is_routed_to(destination, incident)):
        return []
    shown = [incident.result.run_id] if incident.result else []
    return [each for each in _ended_runs(incident, *shown) if _is_for(each, destination)]


def _ended_runs(incident: IncidentRecord, *others: str) -> list[Checkpoint]:
    """Each agent's run since the incident last opened, and `others`, oldest first."""
    run_ids = [each.run_id for each in incident.assignments.values() if each.run_id and each.has_ended]
    found = []
    for run_id in {*run_ids, *others}:
        with suppress(NotFoundError):  # It has expired.
            found.append(records.load(run_id))
    return sorted(found, key=lambda each: each.run.started_at)


def _missed(checkpoint: Checkpoint, destination: Destination) -> bool:
    was_tried = any(each.destination in destination.names for each in checkpoint.run.deliveries)
    return _is_for(checkpoint, destination) and not was_tried


def _is_for(checkpoint: Checkpoint, destination: Destination) -> bool:
    return checkpoint.run.is_news and checkpoint.state.spec.agent.notifies(destination)
