"""The peer, Tares, which does the same job as one Python process over DuckDB."""

import subprocess
import sys
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import yaml

from tests.bench.products import MODEL, PROMPT, Product, free_port
from tests.support.scripted_model import call, conclude

VERSION = "1.51.1"
_ENVIRONMENT = Path(sys.prefix) / f"peer-{VERSION}"


@cache
def _daemon():
    daemon = _ENVIRONMENT / "bin" / "taresd"
    if not daemon.exists():
        subprocess.run([sys.executable, "-m", "venv", _ENVIRONMENT], check=True)
        subprocess.run([_ENVIRONMENT / "bin" / "pip", "install", "-qq", f"tares=={VERSION}"], check=True)
    return daemon


class Peer(Product):
    def start(self, folder, undo):
        port, catalog = free_port(), folder / "catalog.yaml"
        catalog.write_text(yaml.safe_dump(self._catalog()))
        environment = {
            "HOME": folder,
            "TARES_HOME": folder,
            "TARES_DB": folder / "events.duckdb",
            "TARES_CATALOG": catalog,
            "TARES_HOST": "127.0.0.1",
            "TARES_PORT": str(port),
            "TARES_OTLP_GRPC_PORT": "off",
            "TARES_TRACING_ENABLED": "0",
            "TARES_AGENT_DAILY_CAP": "10000",
            "TARES_AGENT_MODEL": MODEL,
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": self.model.key,
            **({} if self.setup.peer_debounces else {"TARES_TRIGGER_DEBOUNCE_SECONDS": "0"}),
        }
        self.spawn([_daemon()], environment, undo)
        return f"http://127.0.0.1:{port}"

    def send_logs(self, lines):
        self.post("/ingest/logs", [_event(line.time, line.service, line.level, line.text) for line in lines])

    def send_named_alarms(self, alarms):
        events = [_event(datetime.now(UTC), service, "ERROR", f"{name} is in ALARM") for service, name in alarms]
        self.post("/ingest/alerts", events)

    def has_answered(self, alarms):
        """Its cooldown is by service, so a service's alarms share a run."""
        return self.newest_runs(len(alarms)) == [True] * len({service for service, _ in alarms})

    def newest_runs(self, limit):
        runs = self.get(f"/api/agents/builtin/looker/runs?limit={limit}")
        return [None if run["status"] == "running" else bool(run["finding"]) for run in runs]

    def look_at(self, service):
        return call("read", selector={"service": service}, window="15m")

    def slow_call(self, seen):
        return call(next(name for name in seen.tools if name.endswith("slow")), seconds=1)

    def conclusion(self):
        return conclude(outcome="finding", summary="The pool is too small.", headline="The pool is too small")

    def _catalog(self):
        labels = [{"name": "service", "field": "service", "primary": True}, {"name": "level", "field": "level"}]
        config = {"text_template": "{msg}", "event_time_field": "ts", "labels": labels}
        condition = {"aggregate": "count", "predicate": "> 0", "window": "1m"}
        servers = [{"name": "tools", "url": self.setup.mcp_url}] if self.setup.mcp_url else []
        agent = {"name": "looker", "trigger": "incident", "enabled": True, "concludes": True, "prompt": PROMPT}
        return {
            "sources": [{"name": name, "connector": "webhook", "config": config} for name in ("alerts", "logs")],
            "triggers": [{"name": "incident", "sources": ["alerts", "logs"], "condition": condition, "cooldown": "5m"}],
            "mcp_servers": servers,
            "agents": [agent | {"max_rounds": self.setup.rounds, "mcp_servers": [each["name"] for each in servers]}],
        }


def _event(time, service, level, text):
    return {"ts": time.isoformat(), "service": service, "level": level, "msg": text}
