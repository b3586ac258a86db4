"""A log line or a stack trace, cut to the part that a reader needs."""

import json

from roundsman.domain.values import shorten
from roundsman.logs.boilerplate import without_prefix, without_usual_fields
from roundsman.logs.stack_traces import PYTHON_HEADER, by_importance, exception_text, exceptions
from roundsman.logs.structured import Fields, parse
from roundsman.logs.templates import access_summary
from roundsman.redaction.text import redact
from roundsman.startup import lazy_regex

LINE_LIMIT = 320
_TRACE_LIMIT = 1100
_FRAME_LIMIT = 200
_GIST_LIMIT = 130
# A trace inside a line that could not be parsed has its line breaks escaped.
_ROW_BREAK = lazy_regex(r"\r?\n|\r|\\n(?=\\t|\s|Caused by|\w+Error)")
# What a line that is too long loses first, in this order.
_DISPENSABLE = [
    lazy_regex(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{16,}\b"),
    lazy_regex(r"(?<=assumed-role/)([\w+=,.@-]{1,64}/)[\w+=,.@-]+"),
    lazy_regex(r"\barn:aws[\w-]{0,10}:[\w-]{1,40}:[\w-]{0,30}:\d{0,12}:"),
]
# What it never loses: the first of these that it has.
_ESSENTIAL = [
    lazy_regex(r"not authorized to perform:? \S+(?: on resource:? \S+)?"),
    lazy_regex(r"\bStatus: (?:error|timeout).{0,60}"),
    lazy_regex(r"(?:(?<![\w.])[\w.]{0,80}(?:Error|Exception)\b|\berr(?:or)?\W?[=:]).{0,80}"),
]
# What nginx and Monolog append to a message that is complete without it.
_TRAILING_CONTEXT = lazy_regex(r', client: \S+, server: .*|(?<=\S) \{"exception":"\[object\] .*')
_LAMBDA_REPORT = lazy_regex(r"(?:INIT_|RESTORE_)?REPORT .*?\bStatus: (\w+)(?:\s+Error Type: (\S+))?")
_LAMBDA_DURATION = lazy_regex(r"REPORT RequestId: \S+\s+Duration: (\S+ ms)")


def quote(message: str, limit: int = LINE_LIMIT, usual: frozenset[str] | None = None) -> str:
    """A line in about `limit` characters. A stack trace gets more, unless the limit is lower than the usual one."""
    whole = redact(message).strip()  # Before any cutting, since half a secret is no longer recognised as one.
    text = whole if usual is None else without_usual_fields(whole, usual)
    if (fields := parse(whole)) and (len(text) > limit or fields.stack):
        text = _in_full(fields)
    rows = _rows(text)
    if len(rows) > 1 and limit >= LINE_LIMIT:
        return _cut_trace(rows)
    if len(text) > limit and (thrown := exceptions(rows)):
        rows = [rows[index] for index in sorted({0, thrown[-1]})]
    return _cut(" ".join(rows), limit)


def gist(message: str, limit: int = _GIST_LIMIT) -> str:
    """What a line says, in words, to use inside a sentence. Of a stack trace, the root cause."""
    text = redact(message).strip()
    if fields := parse(text):
        text = f"{_in_words(fields)}\n{fields.stack}"
    rows = _rows(text) or [""]
    thrown = exceptions(rows)
    if thrown and thrown[-1] and (cause := exception_text(rows[thrown[-1]])) not in rows[0]:
        return _cut(cause, limit)
    if report := _LAMBDA_REPORT.match(rows[0]):
        return _cut(_invocation(report[1], report[2]), limit)
    if report := _LAMBDA_DURATION.match(rows[0]):
        return _cut(f"invocation took {report[1]}", limit)
    said = next((said for row in rows if (said := without_prefix(row)) and PYTHON_HEADER not in row), rows[0])
    if len(said) > limit:
        said = _TRAILING_CONTEXT.sub("", said)
    return _cut(" ".join((access_summary(said) or said).split()), limit)


def _invocation(status: str, error: str | None) -> str:
    return f"invocation ended with status {status}" + (f": {error}" if error else "")


def _in_words(fields: Fields) -> str:
    if fields.status and str(fields.others.get("type")).startswith("platform."):
        return _invocation(fields.status, fields.exception)
    return f"{without_prefix(fields.prefix)} {fields.summary}".strip()


def _in_full(fields: Fields) -> str:
    """The message and the error first, so that a cut takes the other fields."""
    level = "" if fields.severity is None else fields.severity.name
    first, _, more = f"{level} {_in_words(fields)}".strip().partition("\n")
    plain = {key: value for key, value in fields.others.items() if not (fields.message and isinstance(value, dict))}
    if plain and (room := LINE_LIMIT - len(first) - 1) > len("{…}"):
        first += " " + shorten(json.dumps(plain, ensure_ascii=False, separators=(",", ":")), room)
    return f"{first}\n{more}\n{fields.stack}"


def _rows(text: str) -> list[str]:
    return [row.rstrip().replace("\xa0", " ") for row in _ROW_BREAK.split(text) if row.strip()]


def _cut(text: str, limit: int) -> str:
    """Drop ids, and then the middle, since a line may keep its point for the end."""
    for pattern in _DISPENSABLE:
        if len(text) > limit:
            text = pattern.sub(r"\1…" if pattern.groups else "…", text)
    if len(text) <= limit:
        return text
    tail = len(text) - limit // 3
    essential = next(filter(None, (pattern.search(text) for pattern in _ESSENTIAL)), None)
    if essential and essential.end() > limit - limit // 3 - 2 and essential.start() < tail:
        kept = shorten(text[essential.start() :], max(len(essential[0]) + 2, limit // 2))
        if (room := limit - len(kept) - 1) > 1:
            return f"{shorten(text[: essential.start()].rstrip(), room)} {kept}".lstrip()
        text, tail = essential[0], max(0, len(essential[0]) - limit // 3)
        if len(text) <= limit:
            return text
    return f"{shorten(text, limit - len(text[tail:]) - 1)} {text[tail:]}"


def _cut_trace(rows: list[str]) -> str:
    thrown = {0, *exceptions(rows)}
    kept, room = {}, _TRACE_LIMIT
    for index in by_importance(rows):
        row = _cut(rows[index], LINE_LIMIT if index in thrown else _FRAME_LIMIT)
        room -= len(row) + 1
        if room < 0:
            break
        kept[index] = row
    shown, expected = [], 0
    for index in sorted(kept):
        if index > expected:
            shown.append(f"  … {index - expected} more")
        shown.append(kept[index])
        expected = index + 1
    if expected < len(rows):
        shown.append(f"  … {len(rows) - expected} more")
    return "\n".join(shown)
