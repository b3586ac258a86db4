"""The CPU time of each command, route and page, with the usual amount of data and with ten times as much."""

import json
import os
import re
import resource
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from roundsman.web.app import all_routes
from tests.bench.ours import InProcess, event
from tests.bench.products import Setup, log_lines
from tests.support.alarm_payloads import webhook
from tests.support.slack_workspace import listening_without_a_token, signed_mention

USUAL_ENTITIES, USUAL_LINES, USUAL_AGENTS = 10, 2_000, 5
_REPEATS = 3  # The least counts, since other work on the machine only ever adds to it.
_ROUNDSMAN = Path(sys.executable).with_name("roundsman")


class _Stack(InProcess):
    """With a finding for each entity, and `scale` times the usual entities, log lines and agents."""

    def __init__(self, model, scale):
        super().__init__(model, Setup(rounds=6), "builtin")
        self.scale = scale
        self.services = [f"shop-{number}" for number in range(USUAL_ENTITIES * scale)]
        self.lines = log_lines(USUAL_LINES * scale, self.services)

    def catalog(self):
        catalog = super().catalog()
        catalog["agents"] += [{"name": f"spare-{n}", "prompt": "Look. " * 80} for n in range(USUAL_AGENTS * self.scale)]
        return catalog

    def fill(self):
        self.send_alarms(self.services[1:])  # Before the logs, which would only make these runs slow to set up.
        self.stack.wait_idle(300)
        self.send_logs(self.lines)
        self.send_alarms(self.services[:1])
        self.stack.wait_idle()
        self.run_id = self.get("/api/runs?limit=1")["items"][0]["id"]
        for finding in self.get("/api/findings?limit=200")["items"]:
            self.http.post(f"/api/runs/{finding['run_id']}/feedback", json={"correct": True}).raise_for_status()

    def incident(self):
        alarm = event(datetime.now(UTC), self.services[0], "errors is in ALARM") | {"type": "alarm", "name": "errors"}
        return [*(event(line.time, line.service, line.text) for line in self.lines), alarm]


def growth(model):
    timings = []
    for scale in (1, 10):
        with _Stack(model, scale) as stack, TemporaryDirectory() as folder:
            stack.fill()
            timings.append(dict([*_reads(stack), *_commands(stack, Path(folder)), *_writes(stack)]))
    usual, tenfold = timings
    rows = [
        [
            f"`{name}`",
            f"{usual[name] * 1000:,.0f}",
            f"{tenfold[name] * 1000:,.0f}",
            f"{tenfold[name] / usual[name]:.1f}",
        ]
        for name in usual
    ]
    return ["Command, route or page", "Usual, ms", "Tenfold, ms", "Ratio"], rows


def _reads(stack):
    [incident] = stack.get("/api/incidents?limit=1")["items"]
    parts = {"run_id": stack.run_id, "incident_id": incident["id"], "section": "agents", "name": "looker"}
    for route in all_routes():
        if route.method == "GET" and not route.path.startswith("/sign-"):  # Those need an identity provider.
            path = re.sub(
                r"<(\w+)>", lambda part: parts[part[1]], route.path.replace("static/<name>", "static/icon.svg")
            )
            query = {"entity": stack.services[0]} if path.endswith(("/timeline", "/brief")) else {}
            yield f"GET {route.path}", min(_request(stack, "GET", path, params=query) for _ in range(_REPEATS))


def _writes(stack):
    """Each includes the run that it starts, if any. The console's forms call the same functions."""
    run, lines = f"/api/runs/{stack.run_id}", stack.incident()[:-1]
    last_week = [line | {"time": str(datetime.fromisoformat(line["time"]) - timedelta(days=7))} for line in lines]
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    for method, path, body in [
        ("POST", "/api/events", last_week),
        ("POST", "/api/alerts", webhook(starts_at=datetime.now(UTC).isoformat(), service="new")),
        ("POST", "/api/runs", {"agent": "looker", "entity": stack.services[0]}),
        ("POST", f"{run}/rerun", {}),
        ("POST", f"{run}/ask", {"question": "Why?"}),
        ("POST", f"{run}/handled", {"handled": True}),
        ("POST", f"{run}/feedback", {"correct": False, "note": "A bad index"}),
        ("DELETE", f"/api/memories/{stack.run_id}", None),
        ("DELETE", f"{run}/feedback", None),
        ("POST", "/api/catalog", stack.catalog()),
        ("POST", "/api/catalog/agents", {"name": "new", "prompt": "Look."}),
        ("PATCH", "/api/catalog/agents/new", {"prompt": "Look again."}),
        ("DELETE", "/api/catalog/agents/new", None),
        ("POST", "/api/tokens", {"name": "new", "scopes": ["read"]}),
        ("DELETE", "/api/tokens/new", None),
        ("POST", "/api/sign-in-links", {}),
        ("POST", "/mcp", call),
    ]:
        yield f"{method} {path.replace(stack.run_id, '<run_id>')}", _request(stack, method, path, json=body)
    with listening_without_a_token():
        yield "POST /api/slack", _request(stack, "POST", "/api/slack", **signed_mention("1.1"))


def _commands(stack, folder):
    (folder / "incident.jsonl").write_text("\n".join(map(json.dumps, stack.incident())))
    (folder / "catalog.yaml").write_text(yaml.safe_dump(stack.catalog()))
    environment = os.environ | {"ROUNDSMAN_URL": stack.stack.url, "ROUNDSMAN_TOKEN": stack.token}
    incident_id = stack.get(f"/api/runs/{stack.run_id}")["incident_id"]
    for command in [
        "--help",
        "demo --exit",
        "brief incident.jsonl",
        "investigate incident.jsonl",
        "catalog check catalog.yaml",
        "catalog apply catalog.yaml",
        "catalog export",
        "runs",
        "findings",
        "report",
        "rate RUN wrong",
        "memories",
        "eval --past 30d --model builtin",
        "postmortem INCIDENT",
        "show RUN",
        "rerun RUN",
        "ask RUN Why?",
        f"run looker {stack.services[0]}",
        "doctor --no-send",
        "tokens list",
        "sign-in",
    ]:
        arguments = command.replace("RUN", stack.run_id).replace("INCIDENT", incident_id).split()
        began = _cpu_seconds()
        done = subprocess.run([_ROUNDSMAN, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
        assert not done.returncode, f"{command}: {done.stdout}{done.stderr}"
        yield f"roundsman {command}", _cpu_seconds() - began


def _request(stack, method, path, **request):
    began = _cpu_seconds()
    response = stack.http.request(method, path, **request)
    stack.stack.wait_idle()
    assert response.status_code < 400, f"{method} {path}: {response.text}"
    return _cpu_seconds() - began


def _cpu_seconds():
    """Of the stack and its client, which are this process, and of the commands that have ended."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
