"""What people are told of a finished run, and of its incident."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from roundsman.brief.parts import Suspect
from roundsman.catalog.schema import Catalog
from roundsman.delivery.message import REPORT_KINDS, Message, MessageAlarm
from roundsman.domain.entities import Scope
from roundsman.domain.values import digest, now, shorten
from roundsman.incidents.incident import IncidentRecord, Notified, Result
from roundsman.incidents.wording import suspect_name
from roundsman.runs.loop.conclude import MAX_HEADLINE, MAX_NEXT_STEP
from roundsman.runs.run import Run
from roundsman.settings import settings

MAX_ALARMS = 100
_LIMITS = {"daily_cap": ("daily cap", "daily_cap"), "budget": ("daily budget", "daily_budget_usd")}
_SUMMARIES = {
    "limit": "waiting for a daily cap or budget",
    "recovered": "recovered without being investigated",
    "reopened": "firing again, and not yet investigated",
} | dict.fromkeys(REPORT_KINDS, "still firing at the end of the quiet trial")
_CONTENT = {"time", "kind", "agent", "entity", "scope", "verdict", "headline", "next_step", "link", "run_id"}
_WITHOUT_NEWS = {"no_op": "Nothing to report", "cancelled": "The run was cancelled"}


def headline(run: Run) -> str:
    """The headline for a run that people are notified of."""
    if run.finding:
        return run.finding.shown_headline
    if run.status == "skipped":
        limit, _ = _LIMITS[run.reason or ""]
        return shorten(f"{run.agent} has met its {limit}, and is skipping its firings", MAX_HEADLINE)
    ending = "ran out of rounds" if run.status == "exhausted" else "failed"
    return shorten(f"{run.agent} {ending}{_top_suspect(run.suspects)}", MAX_HEADLINE)


def next_step(run: Run) -> str:
    if run.finding:
        return run.finding.shown_next_step
    if run.status == "skipped":
        return _until_reset(run.reason or "")
    return shorten(run.advice or run.error or "", MAX_NEXT_STEP)


def result_of(run: Run) -> Result | None:
    """None for a run that was skipped without telling anyone."""
    kind = _kind(run)
    if not run.is_news and kind not in _WITHOUT_NEWS:
        return None
    words = (headline(run), next_step(run)) if run.is_news else (_WITHOUT_NEWS[kind], "")
    return Result.model_validate(
        {"run_id": run.id, "agent": run.agent, "kind": kind, "headline": words[0], "next_step": words[1]}
    )


def message_of(run: Run, incident: IncidentRecord) -> Message:
    return Message.model_validate(
        {
            "id": run.id,
            "time": run.finding.time if run.finding else run.started_at,
            "kind": _kind(run),
            "agent": run.agent,
            "entity": run.subject,
            "scope": run.subject_scope,
            "verdict": run.finding.verdict if run.finding else None,
            "headline": headline(run),
            "next_step": next_step(run),
            "link": f"{settings().public_url}/{'findings' if run.finding else 'runs'}/{run.id}",
            "run_id": run.id,
            "note": run.finding.note if run.finding and not run.finding.is_wrong else "",
        }
        | _about(incident, run.subject_scope)
    )


def limit_message(incident: IncidentRecord, catalog: Catalog) -> Message:
    agent_id = next(key for key, each in incident.waiting.items() if each.waiting_for == incident.waiting_for)
    agent = found.name if (found := catalog.find_agent(agent_id)) else agent_id
    suspect = _top_suspect(incident.suspects)
    limit, _ = _LIMITS[incident.waiting_for or ""]
    return _incident_message(
        incident,
        kind="limit",
        agent=agent,
        headline=shorten(f"Not investigated: {agent} has met its {limit}{suspect}", MAX_HEADLINE),
        next_step=_until_reset(incident.waiting_for or ""),
        note="\n\n".join(f"{suspect_name(each)}: {each.why}" for each in incident.suspects),
    )


def unannounced_recovery(incident: IncidentRecord, agent: str) -> Message:
    """For an incident that a limit kept waiting, and that recovered before the destination was told of that."""
    headline = "Recovered without being investigated, while a daily cap or budget kept it waiting"
    return _incident_message(incident, kind="recovered", agent=agent, headline=headline)


def status_message(incident: IncidentRecord, told: Notified) -> Message:
    is_recovered = incident.status == "recovered"
    state = "All alarms have recovered" if is_recovered else "Firing again" if incident.alarms else "Found again"
    finding = told.content if told.content.get("kind") == "finding" else {}
    return _incident_message(
        incident,
        kind="recovered" if is_recovered else "reopened",
        agent=told.content.get("agent", "Roundsman"),
        headline=shorten(f"{state}: {finding['headline']}" if finding else state, MAX_HEADLINE),
        next_step="" if is_recovered else finding.get("next_step", ""),
    )


def content_of(message: Message) -> dict[str, Any]:
    return message.model_dump(mode="json", include=_CONTENT)


def current_message(incident: IncidentRecord, told: Notified) -> Message:
    """What a destination was told, with the incident's state and alarms as they are now."""
    message = Message.model_validate(told.content | {"id": told.message_id})
    return message.model_copy(update=_about(incident, message.scope))


def merged_message(incident: IncidentRecord, told: Notified) -> Message:
    """For the thread of an incident that `incident` took over. It shows no state, since nothing will update it."""
    headline = (
        f"Merged into incident {incident.id}. Updates go to its thread in this channel: {told.content['headline']}"
    )
    message = _incident_message(incident, kind="merged", agent=told.content["agent"], headline=headline)
    return message.model_copy(update={"status": None, "alarms": (), "alarm_count": 0})


def summary_of(alike: Sequence[Message]) -> Message:
    """One message for many of a kind. It names an alarm of each incident before it names a second of any."""
    first = min(alike, key=lambda message: message.kind != "finding")
    alarms = [alarm for nth in zip_longest(*(message.alarms for message in alike)) for alarm in nth if alarm]
    incidents = "1 more incident" if len(alike) == 1 else f"{len(alike)} incidents"
    return Message(
        id=digest(*(message.id for message in alike)),
        time=now(),
        kind=first.kind,
        agent=first.agent,
        headline=f"{incidents} {_SUMMARIES[first.kind]}",
        next_step="Read what was found in the console." if first.kind in REPORT_KINDS else first.next_step,
        link=settings().public_url,
        incident_ids=tuple(message.incident_id or "" for message in alike),
        status=first.status,
        alarms=tuple(alarms[:MAX_ALARMS]),
        alarm_count=sum(message.alarm_count for message in alike),
        firing_count=sum(message.firing_count for message in alike),
    )


def _top_suspect(suspects: Sequence[Suspect]) -> str:
    return f". Top suspect: {suspect_name(suspects[0])}" if suspects else ""


def _kind(run: Run) -> str:
    return run.outcome or ("limit" if run.status == "skipped" else run.status)


def _until_reset(limit: str) -> str:
    return f"Watch its alarms yourself until the limit resets at 00:00 UTC, or raise the agent's {_LIMITS[limit][1]}."


def _incident_message(incident: IncidentRecord, **fields: Any) -> Message:
    last_fired = max((alarm.fired_at for alarm in incident.alarms), default=incident.updated_at)
    return Message(
        id=digest(incident.id, fields["kind"], str(incident.recoveries), last_fired.isoformat()),
        time=incident.updated_at,
        entity=incident.entity,
        scope=incident.scope,
        link=f"{settings().public_url}/incidents/{incident.id}",
        **fields,
        **_about(incident, incident.scope),
    )


def _about(incident: IncidentRecord, entity_scope: Scope | None) -> dict[str, Any]:
    own = Scope(account=settings().account_id, region=settings().region)
    alarms = []
    for alarm in sorted(incident.alarms, key=lambda alarm: alarm.state != "firing")[:MAX_ALARMS]:
        scope = (alarm.scope or own).filled_from(own)
        alarms.append(
            MessageAlarm(
                id=alarm.id,
                fired_at=alarm.fired_at,
                name=alarm.name,
                entity=alarm.entity,
                scope=alarm.scope,
                state=alarm.state,
                account=scope.account,
                region=scope.region,
            )
        )
    where = (entity_scope or own).filled_from(own)
    return {
        "incident_id": incident.id,
        "account": where.account,
        "region": where.region,
        "status": incident.status,
        "alarms": tuple(alarms),
        "alarm_count": incident.alarm_count,
        "firing_count": incident.firing_count,
    }
