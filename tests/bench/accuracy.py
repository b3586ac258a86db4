"""The ranking's accuracy on the labelled incidents, through `roundsman eval`'s harness. See docs/measuring.md.

python -m tests.bench.accuracy ../shared [--sets NAME...] [--forms NAME...] [--misses]

In the `aws` forms, the catalog names each entity's log group and metrics, and without X-Ray also the calls. Metrics are
averaged by the minute, and the stand-ins neither throttle nor take time. Exits 1 if a figure is below its floor.
"""

import argparse
import os
import sys
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from roundsman.domain.events import Log, Span
from roundsman.sources.files.incident import IncidentFile
from roundsman_cli.evaluation.candidates import load_candidate
from roundsman_cli.evaluation.cases import Case, labelled, replay_incident, replay_path
from roundsman_cli.evaluation.runner import evaluate
from roundsman_cli.incidents import read_incident
from tests.bench.served import replay_from_aws

FLOORS = {
    "trainticket": {"given": 22, "no-spans": 18, "aws-traced": 21, "aws": 17},
    "boutique": {"given": 15, "aws-traced": 12, "aws": 9},
    "petshop": {"given": 30, "aws": 13},
    "k8s-load": {"given": 20, "aws": 4},
    "k8s-state": {"given": 77, "aws": 76},
}
"""The fewest cases whose top suspect must be right. A set with no spans is the same with tracing as without."""
CONFIDENT = 0.8


def _without_spans(path, stack):
    kept = (event for event in read_incident([path]).events if not isinstance(event, Span))
    replay_incident(IncidentFile([replace(each, trace_id=None) if isinstance(each, Log) else each for each in kept]))


FORMS = {
    "given": replay_path,
    "no-spans": _without_spans,
    "aws-traced": partial(replay_from_aws, tracing=True),
    "aws": partial(replay_from_aws, tracing=False),
}


def measure(shared, rows):
    """The results for each pair of a data set and a form."""
    cases = [
        Case(f"{data_set} {form} {path.name}", answer, partial(FORMS[form], path))
        for data_set, form in rows
        for path, answer in labelled(shared / "incidents" / data_set)
    ]
    evaluation = evaluate(cases, [load_candidate("builtin")], limit_usd=1, jobs=os.cpu_count())
    if evaluation.stopped:
        sys.exit(f"Stopped early: {evaluation.stopped}.")
    results = defaultdict(list)
    for result in evaluation.scorecards[0].results:
        results[tuple(result.case.split()[:2])].append(result)
    return {row: results[row] for row in rows}


def figures(results):
    confident = [
        suspect.entity == result.culprit
        for result in results
        for suspect in result.suspects
        if (suspect.confidence or 0) >= CONFIDENT
    ]
    return (
        len(results),
        sum(result.is_top_suspect_right for result in results),
        sum(result.correct for result in results),
        sum(not result.suspects for result in results),
        f"{sum(confident)} of {len(confident)}",
    )


def problems(measured):
    for (data_set, form), results in measured.items():
        right, floor = sum(result.is_top_suspect_right for result in results), FLOORS[data_set][form]
        if right < floor:
            yield f"{data_set}, {form}: the top suspect is right in {right} cases, below the floor of {floor}."
        yield from (f"{each.case}: {each.status}. {each.error or ''}" for each in results if each.status != "concluded")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--sets", nargs="+", choices=FLOORS, default=list(FLOORS))
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--misses", action="store_true", help="List each case whose top suspect is wrong.")
    options = parser.parse_args()
    rows = [(data_set, form) for data_set in options.sets for form in FLOORS[data_set] if form in options.forms]
    if not rows:
        parser.error("none of these sets is measured in these forms")
    measured = measure(options.shared, rows)

    for result in (result for results in measured.values() for result in results):
        if options.misses and not result.is_top_suspect_right:
            ranked = [suspect.entity for suspect in result.suspects]
            print(f"missed {result.case}: {result.fault} in {result.culprit}, ranked {ranked}")
    header = ["Set", "Form", "Cases", "Top suspect right", "Finding right", "No suspect", f"Right at {CONFIDENT}+"]
    table = [[*row, *figures(results)] for row, results in measured.items()]
    for cells in (header, ["---"] * len(header), *table):
        print("|", " | ".join(map(str, cells)), "|")
    return "\n".join(problems(measured)) or 0


if __name__ == "__main__":
    sys.exit(main())
