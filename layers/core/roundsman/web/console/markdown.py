"""A model's Markdown as HTML. It may have been steered by a log, so nothing in it can load or lead anywhere."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

_CITATIONS = re.compile(r"\[(E\d+(?:, ?E\d+){0,19})\]|\b(E\d+)\b")


def render_markdown(text: str, lines: Collection[str] = (), prefix: str = "") -> Markup:
    """Citations of the ids in `lines` become links to those lines, on the same page. Each run numbers its own lines,
    so on a page with several runs' lines, their anchors have a `prefix`."""
    return Markup(_parser().render(text, {"lines": lines, "prefix": prefix}))


def render_inline(text: str, lines: Collection[str] = ()) -> Markup:
    """A sentence, such as a next step, in which only `code` is marked up: `*` and `_` may belong to a command."""
    return Markup(_parser("zero").renderInline(text, {"lines": lines, "prefix": ""}))


@cache
def _parser(preset: str = "js-default") -> MarkdownIt:
    # With these rules off, a link or an image stays the text that was written, address and all.
    parser = MarkdownIt(preset, {"html": False}).enable("backticks").disable(["link", "image", "autolink", "reference"])
    parser.add_render_rule("text", _text)
    for rule in ("heading_open", "heading_close", "th_open", "td_open"):
        parser.add_render_rule(rule, _bare_tag)
    return parser


def _bare_tag(_: object, tokens: Sequence[Token], at: int, options: object, env: object) -> str:
    """Headings stay below the page's own. Cells lose their alignment, which is a style attribute."""
    token = tokens[at]
    return f"<{'/' * (token.nesting < 0)}{'h3' if token.type.startswith('heading') else token.tag}>"


def _text(_: object, tokens: Sequence[Token], at: int, options: object, env: dict[str, Any]) -> str:
    def linked(found: re.Match[str]) -> str:
        ids = re.findall(r"E\d+", found[0])
        if not any(line in env["lines"] for line in ids):
            return found[0]
        link = Markup('<a class="cite" href="#{0}{1}">{1}</a>')
        return " ".join(link.format(env["prefix"], line) if line in env["lines"] else line for line in ids)

    return _CITATIONS.sub(linked, str(escape(tokens[at].content)))
