"""Catalog keys that are valid but have no effect. They are warnings, so a catalog that has them still applies."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from roundsman.catalog.document import Checked
from roundsman.catalog.problems import MAX_PROBLEMS, KeyPath, Problem
from roundsman.catalog.schema import Agent, Catalog, CatalogEntity, Mute, Trigger, by_name
from roundsman.domain.values import now
from roundsman.incidents.routing import triggered_agents
from roundsman.runs.loop.conclude import has_conclude
from roundsman.sources.aws.accounts import Location
from roundsman.sources.aws.naming import location_of
from roundsman.sources.aws.resources.registry import resource_of_arn

_Warnings = Iterator[tuple[KeyPath, str]]
# An alarm's name may hold a comma or brackets, but hardly like this.
_LIST_AS_ONE_GLOB = re.compile(r"""^\[["'*].*\]$|\*\s*,|,\s*\*""")


def catalog_warnings(checked: Checked, locations: Sequence[Location] = ()) -> list[Problem]:
    """For the entries that were given, not those only stored. `locations` are those that the stack reads, if known."""
    return checked.entries.located(list(islice(_warnings(checked, locations), MAX_PROBLEMS)))


def warnings_by_entry(catalog: Catalog, locations: Sequence[Location] = ()) -> dict[str, dict[str, _Warnings]]:
    """By section and name. Each is worked out only when it is read."""
    agents = {agent.name: agent for agent in catalog.agents}
    senders = {handoff.agent: agent.name for agent in catalog.agents if agent.enabled for handoff in agent.handoffs}
    return {
        "triggers": {trigger.name: _trigger(trigger, catalog) for trigger in catalog.triggers},
        "mutes": {mute.name: _mute(mute) for mute in catalog.mutes},
        "agents": {agent.name: _agent(agent, agents, senders) for agent in catalog.agents},
        "entities": {entity.name: _entity(entity, locations) for entity in catalog.entities},
    }


def _warnings(checked: Checked, locations: Sequence[Location]) -> Iterator[Problem]:
    for section, warnings in warnings_by_entry(checked.catalog, locations).items():
        for name in by_name(checked.entries.document, section):
            for path, message in warnings[name]:
                yield Problem(path=(section, name, *path), message=message)


def _trigger(trigger: Trigger, catalog: Catalog) -> _Warnings:
    for key in ("alarms", "exclude", "entities"):
        for at, glob in enumerate(getattr(trigger, key)):
            if _LIST_AS_ONE_GLOB.search(glob):
                yield (key, at), "This looks like a list, but is matched as one name. Give each name separately."
    if trigger.fallback and trigger.is_schedule:
        yield ("fallback",), "A schedule is no fallback for anything. Set it to null."
    if trigger.alarms and trigger.match and not trigger.fallback:
        used = {each.name: each for _, each in triggered_agents(catalog)}
        for name, other in used.items():
            if "*" in other.alarms and not (other.match or other.exclude or other.fallback):
                yield ("match",), f"{name} also gets these alarms. To run only this one, give {name} fallback: true."
    if trigger.is_schedule and "cooldown" in trigger.model_fields_set:
        yield ("cooldown",), "A schedule has no cooldown. Set it to null, and change every or cron to run less often."
    if trigger.storm_after and not trigger.cooldown:
        yield ("storm_after",), "Storms are counted within the cooldown, which is 0s. Raise it, or set this to null."


def _mute(mute: Mute) -> _Warnings:
    if mute.until and mute.until <= now():
        yield ("until",), "This time has passed, so nothing is muted. Set a later one, or delete the mute."


def _agent(agent: Agent, agents: Mapping[str, Agent], senders: Mapping[str, str]) -> _Warnings:
    if not has_conclude(agent):
        for key in ("verdicts", "handoffs"):
            if getattr(agent, key):
                yield (key,), "This agent never concludes, so its findings have no verdict. Set concludes: true."
    for at, handoff in enumerate(agent.handoffs):
        if not agents[handoff.agent].enabled:
            yield ("handoffs", at), f"{handoff.agent} is disabled, so nothing is handed off to it. Enable it."
    if not agent.enabled and agent.name in senders:
        yield ("enabled",), f"This is off, so the handoff from {senders[agent.name]} starts nothing."


def _entity(entity: CatalogEntity, locations: Sequence[Location]) -> _Warnings:
    for at, text in enumerate(entity.resources):
        if reason := _why_unreadable(text, locations):
            yield ("resources", at), reason
    for at, group in enumerate(entity.log_groups):
        if set(group) & set("*?:"):
            yield ("log_groups", at), "No log group has this name. Give its exact name, not a glob or an ARN."
    for at, callee in enumerate(entity.calls):
        if callee == entity.name:
            yield ("calls", at), "An entity's call to itself is ignored. Remove it."


def _why_unreadable(text: str, locations: Sequence[Location]) -> str | None:
    if not resource_of_arn(text):
        return "Roundsman cannot read this type of resource. Remove it, and list its log_groups and metrics instead."
    if "*" in text:
        return "An ARN cannot hold a wildcard. List each resource."
    if locations and (location := location_of(text, locations[0])) not in locations:
        return f"This stack does not read {location}. Add that to its OtherAccounts parameter, or remove the ARN."
    return None
