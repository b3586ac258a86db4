"""The long campaign: python -m tests.chaos --runs 1000 --seed 1"""

import argparse
import sys
import time
from collections import Counter
from itertools import count

import tests.conftest  # noqa: F401  Shuts out real credentials, before boto3 is imported.
from tests.chaos import episode, kills
from tests.chaos.world import world

_RUNS_A_KILL = 50


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="See docs/architecture.md.")
    parser.add_argument("--runs", type=int, default=1000, help="Runs to start at least. Skipped ones do not count.")
    parser.add_argument("--seed", type=int, default=1, help="Of the first episode. Each next one adds 1.")
    arguments = parser.parse_args()

    began, runs, breaches, crashed_at = time.monotonic(), [], [], {}

    def take(name, audit):
        runs.extend(audit.runs)
        breaches.extend(audit.breaches)
        print(f"{name}: {len(audit.runs)} runs", *audit.breaches, sep="\n  BREACH ", flush=True)

    with world() as around:
        for seed in count(arguments.seed):
            if sum(run.status != "skipped" for run in runs) >= arguments.runs:
                break
            take(f"seed {seed}", episode.play(around, seed, crashed_at))
        take("kill -9", kills.play(around, arguments.seed, max(1, arguments.runs // _RUNS_A_KILL)))

    _table("Faults", around.injected)
    _table("Endings", Counter(run.reason or run.outcome or run.status for run in runs))
    _table("Started by", Counter(run.started_by for run in runs))
    _table(
        "Of the 2 crashes, before and after, each place that writes had",
        {" > ".join(place): len(had) for place, had in crashed_at.items()},
    )
    print(f"\n{len(runs)} runs in {time.monotonic() - began:.0f} s: {len(breaches)} breaches")
    return bool(breaches)


def _table(title, counts):
    print(f"\n{title}", *(f"{number:7} {name}" for name, number in sorted(counts.items())), sep="\n")


if __name__ == "__main__":
    sys.exit(main())
