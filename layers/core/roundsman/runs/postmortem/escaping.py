"""Markdown that shows text from logs, people and models as text, in CommonMark and in GitHub's dialect."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby

from markdown_it import MarkdownIt
from markdown_it.token import Token

# Control characters, and what reorders text.
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069]")
# Renderers link addresses and mentions even if they are escaped, but never inside a code span.
_LINKABLE = re.compile(r"//|@|\w\.[^\W\d]{2}|www\.", re.IGNORECASE)
# A citation keeps its brackets where it can neither begin a link nor define one.
_MARKUP = re.compile(r"(?P<citation>(?<= )\[E\d+(?:, ?E\d+)*\](?![(\[]))|[\\`*\[\]<>&~$#]|(?<![^\W_])_|_(?![^\W_])")
# The place for a backslash in what would begin a list, underline a heading, or be a table's second row.
_BLOCK_MARKER = re.compile(r"^(?=[-+=:|])|^\d+(?=[.)](?: |$))")


def text(value: str) -> str:
    """On one line. It can begin a block or follow a space."""
    words = _INVISIBLE.sub("", value).split()
    runs = groupby(words, lambda word: bool(_LINKABLE.search(word)))
    parts = (" ".join(map(_address, run)) if is_linkable else _escaped(" ".join(run)) for is_linkable, run in runs)
    return _BLOCK_MARKER.sub(r"\g<0>\\", " ".join(parts))


def code_block(value: str) -> str:
    content = "\n".join(_INVISIBLE.sub("", value).splitlines())
    fence = _backticks_around(content, at_least=3)
    return f"{fence}text\n{content}\n{fence}"


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown, each on one line."""
    lines = (headers, ["---"] * len(headers), *rows)
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def quotation(markdown: str) -> str:
    """Someone else's Markdown as a block quote. Its paragraphs, lists and code stay, and the rest becomes text."""
    lines = "\n\n".join(_blocks(_parser().parse(markdown))).split("\n")
    return "\n".join(f"> {line}".rstrip(" ") for line in lines)


def _escaped(words: str) -> str:
    return _MARKUP.sub(lambda found: found["citation"] or f"\\{found[0]}", words)


def _address(word: str) -> str:
    """The punctuation around it stays outside its code span."""
    start, end = len(word) - len(word.lstrip("(\"'")), len(word.rstrip(".,;:)\"'"))
    return f"{word[:start]}{_code_span(word[start:end])}{word[end:]}"


def _code_span(content: str) -> str:
    ticks, padding = _backticks_around(content, at_least=1), " " * ("`" in content)
    return f"{ticks}{padding}{content}{padding}{ticks}"


def _backticks_around(content: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", content))])


@cache
def _parser() -> MarkdownIt:
    """Links, images and HTML are not parsed, so they stay as they were written. A table's rows stay its lines."""
    return MarkdownIt("commonmark", {"html": False}).disable(["link", "image", "autolink", "reference"])


def _blocks(tokens: Sequence[Token]) -> Iterator[str]:
    marker = ""
    for token in tokens:
        if token.type == "list_item_open":
            marker = f"{token.info}. " if token.info else "- "
        elif token.type in ("fence", "code_block"):
            yield code_block(token.content)
        elif token.type == "inline":
            by_line = groupby(token.children or (), lambda child: child.type.endswith("break"))
            lines = filter(None, (_inline(children) for is_break, children in by_line if not is_break))
            yield marker + "\n".join(lines)
            marker = ""


def _inline(tokens: Iterable[Token]) -> str:
    """Text and code spans, with spaces between them so that the backticks of two spans never join."""
    line = ""
    for is_code, run in groupby(tokens, lambda token: token.type == "code_inline"):
        content = " ".join(_INVISIBLE.sub("", "".join(token.content for token in run)).split())
        if content:
            part = _code_span(content) if is_code else text(content)
            is_attached = part[0] in ".,;:)" or line.endswith("(")
            line += part if is_attached and (is_code or line.endswith("`")) else f" {part}"
    return line.strip()
