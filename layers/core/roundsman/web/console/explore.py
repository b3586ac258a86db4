"""Explore: find an entity, and read its timeline with each finding next to its evidence."""

from datetime import datetime, timedelta
from typing import Literal, get_args

from roundsman.domain.focus import Focus
from roundsman.domain.lines import ShownLine
from roundsman.domain.values import now, parse_duration
from roundsman.incidents import records as incidents
from roundsman.runs import records
from roundsman.runs.run import Run
from roundsman.web import lookups
from roundsman.web.console.pages import Html, page
from roundsman.web.lookups import Moment, TimelinePart
from roundsman.web.routing import route

Window = Literal["15m", "1h", "6h", "1d"]

_NAMES = 120
_FINDINGS = 10
_INCIDENTS = 100
# A run starts a little after the evidence that it reads, which is where the link from its finding ends the window.
_START_DELAY = timedelta(minutes=15)
_INCIDENT_AGE = timedelta(days=1)  # An alarm may join an incident that opened before the window.


@route("GET", "/explore", scope="read")
def find_entity(q: str = "") -> Html:
    found = lookups.entities_like(q)
    return page("explore", search=q.strip(), entities=list(found.items())[:_NAMES], total=len(found))


@route("GET", "/explore/timeline", scope="read")
def show_timeline(
    entity: str, window: Window = "1h", until: Moment | None = None, cursor: str | None = None, part: TimelinePart = 1
) -> Html:
    focus = Focus(entities=(entity,), until=until or now(), window=parse_duration(window))
    timeline, later = lookups.timeline_of(focus, part), focus.until + focus.window
    own = records.list_runs(
        entity=entity,
        status="finding",
        since=focus.start,
        until=focus.until + _START_DELAY,
        limit=_FINDINGS,
        cursor=cursor,
    )
    findings = {run.id: run for run in own.items}
    if not cursor:
        findings |= records.find_each(_findings_on_its_alarms(entity, focus) - findings.keys())
    entries: list[tuple[datetime, ShownLine | None, Run | None]] = [
        *((line.time or timeline.start, line, None) for line in timeline.lines if line.kind != "finding"),
        *((run.finding.time, None, run) for run in findings.values() if run.finding),
    ]
    return page(
        "timeline",
        entity=entity,
        timeline=timeline,
        window=window,
        part=part,
        windows=get_args(Window),
        until=until and until.isoformat(),
        entries=sorted(entries, key=lambda entry: entry[0])[::-1],
        later=later.isoformat() if later < now() else None,
        older=own.next,
        latest=[] if findings else records.list_runs(entity=entity, status="finding", limit=1).items,
    )


def _findings_on_its_alarms(entity: str, focus: Focus) -> set[str]:
    """Their runs' ids. An alarm that joined an incident has no finding of its own, and in a storm no run either."""
    since, until = focus.start - _INCIDENT_AGE, focus.until + _START_DELAY
    listed = incidents.list_incidents(since=since, until=until, limit=_INCIDENTS).items
    concluded = [each for each in listed if each.finding and each.updated_at >= focus.start]
    whole = incidents.find_each(each.id for each in concluded if each.alarm_count > len(each.alarms))
    return {
        incident.finding.run_id
        for incident in (whole.get(each.id, each) for each in concluded)
        for alarm in incident.alarms
        if incident.finding and alarm.entity.lower() == entity.lower() and focus.start <= alarm.fired_at <= focus.until
    }
