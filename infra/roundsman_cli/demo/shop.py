"""An invented shop on ECS, in which a deploy of `payments` starts a crash loop and the alarm fires on `checkout`.

Nothing in the events marks the culprit: the finding is worked out like any other.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from operator import attrgetter
from random import Random

from roundsman.domain.events import Alarm, Call, Change, Event, Log, Metric

CULPRIT = "payments"
"""For rating the finding once it has been made."""

_SECOND, _MINUTE = timedelta(seconds=1), timedelta(minutes=1)

# How long before the alarm each thing happens.
_METRICS_BEGIN = timedelta(hours=4)
_HARMLESS_DEPLOY = timedelta(hours=2, minutes=47, seconds=12)
_LOGS_BEGIN = timedelta(minutes=40)
_BAD_DEPLOY = timedelta(minutes=7, seconds=20)
_FIRST_CRASH = timedelta(minutes=6, seconds=35)
_OUTAGE = timedelta(minutes=5)

_CALLS = {
    "storefront": ("catalog", "cart", "checkout"),
    "checkout": ("cart", "inventory", "payments"),
    "catalog": ("inventory",),
    "payments": ("orders-db",),
    "inventory": ("orders-db",),
}
_USUAL_LATENCY_MS = {"storefront": 140, "catalog": 35, "cart": 12, "checkout": 310, "inventory": 22, "payments": 220}
_NOISE = (
    ("catalog", "WARN image cache miss for sku={n}, fetching from origin"),
    ("catalog", "WARN slow query took {n}ms: SELECT * FROM products WHERE category = ?"),
    ("storefront", "ERROR client closed the connection before the response was sent request={n}"),
    ("storefront", "WARN GET /favicon.ico 404 {n}us"),
    ("cart", "INFO evicted {n} abandoned carts"),
    ("inventory", "WARN retrying the supplier feed after {n}ms"),
    ("payments", "WARN card declined by the issuer order={n}"),
)
_STACK_TRACE = """\
ERROR worker failed to boot
Traceback (most recent call last):
  File "/app/payments/main.py", line 31, in <module>
    app = create_app()
  File "/app/payments/main.py", line 18, in create_app
    gateway = Gateway(GatewayConfig.from_environment())
  File "/app/payments/config.py", line 44, in from_environment
    endpoint=os.environ["PAYMENT_GATEWAY_URL"],
  File "<frozen os>", line 716, in __getitem__
KeyError: 'PAYMENT_GATEWAY_URL'"""


def crash_loop(now: datetime) -> list[Event]:
    """The incident, oldest first, closed by an alarm at `now`. Only its times differ from one call to the next."""
    random = Random(1)
    events: list[Event] = [
        *(Call(now - _LOGS_BEGIN, caller, callee) for caller, callees in _CALLS.items() for callee in callees),
        Change(now - _HARMLESS_DEPLOY, "catalog", "ECS deployment of catalog:118 (was catalog:117) by ci-deploy"),
        Change(now - _BAD_DEPLOY, "payments", "ECS deployment of payments:42 (was payments:41) by ci-deploy"),
        *_metrics(now, random),
        *_traffic(now, random),
        *_noise(now, random),
        *_crashes(now, random),
    ]
    message = "5xx responses were above 10 a minute for 5 minutes"
    alarm = Alarm(now, "checkout", "checkout-5xx", message, since=now - _OUTAGE, metric="HTTPCode_Target_5XX_Count")
    return [*sorted(events, key=attrgetter("time")), alarm]


def _times(start: datetime, end: datetime, about_every: timedelta, random: Random) -> Iterator[datetime]:
    while (start := start + about_every * random.uniform(0.6, 1.4)) < end:
        yield start


def _traffic(now: datetime, random: Random) -> Iterator[Log]:
    for time in _times(now - _LOGS_BEGIN, now - _SECOND, 2 * _SECOND, random):
        trace_id = f"{random.getrandbits(128):032x}"
        request = _order(random, is_down=time >= now - _OUTAGE) if random.random() < 0.45 else _browse(random)
        for step, (entity, message) in enumerate(request):
            yield Log(time + step * _SECOND / 20, entity, message, trace_id)


def _took(entity: str, random: Random) -> str:
    return f"{_USUAL_LATENCY_MS[entity] * random.uniform(0.7, 1.3):.0f}ms"


def _browse(random: Random) -> list[tuple[str, str]]:
    sku = random.randrange(1000, 9999)
    return [
        ("inventory", f"INFO stock checked sku={sku} available={random.randrange(200)}"),
        ("catalog", f"INFO GET /products/{sku} 200 {_took('catalog', random)}"),
        ("storefront", f"INFO GET /p/{sku} 200 {_took('storefront', random)}"),
    ]


def _order(random: Random, *, is_down: bool) -> list[tuple[str, str]]:
    order, items = random.randrange(100_000, 999_999), random.randrange(1, 6)
    start = [
        ("cart", f"INFO cart loaded items={items} {_took('cart', random)}"),
        ("inventory", f"INFO stock reserved order={order} items={items}"),
    ]
    if is_down:
        return [
            *start,
            ("checkout", f"ERROR order={order} failed: POST http://payments:8080/charges: connection refused"),
            ("storefront", f"WARN POST /checkout 502 {_took('cart', random)}"),
        ]
    return [
        *start,
        ("payments", f"INFO charge captured order={order} amount={random.uniform(8, 240):.2f}"),
        ("checkout", f"INFO order={order} placed {_took('checkout', random)}"),
        ("storefront", f"INFO POST /checkout 201 {_took('checkout', random)}"),
    ]


def _noise(now: datetime, random: Random) -> Iterator[Log]:
    for entity, message in _NOISE:
        end = now - _OUTAGE if entity == "payments" else now
        for time in _times(now - _LOGS_BEGIN, end, _MINUTE, random):
            yield Log(time, entity, message.format(n=random.randrange(200, 900)))


def _crashes(now: datetime, random: Random) -> Iterator[Log]:
    yield Log(now - _OUTAGE, "payments", "INFO received SIGTERM, draining connections")
    for time in (now - _FIRST_CRASH, *_times(now - _FIRST_CRASH, now - 5 * _SECOND, 40 * _SECOND, random)):
        task = f"{random.getrandbits(128):032x}"
        yield Log(time - _SECOND, "payments", "INFO starting payments 2.14.0")
        yield Log(time, "payments", _STACK_TRACE)
        yield Log(
            time + 3 * _SECOND, "payments", f"Task {task} stopped: Essential container in task exited (exit code 1)"
        )


def _metrics(now: datetime, random: Random) -> Iterator[Metric]:
    def about(value: float) -> float:
        return round(value * random.gauss(1, 0.05), 1)

    for minutes_ago in range(_METRICS_BEGIN // _MINUTE, 0, -1):
        time = now - minutes_ago * _MINUTE
        is_down = time >= now - _OUTAGE
        yield Metric(time, "orders-db", {"CPUUtilization": about(18), "ReadLatency": about(4)})
        for entity, latency in _USUAL_LATENCY_MS.items():
            values = {"CPUUtilization": about(30), "MemoryUtilization": about(45), "RunningTaskCount": 2.0}
            values |= {"TargetResponseTime": about(latency), "HTTPCode_Target_5XX_Count": float(random.random() < 0.05)}
            if is_down and entity == "payments":
                values = {"CPUUtilization": about(4), "MemoryUtilization": about(6), "RunningTaskCount": 0.0}
            elif is_down and entity in ("checkout", "storefront"):
                values["HTTPCode_Target_5XX_Count"] = float(random.randrange(12, 16))
            yield Metric(time, entity, values)
