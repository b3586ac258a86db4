"""Finds the cause of alarms that have no run yet, and of a run's own before it calls a model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from roundsman.catalog.schema import DEFAULT_WINDOW, Catalog
from roundsman.concurrency import map_concurrently
from roundsman.domain.events import Alarm
from roundsman.domain.focus import focus_on
from roundsman.incidents import records as incidents
from roundsman.incidents.causes import Diagnosis, diagnose_each
from roundsman.incidents.incident import IncidentRecord
from roundsman.incidents.keys import alarm_id, cause_key
from roundsman.incidents.merging import MAX_AT_ONCE, has_other_cause, merge_by_cause
from roundsman.incidents.routing import woken_by
from roundsman.sources.collector import collect
from roundsman.sources.source import Query

# One read serves this many alarmed entities. AWS is read for 25 entities, and their dependencies need some of those.
_AWS_ENTITIES_PER_READ, _ENTITIES_PER_READ = 15, 250
# Alarms further apart than this are ranked apart: one's breach would be the other's baseline.
_SAME_PERIOD = timedelta(minutes=5)
_WRITERS = 8  # Incidents with different causes share no item, so their writes need not wait for each other.


def batches(ungrouped: Iterable[IncidentRecord]) -> Iterator[list[tuple[str, Alarm]]]:
    """The incidents' ids, each with the alarm that stands for it, in batches that can share one read."""
    alarm_ids = {incident.id: incident.firing[-1].id for incident in ungrouped}
    states = incidents.find_alarms(alarm_ids.values())
    alarms = [(incident_id, states[key].latest) for incident_id, key in alarm_ids.items() if key in states]
    alarms.sort(key=lambda pair: pair[1].time)
    batch: list[tuple[str, Alarm]] = []
    entities: set[object] = set()
    for incident_id, alarm in alarms:
        limit = _AWS_ENTITIES_PER_READ if alarm.origin else _ENTITIES_PER_READ
        is_full = alarm.subject not in entities and len(entities) >= limit
        if batch and (is_full or alarm.time - batch[0][1].time > _SAME_PERIOD):
            yield batch
            batch, entities = [], set()
        batch.append((incident_id, alarm))
        entities.add(alarm.subject)
    if batch:
        yield batch


def group(batch: Sequence[tuple[str, Alarm]], catalog: Catalog) -> None:
    alarms = [replace(alarm, id=alarm_id(alarm)) for _, alarm in batch]  # Its entity may be renamed in the snapshot.
    windows = (trigger.window for alarm in alarms for _, trigger in woken_by(alarm, catalog))
    snapshot = collect(Query(focus_on(alarms, max(windows, default=DEFAULT_WINDOW)), catalog))
    diagnoses = dict(diagnose_each(snapshot))
    apply_diagnoses([(incident_id, diagnoses.get(alarm_id(alarm), Diagnosis())) for incident_id, alarm in batch])


def apply_diagnoses(diagnosed: Sequence[tuple[str, Diagnosis]]) -> None:
    by_cause = defaultdict(list)
    for incident_id, diagnosis in diagnosed:
        cause = cause_key(diagnosis.cause) if diagnosis.cause else None
        by_cause[cause].append((incident_id, partial(_diagnosed, diagnosis)))

    def merge_all(cause: str) -> None:
        for first in range(0, len(by_cause[cause]), MAX_AT_ONCE):
            merge_by_cause(cause, by_cause[cause][first : first + MAX_AT_ONCE])

    map_concurrently(lambda pair: incidents.update(*pair), by_cause.pop(None, []), _WRITERS)
    map_concurrently(merge_all, list(filter(None, by_cause)), _WRITERS)


def apply_diagnosis(incident: IncidentRecord, diagnosis: Diagnosis) -> IncidentRecord:
    """As `apply_diagnoses`, for one incident. The result is that incident, or the one that it is now part of."""
    if not diagnosis.cause:
        return incidents.update(incident.id, partial(_diagnosed, diagnosis), incident)
    apply_diagnoses([(incident.id, diagnosis)])
    return incidents.load(incident.id)


def _diagnosed(diagnosis: Diagnosis, incident: IncidentRecord) -> IncidentRecord:
    if not diagnosis.cause and has_other_cause(incident, None):
        return incident
    calls = tuple(dict.fromkeys([*incident.calls, *diagnosis.calls]))
    incident = incident.but(is_grouped=True, cause=None, suspects=diagnosis.suspects, calls=calls)
    if incident.finding or not diagnosis.cause:
        return incident
    return incident.but(entity=diagnosis.cause.name, scope=diagnosis.cause.scope or None)
