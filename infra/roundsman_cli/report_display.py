"""The report, laid out for a terminal."""

from collections.abc import Iterable, Sequence

from rich.table import Column, Table

from roundsman.domain.money import dollars_and_unpriced
from roundsman.runs.report.schema import Report, RunFigures
from roundsman.runs.report.wording import location, share_right, wait
from roundsman.web.console.formatting import pluralize
from roundsman_cli.terminal import out, say, text


def show_report(report: Report) -> None:
    project = f", in {report.project}" if report.project else ""
    say(f"{report.since:%Y-%m-%d %H:%M} to {report.until:%Y-%m-%d %H:%M} UTC{project}", "bold")
    for note in report.notes:
        say(note, "yellow")
    if not (report.incidents or report.agents or report.firings):
        say("Nothing happened in this period.")
        return
    waits, firings = report.time_to_finding, pluralize(report.firings, "firing")
    for label, value in {
        "Incidents": f"{report.incidents:,} ({firings} of {pluralize(report.alarms, 'alarm')})",
        "Alarm to finding": f"median {wait(waits.median_seconds)}, 90th percentile {wait(waits.p90_seconds)}"
        f" ({pluralize(waits.incidents, 'incident')})",
        "Rated right": f"{share_right(report)} ({report.rated_right:,} of {report.rated:,} rated;"
        f" {pluralize(report.findings - report.rated, 'finding')} not rated)",
        "Cost": _cost(report),
        "Exhausted": f"{report.exhausted:,} of {pluralize(report.investigations, 'investigation')}",
    }.items():
        say(f"{label:<18}{value}")
    _show_table(
        ["Agent"],
        ["Cost", "Investigations", "Questions", "Exhausted", "Rated right"],
        [
            (each.agent, _cost(each), each.investigations, each.questions, each.exhausted, _right(each))
            for each in report.agents
        ],
    )
    _show_table(
        ["Noisiest alarms", "On"],
        ["Firings", "Investigations"],
        [(each.name, location(each), each.firings, each.investigations) for each in report.noisiest_alarms],
    )


def _cost(figures: RunFigures) -> str:
    return dollars_and_unpriced(figures.cost_usd, figures.unpriced_runs)


def _right(figures: RunFigures) -> str:
    return f"{figures.rated_right:,} of {figures.rated:,}" if figures.rated else ""


def _show_table(names: Iterable[str], numbers: Iterable[str], rows: Sequence[Iterable[object]]) -> None:
    columns = [*(Column(name, overflow="fold") for name in names), *(Column(name, justify="right") for name in numbers)]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(text, row))
    if rows:
        out.print("", table)
