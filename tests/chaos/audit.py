"""What must hold once the faults have stopped. Each invariant yields its breaches."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise

from roundsman import aws
from roundsman.catalog import stored
from roundsman.catalog.schema import Catalog
from roundsman.domain.focus import Focus
from roundsman.domain.values import digest, now
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import LIMITS, IncidentRecord
from roundsman.incidents.keys import alarm_id
from roundsman.incidents.routing import woken_by
from roundsman.runs import cards
from roundsman.runs.admission.budget import ESTIMATE_USD, daily_cap
from roundsman.runs.run import Run
from roundsman.runs.transcript import Transcript, read_transcript
from roundsman.settings import settings
from roundsman.sources.pushed import read_pushed
from roundsman.store import limits
from tests.chaos.world import MUTED, World

_CENT_FRACTION = 1e-4  # Amounts are stored to a millionth of a dollar, and a day adds up dozens.


@dataclass(frozen=True)
class Audit:
    runs: list[Run]
    breaches: list[str]


@dataclass(frozen=True)
class Facts:
    world: World
    catalog: Catalog
    alarms: list
    transcripts: dict[str, Transcript]
    incidents: list[IncidentRecord]
    met: dict[str, str]
    """By firing, the run that it started or was held by."""
    paid_again: list[str]
    may_repeat: set[str]

    @property
    def runs(self):
        return sorted((each.checkpoint.run for each in self.transcripts.values()), key=lambda run: run.started_at)

    def started(self, agent):
        return [run for run in self.runs if run.agent == agent.name and run.status != "skipped"]

    def by_day(self, agent):
        """The runs that count toward each day's limits. A day may have none, if all joined another run's incident."""
        days = {run.started_at.date(): [] for run in self.runs}
        for run in self.started(agent):
            days[run.started_at.date()].append(run)
        return days

    def latest_states(self):
        return {alarm_id(alarm): alarm for alarm in sorted(self.alarms, key=lambda alarm: alarm.time)}


def audit(world, alarms, paid_again, may_repeat) -> Audit:
    marks = [item for item in _scan(settings().limits_table) if item["pk"]["S"].startswith("firing#")]
    met = {item["pk"]["S"].removeprefix("firing#"): item["run_id"]["S"] for item in marks}
    facts = Facts(world, stored.load(), alarms, transcripts(), all_incidents(), met, paid_again, may_repeat)
    return Audit(facts.runs, [f"{rule.__name__}: {breach}" for rule in INVARIANTS for breach in rule(facts)])


def transcripts():
    """By a scan, so that a run is seen even if it stands in no list."""
    run_ids = [item["pk"]["S"] for item in _scan(settings().runs_table) if item["sk"]["S"] == "run"]
    return {run_id: read_transcript(run_id) for run_id in run_ids}


def all_incidents():
    keys = (item["pk"]["S"].partition("incident#")[2] for item in _scan(settings().runs_table))
    return list({incident.id: incident for incident in map(incidents.load, filter(None, keys))}.values())


def _scan(table):
    pages = aws.client("dynamodb").get_paginator("scan").paginate(TableName=table)
    return [item for page in pages for item in page["Items"]]


def every_firing_has_one_run(facts):
    expected = [
        digest(agent.name, key, f"{alarm.time.timestamp():.6f}")
        for key, alarm in facts.latest_states().items()
        if alarm.state == "firing" and alarm.entity != MUTED
        for agent, _ in woken_by(alarm, facts.catalog)
    ]
    for run in facts.runs:
        handoffs = facts.catalog.agent(run.agent).handoffs if run.finding else ()
        expected += [digest("handoff", run.id, each.agent) for each in handoffs if each.verdict == run.finding.verdict]
    yield from (f"{firing} has none" for firing in expected if facts.met.get(firing) not in facts.transcripts)

    firings_of = Counter(facts.met.values())
    for run in facts.runs:
        if firings_of[run.id] != 1 + run.held:
            yield f"{run.id} counts {run.held} held, and {firings_of[run.id]} firings met it"
    causes = Counter(
        (run.agent, run.alarm, run.alarm_at, run.parent_id, facts.transcripts[run.id].checkpoint.state.spec.focus.until)
        for run in facts.runs
        if run.started_by in ("alarm", "schedule")
    )
    yield from (f"{cause} has {count}" for cause, count in causes.items() if count > 1)


def every_run_has_ended(facts):
    for run in facts.runs:
        if run.status == "running" or not facts.transcripts[run.id].checkpoint.state.settled:
            yield f"{run.id} is {run.status}, and not settled"
        # Only a fault that outlasts its retries, or the model, may fail a run.
        if run.error and "kept failing" in run.error and "Injected" not in run.error:
            yield f"{run.id} failed of itself: {run.error}"
    yield from (f"a model would refuse a request: {refusal}" for refusal in facts.world.model.refusals)


def each_finding_exists_once(facts):
    day = Focus(
        entities=("*",), until=now() + timedelta(hours=1), window=now() - facts.runs[0].started_at + timedelta(hours=2)
    )
    on_timelines = [event.message for event in read_pushed(day).events if event.type == "finding"]
    for run in filter(lambda run: run.finding, facts.runs):
        if (count := sum(run.finding.headline in message for message in on_timelines)) != 1:
            yield f"the finding of {run.id} is on its timeline {count} times"
        if run.finding.note not in facts.transcripts[run.id].steps[-1].reply.model_dump_json():
            yield f"the finding of {run.id} is not that of its stored reply"


def people_are_told(facts):
    copies = Counter(request.headers["webhook-id"] for request in facts.world.hook.requests)
    for run in facts.runs:
        states = [each.state for each in run.deliveries if each.destination == "hook"]
        if states != ["sent"] * min(copies[run.id], 1) or (states and not run.is_news):
            yield f"{run.id} is {run.status}, was sent {copies[run.id]} times and shows {states}"
        if copies[run.id] > 1 and run.id not in facts.may_repeat:
            yield f"{copies[run.id]} times of {run.id}"
    for incident in facts.incidents:
        has_news = any(facts.transcripts[run_id].checkpoint.run.is_news for run_id in incident.run_ids)
        was_muted = all(alarm.entity == MUTED for alarm in incident.alarms) and incident.status == "recovered"
        if (has_news or incident.waiting_for in LIMITS) and not was_muted and "hook" not in incident.notified:
            yield f"nobody was told of {incident.id}"
    announced = Counter((run.agent, run.started_at.date()) for run in facts.runs if run.announces_limit)
    yield from (f"{count} times of the limit of {agent}" for agent, count in announced.items() if count > 1)


def no_limit_was_passed(facts):
    for agent in facts.catalog.agents:
        for day, started in facts.by_day(agent).items():
            if len(started) > daily_cap(agent):
                yield f"{agent.name} made {len(started)} runs on {day}"
            # Each was admitted with room for its estimate, beside the estimate or the cost of those before it.
            if sum(min(_cost(run), ESTIMATE_USD) for run in started) > agent.daily_budget_usd:
                yield f"{agent.name} passed its budget on {day}"
        if agent.trigger and (trigger := facts.catalog.trigger(agent.trigger)).alarms:
            yield from _cooldown_breaches(facts.started(agent), trigger)
    for run in facts.runs:
        replies = len(facts.transcripts[run.id].steps)
        if run.rounds > run.max_rounds or (replies > run.max_rounds + 2 and run.started_by != "continue"):
            yield f"{run.id} took {run.rounds} rounds and {replies} replies"
        if len(run.chain) > 3 and run.status != "skipped":
            yield f"{run.id} follows {len(run.chain)} handoffs"


def _cooldown_breaches(started, trigger):
    woken = [run for run in started if run.is_woken_by_alarm]
    singles = [run for run in woken if run.started_by == "alarm"]
    for runs in ([run for run in woken if run.entity == name] for name in {run.entity for run in woken}):
        for earlier, later in pairwise(runs):
            if later.started_at - earlier.started_at < trigger.cooldown:
                yield f"{later.id} began in the cooldown of {earlier.id}"
    for earlier, later in zip(singles, singles[trigger.storm_after or len(singles) :], strict=False):
        if later.started_at - earlier.started_at < trigger.cooldown:
            yield f"{later.id} should have joined a storm"


def budgets_settle_exactly(facts):
    for agent in facts.catalog.agents:
        for date, started in facts.by_day(agent).items():
            day, cost = limits.read_day(date, agent.name), sum(map(_cost, started))
            if day.runs != len(started) or day.reserved_usd or abs(day.committed_usd - cost) > _CENT_FRACTION:
                yield f"{agent.name} made {len(started)} runs for ${cost}, and its day says {day}"
    for run in facts.runs:
        transcript = facts.transcripts[run.id]
        taken_over = len(facts.transcripts[run.parent_id].steps) if run.started_by == "continue" else 0
        paid = sum(
            step.reply.usage.input_tokens for step in transcript.steps[taken_over : transcript.checkpoint.state.step]
        )
        if run.usage.input_tokens != paid:
            yield f"{run.id} shows {run.usage.input_tokens} tokens, and its replies {paid}"


def _cost(run):
    return ESTIMATE_USD if run.cost_usd is None else run.cost_usd


def no_stored_reply_is_paid_for_again(facts):
    yield from facts.paid_again


def no_writing_call_is_repeated(facts):
    tickets = Counter(arguments["title"] for name, arguments in facts.world.mcp.calls if name == "create_ticket")
    yield from (f"ticket {title} was opened {count} times" for title, count in tickets.items() if count > 1)


def no_alarm_is_lost(facts):
    for key, alarm in facts.latest_states().items():
        agents = [agent for agent, _ in woken_by(alarm, facts.catalog)] if alarm.state == "firing" else []
        homes = [incident for incident in facts.incidents if any(each.id == key for each in incident.firing)]
        if agents and [incident.status for incident in homes] != ["open"]:
            yield f"{alarm.name} fires in {[(incident.id, incident.status) for incident in homes]}"
            continue
        for agent in agents:
            if not (agent.name in homes[0].waiting or _is_covered(homes[0], agent, facts)):
                yield f"{agent.name} has no run for {alarm.name} in {homes[0].id}, and none is waiting"


def _is_covered(incident, agent, facts):
    """By a run that did not fail, and that began since the incident last had no firing alarm."""
    run_id = incident.assignments[agent.name].run_id if agent.name in incident.assignments else None
    run = facts.transcripts[run_id].checkpoint.run if run_id else None
    if not run or run.status in ("failed", "skipped"):
        return False
    return run.started_at >= incident.fired_at


def every_wait_ends(facts):
    """The episode has let days pass."""
    yield from (f"{each.id} waits for {each.waiting_for}" for each in facts.incidents if each.waiting_for)


def no_incident_is_recovered_while_an_alarm_fires(facts):
    latest = facts.latest_states()
    for incident in facts.incidents:
        for alarm in incident.alarms:
            # An alarm that fires again hours later has a new incident, and the old one is history.
            is_current = incidents.load(incidents.find_alarm(alarm.id).incident_id).id == incident.id
            if alarm.state != (latest[alarm.id].state if is_current else "recovered"):
                yield f"{alarm.name} is {latest[alarm.id].state}, and {alarm.state} in {incident.id}"
        if incident.alarms and (incident.status == "recovered") == bool(incident.firing):
            yield f"{incident.id} is {incident.status}, with {len(incident.firing)} alarms firing"


def no_incident_is_running_for_ever(facts):
    yield from (f"{incident.id} has {incident.assignments}" for incident in facts.incidents if incident.running)


def a_recovery_shows_on_its_runs(facts):
    for incident in facts.incidents:
        for run in (facts.transcripts[run_id].checkpoint.run for run_id in incident.run_ids[-cards.LATEST_RUNS :]):
            if run.finding and bool(run.finding.recovered_at) != bool(incident.recovered_at):
                yield f"{run.id} shows {run.finding.recovered_at}, and its incident {incident.recovered_at}"


INVARIANTS = (
    every_firing_has_one_run,
    every_run_has_ended,
    each_finding_exists_once,
    people_are_told,
    no_limit_was_passed,
    budgets_settle_exactly,
    no_stored_reply_is_paid_for_again,
    no_writing_call_is_repeated,
    no_alarm_is_lost,
    every_wait_ends,
    no_incident_is_recovered_while_an_alarm_fires,
    no_incident_is_running_for_ever,
    a_recovery_shows_on_its_runs,
)
