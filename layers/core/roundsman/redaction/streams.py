"""Secrets that a log splits over several records: a private key, the output of `env`, indented JSON or YAML."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import accumulate

from roundsman.domain.events import Event, Log
from roundsman.redaction.blocks import VARIABLE
from roundsman.redaction.keys import kind_of
from roundsman.redaction.rules import RULES
from roundsman.redaction.spans import Span, masked
from roundsman.startup import lazy_regex

# A record that means little without its neighbours.
_FRAGMENT = lazy_regex(
    rf"{VARIABLE}[A-Z_][A-Z0-9_]*+="
    r"|(?i:content-disposition): form-data"
    r"|[ \t]*+(?:[A-Za-z0-9+/]{60,76}$"
    r"""|(?:- )?["']?(?:(?i:name|key|kind|type|ParameterKey)["']?: \S++|[\w.-]++["']?:(?: [|>{\[][+-]?)?)$)"""
)
_OPEN_ENDS = (":", "{", "[")
_LAST_KEY = lazy_regex(r"""([\w.-]+)["']?[ ]?[:=][ ]?[{\[]?$""")
_RECORDS_BEFORE, _RECORDS_AFTER = 2, 100
_LONGEST_PAUSE = timedelta(minutes=1)


def across_records(events: Sequence[Event]) -> dict[int, str]:
    """The new message of each log record that holds a part of such a secret, by its position in `events`."""
    fragments = {n for n, event in enumerate(events) if isinstance(event, Log) and _is_fragment(event.message)}
    if not fragments:
        return {}
    logs = {n: event for n, event in enumerate(events) if isinstance(event, Log)}
    streams = defaultdict(list)
    for n, log in logs.items():
        streams[log.entity, log.scope, log.stream].append(n)

    messages: dict[int, str] = {}
    for stream in streams.values():
        if not fragments.isdisjoint(stream):
            for passage in _passages(sorted(stream, key=lambda n: logs[n].time), fragments, logs):
                messages.update(zip(passage, _redact_together([logs[n].message for n in passage]), strict=True))
    return messages


def _is_fragment(message: str) -> bool:
    if _FRAGMENT.match(message) or "PRIVATE KEY" in message:
        return True
    key = message.endswith(_OPEN_ENDS) and _LAST_KEY.search(message[-100:])
    return bool(key and (kind_of(key[1]) or "env" in key[1].lower()))


def _passages(stream: list[int], fragments: set[int], logs: dict[int, Log]) -> list[list[int]]:
    """The runs of records around the fragments."""
    bounds: list[list[int]] = []
    last_fragment = -1
    for position, n in enumerate(stream):
        follows = bool(bounds) and bounds[-1][1] == position
        follows = follows and logs[n].time - logs[stream[last_fragment]].time <= _LONGEST_PAUSE
        if follows and (n in fragments or position - last_fragment <= _RECORDS_AFTER):
            bounds[-1][1] += 1
        elif n in fragments:
            bounds.append([max(position - _RECORDS_BEFORE, bounds[-1][1] if bounds else 0), position + 1])
        if n in fragments:
            last_fragment = position
    return [stream[start:end] for start, end in bounds]


def _redact_together(messages: list[str]) -> Iterator[str]:
    rows = [message.rstrip("\r\n") for message in messages]
    text = "\n".join(rows)
    starts = list(accumulate((len(row) + 1 for row in rows), initial=0))
    spans: list[list[Span]] = [[] for _ in rows]
    for start, end in (span for rule in RULES if rule.spans_rows for span in rule.find(text)):
        for n in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
            spans[n].append((max(start - starts[n], 0), min(end - starts[n], len(rows[n]))))
    return map(masked, messages, spans)
