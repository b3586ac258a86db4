"""Measures Roundsman, beside its peer where that applies, and prints Markdown. Exits 1 if a target is missed."""

import argparse
import compileall
import sys

import tests.conftest  # noqa: F401  # Before boto3 is imported: it shuts out real credentials, models and metadata.
from roundsman.web.console.templating import compile_templates
from roundsman_cli import files
from tests.bench import against_peer, at_scale, aws_bill, cold_start, growth, report_speed, storm_cost, storms
from tests.bench.figures import HEADINGS, print_table
from tests.support.scripted_model import ScriptedModel

MEASURES = {
    "input-cost": against_peer.input_cost,
    "storm-cost": storm_cost.storm_cost,
    "cpu": against_peer.cpu,
    "crowd": against_peer.crowd,
    "intake": against_peer.intake,
    "first-request": against_peer.first_request,
    "slow-tools": against_peer.slow_tools,
    "cold-start": cold_start.cold_starts,
    "tool-round": at_scale.tool_round,
    "memory": at_scale.memory,
    "storm": storms.storm,
    "report": report_speed.report,
    "aws": aws_bill.figures,
}
TABLES = {"bill": aws_bill.itemised, "growth": growth.growth}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    known = [*MEASURES, *TABLES]
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}; by default, all")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}.")

    for folder in ("functions", "infra", "layers"):  # As a deployed or installed copy is.
        compileall.compile_dir(files.TEMPLATE.parent / folder, quiet=1)
    compile_templates()
    figures = []

    def rows(model):
        for figure in (figure for name in names if name in MEASURES for figure in MEASURES[name](model)):
            figures.append(figure)
            yield figure.cells()

    with ScriptedModel() as model:
        if MEASURES.keys() & names:
            print_table(HEADINGS, rows(model))
        for name in names:
            if name in TABLES:
                print_table(*TABLES[name](model))
    return 0 if all(figure.is_met for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
