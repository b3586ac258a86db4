"""The benchmark's targets that are counts and costs. They need no peer and no quiet machine."""

import pytest

from tests.bench import aws_bill
from tests.bench.against_peer import input_cost_of
from tests.bench.meter import Meter
from tests.bench.ours import InProcess
from tests.bench.products import Setup
from tests.bench.storm_cost import SETUP, storm_cost_of
from tests.support.scripted_model import ScriptedModel

# The targets' shares of the peer's costs, as the benchmark measures them.
MOST_INPUT_USD, MOST_STORM_USD = 0.16 * 0.0773, 0.1 * 0.2339
# Requests are about half of a run's own CPU. These allow for admission and the brief both recording the run's start.
MOST_REQUESTS = {"ApiFunction": 15, "BriefFunction": 17, "RoundFunction": 3, "DeliverFunction": 8}


@pytest.fixture
def scripted():
    with ScriptedModel() as model:
        yield model


def test_requests_and_aws_costs_meet_their_targets(scripted):
    assert [figure.cells() for figure in aws_bill.figures(scripted) if not figure.is_met] == []


def test_a_run_makes_few_aws_requests_outside_its_rounds(scripted):
    with InProcess(scripted, Setup(rounds=1)) as product:
        product.investigate(["warm-up"])
        product.stack.wait_idle()
        meter = Meter(product.stack)
        product.send_alarms(["web"])
        product.stack.wait_idle()
    made = {name: sum(each.service != "bedrock-runtime" for each in requests) for name, requests in meter.invocations}
    assert {function: count for function, count in made.items() if count > MOST_REQUESTS[function]} == {}
    assert made.keys() == MOST_REQUESTS.keys()


def test_twelve_rounds_show_the_cause_and_cost_little(scripted):
    with InProcess(scripted, Setup(rounds=12)) as product:
        usd, _, saw_the_cause = input_cost_of(product)
    assert saw_the_cause
    assert 0 < usd <= MOST_INPUT_USD


def test_a_storm_costs_one_run_for_each_cause(scripted):
    with InProcess(scripted, SETUP) as product:
        usd, runs = storm_cost_of(product)
    assert runs == 3
    assert 0 < usd <= MOST_STORM_USD
