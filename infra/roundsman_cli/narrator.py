"""Shows rounds in the terminal as they happen."""

import json
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from rich.console import Console

from roundsman.domain.values import shorten
from roundsman.models.conversation import Reply
from roundsman.runs.run import Run
from roundsman_cli.client import Client
from roundsman_cli.terminal import say, strip_controls

# Poll fast at first, since the built-in analyst finishes quickly, then back off to spare a deployed stack.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.03, 1.0
_WIDTH = 100
_CLOSING_CALLS = {"reminder": "reminder", "final": "final call"}


class Narrator:
    def __init__(self, client: Client, console: Console) -> None:
        self._client, self._console = client, console
        self._printed: Counter[str] = Counter()
        self._model_errors: dict[str, str | None] = {}
        self._ended: set[str] = set()

    def follow(self, run_id: str) -> Run:
        """Print a run's progress until it ends."""
        self._repeat(lambda: self._catch_up(run_id))
        return Run.model_validate(self._client.get("runs", run_id))

    def follow_all(self, is_over: Callable[[], bool]) -> list[Run]:
        """The runs that have ended since the last call, oldest first."""
        known, runs = set(self._ended), list[Run]()

        def catch_up_with_all() -> bool:
            was_over = is_over()
            runs[:] = [run for run in self._all_runs() if run.id not in known]
            for run in runs:
                if run.status == "skipped":  # It has no steps to fetch.
                    self._ended.add(run.id)
                elif run.id not in self._ended:
                    self._catch_up(run.id)
            return was_over

        self._repeat(catch_up_with_all)
        return runs

    def _repeat(self, is_done: Callable[[], bool]) -> None:
        pause = _FIRST_PAUSE
        with self._console.status("Waiting for the agent"):
            while not is_done():
                time.sleep(pause)
                pause = min(pause * 1.15, _LONGEST_PAUSE)

    def _all_runs(self) -> list[Run]:
        return [Run.model_validate(item) for item in self._client.get_all("runs")][::-1]

    def _catch_up(self, run_id: str) -> bool:
        """Print a run's new steps. True if it has ended."""
        transcript = self._client.get("runs", run_id, "transcript")
        run = Run.model_validate(transcript["run"])
        progress = _progress_lines(run, transcript)
        for stage, summary in progress[self._printed[run_id] :]:
            say(
                f"{run.agent}  {stage:<10}  {shorten(' '.join(strip_controls(summary).split()), _WIDTH)}",
                "dim",
                self._console,
            )
        self._printed[run_id] = len(progress)
        if run.model_error and run.model_error != self._model_errors.get(run_id):
            say(f"{run.agent}  {'retrying':<10}  {run.model_error}", "yellow", self._console)
        self._model_errors[run_id] = run.model_error
        if run.status != "running":
            self._ended.add(run_id)
        return run_id in self._ended


def _progress_lines(run: Run, transcript: dict[str, Any]) -> list[tuple[str, str]]:
    if not (brief := transcript["brief"]):
        return []
    suspects = ", ".join(suspect["entity"] for suspect in brief["suspects"][:3])
    progress = [
        ("brief", f"{len(brief['lines'])} lines; " + (f"suspects: {suspects}" if suspects else "nothing stands out"))
    ]
    if run.is_follow_up:  # The brief and the earlier steps were shown with the run that it continues.
        progress = []
    rounds = 0
    for step in transcript["steps"][run.inherited_steps :]:
        rounds += step["call"] == "round"
        stage = _CLOSING_CALLS.get(step["call"], f"round {rounds}/{run.max_rounds}")
        progress.append((stage, _summary(Reply.model_validate(step["reply"]))))
    return progress


def _summary(reply: Reply) -> str:
    if reply.stop != "done":
        return reply.stop.replace("_", " ")
    calls = [
        call.name if call.name == "conclude" else f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}"
        for call in reply.calls
    ]
    return ", ".join(calls) or reply.text or "(no text)"
