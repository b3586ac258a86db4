"""An invented past of incidents, runs and firings, written straight to the store, with what is true of each."""

from dataclasses import dataclass
from datetime import timedelta

from roundsman.catalog.schema import Agent
from roundsman.domain.entities import Scope
from roundsman.domain.events import Alarm
from roundsman.domain.feedback import Feedback
from roundsman.domain.finding import Finding
from roundsman.domain.focus import Focus
from roundsman.domain.values import now
from roundsman.incidents import firings, rules
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import IncidentAlarm, IncidentRecord
from roundsman.runs import records
from roundsman.runs.checkpoint import Checkpoint, RunSpec, RunState
from roundsman.runs.run import Run
from roundsman.store import format1

_AGENTS = {"root-cause": "shop", "home-made": "shop", "pipelines": "data"}
# How each run of an incident starts and ends.
_STORIES = (
    [],
    [("alarm", "concluded")],
    [("alarm", "concluded"), ("alarm", "skipped"), ("alarm", "concluded")],
    [("alarm", "failed"), ("alarm", "concluded")],
    [("alarm", "exhausted")],
    [("alarm", "exhausted"), ("continue", "exhausted"), ("continue", "concluded")],
    [("alarm", "concluded"), ("continue", "cancelled")],
)


@dataclass
class PastIncident:
    record: IncidentRecord
    project: str
    account: str
    alarm: Alarm
    fired: list
    runs: list
    wait: float | None
    """Seconds from its first firing to its first finding."""


def invent_past(random, *, incidents, days, like=None, pace=timedelta(hours=9)):
    """`like` is a real run, whose finding and suspects give the others their size. Runs are up to `pace` apart."""
    return [_incident(random, f"i{number}", days, like, pace) for number in range(incidents)]


def store_past(past):
    format1.finish()
    focus = Focus(entities=("web",), until=now(), window=timedelta(minutes=15))
    spec = RunSpec(agent=Agent(name="looker", prompt="Look."), focus=focus)
    state = RunState(spec=spec, expires_at=now() + timedelta(days=1), settled=True)
    for each in past:
        writes = [
            *incidents.saved(each.record, None)[1],
            *(records.create(Checkpoint(run, state)) for run in each.runs),
            *(firings.logged(each.alarm, [each.project], each.record.id, at) for at in each.fired),
        ]
        for write in writes:
            write.apply()


def _incident(random, incident_id, days, like, pace):
    agent, account = random.choice(list(_AGENTS)), random.choice(["111111111111", "222222222222"])
    entity = random.choice(["cart", "checkout", "checkout-worker", "orders-db", "payments", "search", "web"])
    opened = now() - timedelta(days=random.uniform(0, days)) - 3 * pace
    alarm = Alarm(opened, entity, f"{entity}-errors", scope=Scope(account=account))
    fired = sorted([opened, *(opened + 3 * pace * random.random() for _ in range(random.choice([0, 0, 1, 2, 12])))])
    runs, at = [], opened
    for started_by, status in random.choice(_STORIES):
        run_id, found_at = f"{incident_id}r{len(runs)}", at + timedelta(seconds=random.randrange(10, 90))
        words = {"verdict": "rca", "headline": "Full disk", "next_step": "Free it.", "note": "Full.", "evidence": ()}
        words = {name: getattr(like.finding, name) for name in words} if like else words
        is_found, rating = status == "concluded", random.choice([True, True, False, None, None])
        runs.append(
            Run(
                id=run_id,
                agent=agent,
                project=_AGENTS[agent],
                entity=entity,
                scope=alarm.scope,
                status=status,
                outcome="finding" if is_found else None,
                finding=Finding(run_id=run_id, agent=agent, entity=entity, time=found_at, **words)
                if is_found
                else None,
                feedback=Feedback(correct=rating, by="ada", time=found_at) if is_found and rating is not None else None,
                max_rounds=6,
                started_at=at,
                model="builtin",
                cost_usd=0 if status == "skipped" else None if agent == "home-made" else random.randrange(99) / 1000,
                started_by=started_by,
                incident_id=random.choice([incident_id, "merged-away"]),
                alarm=alarm.name,
                alarm_at=max(time for time in fired if time <= at),
                suspects=like.suspects if like else (),
            )
        )
        at += timedelta(seconds=100 + random.randrange(int(pace.total_seconds()) - 100))
    found = [run.finding for run in runs if run.finding]
    record = rules.opened(incident_id, opened).but(
        entity=entity,
        projects=(_AGENTS[agent],),
        alarms=(IncidentAlarm(id="a", name=alarm.name, entity=entity, state="firing", fired_at=fired[-1]),),
        run_ids=tuple(run.id for run in runs if run.status != "skipped"),
        finding=found[-1] if found else None,
        suspects=like.suspects if like else (),
    )
    wait = (found[0].time - opened).total_seconds() if found else None
    return PastIncident(record, _AGENTS[agent], account, alarm, fired, runs, wait)
