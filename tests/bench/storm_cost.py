"""What a storm of 30 alarms costs in model input, beside the peer."""

import random

from tests.bench.against_peer import both, input_usd
from tests.bench.figures import Figure
from tests.bench.products import LOG_LAG, LogLine, Setup, wait_until
from tests.support import storms

ROUNDS = 6
SETUP = Setup(ROUNDS, looks_at=(*storms.OWN_FAULTS, "orders-db", *storms.CALLERS), storm_after=5)


def storm_cost(model):
    (usd, runs), (peer_usd, peer_runs) = both(storm_cost_of, model, SETUP)
    remark = f"{runs} and {peer_runs} runs of {ROUNDS} rounds, for 3 causes."
    yield Figure("Input cost of a storm of 30 alarms", "${:.4f}", usd, peer_usd, at_most=0.1, remark=remark)


def storm_cost_of(product):
    """In dollars, and the number of runs. Only logs are sent, since the peer has no place for who calls whom."""
    logs = sorted((each for each in storms.evidence_of_thirty() if each.type == "log"), key=lambda log: log.time)
    product.send_logs([_line(log) for log in logs])
    alarms = storms.thirty_alarms()
    random.Random(1).shuffle(alarms)
    product.send_named_alarms(alarms)
    wait_until(lambda: product.has_answered(alarms), "an answer to every alarm", pause=0.2)
    requests = product.model.requests
    runs = sum(seen.position == 0 for seen in requests)
    assert len(requests) == runs * ROUNDS, "each run follows the whole script"
    return input_usd(requests), runs


def _line(log):
    return LogLine(log.time - LOG_LAG, log.entity, "ERROR" if log.message.startswith("ERROR") else "INFO", log.message)
