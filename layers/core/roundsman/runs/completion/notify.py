"""Sends a message about an incident, and remembers what each destination was last told of it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from roundsman.catalog.schema import Destination
from roundsman.delivery.message import STATUS_KINDS, Message
from roundsman.delivery.send import DeliveryError, send
from roundsman.domain.values import digest, now
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import IncidentRecord, Notified
from roundsman.runs.completion import messages, threads
from roundsman.store import deliveries

_LOCK_LENGTH = timedelta(seconds=90)  # The function's timeout.
_LOCK_WAIT_SECONDS, _LOCK_POLL_SECONDS = 5, 0.25


def is_repeat(message: Message, destination: Destination, incident: IncidentRecord) -> bool:
    """Whether the destination has been told the same."""
    if not (last := incident.notified.get(destination.id)):
        return False
    return last.status == message.status if message.kind in STATUS_KINDS else last.report == _report(message)


def notify(message: Message, destination: Destination, incident: IncidentRecord) -> None:
    """Sends nothing that the destination has been told meanwhile. Raises `DeliveryError`."""
    with _latest(incident.id, destination, message.id) as latest:
        if is_repeat(message, destination, latest):
            return
        last = latest.notified.get(destination.id)
        known = last.reference if last and threads.has_threads(destination) else None
        reference = send(message, destination, known)
        if reference:
            deliveries.put_thread(reference, latest.id)
        incidents.update(latest.id, partial(_told, message, destination, known, reference))


def notify_together(messages_by_incident: Sequence[Message], summary: Message, destination: Destination) -> None:
    """Sends `summary` in place of the messages. Raises `DeliveryError`."""
    send(summary, destination)
    for message in messages_by_incident:
        incidents.update(message.incident_id or "", partial(_told, message, destination, None, None))


def _told(
    message: Message, destination: Destination, known: str | None, reference: str | None, incident: IncidentRecord
) -> IncidentRecord:
    """`known` is the reference that the message was sent with, and `reference` is the one that came back."""
    status = message.status or incident.status
    told = last = incident.notified.get(destination.id) or Notified(status=status, report="", message_id="")
    told = told.but(status=status, message_id=message.id)
    if message.kind not in STATUS_KINDS:
        told = told.but(report=_report(message))
        if message.kind == "finding" or last.content.get("kind") != "finding" or destination.type == "pagerduty":
            told = told.but(content=messages.content_of(message))
    if reference and last.reference not in (None, known, reference):  # A merge has brought another thread meanwhile.
        told = told.with_thread(reference)
    elif reference and reference != last.reference:
        told = told.but(reference=reference, shown=threads.fingerprint(message, destination))
    elif destination.type == "pagerduty":  # Of several alarms, some may not have their PagerDuty incident yet.
        told = told.but(shown=threads.fingerprint(message, destination) if len(message.alarms) == 1 else "pending")
    incident = incident.but(notified=incident.notified | {destination.id: told})
    # The incident may have changed while the message was on its way, and a reply leaves the first message behind.
    if status != incident.status or threads.is_outdated(incident, destination):
        return incident.but(notify_at=min(incident.notify_at or now(), now()))
    return incident


@contextmanager
def _latest(incident_id: str, destination: Destination, holder: str) -> Iterator[IncidentRecord]:
    """The incident as it is now. Senders take turns, so that none repeats another or starts a second thread."""
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while time.monotonic() < deadline:
        lock = f"{incident_id}#{destination.id}"
        if not deliveries.take_lock(lock, holder, _LOCK_LENGTH):
            time.sleep(_LOCK_POLL_SECONDS)
            continue
        try:
            if (incident := incidents.load(incident_id)).id == incident_id:
                yield incident
                return
            incident_id = incident.id  # It has been merged into this one.
        finally:
            deliveries.release_lock(lock, holder)
    raise DeliveryError("Another message about this incident was still being sent.", retryable=True)


def _report(message: Message) -> str:
    if message.kind == "limit":  # A change of suspect is not worth another message.
        return digest(message.kind, message.agent)
    return digest(message.kind, message.entity or "", message.verdict or "", message.headline)
