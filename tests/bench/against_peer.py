"""The measures that run both products. docs/costs.md has the results.

Both get the same log lines, alarms and prompt over HTTP, and reach the scripted model by Anthropic's API. In each round
but the last, the script reads one service's last 15 minutes with the product's own tool.
"""

import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from tests.bench.figures import Figure
from tests.bench.ours import ANTHROPIC, InSandboxes, Roundsman
from tests.bench.peer import Peer
from tests.bench.products import CAUSE, LOG_LAG, SERVICES, Setup, log_lines, wait_until
from tests.support.mcp_server import LoopbackMcp

# Claude Sonnet 5.6, in dollars for a million tokens.
INPUT_USD, CACHE_READ_USD, CACHE_WRITE_USD = 2.00, 0.10, 2.50


def both(measure, model, setup, ours=Roundsman):
    for product in (ours, Peer):
        with product(model, setup) as running:
            yield measure(running)


def input_cost_of(product):
    """In dollars, in tokens, and whether the model was shown the cause."""
    product.send_logs(log_lines(2_000))
    product.investigate(SERVICES[:1])
    requests = product.model.requests
    return input_usd(requests), sum(seen.usage.input_tokens for seen in requests), CAUSE in str(requests[-1].body)


def input_usd(requests):
    used = [seen.usage for seen in requests]
    usd = sum(
        each.uncached_tokens * INPUT_USD
        + each.cache_read_tokens * CACHE_READ_USD
        + each.cache_write_tokens * CACHE_WRITE_USD
        for each in used
    )
    return usd / 1e6


def input_cost(model):
    (usd, tokens, saw), (peer_usd, peer_tokens, peer_saw) = both(input_cost_of, model, Setup(rounds=12))
    remark = f"{tokens:,} and {peer_tokens:,} tokens. Causal line seen: {_yes(saw)}; by the peer: {_yes(peer_saw)}."
    measure = "Input cost of 12 rounds over 2,000 lines"
    yield Figure(measure, "${:.4f}", usd, peer_usd, at_most=0.16, remark=remark, holds=saw)


def cpu(model):
    """From alarm to finding, warm. Roundsman's functions count, without the emulator, and the peer's whole process."""
    setup = Setup(rounds=6)

    def per_round(product):
        product.send_logs(log_lines(200))
        product.investigate(["warm-up"])
        before = product.cpu_seconds()
        product.investigate(SERVICES, at_once=1)
        return (product.cpu_seconds() - before) * 1000 / (len(SERVICES) * setup.rounds)

    trials = [tuple(both(per_round, model, setup, lambda *given: InSandboxes(*given, ANTHROPIC))) for _ in range(3)]
    ours, peer = map(statistics.median, zip(*trials, strict=True))
    remark = f"The trials' ratios: {', '.join(f'{own / other:.2f}' for own, other in trials)}."
    yield Figure("Own CPU per round", "{:.1f} ms", ours, peer, at_most=0.33, remark=remark)


class _Crowd(NamedTuple):
    seconds: float
    cpu: float
    emulated: float
    slowest_read: float
    post: float


def crowd(model):
    def all_at_once(product):
        product.send_logs(log_lines(200))
        product.investigate(["warm-up"])
        model.delay, waits = 1.0, []
        cpu_before, began = product.cpu_seconds(), time.monotonic()
        emulated = product.emulator_seconds if isinstance(product, Roundsman) else lambda: 0
        emulated_before = emulated()
        with _meanwhile(lambda: waits.append(_seconds(product.newest_runs, 20))):
            product.investigate([f"crowd-{number}" for number in range(200)])
        took, used = time.monotonic() - began, product.cpu_seconds() - cpu_before
        return _Crowd(took, used, (emulated() - emulated_before) / used, max(waits), product.last_post_seconds)

    ours, peer = both(all_at_once, model, Setup(rounds=6))
    remark = (
        f"All finished. CPU: {ours.cpu:.1f} s, {ours.emulated:.0%} of it the emulator's; the peer's {peer.cpu:.1f} s."
    )
    measure = "200 entities at once, 6 rounds, 1 s model"
    yield Figure(measure, "{:.1f} s", ours.seconds, peer.seconds, at_most=0.33, remark=remark)
    remark = (
        f"The peer's: {peer.slowest_read:.2f} s. Posting the 200 alarms took {ours.post:.1f} s and {peer.post:.1f} s."
    )
    yield Figure("Slowest read of the API meanwhile", "{:.2f} s", ours.slowest_read, at_most=1, remark=remark)


def intake(model):
    def rate(product):
        product.send_logs(log_lines(10))
        lines = log_lines(20_000)
        return len(lines) / sum(_seconds(product.send_logs, lines[at : at + 5_000]) for at in range(0, 20_000, 5_000))

    yield Figure("Taking in 20,000 events", "{:,.0f} a second", *both(rate, model, Setup(rounds=1)), at_least=10)


def first_request(model):
    """The peer is at its defaults here, so its wait is its polling interval, not work."""

    def waits(product):
        lines = log_lines(20_000)
        product.send_logs(lines)

        def wait_after(pause, service):
            time.sleep(pause)
            asked, began = len(model.requests), time.monotonic()
            product.send_alarms([service])
            wait_until(lambda: len(model.requests) > asked, "the first request", pause=0.002)
            return time.monotonic() - began

        with _meanwhile(lambda: product.send_logs([replace(lines[-1], time=datetime.now(UTC) - LOG_LAG)])):
            wait_after(0, "warm-up")
            # Spread evenly over the 10 s in which the peer looks at a busy trigger once.
            return statistics.median(map(wait_after, (2, 5, 8), SERVICES))

    ours, peer = both(waits, model, Setup(rounds=1, peer_debounces=True))
    yield Figure("Alarm to first model request, 20,000 lines", "{:.2f} s", ours, peer, at_most=0.2)


def slow_tools(model):
    def between_requests(product):
        product.investigate(["warm-up"])
        respond, times = model.respond, []
        model.respond = lambda seen: times.append(time.monotonic()) or respond(seen)
        product.investigate(SERVICES[:1])
        return times[1] - times[0]

    with LoopbackMcp() as server:
        ours, peer = both(between_requests, model, Setup(rounds=2, mcp_url=server.url))
        assert len(server.calls) == 16, "each product makes four calls in each of two runs"
    yield Figure("Four 1 s tool calls in a turn", "{:.2f} s", ours, at_most=1.5, remark=f"The peer's: {peer:.2f} s.")


@contextmanager
def _meanwhile(action):
    """Does `action` four times a second."""
    done = threading.Event()

    def repeat():
        while not done.wait(0.25):
            action()

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        repeating.result()


def _seconds(action, *arguments):
    began = time.monotonic()
    action(*arguments)
    return time.monotonic() - began


def _yes(truth):
    return "yes" if truth else "no"
