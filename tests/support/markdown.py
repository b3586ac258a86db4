"""Text that looks like Markdown, and what a renderer makes of a document."""

from markdown_it import MarkdownIt

PIECES = [
    *("# ", "## Cause", "> ", "- ", "+ ", "1. ", "2)", "---", "===", "***", "|", "| a | b |", "|---|---|"),
    *(":-:", "- [ ] ", "(", ")", ":"),
    *("`", "``", "```", "~~~", "~~", "*", "**", "_", "__", "\\", "\\|", "$", "&lt;", "&#35;", "!", "[", "]"),
    *("[E1]", "[E1]: /x", "[a](/b)", "![a](/b.png)", "[^1]", "<b>", "<script>", "<!--", "<img src=x>", "<a:b>", '"'),
    *("https://x.example/a", "www.x.example", "a@x.example", "@all", "word", "é", "a_b", "7", "."),
    *(" ", " ", " ", " ", "    ", "\t", "\n", "\n", "\n\n", "\r", "\u2028", "\xa0"),
]  # fmt: skip

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_PLAIN = ("inline", "text", "code_inline", "softbreak")


def awkward_text(random):
    """Never blank."""
    value = "".join(random.choices(PIECES, k=random.randint(1, 14)))
    return value if value.strip() else "x"


def structure(markdown):
    """Every element that it renders to, in order, but for text and code spans. Raw HTML is allowed, so it shows."""
    definitions = {}
    tokens = [each for token in _PARSER.parse(markdown, definitions) for each in (token, *(token.children or ()))]
    elements = [each.tag or each.type for each in tokens if each.nesting >= 0 and each.type not in _PLAIN]
    return elements + ["definition"] * len(definitions.get("references", ()))
