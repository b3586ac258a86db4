"""Reads the values in brackets and under indents, in any language and in text that is cut short."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from roundsman.redaction.spans import Span
from roundsman.startup import lazy_regex

QUOTED = r"""(?P<quote>\\++"|["'])(?P<string>(?:(?!(?P=quote))(?:\\++(?!")|\\++"|[^\n\\]))*+)"""
"""A string up to its closing quote or the end of its line. In JSON inside JSON, the quotes come with backslashes."""

_TOKEN = lazy_regex(
    rf"{QUOTED}"
    r"(?:(?P=quote)(?P<is_key>\s{0,8}(?::|=>))?)?"
    r"""|(?P<name>[\w.-]++)(?:=>?|:(?!//))[ ]?(?P<bare>\[REDACTED\]|(?!map\[)[^\s,\[\]{}()"'\\]*+)"""
    r"|\[REDACTED\]|(?P<word>[\w.+/~-]++=*+)|\\++n?|(?P<opens>[\[{(])|(?P<closes>[\]})])"
)
_YAML_ROW = lazy_regex(r"\n(?P<indent>[ ]*+)(?P<dash>- )?(?:(?P<key>[\w./-]++):(?: ++|$))?(?P<value>.*+)", re.MULTILINE)
_YAML_BLOCK_SIGN = lazy_regex(r"[|>][+-]?")


class Leaf(NamedTuple):
    key: str
    """Empty for an item of a list."""
    span: Span
    is_quoted: bool = False


def bracketed(text: str, start: int, depth: int = 0) -> tuple[list[Leaf], int]:
    """The values in the brackets that open at `start`, or that it is `depth` deep in, and where those end."""
    leaves: list[Leaf] = []
    key = ""
    for token in _TOKEN.finditer(text, start):
        if token["is_key"] or (token["name"] and not token["bare"]):
            key = token["string"] or token["name"] or ""
            continue
        if token["opens"]:
            depth += 1
        elif token["closes"]:
            depth -= 1
            if depth <= 0:
                return leaves, token.end()
        elif token["string"]:
            leaves.append(Leaf(key, token.span("string"), is_quoted=True))
        elif token["bare"]:
            leaves.append(Leaf(token["name"], token.span("bare")))
        elif token["word"]:
            leaves.append(Leaf("", token.span("word")))
        key = ""
    return leaves, len(text)


def indented(text: str, start: int, indent: int) -> tuple[list[Leaf], int]:
    """The values in the YAML rows that follow the line end at `start` and are deeper than `indent`."""
    rows = list(_rows(text, start, indent))
    leaves = [
        Leaf(row["key"] or "", row.span("value"))
        for row in rows
        if row["value"] and not _YAML_BLOCK_SIGN.fullmatch(row["value"])
    ]
    return leaves, rows[-1].end() if rows else start


def _rows(text: str, start: int, indent: int) -> Iterator[re.Match[str]]:
    while (row := _YAML_ROW.match(text, start)) and len(row["indent"]) + bool(row["dash"]) > indent:
        yield row
        start = row.end()


def indent_at(text: str, position: int) -> int:
    row = text[max(0, position - 200) : position].rpartition("\n")[2]
    return len(row) - len(row.lstrip(" -"))
