"""A log record's template, which is its words without its ids and numbers, and the level that goes with it."""

import re
import string
from collections.abc import Iterable
from itertools import chain

from roundsman.logs.levels import STATUS, Severity, severity_of
from roundsman.logs.stack_traces import exceptions
from roundsman.logs.structured import Fields, parse
from roundsman.startup import lazy_regex

Words = tuple[str, ...]

# What a line says comes early. What follows is payload, which would only split its pattern.
READ_CHARACTERS = 800
_READ_WORDS = 48
_ROW_CHARACTERS = 300

# Hyphens and underscores become letters, so that an id stays one token and is dropped whole for its digits.
_JOINERS = "HU"
_BREAKS = string.punctuation.replace("-", "").replace("_", "")
_TOKENS = bytes.maketrans(
    (string.ascii_uppercase + "-_" + _BREAKS).encode(),
    (string.ascii_lowercase + _JOINERS + " " * len(_BREAKS)).encode(),
)
_UNJOIN = str.maketrans(_JOINERS, "-_")
_ID_CHARACTERS = b"0123456789abcdef"
_LETTERS = lazy_regex(r"[^\W\d]+")
# A load balancer's access log: its status follows three durations.
_ALB = lazy_regex(r"(?:https?|h2|grpcs|wss?) \S+ app/(?:\S+ ){6}(\d{3}) (?:\S+ ){3}\"(\S+) \w+://[^/ ]*([^? ]*)")


class Templates:
    """For one entity's lines. Splitting into words is costly, so lines that differ only in ids share the result."""

    def __init__(self) -> None:
        self._outlines: dict[bytes, tuple[str, bool]] = {}
        self._levels: dict[str, tuple[str, Severity]] = {}

    def of(self, message: str) -> tuple[str, Severity]:
        text = _statement(message)[:READ_CHARACTERS]
        line = text.encode(errors="replace")
        outline = line.translate(None, _ID_CHARACTERS)
        if outline not in self._outlines:
            self._outlines[outline] = " ".join(_words(line)[:_READ_WORDS]), True
        template, may_have_status = self._outlines[outline]
        if may_have_status:
            if status := STATUS.search(text):
                template = f"{template} {status[status.lastindex or 0][0]}"
            else:
                self._outlines[outline] = template, False
        if template not in self._levels:
            self._levels[template] = template, severity_of(text)
        return self._levels[template]


def terms(text: str) -> set[str]:
    """The words of a text, with `max_pool` also as `max` and `pool`, to compare it with another."""
    words = {word.translate(_UNJOIN) for word in _words(text[:READ_CHARACTERS].encode(errors="replace"))}
    parts = re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])", text[:READ_CHARACTERS])
    return words | {part.lower() for part in parts}


def readable(words: Iterable[str]) -> str:
    """A template's words, with their hyphens and underscores back."""
    return " ".join(words).translate(_UNJOIN)


def access_summary(line: str) -> str | None:
    found = _ALB.match(line)
    return f"{found[2]} {found[3]} status {found[1]}" if found else None


def _statement(message: str) -> str:
    """The part of a record that says what happened, as a line of text."""
    if fields := parse(message):
        return _of_fields(fields)
    return _without_frames(message) if "\n" in message else access_summary(message) or message


def _of_fields(fields: Fields) -> str:
    severity = fields.severity
    text = f"{fields.prefix}{'' if severity is None else severity.name} {fields.summary}"
    if fields.stack or "\n" in text:
        return _without_frames(f"{text}\n{fields.stack}")
    if fields.message and severity is not None and severity >= Severity.ERROR:
        return text
    # What sets a routine line apart, such as the name of a setting, can be in any field.
    for key, value in fields.others.items():
        if type(value) is not dict or not fields.message:
            text += f" {key}={value}"
    return text


def _without_frames(message: str) -> str:
    rows = message.split("\n")
    if not (thrown := exceptions(rows)):
        return message
    return " ".join(rows[index][:_ROW_CHARACTERS] for index in dict.fromkeys([0, thrown[-1], thrown[0]]))


def _words(line: bytes) -> Words:
    tokens = line.translate(_TOKENS).decode().split()
    if line.isascii():
        return tuple(filter(str.isalpha, tokens))
    # Some scripts put no space between a word and a number, so only there is a token taken apart.
    texts = (token for token in tokens if token.isalpha() or not token.isascii())
    return tuple(chain.from_iterable(map(_LETTERS.findall, texts)))
