"""Keeps what was sent in step with its incident: a Slack thread's first message, and the notes in PagerDuty."""

from collections.abc import Callable
from contextlib import suppress

from roundsman.catalog.schema import Destination
from roundsman.delivery import slack_bot
from roundsman.delivery.message import Message
from roundsman.delivery.send import refresh, reply_only
from roundsman.domain.values import digest
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import IncidentRecord, Notified
from roundsman.runs.completion import messages
from roundsman.store import deliveries


def incident_of_thread(channel_id: str, thread_ts: str) -> IncidentRecord | None:
    """The incident that a Slack thread is about, or the one that it was merged into."""
    incident_id = deliveries.read_thread(slack_bot.Thread(channel_id, thread_ts).reference)
    return incidents.find(incident_id) if incident_id else None


def has_threads(destination: Destination) -> bool:
    return destination.type == "slack" and destination.token is not None


def fingerprint(message: Message, destination: Destination) -> str:
    """Changes when what the destination shows should."""
    if destination.type == "pagerduty":
        return digest(*sorted(f"{alarm.id} {alarm.fired_at}" for alarm in message.alarms))
    return digest(message.model_dump_json(exclude={"id", "note"}))


def is_outdated(incident: IncidentRecord, destination: Destination) -> bool:
    told = incident.notified.get(destination.id)
    if not (
        told and told.content and (destination.type == "pagerduty" or (told.reference and has_threads(destination)))
    ):
        return False
    shown = fingerprint(messages.current_message(incident, told), destination)
    return bool(told.merged_references) or told.shown != shown


def bring_up_to_date(incident: IncidentRecord, destination: Destination) -> None:
    """Raises `DeliveryError`."""
    told = incident.notified[destination.id]

    def record(change: Callable[[Notified], Notified]) -> None:
        name = destination.id
        incidents.update(
            incident.id, lambda each: each.but(notified=each.notified | {name: change(each.notified[name])})
        )

    message = messages.current_message(incident, told)
    if told.shown != (shown := fingerprint(message, destination)):
        try:
            refresh(message, destination, told.reference)
        except slack_bot.ThreadGoneError:  # The next message starts another.
            record(lambda latest: latest.but(reference=None) if latest.reference == told.reference else latest)
        record(lambda latest: latest.but(shown=shown))
    for reference in told.merged_references:
        moved = messages.merged_message(incident, told)
        with suppress(slack_bot.ThreadGoneError):
            refresh(moved, destination, reference)
            reply_only(moved, destination, reference)
        record(lambda latest: latest.without_thread(reference))  # noqa: B023 (it is called at once)
