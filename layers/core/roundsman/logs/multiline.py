"""Joins the lines of a stack trace that was shipped a line at a time."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from operator import attrgetter

from roundsman.domain.events import MAX_MESSAGE, Log
from roundsman.logs.levels import Severity, severity_of
from roundsman.logs.stack_traces import EXCEPTION, FRAME, PYTHON_HEADER
from roundsman.startup import lazy_regex

# A trace is written at once, so a later line is something else.
_MAX_DELAY = timedelta(seconds=2)
# A logger writes its message and the exception below it in one call.
_SAME_CALL = timedelta(milliseconds=100)
# How many lines of other threads may come between two lines of a trace.
_MAX_INTERLEAVED = 8
_HEAD_CHARACTERS = 800

_PYTHON_CHAIN = "During handling of the above exception", "The above exception was the direct cause"
_TRACE_ROW = (
    rf"{FRAME.pattern}|\s*(?:Caused by:|Suppressed: |---> |--- End of |\.\.\. \d+ (?:more|common))"
    rf"|{'|'.join(_PYTHON_CHAIN)}|goroutine \d+ .*\]:$|\[signal SIG|stack backtrace:|note: .*RUST_BACKTRACE"
)
# Some loggers pad their level or their time, which makes no continuation of the line.
_INDENTED = r"\s++(?!(?:TRACE|DEBUG|INFO|WARN|ERROR)\b|\[?\d+[:/-]\d\d[:/-])|[}\]]$"
_CONTINUATION = lazy_regex(rf"(?P<trace>{_TRACE_ROW})|(?P<python>{re.escape(PYTHON_HEADER)})|{_INDENTED}")
_PYTHON_END = lazy_regex(
    r"(?!(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)\b)"
    r"(?:[\w<>]+\.)*(?:[A-Z_]\w*|error|timeout|gaierror)(?:: |$)"
)
_GO_CALL = lazy_regex(r"created by \S|(?:panic|\S+\.\S+)\([^()]*\)$")
_RUST_PANIC = lazy_regex(r"thread '.*panicked at \S+:$")
_DOTNET_HEADER = lazy_regex(r"(?:\S+ ){0,2}(?:trce|dbug|info|warn|fail|crit): \S+\[\d+\]")


@dataclass(slots=True)
class _Record:
    position: int
    first: Log
    rows: list[str]
    size: int
    """Of the rows after the first."""

    def has_room_for(self, log: Log) -> bool:
        size = len(self.rows[0]) + self.size + len(log.message)
        return size < MAX_MESSAGE and log.time - self.first.time <= _MAX_DELAY

    def add(self, row: str) -> None:
        self.rows.append(row)
        self.size += len(row) + 1

    def is_at_least(self, severity: Severity) -> bool:
        head = self.rows[0][:_HEAD_CHARACTERS].partition("\n")[0]
        return bool(EXCEPTION.match(head) or _RUST_PANIC.match(head)) or severity_of(head) >= severity

    def is_one_line(self) -> bool:
        return len(self.rows) == 1 and "\n" not in self.rows[0]


class _Stream:
    def __init__(self) -> None:
        self.records: list[_Record] = []
        self._trace: _Record | None = None
        """The record that was last continued."""
        self._in_python_frames = False

    def add(self, position: int, log: Log) -> None:
        line = log.message
        kind = _CONTINUATION.match(line, 0, _HEAD_CHARACTERS)
        record = self._continued_by(log, kind.lastgroup) if kind else self._trace and self._awaiting(self._trace, log)
        if record:
            record.add(line)
        else:
            record = _Record(position, log, [line], 0)
            self.records.append(record)
            opens_trace = (kind and kind.lastgroup) or _RUST_PANIC.match(line, 0, _HEAD_CHARACTERS)
            if not opens_trace or "\n" in line:
                return
        if record is not self._trace:  # Its first rows may have been joined already, in an earlier push.
            self._in_python_frames = PYTHON_HEADER in record.rows[0]
        self._in_python_frames = kind is not None and (self._in_python_frames or kind.lastgroup == "python")
        self._trace = record

    def _awaiting(self, trace: _Record, log: Log) -> _Record | None:
        """The open trace, if this line is one that its language writes without indentation."""
        if not trace.has_room_for(log):
            self._trace = None
            return None
        last, line = trace.rows[-1][:_HEAD_CHARACTERS], log.message[:_HEAD_CHARACTERS]
        if self._in_python_frames and last[0].isspace():
            return trace if _PYTHON_END.match(line) else None
        if last.startswith("goroutine ") or ".go:" in last:
            return trace if _GO_CALL.match(line) else None
        return trace if _RUST_PANIC.match(last) else None

    def _continued_by(self, log: Log, kind: str | None) -> _Record | None:
        recent = [record for record in self.records[-_MAX_INTERLEAVED:] if record.has_room_for(log)]
        if not recent:
            return None
        previous, trace = recent[-1], self._trace if self._trace and self._trace.has_room_for(log) else None
        if kind == "python":
            if trace and trace.rows[-1].startswith(_PYTHON_CHAIN):
                return trace
            return previous if _introduces(previous, log) else None
        if previous is trace or _DOTNET_HEADER.match(previous.rows[0], 0, _HEAD_CHARACTERS):
            return previous
        if kind is None:
            if trace and self._in_python_frames:
                return trace
            return previous if previous.is_at_least(Severity.ERROR) else None
        for severity in Severity.ERROR, Severity.WARNING:
            for record in reversed(recent):
                if record is trace:
                    return record
                if record.is_at_least(severity):
                    return self._with_its_message(record)
        return None

    def _with_its_message(self, record: _Record) -> _Record:
        """An exception's first frame has come, so the line before the exception may be the logger's message."""
        if len(self.records) > 1 and record is self.records[-1] and EXCEPTION.match(record.rows[0]):
            before = self.records[-2]
            if record.is_one_line() and _introduces(before, record.first) and before.has_room_for(record.first):
                before.add(self.records.pop().rows[0])
                return before
        return record


def joined(logs: Iterable[Log]) -> list[Log]:
    """One entity's lines, given oldest first, with each trace as one record at the time of its first line."""
    streams: dict[str | None, _Stream] = defaultdict(_Stream)
    for position, log in enumerate(logs):
        streams[log.stream].add(position, log)
    records = [record for stream in streams.values() for record in stream.records]
    return [
        replace(record.first, message="\n".join(record.rows)) if record.size else record.first
        for record in sorted(records, key=attrgetter("position"))
    ]


def _introduces(record: _Record, log: Log) -> bool:
    return record.is_one_line() and log.time - record.first.time <= _SAME_CALL and record.is_at_least(Severity.WARNING)
