"""`roundsman eval`: how often the cause of labelled incidents is found, in how many rounds, and at what cost."""

import os
import signal
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from roundsman.domain.money import dollars
from roundsman.errors import UserError
from roundsman_cli.client import Client
from roundsman_cli.discovery import connect
from roundsman_cli.options import AsJson, Stack, Url
from roundsman_cli.terminal import err, print_json, say

if TYPE_CHECKING:
    from roundsman_cli.evaluation.candidates import Candidate
    from roundsman_cli.evaluation.runner import Evaluation

app = typer.Typer()

DEFAULT_LIMIT_USD = 5.0
DEFAULT_JOBS = min(4, os.cpu_count() or 1)  # More would meet a new account's rate limit for a model.
_INTERRUPTED = 130


@app.command("eval")
def evaluate_incidents(
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[DIR]...", help="Incident files with an answers.json.")
    ] = None,
    past: Annotated[
        str | None,
        typer.Option(metavar="30d", help="In place of folders: a stack's rated incidents since this long ago."),
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", help="The model for every agent. Give two to compare them on folders."),
    ] = None,
    catalogs: Annotated[
        list[Path] | None,
        typer.Option(
            "--catalog", help="In place of the starter; give two to compare them. With --past, changes to try."
        ),
    ] = None,
    max_cost: Annotated[float, typer.Option(help="Stop after spending this many US dollars.")] = DEFAULT_LIMIT_USD,
    jobs: Annotated[int, typer.Option(min=1, max=32, help="How many incidents to run at once.")] = DEFAULT_JOBS,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --past, accept the estimated cost unasked.")] = False,
    as_json: AsJson = False,
    url: Url = None,
    stack: Stack = None,
) -> None:
    """Measure accuracy, rounds and cost on labelled incidents, or on a stack's rated ones. Nothing is delivered."""
    from roundsman_cli.evaluation.candidates import checked_model

    if not max_cost > 0:
        raise UserError("--max-cost must be more than 0.")
    if bool(folders) == (past is not None):
        raise UserError("Give either folders of labelled incidents, or --past with a duration such as 30d.")
    pairs = list(product(map(checked_model, models or (None,)), catalogs or (None,)))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if past is None:
        return _evaluate_folders(folders or [], pairs, max_cost, jobs, as_json)
    if len(pairs) > 1:
        raise UserError("--past compares with what the stack found, so give at most one --model and one --catalog.")
    since = _start_of(past)
    return _evaluate_past(connect(url, stack), since, *pairs[0], max_cost, jobs, yes=yes, as_json=as_json)


def _evaluate_folders(
    folders: Sequence[Path], pairs: Sequence[tuple[str | None, Path | None]], max_cost: float, jobs: int, as_json: bool
) -> None:
    from roundsman_cli.evaluation.candidates import load_candidate
    from roundsman_cli.evaluation.cases import read_cases
    from roundsman_cli.evaluation.report import show_report
    from roundsman_cli.evaluation.runner import evaluate

    if len(pairs) > 2:
        raise UserError("Compare either two models or two catalogs at a time.")
    cases, candidates = read_cases(folders), [load_candidate(*pair) for pair in pairs]
    _warn_of_live_systems(candidates)

    evaluation = evaluate(cases, candidates, limit_usd=max_cost, jobs=jobs)
    scorecards = evaluation.scorecards
    if as_json:
        first, *others = (scorecard.as_json() for scorecard in scorecards)
        print_json(first | {"stopped": evaluation.stopped, "compared_with": others[0] if others else None})
    else:
        show_report(scorecards)

    _exit_if_stopped(evaluation, len(cases), max_cost)
    if errors := [result.error for result in scorecards[0].results if result.status == "unreadable"]:
        raise UserError("\n".join(["These incidents could not be read, and count as misses:", *map(str, errors)]))


def _evaluate_past(
    client: Client,
    since: str,
    model: str | None,
    catalog: Path | None,
    max_cost: float,
    jobs: int,
    *,
    yes: bool,
    as_json: bool,
) -> None:
    from roundsman_cli.evaluation.past.comparison import compare
    from roundsman_cli.evaluation.past.plan import plan_replays
    from roundsman_cli.evaluation.past.report import show_comparison, show_plan
    from roundsman_cli.evaluation.runner import evaluate

    with TemporaryDirectory(prefix="roundsman-") as folder:
        with err.status("Downloading the rated incidents"):
            plan = plan_replays(client, since, model, catalog, Path(folder))
        show_plan(plan, max_cost)
        if not plan.cases:
            none = (
                "None of the rated incidents can be replayed" if plan.left_out else f"No finding since {since} is rated"
            )
            raise UserError(f"{none}. Mark findings as right or wrong, or look further back with --past.")
        _warn_of_live_systems([plan.candidate])
        if not yes and plan.estimate_usd != 0:
            _ask_to_go_on()
        evaluation = evaluate([each.case for each in plan.cases], [plan.candidate], limit_usd=max_cost, jobs=jobs)

    [scorecard] = evaluation.scorecards
    comparison = compare(plan, scorecard)
    if as_json:
        costs = {"estimate_usd": plan.estimate_usd, "cost_usd": scorecard.cost_usd}
        left_out = [each.model_dump() for each in plan.left_out]
        print_json(costs | comparison.as_json() | {"left_out": left_out, "stopped": evaluation.stopped})
    else:
        show_comparison(comparison)

    _exit_if_stopped(evaluation, len(plan.cases), max_cost)
    if failed := comparison.failed:
        raise UserError(f"{len(failed)} of {len(plan.cases)} replays failed, and are not scored. {failed[0].reason}")


def _start_of(past: str) -> str:
    """As a fixed time, so that every page of a list has the same period."""
    from roundsman.domain.period import format_time, parse_period

    try:
        start = parse_period(past, None).since
    except UserError as error:
        raise UserError(str(error).replace("`since`", "--past", 1)) from None
    if not start:
        raise UserError("--past needs a duration, such as 30d.")
    return format_time(start.replace(microsecond=0))


def _ask_to_go_on() -> None:
    """Typer's own prompt writes to standard output, which --json must keep clean."""
    err.print("Go on? [y/N] ", end="")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UserError("Nothing was replayed. Answer y to go on, or pass --yes in a script.")


def _warn_of_live_systems(candidates: Sequence["Candidate"]) -> None:
    if unused := sorted({name for candidate in candidates for name in candidate.unused}):
        say(f"Live systems are not read in an evaluation: {', '.join(unused)}.", "yellow", err)


def _exit_if_stopped(evaluation: "Evaluation", cases: int, max_cost: float) -> None:
    finished = f"{min(len(scorecard.results) for scorecard in evaluation.scorecards)} of {cases} cases"
    if evaluation.stopped == "interrupted":
        say(f"Interrupted after {finished}.", "yellow", err)
        raise typer.Exit(_INTERRUPTED)
    if evaluation.stopped:
        raise UserError(
            f"The spending limit of {dollars(max_cost)} was reached after {finished}. Raise it with --max-cost."
        )
