"""Markdown, charts and figures."""

import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roundsman.brief.parts import Chart, Mark, Series
from roundsman.domain.money import dollars
from roundsman.domain.values import now
from roundsman.web.console.charts import plot_metrics, plot_rounds
from roundsman.web.console.formatting import compact_number, elapsed, time_element
from roundsman.web.console.markdown import render_inline, render_markdown

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
HARMLESS_TAG = re.compile(
    r"</?(p|h3|ul|ol|li|em|strong|s|pre|code|blockquote|hr|br|table|thead|tbody|tr|th|td|a)>"
    r'|<a class="cite" href="#E1">|<ol start="\d+">|<code class="language-[^"<>]*">'
)
PIECES = ["<b x=", ">", "![a](", "[a](", "[a]: ", "//x.test", ")", "<http://x.test>", "[E1]", "&lt;", "&#60;", '"']
PIECES += ["\n", "\n\n", "# ", "```", "`", "**", "|a|\n|-:|\n|", "2. ", "\\", "<!--"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_markdown_yields_only_harmless_tags(text):
    for render in (render_markdown, render_inline):
        assert "<" not in HARMLESS_TAG.sub("", str(render(text, ["E1"])))


def test_a_link_is_shown_with_its_address_and_is_not_live():
    assert render_markdown("[docs](http://x.test/a)") == "<p>[docs](http://x.test/a)</p>\n"


def test_only_lines_that_were_shown_are_citations_and_never_in_code():
    rendered = render_markdown("[E1, E2] and E3, not [E4], `E1` or CODE1", ["E1", "E3"])
    assert re.findall('href="#(.*?)"', rendered) == ["E1", "E3"]
    assert "E2 and" in rendered
    assert "[E4]" in rendered


def test_a_next_step_keeps_the_stars_of_a_command():
    assert render_inline("Run `ls`, then rm *.tmp and __old__*") == "Run <code>ls</code>, then rm *.tmp and __old__*"


def series(values):
    points = tuple((NOON + timedelta(minutes=at), value) for at, value in enumerate(values))
    return Series(entity="web", name="errors", points=points)


def test_a_signal_goes_from_its_usual_value_to_its_furthest_and_marks_stand_at_their_times():
    onset = Mark(time=NOON + timedelta(minutes=3), kind="onset", label="")
    plotted = plot_metrics(Chart(series=(series([8, 9, 8, 1, 10]),), marks=(onset,)))
    assert (plotted.rows[0].baseline, plotted.rows[0].peak, plotted.marks) == (8, 1, [(75, onset)])


def test_a_small_move_is_drawn_large_only_if_it_stands_out_from_the_noise():
    def height(values):
        onset = Mark(time=NOON + timedelta(minutes=6), kind="onset", label="")
        [row] = plot_metrics(Chart(series=(series(values),), marks=(onset,))).rows
        heights = [float(y) for y in re.findall(r",([\d.]+)", row.line)]
        return max(heights) - min(heights)

    assert height([99.999, 99.998] * 3 + [99.951] * 2) > 80
    assert height([99.9, 99.8] * 3 + [99.7] * 2) < 1


def test_a_long_quiet_stretch_does_not_squeeze_the_incident():
    onset = Mark(time=NOON + timedelta(minutes=110), kind="onset", label="")
    plotted = plot_metrics(Chart(series=(series([0] * 110 + [5] * 11),), marks=(onset,)))
    assert plotted.marks == [(66.67, onset)]


@given(st.lists(st.floats(), max_size=8))
def test_any_numbers_are_drawn_within_the_chart(values):
    plotted = plot_metrics(Chart(series=(series(values),)))
    for row in plotted.rows if plotted else ():
        assert all(0 <= float(number) <= 100 for number in re.split("[ML ,]+", row.line)[1:])


def test_rounds_are_plotted_past_a_cap_that_was_lowered_and_failures_are_left_out():
    runs = [(1, "concluded"), (1, "concluded"), (3, "exhausted"), (2, "failed")]
    bars = plot_rounds([SimpleNamespace(rounds=rounds, status=status) for rounds, status in runs], cap=2)
    assert [(bar.rounds, bar.concluded, bar.exhausted) for bar in bars] == [(1, 2, 0), (2, 0, 0), (3, 0, 1)]


@pytest.mark.parametrize(
    ("write", "number", "text"),
    [
        (dollars, 0.0004, "<$0.001"),
        (dollars, 0.0312, "$0.031"),
        (dollars, 0.05, "$0.05"),
        (dollars, 0.0999, "$0.10"),
        (dollars, 0.3, "$0.30"),
        (dollars, 1234.5, "$1,234.50"),
        (dollars, None, "unpriced"),
        (compact_number, -1_234_567, "-1.23M"),
        (compact_number, 0.012345, "0.0123"),
        (elapsed, 59_960, "1 min 0 s"),
        (elapsed, 4200, "4.2 s"),
    ],
)
def test_figures_are_short(write, number, text):
    assert write(number) == text


@pytest.mark.parametrize("form", ["minute", "clock", "stamp", "full", "age"])
def test_an_old_time_has_its_date(form):
    time = now() - timedelta(days=10)
    assert f"{time:%b %d}" in time_element(time, form).striptags()
    if form != "minute":  # A chart's axis has no room for the year, which its legend gives.
        assert "2020" in time_element(NOON.replace(year=2020), form).striptags()
