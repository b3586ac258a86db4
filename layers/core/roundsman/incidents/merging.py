"""Incidents with the same cause become one."""

from collections.abc import Callable, Sequence
from functools import partial

from roundsman.domain.values import now
from roundsman.incidents import records, rules
from roundsman.incidents.incident import IncidentRecord
from roundsman.store import incidents as store
from roundsman.store.table import Write, retry_if_overtaken

MAX_AT_ONCE = 40
"""Each takes two of a transaction's 100 writes."""
Change = Callable[[IncidentRecord], IncidentRecord]
Incidents = dict[str, IncidentRecord]


def merge_by_cause(cause: str, changes: Sequence[tuple[str, Change]]) -> IncidentRecord:
    """Apply each change to the incident of that id, and merge them all into the one that has claimed `cause`.

    If none has, or that one is too old or too large to take more, the first of these claims it.
    """

    def attempt() -> IncidentRecord:
        claimed_by = store.read_cause(cause)
        found = records.find_each([*filter(None, [claimed_by]), *(incident_id for incident_id, _ in changes)])
        before = {incident.id: incident for incident in found.values()}
        joining: dict[str, IncidentRecord] = {}
        for incident_id, change in changes:
            incident = found.get(incident_id) or records.load(incident_id)
            if not has_other_cause(incident, cause):
                joining[incident.id] = change(joining.get(incident.id, incident)).but(cause=cause)
        if not joining:
            return incident
        holder = found.get(claimed_by or "")
        first = {holder.id: holder} if holder and _takes(holder, cause, list(joining.values())) else {}
        kept, writes = _merged(list((first | joining).values()), before) or _merged_apart(joining, before)
        records.commit(*writes, store.claim_cause(cause, kept.id, claimed_by))
        return kept

    return retry_if_overtaken(attempt)


def merge(incident_ids: Sequence[str]) -> IncidentRecord:
    """Merge the others into the first, as far as they fit."""

    def attempt(some: Sequence[str]) -> IncidentRecord:
        found = records.find_each(some)
        before = {found[key].id: found[key] for key in some}
        if not (result := _merged(list(before.values()), before)):
            return found[some[0]]
        records.commit(*result[1])
        return result[0]

    for first in range(1, len(incident_ids), MAX_AT_ONCE):
        retry_if_overtaken(partial(attempt, [incident_ids[0], *incident_ids[first : first + MAX_AT_ONCE]]))
    return records.load(incident_ids[0])


def open_incident_with(cause: str) -> IncidentRecord | None:
    """The incident that a finding with this cause and no alarm would join."""
    claimed_by = store.read_cause(cause)
    holder = records.find(claimed_by) if claimed_by else None
    return holder if holder and _takes(holder, cause, []) else None


def has_other_cause(incident: IncidentRecord, cause: str | None) -> bool:
    """Whether another ranking has placed its alarms while this one was being made. The first stands."""
    return bool(incident.alarms) and incident.is_grouped and incident.cause not in (None, cause)


def _takes(holder: IncidentRecord, cause: str, joining: list[IncidentRecord]) -> bool:
    """Only an alarm reopens a recovered incident. A scheduled finding is then a new one."""
    is_closed_to_them = holder.recovered_at is not None and not any(incident.alarms for incident in joining)
    return holder.cause == cause and rules.is_joinable(holder, now()) and not is_closed_to_them


def _merged(incidents: list[IncidentRecord], before: Incidents) -> tuple[IncidentRecord, list[Write]] | None:
    """None if together they would not fit one item."""
    kept, writes = incidents[0], []
    for other in incidents[1:]:
        kept = rules.merged(kept, other, now())
        pointer = rules.opened(other.id, other.opened_at).but(version=other.version, merged_into=kept.id)
        writes += records.saved(pointer, before[other.id])[1]
    if writes and not store.fits(kept.model_dump_json(exclude_defaults=True)):
        return None
    kept, saved = records.saved(kept, before[kept.id])
    return kept, [*writes, *saved]


def _merged_apart(joining: Incidents, before: Incidents) -> tuple[IncidentRecord, list[Write]]:
    """The holder is full, so these become a second incident, which takes the alarms that come after them."""
    if together := _merged(list(joining.values()), before):
        return together
    saved = [records.saved(incident, before[incident.id]) for incident in joining.values()]
    return saved[-1][0], [write for _, writes in saved for write in writes]
