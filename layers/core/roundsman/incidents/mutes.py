"""Which alarms and incidents are muted. A muted alarm has an incident too, which waits for the mute to end."""

import glob
from dataclasses import dataclass
from datetime import datetime, timedelta

from roundsman import audit
from roundsman.catalog import stored
from roundsman.catalog.incident_mutes import PREFIX, has_ended, is_incident_mute
from roundsman.catalog.match import Matchable
from roundsman.catalog.schedule import mute_end
from roundsman.catalog.schema import Catalog, Mute
from roundsman.domain.entities import Entity, Scope
from roundsman.domain.events import Alarm
from roundsman.domain.values import digest, now
from roundsman.errors import ConflictError
from roundsman.incidents import records, rules
from roundsman.incidents.incident import Incident, IncidentRecord
from roundsman.incidents.keys import alarm_id, limits_digest
from roundsman.store import incidents as store


@dataclass(frozen=True, order=True)
class ActiveMute:
    until: datetime
    name: str


def mute_of_alarm(alarm: Alarm, catalog: Catalog, at: datetime) -> ActiveMute | None:
    return _longest(alarm, alarm_id(alarm), _active(catalog, at))


def mute_of_incident(incident: IncidentRecord, catalog: Catalog, at: datetime) -> ActiveMute | None:
    """It is muted while all of its firing alarms are or, if none fires, all of its alarms or else its entity."""
    active = _active(catalog, at)
    if not incident.alarms:
        entity = _entity_of(incident)
        return max(
            (each for mute, each in active if not mute.alarm_ids and mute.match.matches_entity(entity)), default=None
        )
    found = []
    for alarm in incident.firing or incident.alarms:
        if not (each := _longest(alarm, alarm.id, active)):
            return None
        found.append(each)
    return min(found)


def apply_mutes(incident: IncidentRecord, catalog: Catalog, by: str | None = None) -> IncidentRecord:
    """Store whether the incident is muted now. A muted one is checked again when the catalog changes."""

    def changed(latest: IncidentRecord) -> IncidentRecord:
        if not (mute := mute_of_incident(latest, catalog, now())):
            return rules.without_mute(latest, now(), by)
        latest = rules.with_mute(latest, mute.name, mute.until, now(), by)
        return latest.but(checked_under=limits_digest(catalog))

    return incident if changed(incident) == incident else records.update(incident.id, changed)


def apply_new_mutes(catalog: Catalog) -> None:
    """When a mute is added or its window starts, apply it to the open incidents, which may have no event for hours."""
    active = _active(catalog, now())
    in_force = digest(*(f"{mute.model_dump_json()} {each.until}" for mute, each in active)) if active else ""
    if in_force == store.read_mutes_applied():
        return
    if active:
        for incident in records.each_open():
            apply_mutes(incident, catalog)
    store.put_mutes_applied(in_force)


def mute_incident(incident_id: str, duration: timedelta) -> IncidentRecord:
    """Add a mute for its alarms to the catalog, and delete those that were added this way and have ended."""
    incident, at = records.load(incident_id), now()
    entities = [Entity(alarm.entity, alarm.scope or Scope()) for alarm in incident.alarms] or [_entity_of(incident)]
    match = {
        "alarms": sorted({glob.escape(alarm.name) for alarm in incident.alarms}) or None,
        "entities": sorted(set(map(_exact_name, entities))),
    }
    name, until = PREFIX + incident.id, (at + duration).isoformat(timespec="seconds")
    ended = [("mutes", mute.name) for mute in stored.load().mutes if is_incident_mute(mute) and has_ended(mute)]
    # Names alone would also mute one alarm's name on another's entity, and an alert whose labels differ.
    mute = {"name": name, "match": match, "alarm_ids": [alarm.id for alarm in incident.alarms] or None, "until": until}
    catalog = stored.apply_checked({"mutes": [mute]}, dropping=ended).catalog
    audit.note_change(f"until: {until}")
    return apply_mutes(incident, catalog, audit.current_actor())


def unmute_incident(incident_id: str) -> IncidentRecord:
    """End what muting an incident began. A mute that the catalog's authors wrote is not a responder's to end."""
    incident, catalog = records.load(incident_id), stored.load()
    ours = [mute for mute in catalog.mutes if is_incident_mute(mute) and _is_for(incident, mute)]
    rest = catalog.model_copy(update={"mutes": tuple(mute for mute in catalog.mutes if mute not in ours)})
    if other := mute_of_incident(incident, rest, now()):
        raise ConflictError(
            f"The catalog's mute {other.name} silences this incident. An admin can change or delete it."
        )
    catalog = stored.apply_checked({}, dropping=[("mutes", mute.name) for mute in ours]).catalog
    return apply_mutes(incident, catalog, audit.current_actor())


def _is_for(incident: IncidentRecord, mute: Mute) -> bool:
    """It may have been made for an earlier incident of the same alarms, or for one that was merged into this."""
    is_named = mute.name in (PREFIX + incident.id, incident.muted_by)
    return is_named or not {alarm.id for alarm in incident.alarms}.isdisjoint(mute.alarm_ids)


def _active(catalog: Catalog, at: datetime) -> list[tuple[Mute, ActiveMute]]:
    return [(mute, ActiveMute(until, mute.name)) for mute in catalog.mutes if (until := mute_end(mute, at))]


def _longest(alarm: Matchable, key: str, active: list[tuple[Mute, ActiveMute]]) -> ActiveMute | None:
    return max((each for mute, each in active if mute.includes(alarm, key)), default=None)


def _entity_of(incident: Incident) -> Entity:
    return Entity(incident.entity or "", incident.scope or Scope())


def _exact_name(entity: Entity) -> str:
    """With its scope, so that muting staging does not mute production."""
    return glob.escape(entity.name) if entity.qualified_name == entity.name else entity.qualified_name
