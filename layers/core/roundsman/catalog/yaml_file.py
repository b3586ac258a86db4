"""YAML in and out.

A file is read from the parser's events rather than by `yaml.load`, which forgets lines, lets the last of two equal
keys win, and takes `no` for a boolean.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml
from yaml.reader import ReaderError

from roundsman.catalog.patch import MAX_BYTES, MAX_DEPTH, MAX_VALUES, TOO_DEEP, TOO_LARGE, Patch
from roundsman.catalog.problems import CatalogError, KeyPath, Problem, quotable
from roundsman.catalog.schema import Document

_NULLS = ("", "~", "null", "Null", "NULL")
# More than any entry has. It bounds the work that `<<` can ask for.
_MAX_KEYS = 100
# libyaml compares each %TAG with all before it, and gives no event until it has read the last.
_MAX_DIRECTIVES = 100
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
_BACKSLASH_OR_SURROGATES = re.compile(rb"\\\\|(\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})")
_QUOTE_GLOBS = 'Put quotes around a value that starts with *, as in "*".'
_REMEDIES = {
    "alias": _QUOTE_GLOBS,
    "tab character": "Indent with spaces, not tabs.",
    "cannot start any token": "Indent with spaces, not tabs, and put quotes around a value that starts with @, % or `.",
    "mapping values": 'Check the indentation, and put quotes around a value that holds ": ".',
    "flow": "Close the bracket, and put quotes around values that hold punctuation.",
    "quoted scalar": "Close the quote, and write a backslash twice.",
}


def read_yaml(data: bytes, filename: str) -> Patch:
    """Raises `CatalogError` if `data` is not one YAML document. What it says is validated by `check`."""
    line: int | None = None
    if len(data) > MAX_BYTES:
        message = f"The file is larger than {MAX_BYTES:,} bytes. Make it smaller."
    elif data.replace(b"\0", b"").count(b"%TAG") > _MAX_DIRECTIVES:
        message = "YAML tags are not supported. Remove the %TAG lines."
    else:
        try:
            return _Reader(yaml.parse(_without_surrogates(data), Loader=yaml.CSafeLoader), filename).read()
        except yaml.MarkedYAMLError as error:
            line, message = _explained(error, data)
        except ReaderError as error:
            line = data.count(b"\n", 0, error.position) + 1
            message = f"This cannot be read as text: {error.reason}. Save the file as plain UTF-8."
    raise CatalogError([Problem(file=filename, line=line, message=message)])


def _without_surrogates(data: bytes) -> bytes:
    """JSON escapes an emoji as two surrogates, for which libyaml says "invalid Unicode character escape code"."""
    if not _JSON_START.match(data):
        return data
    return _BACKSLASH_OR_SURROGATES.sub(lambda it: json.loads(b'"%s"' % it[1]).encode() if it[1] else it[0], data)


def _explained(error: yaml.MarkedYAMLError, data: bytes) -> tuple[int | None, str]:
    """The line to fix, and how. Not `str(error)`, which quotes the line and any secret on it."""
    what = " ".join(filter(None, [error.problem, error.context]))
    remedy = next((remedy for sign, remedy in _REMEDIES.items() if sign in what), "Check the indentation.")
    if b"```" in data and "cannot start any token" in what:
        remedy = f"Remove any ``` lines that were copied with it. {remedy}"
    if re.search(rb"(?m)^[ \t]*//", data):
        remedy += " A comment starts with #, not //."
    if "\N{NO-BREAK SPACE}".encode() in data:
        remedy += " The file has no-break spaces, as pasted text often does: make them plain spaces."
    unclosed = "flow" in what or "quoted scalar" in what or "simple key" in what
    mark = error.context_mark if unclosed else error.problem_mark
    return mark.line + 1 if mark else None, f"This is not valid YAML: {what}. {remedy}"


class _Reader:
    def __init__(self, events: Iterator[Any], filename: str) -> None:
        self.events = events
        self.filename = filename
        self.lines: dict[KeyPath, int] = {}
        self.anchors: dict[str, object] = {}
        self.problems: list[Problem] = []
        self.values = 0

    def read(self) -> Patch:
        content = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                document = self._value(next(self.events), ())
                if content is not None and document is not None:
                    raise self._refusal(event, "A second document starts here. Remove the --- and join the lists.")
                content = content if document is None else document
        return Patch(content, self.filename, self.lines, tuple(self.problems))

    def _value(self, event: Any, path: KeyPath) -> object:
        self.lines.setdefault(path, event.start_mark.line + 1)
        self.values += 1
        if len(path) > MAX_DEPTH or self.values > MAX_VALUES:
            raise self._refusal(event, TOO_DEEP if len(path) > MAX_DEPTH else TOO_LARGE)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self._refusal(event, f"This alias has no anchor before it. {_QUOTE_GLOBS}")
            return self.anchors[event.anchor]
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            raise self._refusal(event, "YAML tags are not supported. Put quotes around a value that starts with !.")
        value: object
        if isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(path)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*path, at)) for at, item in enumerate(self._children())]
        else:
            value = None if event.implicit[0] and event.value in _NULLS else event.value
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def _mapping(self, path: KeyPath) -> dict[str, object]:
        keys: dict[str, object] = {}
        for event in self._children():
            line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise self._refusal(event, "A key must be a word. Put quotes around a value that starts with {.")
            key = event.value
            first = self.lines.setdefault((*path, key), line)
            if key in keys:
                message = f"This key is given twice, first on line {first}. Keep one, or start a new entry with a dash."
                self.problems.append(Problem(path=(*path, quotable(key)), line=line, message=message))
            keys.setdefault(key, self._value(next(self.events), (*path, key)))
            if len(keys) > _MAX_KEYS:
                raise self._refusal(event, f"There are more than {_MAX_KEYS} keys here. Start each entry with a dash.")
        merged = keys.pop("<<", [])
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise self._refusal(event, "<< takes the alias of an entry, as in <<: *defaults.")
            self.values += len(source) + 1
            if self.values > MAX_VALUES:
                raise self._refusal(event, TOO_LARGE)
            keys = source | keys
        return keys

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _refusal(self, event: Any, message: str) -> CatalogError:
        return CatalogError([Problem(file=self.filename, line=event.start_mark.line + 1, message=message)])


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        # YAML takes these three for line breaks, so they survive only when escaped.
        if any(character in value for character in "\x85\u2028\u2029"):
            return super().represent_scalar(tag, value, '"')
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def to_yaml(document: Document) -> str:
    """YAML that reads back as `document`."""
    return yaml.dump(document or {"agents": []}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
