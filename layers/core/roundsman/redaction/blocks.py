"""Blocks in which any value may be a secret: environments and Kubernetes Secrets. The names stay."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from roundsman.redaction.spans import Span
from roundsman.redaction.structure import Leaf, bracketed, indent_at, indented
from roundsman.startup import lazy_regex

_OPENS = r"""\\*+["']?(?:\s{0,8}[:=(]\s{0,8}(?:map)?(?!\[REDACTED)(?=[\[{])"""
_ENVIRONMENT = lazy_regex(
    rf"[eE](?<![A-Za-z].)(?i:nv(?:iron(?:ment)?)?(?:_?var(?:iable)?s)?(?:override)?){_OPENS}|:(?=\n *- name:))"
)
_SECRET = lazy_regex(r"""[kK]ind\W{1,8}Secret(?:List)?\b|[tT]ype\W{1,8}(?:Opaque|kubernetes\.io/|helm\.sh/release)""")
_SECRET_DATA = lazy_regex(rf"(?<![A-Za-z])(?:string_?)?[dD]ata{_OPENS}|:(?=\n))")
_CONFIG_MAP = lazy_regex(r"""(?P<yaml>kind: ConfigMap$)|kind\\*+["']: ?\\*+["']ConfigMap\\*+["']""", re.MULTILINE)
_JSON_SIBLING = lazy_regex(r""",\s*+\\*+["']""")
_NAME_AND_SIGN = lazy_regex(r"\w++=")
_NAMING_KEYS = ("name", "Name", "key", "valueFrom", "fieldPath", "apiVersion")

VARIABLE = r"(?:\d[\d:.TZ+-]{7,34}[ ]){0,2}[ \t]*+(?:export |declare -x )?"
"""What may stand before a variable's name in its row."""
_ROW = lazy_regex(
    rf"""^{VARIABLE}(?:(?P<name>[A-Z_][A-Z0-9_]*+)=(?!\S*+ [A-Z_]++=)|\w++=(?=\S*+$))(?P<value>(?:(?!"[,}}]).)*+).*+""",
    re.MULTILINE,
)
_ROWS_OF_A_DUMP = 3  # Fewer are ordinary messages.


def environment_values(text: str) -> Iterator[Span]:
    """Covers ECS's and Kubernetes' lists of names and values, Lambda's map and Docker's list of `NAME=value`."""
    for key, (start, end), is_quoted in (leaf for _, leaves in _blocks(text, _ENVIRONMENT) for leaf in leaves):
        if key and key not in _NAMING_KEYS:
            yield start, end
        elif not key and is_quoted and (name := _NAME_AND_SIGN.match(text, start, end)):
            yield name.end(), end


def kubernetes_secret_values(text: str) -> Iterator[Span]:
    """In a text that holds a Secret, all data that does not plainly belong to a ConfigMap."""
    if not _SECRET.search(text):
        return
    bounds = [bound for span in _config_maps(text) for bound in span]
    for (start, end), leaves in _blocks(text, _SECRET_DATA):
        is_after_its_kind = bisect_right(bounds, start) % 2
        if not is_after_its_kind and not _is_followed_by_config_map_kind(text, start, end):
            yield from (leaf.span for leaf in leaves)


def _config_maps(text: str) -> Iterator[Span]:
    """From each ConfigMap's `kind` to the end of its object."""
    end = 0
    while kind := _CONFIG_MAP.search(text, end):
        if kind["yaml"]:
            _, end = indented(text, kind.end(), indent_at(text, kind.start()) - 1)
        else:
            _, end = bracketed(text, kind.end(), depth=1)
        if not _SECRET.search(text, kind.end(), end):
            yield kind.start(), end


def _is_followed_by_config_map_kind(text: str, start: int, end: int) -> bool:
    """kubectl sorts an object's keys, which puts `kind` straight after `data`."""
    if sibling := _JSON_SIBLING.match(text, end):
        return bool(_CONFIG_MAP.match(text, sibling.end()))
    new_row = "\n" + " " * indent_at(text, start)
    return text.startswith(new_row, end) and bool(_CONFIG_MAP.match(text, end + len(new_row)))


def dumped_values(text: str) -> Iterator[Span]:
    """The output of `env`."""
    runs: list[list[re.Match[str]]] = []
    for row in _ROW.finditer(text):
        if not runs or runs[-1][-1].end() + 1 != row.start():
            runs.append([])
        runs[-1].append(row)
    for run in runs:
        if len({row["name"] for row in run if row["name"]}) >= _ROWS_OF_A_DUMP:
            yield from (row.span("value") for row in run)


def _blocks(text: str, opening: re.Pattern[str]) -> Iterator[tuple[Span, list[Leaf]]]:
    scanned = 0
    while block := opening.search(text, scanned):
        if text[block.end()] == "\n":
            leaves, scanned = indented(text, block.end(), indent_at(text, block.start()))
        else:
            leaves, scanned = bracketed(text, block.end())
        yield (block.start(), scanned), leaves
