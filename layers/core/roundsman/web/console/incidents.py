"""An incident's page, and marking an incident as handled or muting it."""

from contextlib import suppress
from typing import Literal

from roundsman.catalog import incident_mutes
from roundsman.domain.entities import Scope
from roundsman.domain.finding import Finding
from roundsman.domain.values import parse_duration
from roundsman.errors import NotFoundError
from roundsman.incidents import mutes
from roundsman.incidents import records as incidents
from roundsman.runs import cards, records
from roundsman.runs.transcript import read_transcript
from roundsman.settings import settings
from roundsman.sources.past_findings import with_wrong_labelled
from roundsman.web.console.call_map import plot_calls
from roundsman.web.console.charts import plot_metrics
from roundsman.web.console.pages import Html, page, url
from roundsman.web.console.questions import questions_of_incident
from roundsman.web.console.runs import lines_of_finding
from roundsman.web.request import current_request
from roundsman.web.responses import redirect
from roundsman.web.routing import route

_LATEST_RUNS = 20


@route("GET", "/incidents/<incident_id>", scope="read")
def show_incident(incident_id: str) -> Html:
    incident = incidents.load(incident_id)
    return page(
        "incident",
        incident=incident,
        alarms=sorted(incident.alarms, key=lambda alarm: (alarm.state != "firing", alarm.fired_at)),
        own_scope=Scope(account=settings().account_id, region=settings().region),
        can_unmute=(incident.muted_by or "").startswith(incident_mutes.PREFIX),
        call_map=plot_calls(incident),
        runs=records.find_each(incident.run_ids[-_LATEST_RUNS:]),
        questions=questions_of_incident(incident),
        **_evidence(incident.finding),
    )


@route("POST", "/incidents/<incident_id>/handled", scope="respond")
def mark_incident_handled(incident_id: str, undo: bool = False, project: str = "") -> Html:
    incident = cards.mark_handled(incident_id, not undo)
    if current_request().form.get("stay"):
        return redirect(f"/incidents/{incident.id}")
    return redirect(url("/", project=project, handled=not undo and incident.id))


@route("POST", "/incidents/<incident_id>/mute", scope="respond")
def mute_incident(incident_id: str, duration: Literal["1h", "4h", "1d", "7d"]) -> Html:
    return redirect(f"/incidents/{mutes.mute_incident(incident_id, parse_duration(duration)).id}")


@route("POST", "/incidents/<incident_id>/unmute", scope="respond")
def unmute_incident(incident_id: str) -> Html:
    return redirect(f"/incidents/{mutes.unmute_incident(incident_id).id}")


def _evidence(finding: Finding | None) -> dict[str, object]:
    with suppress(NotFoundError):  # An incident can outlast the run that made its finding.
        if finding and (transcript := read_transcript(finding.run_id)).setup:
            brief = transcript.setup.brief
            lines = lines_of_finding(transcript, finding)
            return {"lines": lines, "metric_chart": plot_metrics(brief.chart), "gaps": brief.gaps}
    cited = with_wrong_labelled(finding.evidence if finding else ())
    return {"lines": {line.id: line for line in cited}, "metric_chart": None, "gaps": ()}
