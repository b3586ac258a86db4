import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from roundsman.catalog.problems import CatalogError
from roundsman.catalog.schema import SECTIONS
from roundsman.catalog.yaml_file import read_yaml, to_yaml
from tests.unit.catalog.examples import STARTER, STARTER_FILE, an_agent, checked, problem

TEXT = STARTER_FILE.read_text()


@pytest.mark.parametrize("word", ["no", "404", "on", "007", "1e3", "2027-01-02", "true", "'null'"])
def test_verdict_is_a_word_whatever_yaml_would_make_of_it(word):
    catalog = checked(f"agents: [{{name: a, prompt: b, verdicts: [{{verdict: {word}, when: no}}]}}]").catalog
    assert catalog.agent("a").verdicts[0].verdict == word.strip("'")


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        f"---\n{TEXT}---\n".encode(),
        TEXT.replace("name: ", "name:\t").encode(),
    ],
    ids=["bom", "utf-16", "crlf", "document marks", "tab after a key"],
)
def test_file_reads_the_same_however_it_was_saved(data):
    assert checked(data, {}).document == STARTER


def test_anchors_and_merges_share_keys():
    catalog = checked("agents:\n- &a {name: a, prompt: Look., max_rounds: 3}\n- {name: b, <<: *a}").catalog
    assert (catalog.agent("b").prompt, catalog.agent("b").max_rounds) == ("Look.", 3)


@pytest.mark.parametrize(
    ("text", "line", "remedy"),
    [
        ("", None, "This is empty"),
        ("# nothing yet\n", None, "This is empty"),
        ("- name: a", 1, "not a catalog"),
        ("agents:\n  a: {prompt: b}", 1, "Write a list"),
        ("agents:\n- triage", 2, "an entry with keys"),
        ("agents: []\n---\ntriggers: []", 2, "second document"),
        ("agents: []\nagents: []", 2, "given twice, first on line 1"),
        (b"agents:\n\t- name: a", 2, "not tabs"),
        ("triggers:\n- name: a\n  alarms: [*]", 3, "starts with *"),
        ("triggers:\n- name: a\n  alarms: *-errors", 3, "starts with *"),
        ("triggers:\n- name: a\n  cron: */5 * * * *", 3, "starts with *"),
        ("triggers:\n- name: a\n  alarms: [a, b\n  window: 5m", 3, "Close the bracket"),
        ("agents:\n- name: a\n  prompt: Say this: hello", 3, "put quotes"),
        ('agents:\n- name: a\n  prompt: "Look\n  enabled: true', 3, "Close the quote"),
        ("agents:\n- name: a\n  prompt: {{ prompt }}", 3, "starts with {"),
        ("agents:\n- name: a\n  prompt: b\n  verdicts: [{verdict: c, when: slow, or down}]", 4, "holds a comma"),
        ("agents:\n- !!python/object:dict {}", 2, "tags are not supported"),
        ("agents:\n- name:\xa0a\n  prompt: b", 3, "no-break spaces"),
        ("agents: &a [*a]", 1, "no anchor"),
        ("agents: [{<<: text}]", 1, "alias of an entry"),
        ("agents:\n- name: a\n  prompt: café au lait".encode("cp1252"), 3, "UTF-8"),
    ],
)
def test_broken_file_gets_its_line_and_a_remedy(text, line, remedy):
    found = problem(text)
    assert (found.file, found.line) == ("team.yaml", line)
    assert remedy in found.message


@pytest.mark.parametrize(
    ("given", "limit"),
    [
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 50}]\n" for n in range(7)), "100,000 values"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]", "4,000,000 characters"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(50)), "nested"),
        ("- " * 100_000, "nested"),
        ("".join(f"k{n}: 1\n" for n in range(200)), "100 keys"),
        ("".join(f"%TAG !t{n}! x\n" for n in range(200)) + "---\nagents: []", "%TAG"),
        (b"#" * 4_000_001, "4,000,000 bytes"),
    ],
    ids=["alias bomb", "repeated text", "alias chain", "deep", "wide", "directives", "large"],
)
def test_input_past_a_limit_is_refused(given, limit):
    assert limit in problem(given).message


def test_export_is_tidy():
    assert to_yaml(an_agent(prompt="Größe?\nLook.\n", notify=["email"])) == (
        "agents:\n  - name: scout\n    prompt: |\n      Größe?\n      Look.\n    notify:\n      - email\n"
    )


def test_empty_catalog_exports_and_applies_back():
    assert checked(to_yaml({}), replace=True).document == {}


@given(st.text(st.sampled_from(" \t\n\r#:-|>'\"\\\x00\x85\u2028\ufeffa1🔥") | st.characters()).filter(str.strip))
@example("null")
@example("half a pair \ud83d")
@example("  indented\n\n\n")
def test_export_applies_back_to_no_change_and_any_yaml_reader_agrees(prompt):
    document = checked(an_agent(prompt=prompt, verdicts=[{"verdict": "no", "when": prompt}]), {}).document
    assert checked(to_yaml(document).encode(), document, replace=True).changes == []
    assert yaml.safe_load(to_yaml(document)) == document


@given(at=st.integers(0, len(TEXT)), cut=st.integers(0, 20), pasted=st.text("\n\t -:[]{}*&!|'\"#,?%a", max_size=4))
def test_damaged_file_is_read_or_refused_and_never_crashes(at, cut, pasted):
    with suppress(CatalogError):
        document = checked((TEXT[:at] + pasted + TEXT[at + cut :]).encode()).document
        assert checked(document, {}).document == document


WORDS = st.sampled_from(["a", "triage", "5m", "sns", "verdict", "when", "agent", "secret", "name", "namespace", ""])
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


@given(st.data())
def test_any_json_is_accepted_or_refused_and_never_crashes(data):
    section = data.draw(st.sampled_from(list(SECTIONS)))
    keys = data.draw(st.dictionaries(st.sampled_from(list(SECTIONS[section].model_fields)), VALUES, max_size=3))
    with suppress(CatalogError):
        document = checked({section: [{"name": "triage", **keys}]}).document
        assert checked(document, {}).document == document


def test_json_with_escaped_emoji_reads_as_it_was_written():
    given = {"skills": [{"name": "a", "body": "\N{FIRE} is written \\ud83d\\udd25"}]}
    assert read_yaml(json.dumps(given).encode(), "a.json").content == given


@pytest.mark.parametrize(
    ("text", "remedy"),
    [("```yaml\nagents: []\n```", "Remove any ``` lines"), ('{\n// ours\n"agents": []}', "starts with #, not //")],
)
def test_what_was_copied_along_with_a_file_is_named(text, remedy):
    with pytest.raises(CatalogError, match=remedy):
        read_yaml(text.encode(), "a.yaml")
