"""The real command, in a process of its own and a folder that is not the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.fixtures import model
from tests.support.system import alarm, logs, write_events

__all__ = ["model"]

COMMAND = Path(sys.executable).with_name("roundsman")


class Shell:
    def __init__(self, folder):
        self.folder = folder
        self.env = {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder), "COLUMNS": "160", "ROUNDSMAN_DEBUG": ""}
        self._started = []

    def _options(self):
        return {"cwd": self.folder, "env": os.environ | self.env, "text": True, "stdout": subprocess.PIPE}

    def run(self, *words, input=None):
        done = subprocess.run([COMMAND, *words], input=input, stderr=subprocess.PIPE, timeout=90, **self._options())
        assert "Traceback" not in done.stderr
        return done

    def ok(self, *words):
        done = self.run(*words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def refused(self, *words):
        done = self.run(*words)
        assert done.returncode == 1
        return done.stderr

    def start(self, *words):
        self._started.append(subprocess.Popen([COMMAND, *words], **self._options()))
        return self._started[-1]

    def up(self, *words):
        """A running `roundsman up`, and its address."""
        process = self.start("up", "--port", "0", *words)
        link = next(line for line in process.stdout if "Sign in" in line)
        return process, re.search(r"http://[\d.:]+", link)[0]

    def close(self):
        for process in self._started:
            process.kill()
            process.communicate()


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "incident.jsonl").write_bytes(write_events([*logs(), alarm()]))
    running = Shell(tmp_path)
    yield running
    running.close()
