"""A catalog entry as a form, and a form as a patch. Only the catalog validates the values.

A form saves only the fields that its editor changed. So it loses no key that it does not show, and what a preset or a
default gave goes on following that preset or default.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal

from roundsman.catalog.presets import with_preset
from roundsman.catalog.problems import KeyPath
from roundsman.catalog.schema import Entry

FieldValue = str | bool | list[str] | list[dict[str, str]]
Values = dict[str, FieldValue]
Posted = Mapping[str, Sequence[str]]

ALL = "*"
"""Among an agent's destinations, the choice that stands for giving no list."""

_SECRET = re.compile(r"\{ ?secret: ?([^}]*)\}")
_LIST_SYNTAX = re.compile(r"""[,;]|^- |(^|=)\s*(\[[^\]]*\]|".*"|'.*')$""")
_IN_FORM_TERMS = {
    r"Set (it|one|this) to null": r"Leave \1 empty",
    r"set this to null": "leave this empty",
    r"Give it alarms: .*": "Fill in Alarms (* matches all), AWS events, Every or Cron.",
    r"Set concludes: true": 'Tick "Ends every run with a conclusion"',
    r"give (\S+) fallback: true": r'tick "Only as a fallback" for \1',
    r", such as \{entities: .*": ", in one of the fields below.",
    r'write \{alarms: \["\*"\]\}': "write * in Alarm names",
    r"Give it until, or cron and duration": "Fill in Until, or Cron and Duration",
    r"a trigger's exclude": "a trigger's Except",
    r"A trigger's exclude": "A trigger's Except",
    r"Add \w+: \{secret: NAME\}": "Give the name of its secret",
    r"Add \w+: (\S+)\.$": r"Fill it in, such as \1.",
    r"This is required\. Add it": "Fill this in",
    r"\bprevious_names\b": "Previous names",
    r"\baws_events\b": "AWS events",
    r"\beks_cluster\b": "an EKS cluster",
    r'\["([^"]*)"\]': r"\1",
}
_NAME_THE_SECRET = (
    "Give the secret's name, such as SLACK_TOKEN, and never its value. "
    "Keep the value in the SSM parameter, or locally the variable, of that name."
)


@dataclass(frozen=True)
class Field:
    label: str
    kind: Literal["text", "checkbox", "lines", "choices", "labels", "rows", "secret", "address", "headers"] = "text"
    columns: tuple[str, ...] = ()

    def to_form(self, value: Any) -> FieldValue:
        """A stored value, as its control holds it."""
        match self.kind:
            case "checkbox":
                return bool(value)
            case "lines":
                return "\n".join(value or ())
            case "labels":
                return "\n".join(f"{key}={glob}" for key, globs in (value or {}).items() for glob in globs)
            case "headers":
                return "\n".join(f"{name}: {_text_or_reference(each)}" for name, each in (value or {}).items())
            case "choices":
                return sorted(value or ())
            case "rows":
                return [{column: _normalize(row.get(column)) for column in self.columns} for row in value or ()]
        return str(value["secret"]) if isinstance(value, dict) and self.kind == "secret" else _text_or_reference(value)

    def parse(self, key: str, posted: Posted) -> FieldValue:
        given = [_normalize(text) for text in posted.get(key, ())]
        match self.kind:
            case "checkbox":
                return bool(given)
            case "lines" | "labels" | "headers":
                return "\n".join(line.strip() for text in given for line in text.split("\n") if line.strip())
            case "choices":
                return sorted(given)
            case "rows":
                cells = zip_longest(
                    *(map(_normalize, posted.get(f"{key}.{name}", ())) for name in self.columns), fillvalue=""
                )
                return [dict(zip(self.columns, row, strict=True)) for row in cells if any(row)]
        return given[0] if given else ""

    def to_patch(self, typed: FieldValue) -> object:
        """What a patch gives for it. A blank resets its key."""
        if not isinstance(typed, str) or not typed:
            return typed
        if self.kind == "labels":
            labels: dict[str, list[str]] = {}
            for key, _, glob in (line.partition("=") for line in typed.split("\n")):
                labels.setdefault(key.strip(), []).append(glob)
            return labels
        if self.kind == "headers":
            pairs = (line.partition(":") for line in typed.split("\n"))
            return {name.strip(): _parse_reference(value.strip()) for name, _, value in pairs}
        if self.kind == "address":
            return _parse_reference(typed)
        if self.kind == "secret":
            return _parse_reference(typed) if _SECRET.fullmatch(typed) else {"secret": typed}
        return typed.split("\n") if self.kind == "lines" else typed

    def reworded(self, message: str) -> str:
        """A message of the catalog's, in the terms of a form instead of YAML."""
        message = in_form_terms(message)
        return _NAME_THE_SECRET if self.kind == "secret" and "{secret: NAME}" in message else message

    def has_list_on_one_line(self, typed: FieldValue, opened: FieldValue | None) -> bool:
        """It would be stored as one name, and match nothing. A line that was already stored may really be a name."""
        new_lines = set(str(typed).split("\n")) - set(str(opened).split("\n"))
        return self.kind in ("lines", "labels") and any(map(_LIST_SYNTAX.search, new_lines))

    def describe(self, typed: FieldValue) -> str:
        if isinstance(typed, bool):
            return "on" if typed else "off"
        if isinstance(typed, list):
            typed = "; ".join(item if isinstance(item, str) else " ".join(item.values()) for item in typed)
        return typed or "nothing"


@dataclass(frozen=True)
class Form:
    section: str
    noun: str
    fields: Mapping[str, Field]

    def to_form(self, entry: Entry) -> Values:
        """Text that is left to a default stays blank, and the page gives the default as its placeholder."""
        if self.section == "agents":
            entry = {"enabled": True, "notify": [ALL], **with_preset(entry)}
        entry = entry | {f"match.{key}": value for key, value in entry.get("match", {}).items()}
        return {key: field.to_form(entry.get(key)) for key, field in self.fields.items()}

    def parse(self, posted: Posted) -> Values:
        return {key: field.parse(key, posted) for key, field in self.fields.items()}

    def field_of(self, path: str) -> str | None:
        """The field that holds a path such as `verdicts.1.when`, or the first field within one such as `match`."""
        return next(
            (key for key in self.fields if f"{path}.".startswith(f"{key}.") or key.startswith(f"{path}.")), None
        )

    def patch(self, typed: Values, opened: Values) -> Entry:
        inherited = self.to_form({"preset": typed.get("preset")}) | {"preset": ""}
        keys = changed_keys(typed, opened)
        if "preset" in keys:  # Values inherited from the previous preset must now be stored explicitly.
            keys += changed_keys(inherited, self.to_form({"preset": opened.get("preset")}))
        patch = {key: None if typed[key] == inherited[key] else self.fields[key].to_patch(typed[key]) for key in keys}
        if not patch.keys().isdisjoint(_MATCH):  # The catalog replaces a `match` whole.
            given = {key: self.fields[key].to_patch(typed[key]) for key in _MATCH if typed[key]}
            match = {key.removeprefix("match."): value for key, value in given.items()}
            patch = {key: value for key, value in patch.items() if key not in _MATCH} | {"match": match or None}
        return {**patch, "name": typed["name"]}


def in_form_terms(message: str) -> str:
    for yaml, plain in _IN_FORM_TERMS.items():
        message = re.sub(yaml, plain, message)
    return message


def labelled(section: str, path: KeyPath, message: str) -> str:
    """A message about a key of an entry, for a page that does not show the key's field."""
    form, key = FORMS.get(section), ".".join(map(str, path))
    if form and (field := form.field_of(key)):
        return f"{form.fields[field].label}: {in_form_terms(message)}"
    return f"{key}: {message}" if key else message


def changed_keys(values: Values, opened: Values) -> list[str]:
    return [key for key in values if values[key] != opened.get(key)]


def with_preset_chosen(typed: Values, preset: str) -> Values:
    """A preset brings its own ending, but never replaces a prompt that someone wrote."""
    form = FORMS["agents"]
    old, new = (form.to_form({"preset": name}) for name in (typed["preset"], preset))
    preset_keys = [key for key in with_preset({"preset": preset}) if key != "prompt" or typed[key] in ("", old[key])]
    return typed | {key: new[key] for key in preset_keys}


def _text_or_reference(value: object) -> str:
    return f"{{secret: {value['secret']}}}" if isinstance(value, dict) else _normalize(value)


def _parse_reference(text: str) -> str | dict[str, str]:
    return {"secret": reference[1].strip()} if (reference := _SECRET.fullmatch(text)) else text


def _normalize(value: object) -> str:
    return "" if value is None else re.sub(r"\r\n?", "\n", str(value)).strip()


_NAME = {"name": Field("Name"), "previous_names": Field("Previous names", "lines")}
_MATCH = {
    "match.alarms": Field("Alarm names", "lines"),
    "match.entities": Field("Entity names", "lines"),
    "match.labels": Field("Tags or labels", "labels"),
    "match.accounts": Field("Accounts", "lines"),
    "match.regions": Field("Regions", "lines"),
}
_AGENT = {
    "preset": Field("Preset"),
    "project": Field("Project"),
    "trigger": Field("Trigger"),
    "enabled": Field("Enabled", "checkbox"),
    "prompt": Field("Prompt"),
    "concludes": Field("Ends every run with a conclusion", "checkbox"),
    "verdicts": Field("Verdicts it can give", "rows", ("verdict", "when")),
    "handoffs": Field("Handoffs", "rows", ("verdict", "agent", "cooldown")),
    "mcp_servers": Field("MCP servers", "choices"),
    "notify": Field("Destinations", "choices"),
    "max_rounds": Field("Max rounds"),
    "max_tokens": Field("Max tokens"),
    "model": Field("Model"),
    "daily_cap": Field("Daily cap"),
    "daily_budget_usd": Field("Daily budget"),
}
_TRIGGER = {
    "alarms": Field("Alarms", "lines"),
    "aws_events": Field("AWS events", "lines"),
    "exclude": Field("Except", "lines"),
    "fallback": Field("Only as a fallback", "checkbox"),
    "storm_after": Field("Storm after"),
    "cooldown": Field("Cooldown"),
    "every": Field("Every"),
    "cron": Field("Cron"),
    "timezone": Field("Time zone"),
    "entities": Field("Entities", "lines"),
    "only_if_changed": Field("Only if something changed", "checkbox"),
    "window": Field("Window"),
}
_CONNECTION = {
    "url": Field("Address", "address"),
    "token": Field("Token's secret", "secret"),
    "headers": Field("Headers", "headers"),
}
_MCP_SERVER = _CONNECTION | {"tools": Field("Tools", "lines"), "timeout": Field("Timeout")}
_SOURCE = {
    "type": Field("Type"),
    **_CONNECTION,
    "ca": Field("Certificate authority", "address"),
    "eks_cluster": Field("EKS cluster"),
    "cluster": Field("Cluster"),
    "environment": Field("Environment"),
}
_DESTINATION = {
    "type": Field("Type"),
    "url": Field("Address's secret", "secret"),
    "signing_key": Field("Signing key's secret", "secret"),
    "status_updates": Field("Also send recoveries and reopenings", "checkbox"),
    "token": Field("Token's secret", "secret"),
    "channel": Field("Slack channel"),
    "signing_secret": Field("Slack signing secret", "secret"),
    "from_email": Field("PagerDuty user's email"),
    "service_region": Field("PagerDuty service region"),
    "topic_arn": Field("Topic ARN"),
}
_MUTE = {
    "alarm_ids": Field("Only these alarm ids", "lines"),
    "until": Field("Until"),
    "cron": Field("Cron"),
    "duration": Field("Duration"),
    "timezone": Field("Time zone"),
}
_SKILL = {"description": Field("Description"), "body": Field("Runbook")}

FORMS = {
    form.section: form
    for form in (
        Form("agents", "agent", _NAME | _AGENT),
        Form("triggers", "trigger", _NAME | _TRIGGER | _MATCH),
        Form("mcp_servers", "MCP server", _NAME | _MCP_SERVER),
        Form("sources", "source", _NAME | _SOURCE),
        Form("destinations", "destination", _NAME | _DESTINATION | _MATCH),
        Form("mutes", "mute", _NAME | _MUTE | _MATCH),
        Form("skills", "skill", _NAME | _SKILL),
    )
}
