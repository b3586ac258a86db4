"""What a run, and a month at rest, would cost on AWS. Everything is counted and nothing timed, so CI can check it."""

from collections import Counter
from types import SimpleNamespace
from unittest.mock import patch

from roundsman.catalog.yaml_file import read_yaml
from roundsman.runs.migration.progress import migrate
from roundsman_cli import files
from roundsman_cli.demo import crash_loop
from tests.bench.figures import Figure
from tests.bench.meter import Meter
from tests.bench.ours import InProcess
from tests.bench.products import Setup
from tests.support.alarm_payloads import StateChange, metric
from tests.support.aws_account import NOW
from tests.support.scripted_model import call, conclude
from tests.support.shop_account import BALANCER, TARGET_GROUP, Shop

ROUNDS = 6
TICKS_A_MONTH = 730 * 60

PRICES = {
    "GB-seconds": ("Lambda, GB-seconds", 0.0000133334),
    "invocations": ("Lambda, invocations", 0.20 / 1e6),
    "transitions": ("Step Functions, transitions", 0.000025),
    "write units": ("DynamoDB, write units", 0.625 / 1e6),
    "read units": ("DynamoDB, read units", 0.125 / 1e6),
    "bytes stored": ("DynamoDB, bytes kept and backed up for 90 days", 3 * (0.25 + 0.20) / 2**30),
    "objects written": ("S3, PUT requests", 0.005 / 1000),
    "objects read": ("S3, GET requests", 0.0004 / 1000),
    "object bytes": ("S3, bytes kept for 90 days", 3 * 0.023 / 2**30),
    "metrics read": ("CloudWatch, metrics read", 0.01 / 1000),
    "metric hours": ("CloudWatch, hours of custom metrics", 0.30 / 730),
    "alarms": ("CloudWatch, metrics under an alarm", 0.10),
    "bytes logged": ("CloudWatch, bytes logged and kept for 90 days", (0.50 + 3 * 0.03) / 2**30),
    "traces": ("X-Ray, traces scanned", 0.50 / 1e6),
    "ticks": ("Scheduler, ticks", 1.00 / 1e6),
    "emails": ("SNS, emails", 0.50 / 1e6 + 2.00 / 1e5),
}
"""In dollars, in us-east-1, with no free tier."""

# What an invocation is taken to last. The CPU allowances are above what the benchmark measures.
MODEL_SECONDS, STORE_SECONDS, OTHER_REQUEST_SECONDS = 8, 0.01, 0.2
COLD_CPU_SECONDS, WARM_CPU_SECONDS = 1, 0.1
MB_FOR_A_CORE = 1769
BYTES_LOGGED = 1000

_A_RUN = (
    call("timeline", entity="checkout"),
    call("timeline", entity="payments"),
    call("search_logs", entity="payments", text="KeyError", context=3),
    call("metrics", entity="payments"),
    call("changes"),
    conclude(
        outcome="finding", verdict="rca", entity="payments", note="It lost a variable. " * 40, evidence=["E1", "E2"]
    ),
)


def a_run(model):
    """The demo's crash loop, held in CloudWatch, ECS, CloudTrail and X-Ray, from its alarm to its email."""
    events, answers = crash_loop(NOW), {}
    Shop(events).serve(SimpleNamespace(answer=answers.__setitem__))
    watched = metric("AWS/ApplicationELB", events[-1].metric, TargetGroup=TARGET_GROUP, LoadBalancer=BALANCER)
    with _WithStarterCatalog(model) as product, patch("roundsman.telemetry.EphemeralMetrics") as metrics:
        model.script(*_A_RUN)
        meter = Meter(product.stack, answers)
        product.stack.put_event(StateChange(name=events[-1].name, metrics=[watched], time=NOW).eventbridge())
        product.stack.wait_idle()
        _count_invocations(meter, cold=True)
        used, invocations = meter.used.copy(), list(meter.invocations)
        [run] = product.get("/api/runs")["items"]
        assert (run["rounds"], run["outcome"]) == (ROUNDS, "finding"), run
        assert used["metrics read"], "the evidence came from CloudWatch"
        assert used["objects written"] == 1, "the snapshot was stored once"
        entered = sum("stateEnteredEventDetails" in event for event in product.stack.history(f"{run['id']}-1"))
    # The start and the end are transitions too.
    return used + Counter({"transitions": entered + 2, "metric hours": metrics().add_metric.call_count}), invocations


def a_month_at_rest(model):
    with _WithStarterCatalog(model) as product:
        migrate()  # A stack pays for this once.
        meter = Meter(product.stack)
        product.stack.tick()
    _count_invocations(meter, cold=False)
    template = meter.template
    alarms = sum(
        sum("MetricStat" in each for each in template.get(alarm, "Metrics", [])) or 1
        for alarm in template.ids("AWS::CloudWatch::Alarm")
    )
    ticks = {name: amount * TICKS_A_MONTH for name, amount in (meter.used + Counter(ticks=1)).items()}
    return Counter(ticks, alarms=alarms)


def dollars(used):
    return sum(amount * PRICES[name][1] for name, amount in used.items())


def requests_per_round(invocations):
    """The most in any round, besides the model's and those that tools make."""
    rounds = [requests for function, requests in invocations if function == "RoundFunction"]
    return max(
        sum(not each.for_tools and each.service != "bedrock-runtime" for each in requests) for requests in rounds
    )


def figures(model):
    used, invocations = a_run(model)
    yield Figure("AWS requests per round", "{}", requests_per_round(invocations), at_most=3)
    hourly = dollars({"metric hours": used.pop("metric hours")})
    remark = f"Custom metrics add ${hourly:.4f} for each hour in which any run ends."
    yield Figure("AWS cost of a 6-round run", "${:.4f}", dollars(used), at_most=0.005, remark=remark)
    yield Figure("AWS cost of a month at rest", "${:.2f}", dollars(a_month_at_rest(model)), at_most=2)


def itemised(model):
    bills = a_run(model)[0], a_month_at_rest(model)

    def cells(name, used):
        return [f"{used[name]:,.0f}", f"${dollars({name: used[name]}):.5f}"] if used[name] else ["", ""]

    rows = [[label, *cells(name, bills[0]), *cells(name, bills[1])] for name, (label, _) in PRICES.items()]
    return ["Item", "A run", "Cost", "A month at rest", "Cost"], rows


class _WithStarterCatalog(InProcess):
    def __init__(self, model):
        super().__init__(model, Setup(ROUNDS))

    def catalog(self):
        return read_yaml(files.STARTER_CATALOG.read_bytes(), files.STARTER_CATALOG.name)


def _count_invocations(meter, *, cold):
    """With `cold`, each function's first invocation is a cold start. Requests count as made one after another."""
    warm = set()
    for function, requests in meter.invocations:
        memory = int(meter.template.get(function, "MemorySize", 128))
        cpu = COLD_CPU_SECONDS if cold and function not in warm else WARM_CPU_SECONDS
        waits = {"bedrock-runtime": MODEL_SECONDS, "dynamodb": STORE_SECONDS}
        seconds = sum(waits.get(each.service, OTHER_REQUEST_SECONDS) for each in requests)
        seconds += cpu * max(1, MB_FOR_A_CORE / memory)
        meter.used.update({"GB-seconds": seconds * memory / 1024, "invocations": 1, "bytes logged": BYTES_LOGGED})
        warm.add(function)
