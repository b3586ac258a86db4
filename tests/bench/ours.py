"""Roundsman, as `roundsman up` serves it and as Lambda would run it."""

import os
import signal
import sys
from datetime import UTC, datetime
from unittest.mock import patch

import yaml

from roundsman.catalog import stored
from roundsman.web.auth import tokens
from roundsman_cli.local.stack import LocalStack
from tests.bench.products import MODEL, PROMPT, Product, free_port, wait_until
from tests.bench.sandboxes import Sandboxes
from tests.support import storms
from tests.support.scripted_model import call, conclude

ANTHROPIC, BEDROCK = f"anthropic:{MODEL}", f"bedrock:us.anthropic.{MODEL}"


class Roundsman(Product):
    """`roundsman up`, in a process of its own, with its data on disk."""

    def start(self, folder, undo):
        port, catalog, self._meter = free_port(), folder / "catalog.yaml", folder / "meter"
        catalog.write_text(yaml.safe_dump(self.catalog()))
        options = ["--port", str(port), "--data", folder / "data", "--catalog", catalog, "--model", ANTHROPIC]
        environment = os.environ | self.model.env | {"XDG_CONFIG_HOME": folder, "ROUNDSMAN_TOKEN": self.token}
        self.spawn([sys.executable, "-m", "tests.bench.metered", self._meter, "up", *options], environment, undo)
        return f"http://127.0.0.1:{port}"

    def emulator_seconds(self):
        self._meter.unlink(missing_ok=True)
        self.process.send_signal(signal.SIGUSR1)
        wait_until(lambda: self._meter.exists() and self._meter.read_text(), "the meter")
        return float(self._meter.read_text())

    def send_logs(self, lines):
        self.post("/api/events", [event(line.time, line.service, line.text) for line in lines])

    def send_named_alarms(self, alarms):
        self.post("/api/events", [alarm_event(*each) for each in alarms])

    def has_answered(self, alarms):
        is_accounted_for = len(storms.accounted_for(storms.all_incidents(self.http))) == len(alarms)
        return is_accounted_for and None not in self.newest_runs(len(alarms))

    def newest_runs(self, limit):
        runs = self.get(f"/api/runs?limit={limit}")["items"]
        return [None if run["status"] == "running" else bool(run["finding"]) for run in runs]

    def look_at(self, service):
        return call("timeline", entity=service, window="15m")

    def slow_call(self, seen):
        return call("tools__slow", seconds=1)

    def conclusion(self):
        return conclude(outcome="finding", note="The pool is too small.", headline="The pool is too small")

    def catalog(self):
        servers = [{"name": "tools", "url": self.setup.mcp_url, "tools": ["slow"]}] if self.setup.mcp_url else []
        agent = {"name": "looker", "trigger": "incident", "concludes": True, "prompt": PROMPT}
        limits = {"max_rounds": self.setup.rounds, "daily_cap": 10_000, "daily_budget_usd": 1000}
        trigger = {"name": "incident", "alarms": ["*"], "cooldown": "5m", "storm_after": self.setup.storm_after}
        return {
            "triggers": [trigger],
            "mcp_servers": servers,
            "agents": [agent | limits | {"mcp_servers": [each["name"] for each in servers]}],
        }


class InProcess(Roundsman):
    """The same stack in this process, so that its invocations and AWS requests can be counted."""

    def __init__(self, model, setup, model_name=BEDROCK):
        super().__init__(model, setup)
        self._model_name = model_name

    def start(self, folder, undo):
        undo.enter_context(patch.dict(os.environ, self.model.env))
        self.stack = undo.enter_context(LocalStack(model=self._model_name, ticking=False, pace=0.001))
        stored.apply(self.catalog(), replace=True)
        tokens.issue("benchmark", ["admin"], secret=self.token)
        return self.stack.url


class InSandboxes(InProcess):
    """Each function in a process of its own, with a real boto3 that signs and sends. No emulator runs in those."""

    def start(self, folder, undo):
        url = super().start(folder, undo)
        self.sandboxes = undo.enter_context(Sandboxes())
        self.stack.around_invoke = lambda function, event, call: self.sandboxes.invoke(function, event)
        return url

    def cpu_seconds(self):
        self.stack.wait_idle()
        return sum(seconds for _, seconds in self.sandboxes.invocations)


def event(time, entity, message):
    return {"time": time.isoformat(), "entity": entity, "message": message}


def alarm_event(entity, name):
    return event(datetime.now(UTC), entity, f"{name} is in ALARM") | {"type": "alarm", "name": name}
