"""Whether alarms trigger any agent, and whether schedules run on time."""

from datetime import datetime, timedelta

from roundsman.catalog import stored
from roundsman.catalog.schedule import last_due
from roundsman.catalog.schema import Trigger
from roundsman.domain.checks import Check
from roundsman.domain.values import now
from roundsman.incidents.routing import triggered_agents
from roundsman.runs.tick.schedules import key_of
from roundsman.store import catalog as catalog_store
from roundsman.store import schedules as store

# The tick runs every minute, and can take two minutes.
_LATE = timedelta(minutes=4)


def check_schedules() -> list[Check]:
    watching, served, checks = triggered_agents(stored.load()), store.schedules(), []
    if not any(trigger.alarms for _, trigger in watching):
        checks.append(
            Check(name="alarms", ok=False, detail="No alarm triggers any agent. Enable one that has such a trigger.")
        )
    for agent, trigger in watching:
        if trigger.is_schedule:
            ok, detail = _state(trigger, served.get(key_of(agent, trigger)))
            checks.append(Check(name=f"schedule of {agent.name}", ok=ok, detail=detail))
    return checks


def _state(trigger: Trigger, served_until: datetime | None) -> tuple[bool, str]:
    if served_until:
        due = last_due(trigger, now() - _LATE)
        if due is None or due <= served_until:
            return True, "On time."
    elif (written_at := catalog_store.written_at()) and now() - written_at < _LATE:
        return True, "It is new, and starts within a minute."
    return False, "It is overdue. Read the stack's log for errors of the tick."
