"""The Notify state: tells people that an incident has recovered or reopened, or that a limit keeps it waiting.

After a quiet trial, it also announces the incidents that still fire.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from roundsman.catalog import stored
from roundsman.catalog.schema import Catalog, Destination
from roundsman.delivery.errors import NO_PAGERDUTY_INCIDENT
from roundsman.delivery.message import REPORT_KINDS, Message
from roundsman.delivery.send import DeliveryError, accepts, recipients
from roundsman.domain.values import now
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import LIMITS, IncidentRecord
from roundsman.incidents.mutes import apply_mutes
from roundsman.incidents.routing import is_routed_to
from roundsman.incidents.trial import withhold
from roundsman.runs import cards, executions
from roundsman.runs.completion import messages, threads
from roundsman.runs.completion.latecomers import send_missed_reports, withheld_report
from roundsman.runs.completion.notify import is_repeat, notify, notify_together
from roundsman.runs.incidents.queue import due_ids, due_incidents
from roundsman.settings import settings
from roundsman.store import deliveries
from roundsman.store import incidents as store
from roundsman.telemetry import count

_WORKING_SECONDS = 50  # With a last message's time-outs, this ends within the function's time.
_MAX_ATTEMPTS = 8
_FIRST_RETRY = timedelta(minutes=1)  # It doubles with each failure.
# No cap bounds the incidents that a limit keeps waiting. In each period, a destination gets this many messages of a
# kind about single ones, and one summary of the rest.
_MAX_SEPARATE, _PERIOD = 5, timedelta(minutes=5)
_RATIONED_TOGETHER = (("limit",), ("recovered",), ("reopened",), REPORT_KINDS)
_MAX_ANNOUNCED = 200  # In one pass after a quiet trial, since their runs are read for each destination.
# An incident that keeps relapsing is not called recovered until it has stayed so, which spares both messages.
_RECOVERIES_BEFORE_FLAPPING, _FLAPPING_RECOVERY = 2, timedelta(minutes=30)


@dataclass
class _Failures:
    """Pairs of an incident's id and a destination's name."""

    retryable: set[tuple[str, str]] = field(default_factory=set)
    every: set[tuple[str, str]] = field(default_factory=set)

    @contextmanager
    def recorded(self, destination: Destination, *incident_ids: str) -> Iterator[None]:
        try:
            yield
        except DeliveryError as error:
            pairs = {(incident_id, destination.name) for incident_id in incident_ids}
            self.every |= pairs
            if error.retryable:
                self.retryable |= pairs
            else:
                count({"DeliveriesFailed": 1})


def send_updates(lease: str, *, grouping_failed: bool) -> None:
    """If grouping failed, the next tick tries again."""
    if not store.take_lease(lease, executions.LEASE):
        return
    started, catalog, failures = time.monotonic(), stored.load(), _Failures()

    def has_time() -> bool:
        return time.monotonic() - started < _WORKING_SECONDS

    noticed = [each for each in due_incidents(catalog) if each.notify_at and each.notify_at <= now()]
    postponed = {each.id for each in [each for each in noticed if each.needs_announcing][_MAX_ANNOUNCED:]}
    due = {each.id: apply_mutes(each, catalog) for each in noticed if each.id not in postponed}
    for destination in recipients(catalog):
        untold = [(each, message) for each in due.values() if (message := _untold(each, destination, catalog))]
        for kinds in _RATIONED_TOGETHER:
            alike = [pair for pair in untold if pair[1].kind in kinds and _is_rationed(*pair, destination)]
            _send_rationed(alike, destination, failures, has_time)
    for incident_id in due:
        if has_time():
            _update(incident_id, catalog, failures, has_time)
    store.release_lease(lease)
    # An alarm that came meanwhile found the lease taken. Any that comes from now on starts its own execution.
    if not grouping_failed and (store.deferred_recoveries() or any(map(_is_unfinished, due_ids(catalog)))):
        executions.start_grouping(after_a_pause=True)


def _is_unfinished(incident_id: str) -> bool:
    incident = incidents.find(incident_id)
    return incident is not None and incident.due is not None and incident.due <= now()


def _untold(incident: IncidentRecord, destination: Destination, catalog: Catalog) -> Message | None:
    """The message that the destination is owed."""
    if incident.muted_until:
        return None
    told = incident.notified.get(destination.id)
    candidates = []
    limited = [agent for agent in catalog.agents if agent.id in incident.limited]
    if any(agent.notifies(destination) for agent in limited) and is_routed_to(destination, incident):
        if incident.waiting_for in LIMITS:
            candidates.append(messages.limit_message(incident, catalog))
        elif incident.status == "recovered" and not (
            told or incident.result or incident.muted_by or incident.is_withheld
        ):
            candidates.append(messages.unannounced_recovery(incident, limited[0].name))
    # Never both: each would replace the other as what was last told, and they would be sent in turns.
    if not candidates and (report := withheld_report(incident, destination)):
        candidates.append(report)
    if told and incident.status != "handled" and not _held_until(incident):
        candidates.append(messages.status_message(incident, told))
    owed = (each for each in candidates if accepts(destination, each) and not is_repeat(each, destination, incident))
    return next(owed, None)


def _held_until(incident: IncidentRecord) -> datetime | None:
    is_flapping = incident.status == "recovered" and incident.recoveries > _RECOVERIES_BEFORE_FLAPPING
    until = incident.updated_at + _FLAPPING_RECOVERY
    return until if is_flapping and until > now() else None


def _is_rationed(incident: IncidentRecord, message: Message, destination: Destination) -> bool:
    """Whether it is news of a limit, of an incident that was never investigated, or from a quiet trial. A reply in a
    thread is not."""
    told = incident.notified.get(destination.id)
    if told and told.reference:
        return False
    if message.kind in REPORT_KINDS:
        return destination.type != "pagerduty"  # A note pages nobody, and belongs on its own incident.
    return message.kind == "limit" or told is None or told.content.get("kind", "limit") == "limit"


def _send_rationed(
    alike: Sequence[tuple[IncidentRecord, Message]],
    destination: Destination,
    failures: _Failures,
    has_time: Callable[[], bool],
) -> None:
    """What is not sent now stays due, and goes in the next period's summary."""
    rest = []
    for incident, message in alike:
        slots = (f"{destination.id}#{message.kind}#{n}" for n in range(_MAX_SEPARATE))
        is_few = len(alike) <= _MAX_SEPARATE and has_time()
        if is_few and any(deliveries.take_lock(slot, message.id, _PERIOD) for slot in slots):
            with failures.recorded(destination, incident.id):
                notify(message, destination, incident)
        else:
            rest.append(message)
    if rest and has_time():
        summary = messages.summary_of(rest)
        if deliveries.take_lock(f"{destination.id}#{summary.kind}#summary", summary.id, _PERIOD):
            with failures.recorded(destination, *summary.incident_ids):
                notify_together(rest, summary, destination)


def _update(incident_id: str, catalog: Catalog, failures: _Failures, has_time: Callable[[], bool]) -> None:
    incident = incidents.load(incident_id)
    cards.show_on_runs(incident)
    withhold(incident)
    again = _held_until(incident)
    for destination in recipients(catalog):
        if not has_time():
            return
        if (incident.id, destination.name) in failures.every:
            continue
        with failures.recorded(destination, incident.id):
            if not send_missed_reports(incident, destination):
                again = now() + _FIRST_RETRY
            message = _untold(incident, destination, catalog)
            if message and _is_rationed(incident, message, destination):
                again = now() + _FIRST_RETRY
            elif message:
                _notify_unless_unpaged(message, destination, incident)
            if destination.token and threads.is_outdated(latest := incidents.load(incident.id), destination):
                threads.bring_up_to_date(latest, destination)
    has_failed = any((incident.id, each.name) in failures.retryable for each in recipients(catalog))
    attempts = incident.notify_attempts + 1 if has_failed else 0
    if attempts >= _MAX_ATTEMPTS:
        count({"DeliveriesFailed": 1})
    elif attempts:
        again = min(filter(None, [again, now() + _FIRST_RETRY * 2 ** (attempts - 1)]))
    working = [each for each in recipients(catalog) if (incident.id, each.name) not in failures.every]

    def checked(latest: IncidentRecord) -> IncidentRecord:
        has_changed = (latest.status, latest.notify_at) != (incident.status, incident.notify_at)
        if has_changed or any(threads.is_outdated(latest, each) for each in working):
            return latest
        if incident.needs_announcing and not (again or settings().quiet_trial):
            latest = latest.but(is_withheld=False)
        return latest.but(notify_at=again, notify_attempts=attempts % _MAX_ATTEMPTS)

    incidents.update(incident.id, checked)


def _notify_unless_unpaged(message: Message, destination: Destination, incident: IncidentRecord) -> None:
    """By the end of a trial, an alarm that has no incident in PagerDuty is one that does not page."""
    try:
        notify(message, destination, incident)
    except DeliveryError as error:
        if str(error) != NO_PAGERDUTY_INCIDENT:
            raise
