"""Fires each `every` or `cron` trigger once when it is due, however late or often the tick comes."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from roundsman.catalog.schedule import last_due
from roundsman.catalog.schema import Agent, Catalog, Trigger
from roundsman.domain.focus import Focus
from roundsman.domain.values import digest
from roundsman.incidents.routing import triggered_agents
from roundsman.runs.admission.admit import admit
from roundsman.runs.admission.firing import Firing
from roundsman.runs.tick.quiet import is_quiet
from roundsman.store import schedules as store

_TICK = timedelta(minutes=1)
_LONGEST_INTERVAL = timedelta(days=1)


@dataclass(frozen=True)
class Due:
    key: str
    agent: Agent
    trigger: Trigger
    since: datetime
    until: datetime


def schedules_due(catalog: Catalog, at: datetime) -> list[Due]:
    """A new or changed schedule counts from this tick. Due times that were missed are served by one run."""
    served, found = store.schedules(), []
    scheduled = {
        key_of(agent, trigger): (agent, trigger) for agent, trigger in triggered_agents(catalog) if trigger.is_schedule
    }
    for key in served.keys() - scheduled.keys():
        store.drop_schedule(key)
    for key, (agent, trigger) in scheduled.items():
        if key not in served:
            served[key] = at - _TICK
            store.serve_schedule(key, served[key])
        due = last_due(trigger, at)
        if due and due > served[key]:
            due_before = last_due(trigger, due - timedelta(seconds=1)) or due
            since = max(min(served[key], due_before), due - _LONGEST_INTERVAL)
            found.append(Due(key, agent, trigger, since, due))
    return found


def fire(due: Due) -> None:
    focus = Focus(entities=due.trigger.entities or ("*",), since=due.since, until=due.until, window=due.trigger.window)
    firing = Firing(digest(due.key, due.until.isoformat()), due.agent, "schedule", None, focus)
    admit(firing, skip="quiet" if due.trigger.only_if_changed and is_quiet(firing.id, focus) else None)
    store.serve_schedule(due.key, due.until)


def key_of(agent: Agent, trigger: Trigger) -> str:
    return digest(agent.id, trigger.id, str(trigger.every), str(trigger.cron), trigger.timezone)
