import json
from datetime import UTC, datetime, timedelta

import pytest

from roundsman.brief.citations import Citations
from roundsman.catalog.schema import Catalog, Skill
from roundsman.domain.events import Change, Log, Metric
from roundsman.domain.focus import Evidence, Focus
from roundsman.domain.lines import Line
from roundsman.sources.pushed import push
from roundsman.tools.evidence import evidence_tools
from roundsman.tools.run_evidence import RunEvidence
from roundsman.tools.tool import ToolError

UNTIL = datetime(2026, 3, 1, 12, tzinfo=UTC)
FOCUS = Focus(entities=("web",), since=UNTIL - timedelta(minutes=5), until=UNTIL, window="15m")
SKILLS = [Skill(name="failover", description="When the database is down", body="1. Promote the replica.")]
READERS = ["timeline", "search_logs", "metrics", "changes"]


def ago(minutes):
    return UNTIL - timedelta(minutes=minutes)


def word(number):
    return "".join(chr(ord("g") + int(digit)) for digit in f"{number:04}")


def run(tool, /, **arguments):
    return next(
        each for each in evidence_tools(RunEvidence(FOCUS, Catalog(skills=SKILLS))) if each.spec.name == tool
    ).run(arguments)


def shown(tool, /, **arguments):
    return Citations().show(run(tool, **arguments), 10**6)


def test_specs_are_short_flat_and_the_same_for_every_run():
    offered = evidence_tools(RunEvidence(FOCUS, Catalog()))
    specs = [tool.spec for tool in offered]
    assert [spec.name for spec in specs] == [*READERS, "find", "describe"]
    assert all(tool.read_only for tool in offered)
    assert specs == [
        tool.spec for tool in evidence_tools(RunEvidence(Focus(entities=("db",), until=ago(9), window="1h"), Catalog()))
    ]
    assert len(json.dumps([spec.model_dump() for spec in specs])) < 1800
    assert specs[0].parameters == {
        "type": "object",
        "properties": {"entity": {"type": "string"}, "window": {"type": "string"}},
        "required": ["entity"],
    }


def test_a_runbook_is_listed_and_loaded_by_name():
    assert (
        "failover: When the database is down"
        in evidence_tools(RunEvidence(FOCUS, Catalog(skills=SKILLS)))[-1].spec.description
    )
    assert "Promote the replica." in shown("runbook", name="Failover")
    with pytest.raises(ToolError, match="failover"):
        run("runbook", name="restart")


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ({}, "`entity`: Field required"),
        ({"entity": ["web"]}, "valid string"),
        ({"entity": "web", "window": "an hour"}, "such as 90s"),
        ({"entity": "web", "window": "999999d"}, "from 1m to 7d"),
        ({"service": "web"}, "takes: entity, window"),
    ],
)
def test_bad_arguments_come_back_with_their_remedy(arguments, remedy):
    with pytest.raises(ToolError, match=remedy):
        run("timeline", **arguments)


@pytest.mark.parametrize("tool", READERS)
def test_an_unknown_entity_gets_near_names_and_no_line(table, tool):
    push([Log(ago(1), name, "ok") for name in ("web", "payments", "cart")])
    page = run(tool, entity="paymnets", window=None)
    assert not any(isinstance(item, Line) for item in page)
    assert "Known names: payments" in page[-1]


@pytest.mark.parametrize("tool", READERS)
def test_gaps_are_passed_on(table, monkeypatch, tool):
    monkeypatch.setattr("roundsman.sources.pushed.read_pushed", lambda *_: Evidence(gaps=["Logs were denied."]))
    output = run(tool, entity="web")
    assert "Logs were denied." in output


def test_the_timeline_tells_of_the_entity_that_was_asked_for(table):
    push([Change(ago(6), "db", "resized the pool"), Log(ago(4), "db", "ERROR pool exhausted")])
    text = shown("timeline", entity="db")
    assert text.index("resized the pool") < text.index("pool exhausted")


def test_a_search_is_literal_ignores_case_and_groups_repeats(table):
    push([Log(ago(3), "web", "abc"), *(Log(ago(n), "web", f"saw A.* {n}") for n in (2, 1))])
    assert shown("search_logs", text="a.*").splitlines()[1:] == [
        "[E1] 11:58:00 web: saw A.* 2 (2 like this, the last at 11:59:00)"
    ]


def test_a_search_follows_a_trace_across_entities(table):
    push([Log(ago(2), "web", "calling", "t9"), Log(ago(1), "db", "locked", "t9"), Log(ago(1), "db", "fine", "t8")])
    assert [item.text for item in run("search_logs", text="t9")[1:]] == ["calling", "locked"]


def test_context_is_the_entitys_own_lines_on_either_side(table):
    lines = [Log(ago(2 - at / 60), "web", text) for at, text in enumerate(["far", "before", "boom", "after", "later"])]
    push([*lines, Log(lines[2].time, "db", "other")])
    assert shown("search_logs", text="boom", context=1).splitlines()[2:] == [
        "Around the first match:",
        "[E2] 11:58:01 web: before",
        "[E1] (see above)",
        "[E3] 11:58:03 web: after",
    ]


def test_a_match_deep_in_a_long_line_is_shown(table):
    push([Log(ago(1), "web", f"ERROR {'filler ' * 2000} the needle")])
    assert "the needle" in shown("search_logs", text="needle")


def test_a_longer_window_looks_further_back(table):
    push([Log(ago(50), "web", "boom")])
    assert "boom" not in shown("search_logs", text="boom")
    assert "boom" in shown("search_logs", text="boom", window="1h")


def test_metrics_that_moved_come_first_beside_their_usual_values(table):
    push([Metric(ago(n), "web", {"cpu": 10, "lag": 900 if n < 3 else 5}) for n in (40, 30, 10, 2)])
    assert shown("metrics", entity="web").splitlines() == [
        "[E1] 11:50:00 web: lag: usually 5 (5 to 5); then 11:50 5, 11:58 900",
        "[E2] 11:50:00 web: cpu: usually 10 (10 to 10); then 10 until 11:58",
    ]
    assert "There are: cpu, lag" in shown("metrics", entity="web", name="disk")


def test_a_small_fall_in_a_metric_is_not_rounded_away(table):
    push([Metric(ago(n), "web", {"availability": 99.951 if n < 3 else 99.999}) for n in (40, 30, 10, 2)])
    assert "then 11:50 99.999, 11:58 99.951" in shown("metrics", entity="web")


@pytest.mark.parametrize(
    ("tool", "kept", "narrow_by"),
    [("search_logs", "the rare one", "`text`"), ("metrics", "moved", "`name`"), ("changes", "newest", "`entity`")],
)
def test_a_result_is_bounded_keeps_what_matters_and_says_how_to_narrow_it(table, tool, kept, narrow_by):
    steady = {word(n): 1 for n in range(300)}
    push(
        [
            *(Log(ago(9), "web", f"{word(n // 2)} " * 4) for n in range(600)),
            Log(ago(1), "web", "the rare one"),
            *(Metric(ago(n), "web", steady | {"z moved": n}) for n in (30, 1)),
            *(Change(ago(n), "web", "newest" if n == 0 else f"deploy {n}") for n in range(300)),
        ]
    )
    text = shown(tool, entity="web")
    assert len(text) <= 6000
    assert kept in text
    assert "left out" in text
    assert narrow_by in text
