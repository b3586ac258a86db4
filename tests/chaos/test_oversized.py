"""The limits of docs/costs.md, under a cap on memory."""

import json
import subprocess
import sys

import pytest

from roundsman_cli import files
from roundsman_cli.local.template import Template
from tests.chaos.oversized import PAST, WITHIN

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces RLIMIT_AS.")


def under_the_memory_of(function, *cases):
    megabytes = Template(files.TEMPLATE).get(function, "MemorySize")
    command = [sys.executable, "-m", "tests.chaos.oversized", str(megabytes), *cases]
    return json.loads(subprocess.run(command, cwd=files.TEMPLATE.parent, stdout=subprocess.PIPE, check=True).stdout)


def test_input_past_each_limit_is_refused_with_its_cause_in_the_memory_of_the_smallest_function_that_takes_input():
    outcomes = under_the_memory_of("DispatchFunction", *PAST)
    assert {case: got for case, got in outcomes.items() if PAST[case][1] not in got.get("refused", "")} == {}


@pytest.mark.parametrize("case", WITHIN)
def test_events_just_under_the_limit_fit_the_function_that_takes_them(case):
    assert under_the_memory_of("ApiFunction", case)[case].get("accepted", 0) >= 1000
