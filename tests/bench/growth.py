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
from typer.main import get_command

from roundsman.domain.events import Log
from roundsman.sources.pushed import push
from roundsman.web.app import all_routes
from roundsman.web.routing import routes_at
from roundsman_cli.main import app
from tests.bench.ours import InProcess, alarm_event, event
from tests.bench.products import Setup, log_lines
from tests.support.alarm_payloads import webhook
from tests.support.slack_workspace import listening_without_a_token, signed_mention

USUAL_ENTITIES, USUAL_LINES, USUAL_AGENTS = 10, 2_000, 5
USUAL_ALARMS, USUAL_QUESTIONS = 3, 2  # Of the incident whose pages are timed.
# They need a run in another state, an identity provider, a deployed stack, or never end.
_NOT_TIMED = {
    *("up", "cancel", "continue", "replay", "users"),
    *("POST /api/runs/<run_id>/cancel", "POST /api/runs/<run_id>/continue", "DELETE /api/sessions/<name_or_id>"),
}
_WAIT_SECONDS = 600
_REPEATS = 3  # The least counts, since other work on the machine only ever adds to it.
_ROUNDSMAN = Path(sys.executable).with_name("roundsman")


class _Stack(InProcess):
    """With a rated finding for each entity, and `scale` times the usual amount of everything."""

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
        for service in self.services[1:]:  # Before the logs, which would only make these runs slow to set up.
            push([Log(datetime.now(UTC), service, "ERROR out of memory")])  # Or it would be looked up in AWS.
            self.send_alarms([service])
            self.stack.wait_idle(_WAIT_SECONDS)
        self.send_logs(self.lines)
        self.send_named_alarms([(self.services[0], f"errors-{n}") for n in range(USUAL_ALARMS * self.scale)])
        self.stack.wait_idle(_WAIT_SECONDS)
        findings = self.get("/api/findings?limit=200")["items"]
        assert len(findings) == len(self.services)
        self.run_id = findings[0]["run_id"]
        self.incident_id = self.get(f"/api/runs/{self.run_id}")["incident_id"]
        for number in range(USUAL_QUESTIONS * self.scale):
            self.post(f"/api/runs/{self.run_id}/ask", {"question": f"Why, {number}?"})
            self.stack.wait_idle(_WAIT_SECONDS)
        for finding in findings:
            self.http.post(f"/api/runs/{finding['run_id']}/feedback", json={"correct": True}).raise_for_status()

    def incident(self):
        alarm = alarm_event(self.services[0], "errors")
        return [*(event(line.time, line.service, line.text) for line in self.lines), alarm]


def growth(model):
    timings = []
    for scale in (1, 10):
        with _Stack(model, scale) as stack, TemporaryDirectory() as folder:
            stack.fill()
            timings.append(dict([*_reads(stack), *_commands(stack, Path(folder)), *_writes(stack)]))
    usual, tenfold = timings
    assert not (missing := _all_that_can_be_timed() - set(map(_subject, usual))), f"not timed: {missing}"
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


def _all_that_can_be_timed():
    api = {f"{each.method} {each.path}" for each in all_routes() if each.path.startswith(("/api/", "/mcp"))}
    return (api | get_command(app).commands.keys()) - _NOT_TIMED


def _subject(row):
    """The route or the command that a row times."""
    first, second = row.split()[:2]
    return (
        second if first == "roundsman" else next(f"{first} {it.path}" for it in routes_at(second) if it.method == first)
    )


def _reads(stack):
    parts = {"run_id": stack.run_id, "incident_id": stack.incident_id, "section": "agents", "name": "looker"}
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
    incident = f"/api/incidents/{stack.incident_id}"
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
        ("POST", f"{incident}/handled", {"handled": False}),
        ("POST", f"{incident}/mute", {"duration": "1h"}),
        ("DELETE", f"{incident}/mute", None),
        ("POST", "/api/checks/schedules", None),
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
        shown = path.replace(stack.run_id, "<run_id>").replace(stack.incident_id, "<incident_id>")
        yield f"{method} {shown}", _request(stack, method, path, json=body)
    with listening_without_a_token():
        yield "POST /api/slack", _request(stack, "POST", "/api/slack", **signed_mention("1.1"))


def _commands(stack, folder):
    (folder / "incident.jsonl").write_text("\n".join(map(json.dumps, stack.incident())))
    (folder / "cases").mkdir()
    (folder / "cases/a.jsonl").hardlink_to(folder / "incident.jsonl")
    (folder / "cases/answers.json").write_text(json.dumps({"a.jsonl": {"culprit": stack.services[0]}}))
    (folder / "catalog.yaml").write_text(yaml.safe_dump(stack.catalog()))
    environment = os.environ | {"ROUNDSMAN_URL": stack.stack.url, "ROUNDSMAN_TOKEN": stack.token}
    for command in [
        "--help",
        "demo --exit",
        "brief incident.jsonl",
        "investigate incident.jsonl",
        "eval cases --model builtin",
        "catalog check catalog.yaml",
        "catalog apply catalog.yaml",
        "catalog export",
        "runs",
        "findings",
        "incidents",
        "incidents INCIDENT",
        "audit",
        "export RUN",
        "report",
        "memories",
        "forget RUN",
        "rate RUN wrong",
        "eval --past 30d --model builtin",
        "postmortem INCIDENT",
        "show RUN",
        "rerun RUN",
        "ask RUN Why?",
        f"run looker {stack.services[0]}",
        "run looker --question Why?",
        "doctor --no-send",
        "tokens list",
        "sign-in",
    ]:
        arguments = command.replace("RUN", stack.run_id).replace("INCIDENT", stack.incident_id).split()
        began = _cpu_seconds()
        done = subprocess.run([_ROUNDSMAN, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
        stack.stack.wait_idle(_WAIT_SECONDS)
        assert not done.returncode, f"{command}: {done.stdout}{done.stderr}"
        yield f"roundsman {command}", _cpu_seconds() - began


def _request(stack, method, path, **request):
    began = _cpu_seconds()
    response = stack.http.request(method, path, **request)
    stack.stack.wait_idle(_WAIT_SECONDS)
    assert response.status_code < 400, f"{method} {path}: {response.text}"
    return _cpu_seconds() - began


def _cpu_seconds():
    """Of the stack and its client, which are this process, and of the commands that have ended."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
