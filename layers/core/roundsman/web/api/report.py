"""The report."""

from roundsman.domain.period import parse_period
from roundsman.runs.report.build import build_report
from roundsman.runs.report.schema import Report
from roundsman.web.api.schemas import Time
from roundsman.web.routing import route


@route("GET", "/api/report", scope="read")
def get_report(since: Time = None, until: Time = None, project: str | None = None, summary: bool = False) -> Report:
    """Report on a period, by default the last 30 days: incidents, time to finding, ratings, cost and noisy alarms.

    With `summary`, its `series` is empty.
    """
    report = build_report(parse_period(since, until), project)
    return report.model_copy(update={"series": []}) if summary else report
