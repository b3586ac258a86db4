"""The Report page, and the layout of its plots. Positions are percentages, so that a plot fits any screen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from roundsman.catalog import stored
from roundsman.domain.money import dollars
from roundsman.domain.period import format_time, parse_period
from roundsman.errors import UserError
from roundsman.runs.report import wording
from roundsman.runs.report.build import DEFAULT_DAYS, build_report
from roundsman.runs.report.schema import Interval, Report
from roundsman.settings import settings
from roundsman.web import lookups
from roundsman.web.console.pages import Html, page, url
from roundsman.web.routing import route

_PRESET_DAYS = (1, 7, DEFAULT_DAYS, 90)
_INTERVAL_NAMES = {timedelta(hours=1): "hour", timedelta(days=1): "day", timedelta(weeks=1): "week"}
_BAR_SHARE = 0.76  # Of an interval's width. The rest is the gap.
_LEAST_HEIGHT = 1.5  # So that a small value does not look like none.


@dataclass(frozen=True)
class Measure:
    """One plot's definition. Its layers are drawn over one another, so each is at most the one before it."""

    title: str
    layers: dict[str, Callable[[Interval], float | None]]
    write: Callable[[float], str] = "{:,}".format


@dataclass(frozen=True)
class Bar:
    x: float
    interval: Interval
    heights: list[float]
    description: str


@dataclass(frozen=True)
class Plot:
    title: str
    legend: list[str]
    top: str
    """The value at the top of the scale, which is the highest."""
    bar_width: float
    bars: list[Bar]


_MEASURES = (
    Measure("Incidents", {"incidents": lambda each: each.incidents}),
    Measure(
        "Time from alarm to finding",
        {
            "90th percentile": lambda each: each.time_to_finding.p90_seconds,
            "median": lambda each: each.time_to_finding.median_seconds,
        },
        wording.wait,
    ),
    Measure("Rated findings", {"rated": lambda each: each.rated, "right": lambda each: each.rated_right}),
    Measure("Cost", {"priced runs": lambda each: each.cost_usd}, dollars),
    Measure("Investigations", {"all": lambda each: each.investigations, "exhausted": lambda each: each.exhausted}),
    Measure("Firings", {"firings": lambda each: each.firings}),
)


@route("GET", "/report", scope="read")
def show_report(since: str = "", until: str = "", project: str = "") -> Html:
    kept = settings().run_retention_days
    context = {
        "values": {"since": since, "until": until, "project": project},
        "projects": lookups.projects(stored.load()),
        "presets": {f"{min(days, kept)}d": min(days, kept) for days in _PRESET_DAYS},
        "chosen": "" if until else since or f"{min(DEFAULT_DAYS, kept)}d",
    }
    try:
        report = build_report(parse_period(since, until), project or None)
    except UserError as error:
        return page("report", error.http_status, report=None, error=str(error), **context)
    return page(
        "report",
        report=report,
        plots=[plot for measure in _MEASURES if (plot := _plot(measure, report.series))],
        interval=_INTERVAL_NAMES.get(report.interval, f"{report.interval.days} days"),
        link=partial(_list_url, report),
        words=wording,
        **context,
    )


def _list_url(report: Report, path: str, within: Interval | None = None, **filters: str) -> str:
    """With fixed times, so that the list still matches the figure when it is opened later."""
    period = within or report
    return url(
        path, **filters, project=report.project, since=format_time(period.since), until=format_time(period.until)
    )


def _plot(measure: Measure, series: Sequence[Interval]) -> Plot | None:
    """None if there is nothing to draw."""
    rows = [{name: read(each) or 0 for name, read in measure.layers.items()} for each in series]
    if not (top := max(max(row.values()) for row in rows)):
        return None
    step = 100 / len(series)
    bars = [
        Bar(
            x=round(step * (number + (1 - _BAR_SHARE) / 2), 2),
            interval=interval,
            heights=[round(max(100 * value / top, _LEAST_HEIGHT), 1) if value else 0 for value in row.values()],
            description=", ".join(f"{name}: {measure.write(value)}" for name, value in row.items()),
        )
        for number, (interval, row) in enumerate(zip(series, rows, strict=True))
        if any(row.values())
    ]
    return Plot(measure.title, list(measure.layers), measure.write(top), round(step * _BAR_SHARE, 2), bars)
