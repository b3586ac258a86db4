"""What is logged of each firing that reaches an incident, whether it then gets a run, is held, joins or is muted."""

from collections.abc import Iterable
from datetime import datetime

from roundsman.domain.entities import Scope
from roundsman.domain.events import Alarm
from roundsman.domain.values import Value
from roundsman.incidents.keys import alarm_id
from roundsman.store import firings as store
from roundsman.store.table import Write


class LoggedFiring(Value):
    alarm: str
    entity: str
    scope: Scope | None = None
    projects: tuple[str, ...]
    incident_id: str | None


def logged(alarm: Alarm, projects: Iterable[str], incident_id: str | None, at: datetime) -> Write:
    firing = LoggedFiring(
        alarm=alarm.name,
        entity=alarm.entity,
        scope=alarm.scope,
        projects=tuple(dict.fromkeys(projects)),
        incident_id=incident_id,
    )
    return store.add(at, alarm_id(alarm), firing.model_dump_json(exclude_defaults=True))
