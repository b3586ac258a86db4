"""`roundsman report`."""

from typing import Annotated

import typer

from roundsman_cli.discovery import connect
from roundsman_cli.options import AsJson, Since, Stack, Until, Url
from roundsman_cli.terminal import print_json

app = typer.Typer()


@app.command()
def report(
    since: Since = None,
    until: Until = None,
    project: Annotated[str | None, typer.Option(help="Only this project's.")] = None,
    as_json: AsJson = False,
    url: Url = None,
    stack: Stack = None,
) -> None:
    """Report on a period, by default 30 days: incidents, time to finding, ratings, cost and noisy alarms."""
    answer = connect(url, stack).get("report", since=since, until=until, project=project, summary=not as_json)
    if as_json:
        return print_json(answer)
    from roundsman.runs.report.schema import Report
    from roundsman_cli.report_display import show_report

    return show_report(Report.model_validate(answer))
