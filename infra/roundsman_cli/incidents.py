"""An incident, from files or from an alarm: its brief, and its replay on a local stack."""

import math
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path

from roundsman.brief.build import build_brief
from roundsman.brief.parts import Brief
from roundsman.catalog import stored
from roundsman.catalog.schema import DEFAULT_WINDOW, Catalog
from roundsman.domain.entities import Scope
from roundsman.domain.events import Alarm, Event, Log, Metric, Span, State
from roundsman.domain.focus import Focus, focus_on
from roundsman.domain.money import dollars
from roundsman.domain.values import digest, now
from roundsman.errors import UserError
from roundsman.incidents.routing import woken_by
from roundsman.runs.admission.admit import admit
from roundsman.runs.admission.alarms import alarms_among, wake
from roundsman.runs.admission.firing import Firing
from roundsman.sources.collector import collect
from roundsman.sources.files.formats import read_input
from roundsman.sources.files.incident import FileSource, IncidentFile
from roundsman.sources.pushed import push
from roundsman.sources.source import Query
from roundsman_cli.options import read_file
from roundsman_cli.terminal import err, say

_END_OF_DATA = "end-of-data"
"""The name of the alarm that stands in where the files hold none."""
_MAX_WINDOW = timedelta(days=7)
"""As far back as the tools look."""


def read_incident(paths: Sequence[Path], entity: str | None = None) -> IncidentFile:
    files = [_read(path, entity) for path in dict.fromkeys(paths)]
    headers = [file.header for file in files if file.header]
    if len(headers) > 1:
        raise UserError("More than one of the files is an exported run. Give one at a time.")
    incident = files[0] if len(files) == 1 else IncidentFile.of([each for file in files for each in file.records])
    if not incident.events:
        raise UserError("There is nothing to investigate. With `kubectl get -o json`, include pods and events.")
    focus = focus_of(incident)
    for path, file in zip(dict.fromkeys(paths), files, strict=True):
        _warn_of_unread_logs(path, file, focus)
    return incident


def incident_now(workload: str) -> IncidentFile:
    """An alarm at this moment, for someone who asks about `NAME` or `NAMESPACE/NAME` in a live cluster."""
    namespace, _, name = workload.rpartition("/")
    return IncidentFile.of([Alarm(now(), name, "on-request", scope=Scope(namespace=namespace) or None)])


def _read(path: Path, entity: str | None) -> IncidentFile:
    data = read_file(path)
    try:
        return read_input("stdin" if str(path) == "-" else str(path), data, entity)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _warn_of_unread_logs(path: Path, file: IncidentFile, focus: Focus) -> None:
    """A file with an alarm of its own says what it is about. Another may be from the wrong day or time zone."""
    start, end = focus.short_baseline_start, focus.until
    unread = sum(not start <= event.time <= end for event in file.events if isinstance(event, Log))
    if unread and not (file.header or _firings(file.events)):
        period = f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC"
        say(f"{path}: only {period} is read, which leaves out {unread:,} of its lines.", "yellow", err)


def focus_of(file: IncidentFile) -> Focus:
    if file.header:
        return file.header.focus
    if firings := _firings(file.events):
        return focus_on(firings[-1:], DEFAULT_WINDOW)
    observed = [event for event in file.events if isinstance(event, Log | Metric | Span | State)] or file.events
    end = file.events[-1].time
    # Trouble may begin anywhere in a file that someone saved, so the window covers all of it.
    minutes = math.ceil((end - observed[0].time) / timedelta(minutes=1))
    window = min(max(timedelta(minutes=minutes), DEFAULT_WINDOW), _MAX_WINDOW)
    return Focus(entities=tuple(sorted({event.entity for event in observed})), until=end, window=window)


def brief_of(file: IncidentFile) -> Brief:
    focus = focus_of(file)
    snapshot = collect(Query(focus, Catalog()), [partial(FileSource, file)])
    return build_brief(snapshot, snapshot.focus, memories=file.header.memories if file.header else ())


def brief_of_alarm(name: str, catalog_file: Path | None) -> Brief:
    from roundsman.sources.aws.alarms import describe_alarm
    from roundsman_cli.launch import local_stack

    with local_stack(model="builtin", catalog=catalog_file, watch_aws=True):
        catalog = stored.load()
        alarm = describe_alarm(name, catalog.entities)
        window = max((trigger.window for _, trigger in woken_by(alarm, catalog)), default=DEFAULT_WINDOW)
        push([alarm])
        snapshot = collect(Query(focus_on([alarm], window), catalog))
    if snapshot.cost_usd:
        say(f"Logs Insights scans cost about {dollars(snapshot.cost_usd)}.", console=err)
    return build_brief(snapshot, snapshot.focus)


def replay_file(file: IncidentFile) -> None:
    """Of an exported run's alarms, only those that woke it wake an agent again."""
    if not file.header:
        return replay(file.events) if _firings(file.events) else _replay_without_alarm(file)
    if not file.header.focus.alarms:
        raise UserError("No alarm woke the exported run, so there is none to replay. `roundsman brief` can read it.")
    push([*file.events, *file.header.findings])
    return replay(file.header.focus.alarms)


def _replay_without_alarm(file: IncidentFile) -> None:
    """Each agent that an alarm would wake gets one run, on all the entities and with the window that suits the data."""
    focus = focus_of(file)
    alarm = Alarm(focus.until, focus.entities[0], _END_OF_DATA)
    push([event for event in file.events if event.time >= focus.long_baseline_start])
    woken = woken_by(alarm, stored.load())
    for agent, _ in woken:
        admit(Firing(digest(agent.name, _END_OF_DATA), agent, "hand", alarm.entity, focus))
    if not woken:
        _say_no_run_began(alarm)


def _say_no_run_began(alarm: Alarm) -> None:
    say(f"No enabled agent has a trigger whose `alarms` match {alarm.name}, so no run began.", "yellow", err)


def replay(events: Sequence[Event]) -> None:
    """An entity's last firing goes first, or one from earlier in the file would take its cooldown."""
    catalog = stored.load()
    alarms = alarms_among(events, catalog)
    last = list({alarm.subject: alarm for alarm in _firings(events)}.values())
    push(events)
    if not wake([*last, *(alarm for alarm in alarms if alarm not in last)], catalog):
        _say_no_run_began(last[-1])


def replay_alarm(name: str) -> None:
    from roundsman.sources.aws.alarms import describe_alarm

    replay([describe_alarm(name, stored.load().entities)])


def _firings(events: Sequence[Event]) -> list[Alarm]:
    return [alarm for alarm in events if isinstance(alarm, Alarm) and alarm.state == "firing"]
