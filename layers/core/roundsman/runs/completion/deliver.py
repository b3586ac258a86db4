"""Completes a finished run. Every part is idempotent. Notifications go last, so their failure blocks nothing else."""

from roundsman.catalog import stored
from roundsman.catalog.schema import Catalog, Destination
from roundsman.delivery.errors import NO_PAGERDUTY_INCIDENT
from roundsman.delivery.message import Message
from roundsman.delivery.send import DeliveryError, accepts, recipients
from roundsman.domain.values import now
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import IncidentRecord
from roundsman.incidents.mutes import apply_mutes
from roundsman.incidents.routing import is_routed_to
from roundsman.incidents.trial import withhold
from roundsman.runs import executions, records
from roundsman.runs.admission import budget
from roundsman.runs.checkpoint import Checkpoint
from roundsman.runs.completion.answers import send_answer
from roundsman.runs.completion.handoffs import hand_off
from roundsman.runs.completion.messages import message_of, result_of
from roundsman.runs.completion.notify import is_repeat, notify
from roundsman.runs.incidents import membership
from roundsman.runs.loop.endings import after_reply
from roundsman.runs.run import Delivery, Run
from roundsman.runs.transcript import read_transcript
from roundsman.settings import settings
from roundsman.sources.past_findings import past_finding
from roundsman.sources.pushed import push
from roundsman.telemetry import count

# The state machine's retries spread these attempts over about 15 minutes.
_MAX_ATTEMPTS = 8


class DeliveryPendingError(Exception):
    """A notification failed and can be retried. The state machine retries on this name."""


def deliver(checkpoint: Checkpoint) -> Checkpoint:
    if checkpoint.state.settled:
        return checkpoint
    if checkpoint.run.status in ("failed", "cancelled"):
        checkpoint = _count_last_reply(checkpoint.run.id)
    run, catalog = checkpoint.run, stored.load()

    budget.settle(run)
    send_answer(run)
    if run.is_answer_only:
        return _close(checkpoint, charged=run)
    _record_past_finding(checkpoint)
    checkpoint, incident = membership.add_result(checkpoint, result_of(run))
    incident = incident and apply_mutes(incident, catalog)
    hand_off(checkpoint, catalog)
    if incident:
        for destination in _pending_destinations(checkpoint, incident, catalog):
            checkpoint = _notify(checkpoint, incident, destination)
        checkpoint = _fail_deleted(_withhold(checkpoint, incident), catalog)
        # A merge may have reopened it or left an agent waiting, and a reply leaves a thread's first message to update.
        due = (incidents.load(incident.id) if checkpoint.run.deliveries else incident).due
        if due and due <= now():
            executions.start_grouping(after_a_pause=True)
        if waiting := [each.destination for each in checkpoint.run.deliveries if each.state == "retrying"]:
            raise DeliveryPendingError(", ".join(waiting))
    return _close(checkpoint, charged=run)


def abandon_delivery(checkpoint: Checkpoint) -> None:
    """For a run whose executions keep failing: record its cost, and mark its pending notifications as failed."""
    run = checkpoint.run
    budget.settle(run)
    send_answer(run)
    error = f"Delivery failed: the execution stopped first. See {executions.name(checkpoint)} in Step Functions."
    incident = None if run.is_answer_only else membership.add_result(checkpoint, result_of(run))[1]
    for destination in _pending_destinations(checkpoint, incident, stored.load()) if incident else ():
        last = _delivery_to(destination, run)
        name = last.destination if last else destination.name
        checkpoint = _record_delivery(checkpoint, Delivery(destination=name, state="failed", attempts=0, error=error))
    _close(_withhold(checkpoint, incident) if incident else checkpoint, charged=run)


def _close(checkpoint: Checkpoint, charged: Run) -> Checkpoint:
    """Mark the run settled, unless a late reply has added to its cost since it was charged: the sweep handles that."""
    checkpoint = records.update(
        checkpoint, lambda latest: latest.with_state(settled=latest.run.cost_usd == charged.cost_usd)
    )
    run = checkpoint.run
    # An alarm that pages nobody has no incident in PagerDuty, which is no reason to raise the health alarm.
    undelivered = sum(each.state != "sent" and each.error != NO_PAGERDUTY_INCIDENT for each in run.deliveries)
    count(
        {
            f"Runs{run.status.title()}": 1,
            "Rounds": run.own_rounds,
            "CostUsd": run.cost_usd or 0,
            "DeliveriesFailed": undelivered,
        }
    )
    return checkpoint


def _count_last_reply(run_id: str) -> Checkpoint:
    """A run that was ended from outside may have paid for a reply that it never processed."""
    transcript = read_transcript(run_id)

    def counted(latest: Checkpoint) -> Checkpoint:
        is_uncounted = latest.state.prompt and latest.state.step < len(transcript.steps)
        return after_reply(latest, transcript.steps[latest.state.step]) if is_uncounted else latest

    return records.update(transcript.checkpoint, counted)


def _record_past_finding(checkpoint: Checkpoint) -> None:
    """Show the finding to later runs."""
    if finding := checkpoint.run.finding:
        focus = checkpoint.state.spec.focus
        alarmed = [alarm.entity for alarm in focus.alarms] if checkpoint.run.started_by == "alarm" else []
        push([past_finding(finding, focus)], listed=alarmed)


def _pending_destinations(checkpoint: Checkpoint, incident: IncidentRecord, catalog: Catalog) -> list[Destination]:
    """Those that the agent tells, but for any that is done with, or that an earlier run has told the same."""
    run, agent = checkpoint.run, checkpoint.state.spec.agent
    if not (run.is_news and (destinations := recipients(catalog))):
        return []
    message = message_of(run, incident)
    return [
        destination
        for destination in destinations
        if ((last := _delivery_to(destination, run)) and last.state == "retrying")
        or (
            not last
            and agent.notifies(destination)
            and not incident.muted_until
            and is_routed_to(destination, incident)
            and accepts(destination, message)
            and not _is_told_by_another(message, destination, incident)
        )
    ]


def _delivery_to(destination: Destination, run: Run) -> Delivery | None:
    """It keeps the name that the destination had at the first attempt."""
    return next((each for each in run.deliveries if each.destination in destination.names), None)


def _is_told_by_another(message: Message, destination: Destination, incident: IncidentRecord) -> bool:
    """If this run sent it and stopped before it recorded that, it still has a delivery to record."""
    return is_repeat(message, destination, incident) and incident.notified[destination.id].message_id != message.id


def _notify(checkpoint: Checkpoint, incident: IncidentRecord, destination: Destination) -> Checkpoint:
    last = _delivery_to(destination, checkpoint.run)
    name, attempts = (last.destination, last.attempts + 1) if last else (destination.name, 1)
    delivery = Delivery(destination=name, state="sent", attempts=attempts)
    try:
        notify(message_of(checkpoint.run, incident), destination, incident)
    except DeliveryError as error:
        state = "retrying" if error.retryable and delivery.attempts < _MAX_ATTEMPTS else "failed"
        delivery = delivery.model_copy(update={"state": state, "error": str(error)})
    return _record_delivery(checkpoint, delivery)


def _withhold(checkpoint: Checkpoint, incident: IncidentRecord) -> Checkpoint:
    """In a quiet trial, leave the news for its end. That includes a message that was being retried when it began."""
    if not settings().quiet_trial:
        return checkpoint
    withhold(incident)
    ended = tuple(each for each in checkpoint.run.deliveries if each.state != "retrying")
    return records.update(checkpoint, lambda latest: latest.with_run(deliveries=ended))


def _fail_deleted(checkpoint: Checkpoint, catalog: Catalog) -> Checkpoint:
    existing = {name for destination in catalog.destinations for name in destination.names}
    for delivery in checkpoint.run.deliveries:
        if delivery.state == "retrying" and delivery.destination not in existing:
            failed = {"state": "failed", "error": "The destination was deleted before the message was delivered."}
            checkpoint = _record_delivery(checkpoint, delivery.model_copy(update=failed))
    return checkpoint


def _record_delivery(checkpoint: Checkpoint, delivery: Delivery) -> Checkpoint:
    return records.update(checkpoint, lambda latest: latest.with_delivery(delivery))
