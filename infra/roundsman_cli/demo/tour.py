"""What `roundsman demo` shows: an incident from alarm to finding, the other ways that a run ends, and the report."""

from dataclasses import replace
from datetime import datetime, timedelta

from roundsman.catalog import stored
from roundsman.catalog.schema import DEFAULT_WINDOW
from roundsman.domain.events import Alarm
from roundsman.domain.focus import focus_on
from roundsman.domain.values import digest, now
from roundsman.incidents import records as incidents
from roundsman.runs import feedback
from roundsman.runs.admission.admit import admit
from roundsman.runs.admission.alarms import wake
from roundsman.runs.admission.firing import Firing
from roundsman.runs.report.schema import Report
from roundsman.runs.run import Run
from roundsman.runs.tick import schedules
from roundsman_cli.client import Client
from roundsman_cli.demo.shop import CULPRIT, crash_loop
from roundsman_cli.display import incidents_list, show_endings, status_text
from roundsman_cli.incidents import replay
from roundsman_cli.launch import all_have_ended
from roundsman_cli.narrator import Narrator
from roundsman_cli.report_display import show_report
from roundsman_cli.terminal import out, say

_INTERVAL = timedelta(minutes=10)
_FLAPS = 4
_CATALOG = {
    "triggers": [{"name": "watch-web", "entities": ["*"], "only_if_changed": False}],
    "agents": [
        {
            "name": "deep-dive",
            "model": "builtin:thorough",
            "max_rounds": 1,
            "concludes": True,
            "prompt": "Read the timeline of every entity in the brief before you say what is wrong.",
        }
    ],
}


def run_tour(client: Client) -> None:
    narrator, alarm_at = Narrator(client, out), now()
    events = crash_loop(alarm_at)
    [alarm] = [event for event in events if isinstance(event, Alarm)]
    say(f"Replaying {len(events):,} events of an invented shop, and then an alarm on {alarm.entity}.", "bold")
    replay(events)
    [first] = narrator.follow_all(all_have_ended)
    show_endings([first])

    say("\nA second alarm, further from the same cause:", "bold")
    replay([Alarm(alarm_at, "storefront", "storefront-5xx", "5xx responses were above 10 a minute", since=alarm.since)])
    show_endings(narrator.follow_all(all_have_ended))

    stored.apply(_CATALOG)
    say("\nTriage on a schedule, before the trouble:", "bold")
    _triage(alarm_at - _INTERVAL)
    _summarise(narrator.follow_all(all_have_ended))

    say("\nTriage during it, handing off to root cause:", "bold")
    _triage(alarm_at)
    _summarise(narrator.follow_all(all_have_ended))

    say("\nAn agent with too few rounds:", "bold")
    agent, focus = stored.load().agent("deep-dive"), focus_on([alarm], DEFAULT_WINDOW)
    admit(Firing(digest("demo", agent.name), agent, "hand", alarm.entity, focus, incident_id=first.incident_id))
    _summarise(narrator.follow_all(all_have_ended))

    _flap_while_muted(alarm_at)
    _rate(first.incident_id or "")

    say("\nWhat the Overview shows:", "bold")
    out.print(incidents_list([each for each in incidents.list_incidents().items if each.section]))

    say("\nWhat the Report shows:", "bold")
    show_report(Report.model_validate(client.get("report", since="1d")))


def _flap_while_muted(until: datetime) -> None:
    name = "cart-evictions"
    mute = {"name": name, "match": {"alarms": [name]}, "until": (until + _INTERVAL).isoformat()}
    stored.apply({"mutes": [mute]})
    for minutes_ago in range(_FLAPS, 0, -1):
        fired = Alarm(until - timedelta(minutes=minutes_ago), "cart", name)
        wake([fired, replace(fired, time=fired.time + timedelta(seconds=30), state="recovered")], stored.load())
    say(f"\nA muted alarm, {name}, fires and recovers {_FLAPS} times, and wakes nobody.", "bold")


def _rate(incident_id: str) -> None:
    """As the person on call would, who by now knows the cause. With `--model`, the finding may be wrong."""
    if finding := incidents.load(incident_id).finding:
        is_right, fix = finding.entity == CULPRIT, "Rolled back to payments:41."
        feedback.rate(finding.run_id, correct=is_right, by="demo", entity=None if is_right else CULPRIT, fix=fix)
        say(f"\nThe incident's finding is rated {'right' if is_right else 'wrong'}. The fix: {fix}", "bold")


def _triage(until: datetime) -> None:
    """Fired from here, since the shop sends no more events for a live schedule to watch."""
    catalog = stored.load()
    due = schedules.Due("demo", catalog.agent("triage"), catalog.trigger("watch-web"), until - _INTERVAL, until)
    schedules.fire(due)


def _summarise(runs: list[Run]) -> None:
    for run in runs:
        gist = run.finding.headline if run.finding else run.advice or run.error or "Nothing to report."
        say(f"→ {run.agent} {status_text(run)}: {gist}")
