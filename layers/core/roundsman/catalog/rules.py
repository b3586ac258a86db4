"""The rules that span several keys or entries. They are checked on the whole catalog as it would be stored."""

import re
from collections.abc import Iterator

from roundsman.catalog.addresses import is_cleartext
from roundsman.catalog.entries import REFUSED
from roundsman.catalog.presets import with_preset
from roundsman.catalog.problems import KeyPath, Problem, quotable, sentence, suggest
from roundsman.catalog.schema import MAX_VERDICTS, SECTIONS, Destination, Document, Entry, by_name
from roundsman.domain.model_names import check_model_name

Errors = Iterator[tuple[KeyPath, str]]

# CloudWatch refuses a whole request for one statistic that it does not know, and with it every other metric of a brief.
_STATISTIC = re.compile(
    r"SampleCount|Average|Sum|Minimum|Maximum|IQM|(?i:(p|tm|wm|tc|ts)[\d.]+|(tm|wm|tc|ts|pr)\(.*:.*\))"
)
_MAX_PREVIOUS_NAMES = 20  # A list of an agent's runs makes a query for each.
_REQUIRED = {
    "agents": {"prompt": "Say what the agent is to do, or choose a preset."},
    "mcp_servers": {
        "url": "Give the server's address.",
        "tools": 'List the tools that agents may call, such as ["get_*"].',
    },
    "mutes": {"match": "Say which alarms it mutes, such as {entities: [orders-db]}."},
    "sources": {"type": "Use kubernetes, prometheus or loki."},
    "skills": {"body": "Give the runbook's text."},
    "destinations": {"type": "Use slack, sns, webhook or pagerduty."},
}
# The types of source that need a url, with an example of each.
_SOURCE_URLS = {
    "kubernetes": "https://kubernetes.example.com:6443",
    "prometheus": "https://prometheus.example.com",
    "loki": "https://loki.example.com",
}
# For each kind of destination: the keys that it needs, with an example of each, and those that it may have.
_SECRET = "{secret: NAME}"
_DESTINATION_KEYS: dict[str, tuple[dict[str, str], tuple[str, ...]]] = {
    "slack": ({"url": _SECRET}, ()),
    "slack with a bot token": ({"token": _SECRET, "channel": "C0123456789"}, ("signing_secret",)),
    "webhook": ({"url": _SECRET, "signing_key": _SECRET}, ("status_updates",)),
    "sns": ({}, ("topic_arn",)),
    "pagerduty": ({"token": _SECRET, "from_email": "oncall@example.com"}, ("service_region",)),
}


def problems_in(document: Document) -> Iterator[Problem]:
    names = {section: by_name(document, section) for section in SECTIONS}
    for section, entries in document.items():
        yield from _reused_names(section, names[section])
        for entry in entries:
            for path, message in _errors(section, entry, names):
                yield Problem(path=(section, entry["name"], *path), message=message)


def references(agent: Entry) -> Iterator[tuple[KeyPath, str, str]]:
    """The key, the section and the name of everything that an agent refers to."""
    if agent.get("trigger"):
        yield ("trigger",), "triggers", agent["trigger"]
    for at, handoff in enumerate(agent.get("handoffs") or ()):
        yield ("handoffs", at, "agent"), "agents", handoff["agent"]
    for key, section in (("mcp_servers", "mcp_servers"), ("notify", "destinations")):
        for at, name in enumerate(agent.get(key) or ()):
            yield (key, at), section, name


def _reused_names(section: str, entries: dict[str, Entry]) -> Iterator[Problem]:
    """Two entries that had one name would share its runs, counters and threads."""
    owners: dict[str, str] = {}
    for name, entry in entries.items():
        path, previous_names = (section, name, "previous_names"), entry.get("previous_names", ())
        if len(previous_names) > _MAX_PREVIOUS_NAMES:
            yield Problem(path=path, message=f"Keep {_MAX_PREVIOUS_NAMES} at most. Remove some, but not the first.")
        for old in previous_names:
            if owners.setdefault(old, name) != name:
                yield Problem(path=path, message=f"{old} is also a previous name of {owners[old]}. Keep it in one.")
            elif old in entries and old != name:
                message = f"{old} was renamed to {name}. Use another name, or remove it from {name}'s previous_names."
                yield Problem(path=(section, old, "name"), message=message)


def _errors(section: str, entry: Entry, names: dict[str, dict[str, Entry]]) -> Errors:
    for key, remedy in _REQUIRED.get(section, {}).items():
        if entry.get(key) in (None, []) and "preset" not in entry:
            yield (key,), f"This is required. {remedy}"
    match section:
        case "triggers":
            yield from _trigger(entry)
        case "agents":
            yield from _references(entry, names)
            yield from _verdicts(with_preset(entry))
            yield from _model(entry)
        case "mutes":
            yield from _mute(entry)
        case "entities":
            yield from _resources(entry)
            yield from _statistics(entry)
        case "mcp_servers":
            yield from _authorization(entry)
        case "sources":
            yield from _source_address(entry)
            yield from _kubernetes(entry, names["sources"])
            yield from _authorization(entry)
        case "destinations" if entry.get("type"):
            yield from _destination(entry)


def _trigger(trigger: Entry) -> Errors:
    kinds = [key for key in ("alarms", "every", "cron") if trigger.get(key) not in (None, [])]
    if trigger.get("aws_events") and "alarms" not in kinds:
        kinds.insert(0, "aws_events")
    if not kinds:
        yield ("alarms",), 'Nothing fires this trigger. Give it alarms: ["*"], every: 10m or cron: "0 9 * * *".'
    elif len(kinds) > 1:
        yield (
            (kinds[1],),
            f"A trigger cannot have both {kinds[0]} and {kinds[1]}. Set one to null, or make two triggers.",
        )
    elif kinds[0] in ("alarms", "aws_events"):
        for key in ("entities", "only_if_changed"):
            if trigger.get(key):
                yield (key,), "Only a schedule has this. Set it to null, and narrow alarms instead."
    elif misplaced := [key for key in ("storm_after", "match", "exclude") if trigger.get(key)]:
        yield (misplaced[0],), "Only a trigger with alarms has this. Set it to null."
    elif trigger.get("entities") == []:
        yield ("entities",), 'This schedule would watch nothing. Name some entities, such as ["web-*"].'
    if trigger.get("timezone") not in (None, "UTC", REFUSED) and "cron" not in kinds:
        yield ("timezone",), "Only a trigger with cron has this. Set it to null."


def _mute(mute: Entry) -> Errors:
    if isinstance(mute.get("match"), dict) and not any(mute["match"].values()):
        yield ("match",), 'This names no alarms. Narrow it, or write {alarms: ["*"]} to mute them all.'
    if "until" not in mute and "cron" not in mute:
        yield ("until",), "A mute must end. Give it until, or cron and duration. A trigger's exclude is for good."
    if "cron" in mute and "duration" not in mute:
        yield ("duration",), "Say how long each window lasts, such as 2h."
    for key in ("duration", "timezone"):
        if mute.get(key) not in (None, "UTC", REFUSED) and "cron" not in mute:
            yield (key,), "Only a mute with cron has this. Set it to null."


def _references(agent: Entry, names: dict[str, dict[str, Entry]]) -> Errors:
    listed = set()
    for path, section, name in references(agent):
        if name not in names[section]:
            yield path, f"There is no {quotable(name)} in {section}. {suggest(name, names[section])}"
        elif (section, name) in listed and section != "agents":
            yield path, f"{name} is listed twice. Keep one."
        listed.add((section, name))


def _verdicts(agent: Entry) -> Errors:
    words = [item["verdict"] for item in agent.get("verdicts", ())]
    if len(words) > MAX_VERDICTS:
        yield ("verdicts",), f"There are {len(words)} verdicts. Keep {MAX_VERDICTS} at most."
        return
    for at, word in enumerate(words):
        if word in words[:at]:
            yield ("verdicts", at, "verdict"), f"{word} is listed twice, and letter case does not matter. Keep one."
    listed = set()
    for at, handoff in enumerate(agent.get("handoffs", ())):
        word, target = handoff["verdict"], handoff["agent"]
        if words and word not in words:
            yield (
                ("handoffs", at, "verdict"),
                f"{quotable(word)} is not a verdict of this agent. {suggest(word, words)}",
            )
        elif (word, target) in listed:
            yield ("handoffs", at), "This handoff is listed twice. Keep one."
        listed.add((word, target))


def _model(agent: Entry) -> Errors:
    if name := agent.get("model"):
        try:
            check_model_name(name)
        except ValueError as error:
            yield ("model",), sentence(str(error).replace(repr(name[:100]), quotable(name)))


def _resources(entity: Entry) -> Errors:
    for at, resource in enumerate(entity.get("resources", ())):
        if not resource.startswith("arn:") or resource.count(":") < 5:
            yield ("resources", at), "Write an ARN, such as arn:aws:lambda:us-east-1:123456789012:function:checkout."


def _statistics(entity: Entry) -> Errors:
    for at, metric in enumerate(entity.get("metrics", ())):
        if "stat" in metric and not _STATISTIC.fullmatch(metric["stat"]):
            yield ("metrics", at, "stat"), "Write Average, Sum, Minimum, Maximum, SampleCount, or one such as p99."


def _source_address(source: Entry) -> Errors:
    url = source.get("url")
    if url is None and "eks_cluster" not in source and (example := _SOURCE_URLS.get(source.get("type", ""))):
        yield ("url",), f"A source of type {source['type']} needs this. Add one such as {example}."
    if isinstance(url, str) and is_cleartext(url):
        secrets = [
            ("headers", name) for name, value in dict(source.get("headers", ())).items() if isinstance(value, dict)
        ]
        for path in [("token",), *secrets] if source.get("token") else secrets:
            yield path, "A secret is never sent over plain http. Use https, or remove this."
    if isinstance(url, str) and url.lower().startswith("http:") and source.get("ca"):
        yield ("ca",), "Plain http has no certificate to check. Use https, or set this to null."


def _kubernetes(source: Entry, sources: dict[str, Entry]) -> Errors:
    if source.get("type") != "kubernetes":
        if source.get("eks_cluster"):
            yield ("eks_cluster",), "Only a source of type kubernetes has this. Set it to null."
        return
    for key in ("url", "token", "headers", "ca") if source.get("eks_cluster") else ():
        if source.get(key):
            yield (key,), "With eks_cluster, EKS gives the address and the function's role signs in. Set this to null."
    clusters = [each for each in sources.values() if each.get("type") == "kubernetes"]
    if len(clusters) > 1 and not (source.get("cluster") or source.get("environment")):
        yield ("cluster",), "With several clusters, give each a cluster or an environment, as its alerts label it."


def _authorization(entry: Entry) -> Errors:
    if entry.get("token") and "authorization" in map(str.lower, entry.get("headers", ())):
        yield ("token",), "The token is sent as the Authorization header, which headers also sets. Keep one."


def _destination(destination: Entry) -> Errors:
    kind = destination["type"]
    if kind == "slack" and ("token" in destination or "channel" in destination):
        kind = "slack with a bot token"
    needed, optional = _DESTINATION_KEYS[kind]
    channel = destination.get("channel")
    if destination.get("signing_secret") and channel and not re.fullmatch(r"[CG][A-Z0-9]{8,}", channel):
        yield ("channel",), "Slack's requests name a channel by its id, such as C0123456789. Copy it from its details."
    for key in dict.fromkeys(key for each in _DESTINATION_KEYS.values() for keys in each for key in keys):
        if key in needed and key not in destination:
            yield (key,), f"A destination of type {kind} needs this. Add {key}: {needed[key]}."
        elif (
            key not in (*needed, *optional)
            and destination.get(key)
            and destination[key] != Destination.model_fields[key].default
        ):
            yield (key,), f"A destination of type {kind} does not use this. Set it to null."
