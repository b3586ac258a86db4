"""One fresh stack: waves of firings and people's doings under faults, then calm, then the audit."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial

import pytest
from botocore.exceptions import ClientError

from roundsman import aws
from roundsman.catalog import stored
from roundsman.domain.values import now
from roundsman.errors import ConflictError
from roundsman.runs import manual, records
from roundsman.runs.loop import model_call
from roundsman.settings import settings
from roundsman.sources.alerts import read_alerts
from roundsman.sources.pushed import push
from roundsman.store import incidents
from roundsman_cli.local.stack import LocalStack
from tests.chaos.audit import Audit, audit
from tests.chaos.saboteur import Crash, InjectedError, Saboteur
from tests.support.alarm_payloads import StateChange, metric
from tests.support.clock import early_tomorrow
from tests.support.scripted_model import conclude, turn
from tests.support.system import callers_of_a_broken_database

_SERVICES = 6
_MINUTES_TO_MIDNIGHT = 23 * 60
LATE_SHARE = 0.2
_RESENDS = 20
_CALM_TICKS = 30


def play(world, seed, crashed_at, waves=5) -> Audit:
    world.reset(random.Random(f"world {seed}"))
    saboteur = Saboteur(random.Random(f"faults {seed}"), world.injected, crashed_at)
    with (
        pytest.MonkeyPatch.context() as patch,
        early_tomorrow() as clock,
        LocalStack(ticking=False, pace=0.001) as stack,
    ):
        patch.setattr(model_call, "ask", saboteur.watching(model_call.ask))
        traffic = _Traffic(stack, random.Random(f"traffic {seed}"), world.injected)
        clock.advance(minutes=traffic.dice.choice([0, _MINUTES_TO_MIDNIGHT - 8]))
        stored.apply(world.catalog(), replace=True)
        traffic.break_the_database()
        stack.around_aws, stack.around_invoke = saboteur.around_aws, saboteur.around_invoke
        for _ in range(waves):
            traffic.wave()
            clock.advance(minutes=traffic.dice.choice([0, 1, 3, 6]))
        traffic.send_the_late()
        stack.wait_idle(120)

        saboteur.active = False
        world.model.script(turn("It has passed.", conclude(outcome="no_op")))
        for number in range(_CALM_TICKS):
            saboteur.wait_for_stragglers()
            stack.wait_idle(120)
            if not (records.list_unsettled() or incidents.queue()):
                break
            clock.advance(minutes=10 if number < 3 else 12 * 60)  # What a limit keeps waiting needs another day.
            stack.tick(now())
        stack.wait_idle(120)
        return audit(world, traffic.sent, saboteur.paid_again, saboteur.troubled_deliveries)


class _Traffic:
    def __init__(self, stack, dice, injected):
        self.dice = dice
        self.sent = []
        """Each change of an alarm's state, once."""
        self._stack, self._injected = stack, injected
        self._late = []

    def wave(self):
        dice = self.dice
        count = 9 if dice.random() < 0.15 else dice.randint(1, 3)  # Nine make a storm.
        events = [event for _ in range(count) for event in self._deliveries()]
        jobs = [partial(self._stack.invoke, "DispatchFunction", event) for event in events]
        jobs += [partial(self._stack.tick, now() - timedelta(minutes=late)) for late in dice.sample([0, 0, 1, 11], 2)]
        dice.shuffle(jobs)
        doings = [self._cancel, self._abort, self._rerun, self._continue]
        jobs += [partial(doing, dice.random()) for doing in doings if dice.random() < 0.4]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(_until_it_works, jobs))
        with suppress(TimeoutError):  # Most waves meet runs that are still under way.
            self._stack.wait_idle(dice.choice([0, 0.1, 0.3, 1]))

    def break_the_database(self):
        """Some services call it, so that their alarms share a cause for as long as its errors are recent."""
        callers = [f"svc-{n}" for n in range(self.dice.choice([0, 3, _SERVICES]))]
        push(callers_of_a_broken_database(callers))

    def send_the_late(self):
        for event in self._late:
            _until_it_works(partial(self._stack.invoke, "DispatchFunction", event))

    def _deliveries(self):
        """One change of state, by one to three routes. Some copies are kept back until the last wave has passed."""
        dice, service = self.dice, f"svc-{self.dice.randrange(_SERVICES)}"
        new, old = dice.choices([("ALARM", "OK"), ("OK", "ALARM")], [3, 1])[0]
        name = f"shop-{service}-{dice.choice(['errors', 'latency'])}"
        if self.sent and dice.random() < 0.4:  # A recent one recovers or relapses.
            last = dice.choice(self.sent[-3:])
            name, service = last.name, last.entity
            new, old = ("OK", "ALARM") if last.state == "firing" else ("ALARM", "OK")
        change = StateChange(
            name=name,
            metrics=[metric("AWS/Lambda", "Errors", FunctionName=service)],
            new=new,
            old=old,
            time=now() + timedelta(milliseconds=len(self.sent)),
        )
        self.sent += read_alerts(change.eventbridge(), [])
        copies = dice.choices(change.every_route(), k=dice.choice([1, 1, 2, 3]))
        self._injected["repeated delivery"] += len(copies) - 1
        if dice.random() < LATE_SHARE:
            self._injected["late delivery"] += 1
            self._late.append(copies.pop())
        return copies

    def _cancel(self, draw):
        if run := _one("running", draw):
            manual.cancel(run.id)
            self._injected["cancel"] += 1

    def _abort(self, draw):
        if run := _one("running", draw):
            arn = settings().state_machine_arn.replace(":stateMachine:", ":execution:")
            with suppress(ClientError):  # Its execution may not have begun.
                aws.client("stepfunctions").stop_execution(executionArn=f"{arn}:{run.id}-1")
                self._injected["aborted execution"] += 1

    def _rerun(self, draw):
        if run := _one("failed", draw):
            manual.rerun(run.id)

    def _continue(self, draw):
        if run := _one("exhausted", draw):
            manual.continue_run(run.id)


def _one(status, draw):
    runs = records.list_runs(status=status).items
    return runs[int(draw * len(runs))] if runs else None


def _until_it_works(job):
    """As EventBridge, a replay of dead letters and a person all do. Any error that was not injected is raised."""
    for _ in range(_RESENDS):
        try:
            with suppress(ConflictError):  # The run ended first.
                job()
            return
        except (Crash, InjectedError):
            pass
        except ClientError as error:
            if error.response["Error"].get("Message") != "Injected.":
                raise
    raise TimeoutError(f"{job} failed {_RESENDS} times.")
