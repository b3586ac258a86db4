"""What the benchmark asks of either product, and the inputs and the script that both get."""

import os
import random
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from tests.support.scripted_model import turn

MODEL = "claude-sonnet-5-6"
PROMPT = "Find out what is failing."
SERVICES = [f"shop-{letter}" for letter in "abcdefghijkl"]
CAUSE = "connection pool resized from 50 to 2"
# The peer's trigger fires on any line of the last minute. Older ones leave the firing to the alarm.
LOG_LAG = timedelta(seconds=90)
_LOG_SPAN = timedelta(minutes=12)


@dataclass(frozen=True)
class Setup:
    rounds: int
    mcp_url: str | None = None
    """With it, each round but the last makes four 1 s calls to that server, in place of one look at a service."""
    peer_debounces: bool = False
    """The peer's default. Otherwise it runs at its fastest setting."""
    looks_at: tuple[str, ...] = tuple(SERVICES)
    """The services that the model reads, one in each round."""
    storm_after: int | None = None
    """Roundsman's setting, which its starter catalog has. The peer has none like it."""


@dataclass(frozen=True)
class LogLine:
    time: datetime
    service: str
    level: str
    text: str


def log_lines(count, services=SERVICES):
    """Requests to each service. A tenth of the way in, the first logs CAUSE, and from half-way its requests fail."""
    chance, start = random.Random(1), datetime.now(UTC) - LOG_LAG - _LOG_SPAN
    lines = []
    for number in range(count):
        service, level = services[number % len(services)], "INFO"
        path, took = chance.choice(("cart", "orders", "items", "search")), chance.randint(8, 90)
        text = f"GET /{path}/{chance.randint(1, 9999)} 200 in {took}ms request={chance.getrandbits(64):016x}"
        if number == count // 10:
            service, text = services[0], CAUSE
        elif service == services[0] and number > count // 2 and chance.random() < 0.5:
            level, text = "ERROR", f"GET /{path} 503 timed out after {took * 50}ms waiting for the database"
        lines.append(LogLine(start + _LOG_SPAN * number / count, service, level, f"{level} {text}"))
    return lines


class Product(ABC):
    """A product at work for the length of a `with` block, reached over HTTP, with `model` scripted for it."""

    token = "benchmark-token-for-loopback-only-0123456789"

    def __init__(self, model, setup):
        self.model, self.setup = model, setup

    def __enter__(self):
        self.model.reset()
        self.model.respond = self._respond
        with ExitStack() as undo:
            url = self.start(Path(undo.enter_context(TemporaryDirectory())), undo)
            headers = {"Authorization": f"Bearer {self.token}"}
            self.http = undo.enter_context(httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=300))
            wait_until(self._is_up, "the product to start")
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_):
        self._undo.close()

    @abstractmethod
    def start(self, folder, undo):
        """Its address."""

    @abstractmethod
    def send_logs(self, lines): ...

    @abstractmethod
    def send_named_alarms(self, alarms):
        """Each is a service and the alarm's name."""

    @abstractmethod
    def has_answered(self, alarms):
        """Whether a finished run stands for each of these alarms."""

    @abstractmethod
    def newest_runs(self, limit):
        """For each, whether it has ended with a finding, or None while it runs."""

    @abstractmethod
    def look_at(self, service):
        """The model's call for the last 15 minutes of a service."""

    @abstractmethod
    def slow_call(self, seen): ...

    @abstractmethod
    def conclusion(self): ...

    def send_alarms(self, services):
        self.send_named_alarms([(service, "errors") for service in services])

    def investigate(self, services, at_once=None):
        """Send an alarm for each service, `at_once` at a time or all together, and wait for the findings."""
        for start in range(0, len(services), at_once or len(services)):
            self._until_last_round(services[start:][:at_once])
        wait_until(lambda: None not in self.newest_runs(len(services)), "the runs to end", pause=0.2)
        assert self.newest_runs(len(services)) == [True] * len(services), "a run ended without a finding"
        assert not self.model.refusals, self.model.refusals[0]

    def post(self, path, body):
        self.last_post_seconds = self.http.post(path, json=body).raise_for_status().elapsed.total_seconds()

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def spawn(self, command, environment, undo):
        self.process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        undo.callback(self.process.wait)
        undo.callback(self.process.terminate)

    def cpu_seconds(self):
        """Of its process so far, all threads together. Linux only."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def _until_last_round(self, services):
        """Watching the model costs the product nothing, as polling its API would."""
        asked = len(self.model.requests) + len(services) * self.setup.rounds
        self.send_alarms(services)
        wait_until(lambda: len(self.model.requests) >= asked, "every round")

    def _respond(self, seen):
        assert not any(result.failed for result in seen.last_results), seen.last_results[0].text
        if seen.position >= self.setup.rounds - 1:
            return self.conclusion()
        if self.setup.mcp_url:
            return turn(*[self.slow_call(seen)] * 4)
        return self.look_at(self.setup.looks_at[seen.position % len(self.setup.looks_at)])

    def _is_up(self):
        with suppress(httpx2.TransportError):
            return self.http.get("/health").is_success


def wait_until(condition, what, pause=0.02, patience=300):
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {patience} s for {what}.")
        time.sleep(pause)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
