"""Finds secrets behind URL encoding, HTML entities and backslash escapes, and says where they are in the original."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator

from roundsman.redaction.spans import Finder, Span
from roundsman.startup import lazy_regex

# Punctuation and line breaks, which are what hides a key from its value.
_ESCAPE = lazy_regex(
    r"(?:%|\\(?<!\\\\)\\*+(?:u00|x))(?P<code>2[0-9a-f]|3[a-f]|40|[57][b-d]|0a)"
    r"|(?P<entity>&(?:quot|apos|amp|lt|gt|#3[49]|#x2[27]);)"
    r"|\\(?<!\\\\)\\*+(?-i:(?P<control>(?:r\\++)?n|t)|(?P<slash>/))",
    re.IGNORECASE,
)
HINTS = ("%2", "%3", "%40", "%5", "%7", "\\u00", "\\x2", "\\n", "\\t", "\\/", "&quot;", "&apos;", "&amp;", "&lt;", "&#")


def behind_escapes(text: str, find: Finder) -> Iterator[Span]:
    parts: list[str] = []
    positions: list[int] = []  # Of each escape in the decoded text.
    shifts = [0]  # How much shorter the text has become after so many escapes.
    copied = 0
    for escape in _ESCAPE.finditer(text):
        parts += [text[copied : escape.start()], _character(escape)]
        positions.append(escape.start() - shifts[-1])
        shifts.append(shifts[-1] + len(escape[0]) - 1)
        copied = escape.end()
    if parts:
        for start, end in find("".join(parts) + text[copied:]):
            yield start + shifts[bisect_left(positions, start)], end + shifts[bisect_left(positions, end)]


def _character(escape: re.Match[str]) -> str:
    if escape["code"]:
        return chr(int(escape["code"], 16))
    if escape["entity"]:
        return html.unescape(escape["entity"].lower())
    return escape["slash"] or ("\t" if escape["control"] == "t" else "\n")
