"""Events that were sent to Roundsman, and what it recorded itself: alarms and earlier findings."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import fields
from datetime import datetime, timedelta
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Annotated

from pydantic import ConfigDict, Field, TypeAdapter
from pydantic_core import from_json

from roundsman.domain.events import EVENT_TYPES, Call, Event
from roundsman.domain.focus import Evidence, Focus
from roundsman.errors import TooLargeError
from roundsman.logs.pipeline import cleaned
from roundsman.sources.past_findings import without_wrong
from roundsman.sources.pushed.sample import Sample
from roundsman.sources.pushed.scan import Scan, all_batches
from roundsman.sources.reading import Reading
from roundsman.sources.source import Source
from roundsman.sources.topology import Topology
from roundsman.store import events as store
from roundsman.store.events import Batch, Stream
from roundsman.store.table import pack, unpack

# Each stream is read under its own bound, so that no flood of logs or metrics can crowd out a deploy.
_DETAIL = Stream("logs and spans", timedelta(hours=1))
_METRICS = Stream("metrics", timedelta(days=1))
_CALLS = Stream("calls", timedelta(days=1))
_FACTS = Stream("changes, calls and alarms", timedelta(days=1))  # The name is a stored key. Older batches hold calls.
_STREAM_OF = {"log": _DETAIL, "span": _DETAIL, "metric": _METRICS, "call": _CALLS}

READ_BYTES = {_FACTS: 8_000_000, _CALLS: 2_000_000, _METRICS: 24_000_000, _DETAIL: 64_000_000}
"""What is kept, unpacked. About 200,000 log lines, which the ranking handles well within a function's memory."""
SCAN_BYTES = 500_000_000
"""How much of a stream, unpacked, is looked through to choose what is kept."""
SCAN_SECONDS = 10.0
"""For all streams together. Other sources need the rest of the collection's 20 seconds."""
MAX_PERIODS = 500
"""Each takes a write of its own, and a request must end within API Gateway's 30 seconds."""

_BATCH_BYTES = 1_000_000
_BATCH_EVENTS = 2_500
_BREACH_LEAD = 1 / 3  # This share of the window before a breach is read with it, since the cause comes first.
_edge_of = attrgetter(*(field.name for field in fields(Call) if field.name != "time"))


class PushedSource(Source):
    title = "Pushed events"
    is_required = True

    def discover(self, reading: Reading, topology: Topology) -> None:
        self._evidence = read_pushed(self.query.focus, self.query.types)
        self._evidence.events = without_wrong(self._evidence.events)
        topology.add_events(self._evidence.events)

    def read(self, reading: Reading, topology: Topology) -> list[Event]:
        reading.gaps.extend(self._evidence.gaps)
        reading.sampled.extend(self._evidence.sampled)
        return self._evidence.events


def push(events: Sequence[Event], *, listed: Collection[str] = ()) -> None:
    """Store `events`, redacted. The same events pushed again are stored once.

    `listed` has the names of any entities that are known to be among `known_entities` already.
    """
    in_order = cleaned(events)
    periods = [
        (stream, _first_and_last_calls(list(period)) if stream is _CALLS else list(period))
        for stream in READ_BYTES
        for _, period in groupby(
            (event for event in in_order if _STREAM_OF.get(event.type, _FACTS) is stream),
            key=lambda event: stream.period_of(event.time),
        )
    ]
    if len(periods) > MAX_PERIODS:
        raise TooLargeError(
            f"These events are spread over more than {MAX_PERIODS} separate hours. Send two weeks of them at a time."
        )
    store.save([batch for stream, period in periods for batch in _batches(stream, period)])
    store.note_entities({event.entity for event in events}.difference(listed))


def read_pushed(focus: Focus, types: Collection[str] = EVENT_TYPES) -> Evidence:
    """Every entity's events within the reach of `focus`, or a sample where they are too many. Oldest first."""
    evidence, deadline = Evidence(), time.monotonic() + SCAN_SECONDS
    too_large = []
    needed = {_FACTS, _CALLS, *map(_STREAM_OF.get, types)}  # Alarms and calls tell other sources where to look.
    for stream, limit in READ_BYTES.items():
        if stream not in needed:
            continue
        start = focus.short_baseline_start if stream is _DETAIL else focus.long_baseline_start
        batches = all_batches(stream, start, focus.until, limit)
        if batches is None:
            too_large.append((stream, start))
        for batch in batches or ():
            events = _codec().validate_json(unpack(batch.packed))
            evidence.events += [event for event in events if start <= event.time <= focus.until]
    for done, (stream, start) in enumerate(too_large):
        _add_sample(evidence, stream, start, focus, (deadline - time.monotonic()) / (len(too_large) - done))
    calls = sorted((event for event in evidence.events if isinstance(event, Call)), key=attrgetter("time"))
    others = [event for event in evidence.events if not isinstance(event, Call)]
    evidence.events = sorted([*others, *{_edge_of(call): call for call in calls}.values()], key=attrgetter("time"))
    return evidence


def known_entities() -> list[str]:
    """The entities that stored events are about, in order of name."""
    return store.entities()


@cache
def _codec() -> TypeAdapter[list[Event]]:
    return TypeAdapter(
        list[Annotated[Event, Field(discriminator="type")]],
        config=ConfigDict(ser_json_inf_nan="constants", hide_input_in_errors=True),
    )


def _batches(stream: Stream, events: list[Event]) -> Iterator[Batch]:
    if len(events) <= _BATCH_EVENTS:
        text = _codec().dump_json(events, exclude_none=True).decode()
        if len(events) == 1 or len(text) <= _BATCH_BYTES:
            packed = pack(text)
            if len(events) == 1 or len(packed) <= store.MAX_PACKED_BYTES:
                yield Batch(stream, events[0].time, events[-1].time, len(text), packed)
                return
    yield from _batches(stream, events[: len(events) // 2])
    yield from _batches(stream, events[len(events) // 2 :])


def _first_and_last_calls(calls: list[Event]) -> list[Event]:
    """One day's calls without their repeats. A read spans a day or more, so it holds the first, the last, or none."""
    first: dict[object, int] = {}
    last: dict[object, int] = {}
    for position, edge in enumerate(map(_edge_of, calls)):
        first.setdefault(edge, position)
        last[edge] = position
    return [calls[position] for position in sorted({*first.values(), *last.values()})]


def _add_sample(evidence: Evidence, stream: Stream, start: datetime, focus: Focus, seconds: float) -> None:
    breach_start = (focus.since or focus.until) - focus.window * _BREACH_LEAD
    scan = Scan(stream, start, min(breach_start, focus.until), focus.until, SCAN_BYTES, time.monotonic() + seconds)
    sample = Sample(focus, start, READ_BYTES[stream])
    for batch in scan:
        sample.add(batch.key, from_json(unpack(batch.packed)))
    if not scan.is_complete:
        sample.level_with_baseline(breach_start)
        evidence.gaps.append(
            f"Pushed {stream.name} were cut short: there are more than can be read at once, so the newest were read, "
            "with samples from across the window. Counts are too low, and rare events may be missing."
        )
    elif sample.is_thinned:
        # No other change or call stands in for one that was dropped.
        (evidence.sampled if stream in (_DETAIL, _METRICS) else evidence.gaps).append(
            f"Pushed {stream.name} were sampled: there are more than can be kept, so the most common were thinned "
            "out. Their counts are too low, and rare ones make up a larger share than they really do."
        )
    evidence.events += _codec().validate_python(sample.records())
