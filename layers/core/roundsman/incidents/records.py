"""Loads, updates and lists incidents and alarm states."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from roundsman.domain.period import Period
from roundsman.domain.values import now
from roundsman.errors import NotFoundError
from roundsman.incidents.alarm_state import AlarmState
from roundsman.incidents.incident import Incident, IncidentRecord, IncidentStatus, Section
from roundsman.incidents.rules import summarised
from roundsman.store import incidents as store
from roundsman.store.table import ConditionFailedError, Write, read_each, retry_if_overtaken, transact

# A page ends early, with a cursor, rather than exceed Lambda's response limit or filter an unbounded number of rows.
_MAX_PAGE_BYTES = 1_500_000
_MAX_SCANNED = 1000
_FILTERED_READ = 200  # Projects have no index, so a short page may have to sift many rows.


@dataclass(frozen=True)
class IncidentPage:
    items: list[Incident]
    next: str | None


def find(incident_id: str) -> IncidentRecord | None:
    """The incident, or the one that it was merged into. None if it has expired."""
    return find_each([incident_id]).get(incident_id)


def find_each(incident_ids: Iterable[str]) -> dict[str, IncidentRecord]:
    """As `find`, by the id that was asked for. An incident that many were merged into is read once."""
    found = {key: IncidentRecord.model_validate_json(text) for key, text in read_each(store.read, incident_ids).items()}
    pointers = {key: each.merged_into for key, each in found.items() if each.merged_into}
    targets = find_each(pointers.values()) if pointers else {}
    followed = {key: targets[target] for key, target in pointers.items() if target in targets}
    return {key: each for key, each in found.items() if key not in pointers} | followed


def load(incident_id: str) -> IncidentRecord:
    if incident := find(incident_id):
        return incident
    raise NotFoundError(f"There is no incident {incident_id}. It may have expired; the list shows those that remain.")


def update(
    incident_id: str, change: Callable[[IncidentRecord], IncidentRecord], last_seen: IncidentRecord | None = None
) -> IncidentRecord:
    """Store `change(incident)` with optimistic locking: on a conflict, reload and apply `change` again.

    `last_seen` saves the first read. It may be out of date, since only a successful write shows that it was not.
    """

    def write(changed: IncidentRecord, before: IncidentRecord) -> IncidentRecord:
        stored, writes = saved(changed, before)
        commit(*writes)
        return stored

    def attempt() -> IncidentRecord:
        incident = load(incident_id)
        return incident if (changed := change(incident)) == incident else write(changed, incident)

    if last_seen and (changed := change(last_seen)) != last_seen:
        with suppress(ConditionFailedError):
            return write(changed, last_seen)
    return retry_if_overtaken(attempt)


def saved(incident: IncidentRecord, before: IncidentRecord | None) -> tuple[IncidentRecord, list[Write]]:
    """The incident as it will be stored, and the writes that store it and keep its place in the queue."""
    incident = summarised(incident, now()).but(version=incident.version + 1)
    listing = None
    if not incident.merged_into:
        summary = incident.with_first_alarms().public().model_dump_json(exclude={"alarms": {"__all__": {"labels"}}})
        listing = store.Listing(incident.opened_at, incident.status, incident.section, summary)
    writes = [store.put(incident.id, incident.version, incident.model_dump_json(exclude_defaults=True), listing)]
    if incident.due and not incident.merged_into:
        checked_under = incident.checked_under if incident.waiting or incident.muted_until else ""
        is_ungrouped = incident.waiting_for == "grouping" and not incident.is_grouped
        writes.append(store.enqueue(store.Queued(incident.id, incident.due, checked_under, is_ungrouped)))
    elif before and before.due:
        writes.append(store.dequeue(incident.id))
    return incident, writes


def commit(*writes: Write) -> None:
    """Raises `ConditionFailedError`. A transaction costs twice as much, so a lone write is not made one."""
    if len(writes) == 1:
        writes[0].apply()
    else:
        transact(*writes)


def list_incidents(
    *,
    status: IncidentStatus | None = None,
    section: Section | None = None,
    project: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int = 50,
    cursor: str | None = None,
    whole: bool = False,
) -> IncidentPage:
    """Newest first, by when they opened. Each has only its first alarms, without labels, unless `whole`."""
    items: list[Incident] = []
    size, last = 0, None
    rows = store.newest(
        status=status,
        section=section,
        before=cursor,
        page_size=_FILTERED_READ if project else limit + 1,
        period=Period(since, until),
    )
    for scanned, row in enumerate(islice(rows, _MAX_SCANNED + 1)):
        if len(items) == limit or size > _MAX_PAGE_BYTES or scanned == _MAX_SCANNED:
            return IncidentPage(items, last)
        last, incident = row.cursor, Incident.model_validate_json(row.record)
        if project and project not in incident.projects:
            continue
        if whole and incident.alarms:
            incident = load(incident.id).public()
        items.append(incident)
        size += len(incident.model_dump_json())
    return IncidentPage(items, None)


def each_open() -> Iterator[IncidentRecord]:
    rows = store.newest(status="open", section=None, before=None, page_size=_FILTERED_READ)
    while page := list(islice(rows, _FILTERED_READ)):
        yield from find_each(Incident.model_validate_json(row.record).id for row in page).values()


def find_alarm(alarm_id: str) -> AlarmState | None:
    record = store.read_alarm(alarm_id)
    return AlarmState.model_validate_json(record) if record else None


def find_alarms(alarm_ids: Iterable[str]) -> dict[str, AlarmState]:
    return read_each(find_alarm, alarm_ids)


def saved_alarm(alarm_id: str, state: AlarmState) -> Write:
    state = as_saved(state)
    return store.put_alarm(alarm_id, state.version, state.model_dump_json(exclude_defaults=True))


def as_saved(state: AlarmState) -> AlarmState:
    return state.model_copy(update={"version": state.version + 1})


def update_alarm(alarm_id: str, change: Callable[[AlarmState], AlarmState]) -> None:
    def attempt() -> None:
        if (state := find_alarm(alarm_id)) and (changed := change(state)) != state:
            saved_alarm(alarm_id, changed).apply()

    retry_if_overtaken(attempt)
