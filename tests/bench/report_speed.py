"""The report on 90 days of a busy stack, and on a tenth of it."""

import json
import time
import tracemalloc
from datetime import timedelta
from random import Random
from unittest.mock import patch

from botocore.parsers import create_parser

from roundsman.domain.period import parse_period
from roundsman.domain.values import now
from roundsman.runs.report import history
from roundsman.runs.report.build import build_report
from roundsman.store import table
from roundsman_cli.demo import crash_loop
from roundsman_cli.local.stack import LocalStack
from tests.bench.figures import Figure
from tests.support.past import invent_past, store_past
from tests.support.system import System

_INCIDENTS = 13_000  # These have about 22,000 runs and 52,000 firings.
_SECONDS_PER_PAGE = 0.15  # Assumed: the emulator answers at once.
_CPU_SHARE = 1024 / 1769  # Of one core, which is what Lambda gives the API's memory.


def report(model):
    for incidents in (_INCIDENTS // 10, _INCIDENTS):
        with LocalStack(ticking=False, pace=0.001) as stack:
            system = System(stack)
            system.send(*crash_loop(now()))
            [like] = system.runs()
            past = invent_past(Random(0), incidents=incidents, days=89, like=like, pace=timedelta(minutes=10))
            store_past(past)
            title = f"Report on {incidents:,} incidents, {sum(len(each.runs) for each in past):,} runs"
            yield from _measure(stack, f"{title}, {sum(len(each.fired) for each in past):,} firings", incidents + 1)


def _measure(stack, title, incidents):
    """Each page is recorded, and then replayed through botocore's parser, so that the emulator's work is left out."""
    period, pages = parse_period("89d12h", "now"), {}
    parser, shape = create_parser("json"), table.client().meta.service_model.operation_model("Query").output_shape

    def replay(service, operation, params, call):
        if operation != "Query":
            return call()
        if (key := repr(params)) not in pages:
            pages[key] = json.dumps(call(), default=str).encode()
        return parser.parse({"status_code": 200, "headers": {}, "body": pages[key]}, shape)

    stack.around_aws = replay
    is_whole = _patiently(period).incidents == incidents
    cpu = time.process_time()
    _patiently(period).model_dump_json()
    cpu = time.process_time() - cpu
    tracemalloc.start()
    _patiently(period)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Waiting and computing overlap, so their sum is an upper bound.
    seconds = cpu / _CPU_SHARE + len(pages) * _SECONDS_PER_PAGE / history.CONCURRENT_READS
    read = f"{cpu:.1f} s of CPU; {len(pages)} queries read {sum(map(len, pages.values())) / 2**20:.0f} MB as JSON"
    yield Figure(f"{title}: estimated on Lambda", "{:.1f} s", seconds, at_most=15, remark=read, holds=is_whole)
    yield Figure(f"{title}: memory allocated", "{:.0f} MB", peak / 2**20, at_most=512)


def _patiently(period):
    """The emulator, or tracing, may take longer than a request has."""
    with patch.object(history, "READ_SECONDS", 600):
        return build_report(period)
