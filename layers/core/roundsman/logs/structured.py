"""Parses a JSON or logfmt line into its level, message, error, stack and status, from tables of field names."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from roundsman.logs.levels import Severity, severity_of_level
from roundsman.startup import lazy_regex

# For each part of a record, the fields that may hold it, best first. Case is ignored, and `a.b` is either a key with a
# dot in it or a key of a nested object.
_FIELDS = {
    "level": "level levelname severity lvl log.level @l loglevel log_level level_name severitytext severity_text s",
    "message": "msg message @m renderedmessage @mt messagetemplate event fields.message short_message body"
    " message.message record.message",
    "error_type": "err.type err.name error.type error.name error.kind error.class exception.type exception.class"
    " exception.exception_class exception_name exception_class thrown.name errortype error_type message.errortype"
    " record.errortype",
    "error": "err.message error.message exception.message exception.exception_message thrown.message errormessage"
    " error_message message.errormessage err error fields.error fields.err integrationerrormessage integration.error"
    " error_reason attr.errmsg attr.message attr.error",
    "stack": "err.stack error.stack error.stack_trace exception.stacktrace stack stack_trace stacktrace exc_info"
    " exception @x traceback backtrace errorverbose message.stacktrace message.stack thrown.extendedstacktrace",
    "status": "res.statuscode res.status statuscode status_code http.status_code http.response.status_code http.status"
    " http_status response.status response.statuscode properties.statuscode state.statuscode fields.status"
    " elb_status_code status record.status",
    "method": "req.method method httpmethod http.method requestmethod",
    "path": "routekey resourcepath route req.url path url uri requestpath url.path http.url",
}
_NAMES = {part: names.split() for part, names in _FIELDS.items()}
_EVENT_PARTS = frozenset({"message", "status", "error", "error_type", "stack"})
_PARENTS = {name.partition(".")[0] for names in _NAMES.values() for name in names if "." in name}
# Fields that say when, where and for whom, and nothing of what happened.
_CONTEXT = lazy_regex(r"(?i)@?(?:time|timestamp|asctime|ts|t|v|version|pid|host|hostname|.*[_.-]id|.*agent|thread.*)$")
_NOTHING = frozenset({"", "-", "null", "nil", "<nil>", "none", "None", "NoneType: None", "false", "0"})
_FAILED = frozenset({"error", "failure", "failed", "timeout"})

_LOGFMT_START = lazy_regex(r'[\w.@-]+=(?:"[^"]*"|\S*) [\w.@-]+=')
_LOGFMT_FIELD = lazy_regex(r"""([\w.@-]++)=("(?:[^"\\]++|\\.)*+"|'[^']*+'(?!\S)|\S*+)(?: +|$)|(\S++)""")
_PLACEHOLDER = lazy_regex(r"\{[@$]?(\w+)[^{}]{0,20}\}")
_MAX_PREFIX = 200

_severity_of_level = lru_cache(maxsize=64)(severity_of_level)

Path = tuple[str, ...]


@dataclass(slots=True)
class Fields:
    others: dict[str, Any]
    """The top-level fields that none of the rest came from, without times, hosts and ids."""
    level: str = ""
    message: str = ""
    error_type: str = ""
    error: str = ""
    stack: str = ""
    status: str = ""
    method: str = ""
    path: str = ""
    prefix: str = ""
    """Text before a JSON object, such as Lambda's time, request id and level."""

    @property
    def severity(self) -> Severity | None:
        """What the level states. Without one, an error or a failed status makes it an error."""
        if (stated := _severity_of_level(self.level)) is not None:
            return stated
        return Severity.ERROR if self.error or self.error_type or self.stack or self.status in _FAILED else None

    @property
    def exception(self) -> str:
        return self.error if self.error_type in self.error else f"{self.error_type}: {self.error}".removesuffix(": ")

    @property
    def summary(self) -> str:
        """What happened, in words."""
        if not (self.error or self.error_type or self.status or self.method or self.path):
            return self.message
        message, exception = self.message, self.exception
        if exception and exception not in message:
            message = exception if message in exception else f"{message}: {exception}"
        request = f"{self.method} {self.path.partition('?')[0]}".strip()
        if self.status:
            request = f"{request} status {self.status}".lstrip()
        return f"{message} ({request})" if message and request else message or request


def parse(line: str) -> Fields | None:
    """None for a line that is not structured, or has none of the fields that say what happened."""
    prefix, record = "", None
    if line.endswith("}") and (start := line.find('{"', 0, _MAX_PREFIX)) >= 0:
        prefix, record = line[:start], json_object(line[start:])
    if record is None and _LOGFMT_START.match(line):
        prefix, record = "", _logfmt(line)
    if record is None:
        return None
    keys = tuple(record)
    parents, others = _layout(keys)
    nested = tuple([(key, tuple(record[key])) for key in parents if type(record[key]) is dict])
    found: dict[str, str] = {}
    for part, path in _paths(keys, nested):
        if part not in found:
            value = record[path[0]] if len(path) == 1 else record[path[0]][path[1]]
            if (text := value if type(value) is str else _as_text(value)) not in _NOTHING:
                found[part] = text
    if "@mt" in record and "message" in found:  # Serilog leaves it to the reader to fill in the message.
        found["message"] = _PLACEHOLDER.sub(lambda name: str(record.get(name[1], name[0])), found["message"])
    if "message" not in found:  # It may be an object, whose fields then say what happened.
        others = [*others, *(key for key in parents if key.lower() == "message")]
    return (
        None if _EVENT_PARTS.isdisjoint(found) else Fields({key: record[key] for key in others}, prefix=prefix, **found)
    )


def json_object(text: str) -> dict[str, Any] | None:
    try:
        value = from_json(text.encode(errors="replace"), cache_strings="keys")
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _logfmt(line: str) -> dict[str, Any] | None:
    """None if there is free text among the fields, since that would be lost."""
    record = {}
    for key, value, free_text in _LOGFMT_FIELD.findall(line):
        if free_text:
            return None
        if value.startswith(('"', "'")):
            value = value[1:-1]
            if "\\" in value:
                value = value.replace("\\n", "\n").replace("\\t", "\t").replace('\\"', '"')
        record[key] = value
    return record


@lru_cache(maxsize=1024)
def _layout(keys: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The keys that may hold nested fields, and those that no table knows. A logger repeats a few sets of keys."""
    known = {name for names in _NAMES.values() for name in names}
    parents = [key for key in keys if key.lower() in _PARENTS]
    return parents, [key for key in keys if key.lower() not in known and not _CONTEXT.match(key)]


@lru_cache(maxsize=1024)
def _paths(keys: tuple[str, ...], nested: tuple[tuple[str, tuple[str, ...]], ...]) -> list[tuple[str, Path]]:
    present: dict[str, Path] = {key.lower(): (key,) for key in keys}
    present |= {f"{parent}.{key}".lower(): (parent, key) for parent, own in nested for key in own}
    return [(part, present[name]) for part, names in _NAMES.items() for name in names if name in present]


def _as_text(value: Any) -> str:
    if isinstance(value, list):  # A stack, a frame to an item.
        return "\n".join(_rows(value))
    return str(value) if type(value) is int else ""


def _rows(items: list[Any]) -> Iterator[str]:
    for item in items:
        yield item.rstrip() if isinstance(item, str) else json.dumps(item, ensure_ascii=False)
