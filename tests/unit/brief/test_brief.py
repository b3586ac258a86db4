from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from roundsman.brief import timeline as timelines
from roundsman.brief.build import BRIEF_LIMIT, build_brief
from roundsman.brief.citations import Citations
from roundsman.brief.timeline import TIMELINE_LIMIT, timeline
from roundsman.domain.events import Alarm, Call, Change, Log, PastFinding, State
from roundsman.domain.focus import Evidence, Focus, focus_on
from roundsman.logs.index import LogIndex
from roundsman.ranking.dataset import build_dataset
from roundsman.ranking.suspects import rank
from tests.bench.faults import FAULTS, errors_along_calls
from tests.bench.healthy import healthy
from tests.bench.invented import BREACH, FORMATS, UNTIL, System, at
from tests.bench.quiet_line import SETTINGS, incident
from tests.bench.wordings import CAUSES


def brief_of(system, gaps=()):
    return build_brief(Evidence(system.events, list(gaps)), system.focus())


@pytest.fixture
def failing():
    system = System(1)
    errors_along_calls(system)
    return system


@pytest.mark.parametrize("fault", FAULTS)
def test_the_culprit_comes_first_and_its_lines_are_in_the_text(fault):
    system = System(1)
    culprit = fault(system)
    brief = brief_of(system)
    assert brief.suspects[0].entity == culprit
    assert brief.suspects[0].evidence
    assert all(f"[{cited}]" in brief.text for suspect in brief.suspects for cited in suspect.evidence)


@pytest.mark.parametrize("layout", FORMATS)
def test_a_quiet_causal_line_is_shown(layout):
    system = System(1, layout)
    cause = incident(system, CAUSES[0], next(iter(SETTINGS.values())), lines=2000)
    assert cause in brief_of(system).text


def test_nothing_stands_out_in_a_healthy_interval():
    system = System(1)
    healthy(system, 2000)
    watch = Focus(entities=("*",), since=at(BREACH), until=UNTIL, window="15m")
    assert build_brief(Evidence(system.events), watch).suspects == ()


def test_the_order_of_events_and_those_out_of_reach_do_not_matter(failing):
    before = brief_of(failing)
    failing.events += [Log(at(time), failing.front, "FATAL out of memory") for time in (-9000, 60)]
    Random(1).shuffle(failing.events)
    assert brief_of(failing) == before


def test_earlier_findings_are_shown_but_never_ranked_on(failing):
    before = [(suspect.entity, suspect.score) for suspect in brief_of(failing).suspects]
    failing.events.append(PastFinding(at(-400), failing.sibling, "it crashed again"))
    after = brief_of(failing)
    assert "it crashed again" in after.text
    assert [(suspect.entity, suspect.score) for suspect in after.suspects] == before


def test_the_onset_is_estimated_when_no_breach_is_known(failing):
    brief = build_brief(Evidence(failing.events), Focus(entities=(failing.front,), until=UNTIL, window="15m"))
    [onset] = [mark.time for mark in brief.chart.marks if mark.kind == "onset"]
    assert brief.suspects[0].entity == failing.back
    assert at(BREACH - 20) <= onset <= at(BREACH + 30)


def test_the_chart_leaves_out_what_goes_wrong_elsewhere_at_the_same_time(failing):
    failing.events.append(Change(at(BREACH - 60), failing.back, "Deployed the cause"))
    for number in range(6):
        failing.events.append(Change(at(BREACH - 30), f"other-{number}", "Deployed another"))
        failing.events += [Log(at(time), f"other-{number}", "ERROR quota is used") for time in range(BREACH, 0, 20)]
    chart = brief_of(failing).chart
    changed = {mark.label.partition(":")[0] for mark in chart.marks if mark.kind == "change"}
    assert changed == {failing.back}
    assert [series.entity for series in chart.series if series.entity.startswith("other")] == []


def test_an_entity_without_data_is_said_to_have_none():
    assert "there is no data" in brief_of(System(1)).text


def test_a_flood_of_everything_fits_and_the_gaps_are_still_named(failing):
    failing.one_offs(150)
    for number in range(100):
        failing.change(-number * 60, failing.back)
        failing.events.append(Alarm(at(-number), f"other-{number}", "latency", "high " * 200))
    brief = brief_of(failing, [f"Log group g{number} could not be read. " + "why " * 80 for number in range(15)])
    assert len(brief.text) <= BRIEF_LIMIT
    assert all(f"Log group g{number} " in brief.text for number in range(15))


def test_a_long_stack_trace_keeps_what_was_thrown_and_its_cause(failing):
    frames = [f"\tat com.shop.Layer{number}.call(Layer.java:{number})" for number in range(80)]
    trace = "\n".join(["ERROR save failed", *frames, "Caused by: java.io.IOException: disk gone", *frames])
    failing.repeat(60, failing.back, "ERROR", trace, start=BREACH - 30)
    assert "Caused by: java.io.IOException: disk gone\n    \tat com.shop.Layer0" in brief_of(failing).text


@pytest.mark.parametrize("fault", FAULTS)
def test_a_timeline_shows_the_same_shifts_without_other_entities_logs(fault):
    system = System(1)
    fault(system)

    def shifts(dataset_of):
        for entity in sorted({event.entity for event in system.events}):
            focus = system.focus().model_copy(update={"entities": (entity,)})
            dataset = dataset_of(system.events, focus)
            yield {signal.line for signal in rank(dataset).detected if signal.entity == entity}

    narrowed = shifts(lambda events, focus: timelines._dataset(events, focus, LogIndex(events)))
    assert list(narrowed) == list(shifts(build_dataset))


def test_a_timeline_is_bounded_says_what_it_left_out_and_repeats_no_line_of_the_brief(failing):
    failing.one_offs(150, BREACH - 600, [failing.back])
    citations = Citations()
    cited = build_brief(Evidence(failing.events), failing.focus(), citations).suspects[0].evidence[0]
    page = timeline(Evidence(failing.events), failing.focus().model_copy(update={"entities": (failing.back,)}))
    assert len(Citations().show(page, 10**6)) <= TIMELINE_LIMIT
    assert page[-1].startswith("Left out:")
    assert f"[{cited}] (see above)" in citations.show(page, TIMELINE_LIMIT)


def test_a_broken_state_needs_no_baseline_and_outranks_the_symptom_in_its_caller():
    until = datetime(2026, 3, 1, 12, tzinfo=UTC)
    events = [
        Call(until, "edge", "api"),
        State(until, "edge", "No target is healthy", role="symptom"),
        State(until, "api", "The certificate expired on 2026-02-27"),
        State(until, "cache", "Runs version 7.1", role="context"),
    ]

    brief = build_brief(Evidence(events), focus_on([Alarm(until, "edge", "5xx")], timedelta(minutes=15)))

    assert brief.suspects[0].entity == "api"
    assert "cache" not in [suspect.entity for suspect in brief.suspects]
    assert all(brief.text.partition("Current state")[2].count(event.message) == 1 for event in events[1:])
