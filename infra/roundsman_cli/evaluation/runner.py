"""Runs every case with every candidate. A process holds one stack at a time, so cases run in a pool of processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Literal

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from roundsman.domain.money import dollars_in_all
from roundsman_cli.evaluation.budget import Budget
from roundsman_cli.evaluation.candidates import Candidate
from roundsman_cli.evaluation.cases import Case, Replay
from roundsman_cli.evaluation.results import Scorecard
from roundsman_cli.evaluation.trial import Trial, run_trial
from roundsman_cli.terminal import err

_worker_budget: Budget  # Shared memory can be handed to a process only when it starts.


@dataclass(frozen=True)
class Evaluation:
    scorecards: list[Scorecard]
    stopped: Literal["spending_limit", "interrupted"] | None


def evaluate(cases: Sequence[Case], candidates: Sequence[Candidate], *, limit_usd: float, jobs: int) -> Evaluation:
    """Returns what has finished if the limit is reached, or on Ctrl+C."""
    context = multiprocessing.get_context("spawn")
    budget, scorecards = Budget(limit_usd, context), [Scorecard(candidate) for candidate in candidates]
    pending: dict[Future[Trial], tuple[Case, Scorecard]] = {}
    total = len(cases) * len(candidates)

    def record(future: Future[Trial]) -> None:
        case, scorecard = pending.pop(future)
        scorecard.add(case, future.result())

    with ProcessPoolExecutor(min(jobs, total), context, _start_worker, (budget,)) as pool, _progress_bar() as progress:
        bar = progress.add_task("", total=total)
        try:
            # Case by case, so that an early stop leaves the candidates comparable.
            for case in cases:
                for scorecard in scorecards:
                    pending[pool.submit(_work, case.replay, scorecard.candidate)] = case, scorecard
            for future in as_completed(list(pending)):
                record(future)
                results = [result for scorecard in scorecards for result in scorecard.by_case.values()]
                costs = [run.cost_usd for scorecard in scorecards for run in scorecard.runs]
                summary = f"{sum(each.correct for each in results)} correct, {dollars_in_all(costs)}"
                progress.update(bar, completed=len(results), description=summary)
        except KeyboardInterrupt:
            budget.cancel()
            for future in list(pending):
                # A worker that was still starting has died of the same Ctrl+C.
                if not future.cancel() and not future.exception():
                    record(future)
            return Evaluation(scorecards, "interrupted")
        finally:
            budget.cancel()
    is_complete = sum(len(scorecard.by_case) for scorecard in scorecards) == total
    return Evaluation(scorecards, None if is_complete else "spending_limit")


def _progress_bar() -> Progress:
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
    return Progress(*columns, console=err, transient=True, disable=not err.is_terminal)


def _start_worker(budget: Budget) -> None:
    global _worker_budget
    _worker_budget = budget
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops it through the budget, so that it cleans up.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """If the command is killed, its workers must not go on calling a model."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(replay: Replay, candidate: Candidate) -> Trial:
    return run_trial(replay, candidate, _worker_budget)
