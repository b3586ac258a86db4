"""Whatever a log, a person or a model wrote, a Markdown renderer shows it as text."""

from random import Random

import pytest
from markdown_it import MarkdownIt

from roundsman.runs.postmortem.escaping import code_block, quotation, table, text
from tests.support.markdown import awkward_text, structure

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def shown(markdown):
    inlines = (token for token in PARSER.parse(markdown) if token.type == "inline")
    return ["".join(child.content for child in token.children) for token in inlines]


@pytest.mark.parametrize("seed", range(4))
def test_text_reads_the_same_and_adds_no_markup_wherever_it_is_put(seed):
    random = Random(seed)
    for _ in range(150):
        value = awkward_text(random)
        words = " ".join(value.split())
        for template in ("{0}", "# {0}", "- {0}", "> {0}", "a {0}: b", "{0}\n{0}"):
            markdown = template.format(text(value))
            assert structure(markdown) == structure(template.format("x")), value
            assert shown(markdown) == [template.lstrip("#-> ").replace("\n", "").format(words)], value
        grid = table(("a", "b"), [(text(value), "end")])
        assert structure(grid) == structure(table(("a", "b"), [("x", "end")])), value
        assert shown(grid) == ["a", "b", words, "end"], value


@pytest.mark.parametrize("seed", range(4))
def test_nothing_leaves_a_code_block_or_a_quotation(seed):
    random = Random(seed)
    for _ in range(150):
        value = awkward_text(random)
        fence, *after = PARSER.parse(f"{code_block(value)}\n\n# next")
        assert (fence.content.split(), len(after)) == (value.split(), 3), value
        quoted = structure(f"{quotation(value)}\n\n# next")
        assert (quoted[0], quoted[-1]) == ("blockquote", "h1"), value
        assert set(quoted[1:-1]) <= {"p", "ul", "ol", "li", "code"}, value


def test_ordinary_text_stays_readable_and_addresses_become_code():
    assert text("orders_db is full [E1, E2] (since 10:02)") == "orders_db is full [E1, E2] (since 10:02)"
    assert (
        text("ask @ana (https://x.example/a), or www.x.example.")
        == "ask `@ana` (`https://x.example/a`), or `www.x.example`."
    )
    assert quotation("## Disk\n\n1. Run `df -h`, **now**.\n\n```\n$ df\n```") == (
        "> Disk\n>\n> 1. Run `df -h`, now.\n>\n> ```text\n> $ df\n> ```"
    )
