"""What a catalog holds, with presets and defaults filled in. Rules that span several keys are in `rules`."""

from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import model_validator

from roundsman.catalog import fields
from roundsman.catalog.fields import Lines, Name, Names, between, lasting, line, prose
from roundsman.catalog.match import Match, Matchable
from roundsman.catalog.presets import with_preset
from roundsman.catalog.problems import suggest
from roundsman.domain.entities import matches_any
from roundsman.domain.events import Alarm, AwsEventKind, MetricRef
from roundsman.domain.values import Duration, Value
from roundsman.errors import NotFoundError

MAX_ROUNDS = 24
MAX_VERDICTS = 10
DEFAULT_ROUNDS = 6
DEFAULT_ROUNDS_WITH_MCP = 12
DEFAULT_WINDOW = timedelta(minutes=15)

Cooldown = Annotated[Duration, lasting("0s", "7d")]
MuteDuration = Annotated[Duration, lasting("1m", "31d")]


class Named(Value):
    """An entry that can be renamed."""

    name: Name
    previous_names: Names = ()
    """Oldest first. Runs that started before a rename know the entry by one of these."""

    @property
    def id(self) -> str:
        """Its first name. Counters, cooldowns and incidents are stored under this, so a rename does not reset them."""
        return self.previous_names[0] if self.previous_names else self.name

    @property
    def names(self) -> frozenset[str]:
        return frozenset([self.name, *self.previous_names])


class Trigger(Named):
    alarms: Lines = ()
    aws_events: tuple[AwsEventKind, ...] = ()
    match: Match | None = None
    exclude: Lines = ()
    """Globs of alarm names."""
    fallback: bool = False
    """Only for alarms that no other trigger with an enabled agent matches."""
    cooldown: Cooldown = timedelta(minutes=5)
    window: Annotated[Duration, lasting("1m", "1d")] = DEFAULT_WINDOW
    storm_after: Annotated[int, between(1, 1000)] | None = None
    every: Annotated[Duration, lasting("1m", "31d")] | None = None  # The stack ticks once a minute.
    cron: fields.Cron | None = None
    timezone: fields.Timezone = "UTC"
    entities: Lines = ()
    only_if_changed: bool = False

    @model_validator(mode="before")
    @classmethod
    def _watch_everything_unless_told(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and (keys.get("every") or keys.get("cron")):
            return {"entities": ["*"], **keys}
        return keys

    @property
    def is_schedule(self) -> bool:
        return not (self.alarms or self.aws_events)

    def matches(self, alarm_name: str) -> bool:
        return matches_any(alarm_name, self.alarms) and not matches_any(alarm_name, self.exclude)

    def asks_for(self, alarm: Alarm) -> bool:
        """No glob in `alarms` matches one of AWS's own events."""
        if alarm.origin and alarm.origin.event:
            return alarm.origin.event in self.aws_events and not matches_any(alarm.name, self.exclude)
        return self.matches(alarm.name)


class Verdict(Value):
    verdict: fields.VerdictWord
    """In lower case."""
    when: Annotated[str, prose(1000)]


class Handoff(Value):
    verdict: fields.VerdictWord
    agent: Name
    cooldown: Cooldown = timedelta(minutes=30)


class Agent(Named):
    project: Annotated[str, line(64)] = "Default"
    trigger: Name | None = None
    enabled: bool = True
    max_rounds: Annotated[int, between(1, MAX_ROUNDS)] = DEFAULT_ROUNDS
    concludes: bool = False
    verdicts: tuple[Verdict, ...] = ()
    prompt: Annotated[str, prose(20_000)]
    handoffs: tuple[Handoff, ...] = ()
    mcp_servers: Names = ()
    preset: Literal["triage", "root-cause"] | None = None
    model: Annotated[str, line(512)] | None = None
    max_tokens: Annotated[int, between(1, 64_000)] = 2048
    daily_cap: Annotated[int, between(1, 100_000)] | None = None
    daily_budget_usd: Annotated[float, between(0, 100_000)] = 10.0
    notify: Names | None = None
    """Names of destinations. None is all of them."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in_preset_and_rounds(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        rounds = DEFAULT_ROUNDS_WITH_MCP if keys.get("mcp_servers") else DEFAULT_ROUNDS
        return {"max_rounds": rounds, **with_preset(keys)}

    def notifies(self, destination: "Destination") -> bool:
        return self.notify is None or not destination.names.isdisjoint(self.notify)


class CatalogEntity(Value):
    """Where an entity's evidence is, when its alarm does not say."""

    name: Annotated[str, line(256)]
    """Spelt as its events and alarms spell it, so freer than the catalog's own names."""
    alarms: Lines = ()
    """Globs of the alarms that are about this entity."""
    log_groups: Lines = ()
    metrics: tuple[MetricRef, ...] = ()
    resources: Lines = ()
    """ARNs, such as a function's or an ECS service's, from which the rest is worked out."""
    calls: Lines = ()


class McpServer(Named):
    url: fields.Address
    token: fields.Reference | None = None
    headers: fields.Headers = {}
    tools: Lines
    """Globs of the tools that agents are offered."""
    timeout: Annotated[Duration, lasting("1s", "1m")] = timedelta(seconds=20)


class SourceEntry(Named):
    """A system outside AWS that evidence is read from."""

    type: Literal["kubernetes", "prometheus", "loki"]
    url: fields.SourceAddress | None = None
    token: fields.Reference | None = None
    headers: fields.Headers = {}
    ca: fields.Certificate | None = None
    """The PEM certificate of the authority that signed the server's."""
    cluster: Annotated[str, line(160)] = ""
    environment: Annotated[str, line(160)] = ""
    """With `cluster`, the scope of what it holds. It is not asked about an entity in another."""
    eks_cluster: fields.EksCluster | None = None
    """Its name or ARN. EKS gives the address and CA, and the function's role signs in."""


class Skill(Named):
    """A runbook, which an agent loads by name."""

    description: Annotated[str, prose(1000)] = ""
    body: Annotated[str, prose(50_000)]


class Destination(Named):
    type: Literal["slack", "sns", "webhook", "pagerduty"]
    url: fields.Reference | None = None
    signing_key: fields.Reference | None = None
    status_updates: bool = False
    """Whether a webhook is also told when an incident recovers or reopens."""
    token: fields.Reference | None = None
    """Slack's bot token, or PagerDuty's REST API key."""
    channel: fields.SlackChannel | None = None
    signing_secret: fields.SlackSigningSecret | None = None
    """With it, people in the Slack channel can ask questions and rate findings."""
    from_email: fields.Email | None = None
    """The PagerDuty user that notes are added as."""
    service_region: Literal["us", "eu"] = "us"
    topic_arn: fields.TopicArn | None = None
    """The stack's own topic, unless given."""
    match: Match | None = None
    """The incidents that it is told of. None is all of them."""


class Mute(Named):
    match: Match
    alarm_ids: fields.Lines = ()
    """If any are given, it mutes only these of the alarms that it matches."""
    until: fields.Instant | None = None
    cron: fields.Cron | None = None
    """When each of its recurring windows starts."""
    duration: MuteDuration | None = None
    timezone: fields.Timezone = "UTC"

    @cached_property
    def _alarm_ids(self) -> frozenset[str]:
        return frozenset(self.alarm_ids)

    def includes(self, alarm: Matchable, alarm_id: str) -> bool:
        return (not self.alarm_ids or alarm_id in self._alarm_ids) and self.match.matches(alarm)


class Catalog(Value):
    triggers: tuple[Trigger, ...] = ()
    agents: tuple[Agent, ...] = ()
    entities: tuple[CatalogEntity, ...] = ()
    mcp_servers: tuple[McpServer, ...] = ()
    skills: tuple[Skill, ...] = ()
    destinations: tuple[Destination, ...] = ()
    mutes: tuple[Mute, ...] = ()
    sources: tuple[SourceEntry, ...] = ()

    def matched_labels(self) -> set[tuple[str, str]]:
        """Each label that a trigger, a destination or a mute matches on, with each of its globs."""
        entries: list[Trigger | Destination | Mute] = [*self.triggers, *self.destinations, *self.mutes]
        labels = (each.match.labels for each in entries if each.match)
        return {(key, glob) for each in labels for key, globs in each.items() for glob in globs}

    def find_agent(self, name: str) -> Agent | None:
        """By its name, or a previous one."""
        return next((agent for agent in self.agents if name == agent.name or name in agent.previous_names), None)

    def agent(self, name: str) -> Agent:
        if agent := self.find_agent(name):
            return agent
        raise NotFoundError(f"There is no agent named {name}. {suggest(name, [each.name for each in self.agents])}")

    def trigger(self, name: str) -> Trigger:
        triggers = {trigger.name: trigger for trigger in self.triggers}
        if name not in triggers:
            raise NotFoundError(f"There is no trigger named {name}. {suggest(name, triggers)}")
        return triggers[name]


SECTIONS: dict[str, type[Value]] = {
    "triggers": Trigger,
    "agents": Agent,
    "entities": CatalogEntity,
    "mcp_servers": McpServer,
    "skills": Skill,
    "destinations": Destination,
    "mutes": Mute,
    "sources": SourceEntry,
}

Entry = dict[str, Any]
Document = dict[str, list[Entry]]
"""A catalog as it is stored and exported: only the keys that people gave, as JSON values."""


def by_name(document: Document, section: str) -> dict[str, Entry]:
    return {entry["name"]: entry for entry in document.get(section, [])}
