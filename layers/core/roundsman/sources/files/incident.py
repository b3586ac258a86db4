"""An incident file as a source, and a snapshot as an incident file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from operator import attrgetter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, TypeAdapter, ValidationError

from roundsman.domain.entities import Entity
from roundsman.domain.events import Alarm, Event, PastFinding
from roundsman.domain.focus import Focus
from roundsman.domain.lines import Line
from roundsman.domain.values import Value
from roundsman.errors import UserError
from roundsman.sources.files.kubernetes import ApiObject, cluster_events
from roundsman.sources.files.records import to_event
from roundsman.sources.reading import Reading
from roundsman.sources.snapshot import decode_blocks, decode_header
from roundsman.sources.source import Query, Source
from roundsman.sources.topology import Topology


class ExportHeader(Value):
    """The first line of an exported run: what its brief needs that is not an event."""

    type: Literal["export"] = "export"
    focus: Focus
    gaps: list[str] = []
    sampled: list[str] = []
    findings: list[PastFinding] = []
    memories: list[Line] = []
    """As its brief showed them. They are no evidence, so a replay leaves them out."""


Record = Event | ExportHeader | ApiObject


@dataclass(frozen=True)
class IncidentFile:
    events: list[Event]
    header: ExportHeader | None = None
    records: Sequence[Record] = ()
    """As they were read. Kubernetes objects in several files are analysed together."""

    @classmethod
    def of(cls, records: Sequence[Record]) -> Self:
        events = [each for each in records if not isinstance(each, ExportHeader | ApiObject)]
        if objects := [each.fields for each in records if isinstance(each, ApiObject)]:
            events += cluster_events(objects, events)
        header = next((each for each in records if isinstance(each, ExportHeader)), None)
        return cls(sorted(events, key=attrgetter("time")), header, records)


class FileSource(Source):
    title = "The file"
    is_required = True

    def __init__(self, file: IncidentFile, query: Query) -> None:
        super().__init__(query)
        self._file = file

    def discover(self, reading: Reading, topology: Topology) -> None:
        for name in self.query.focus.entities:  # A file is all that there is, so no entity lacks a source.
            topology.add(Entity(name), is_readable=True)

    def read(self, reading: Reading, topology: Topology) -> list[Event]:
        if not (header := self._file.header):
            return self._file.events
        reading.gaps.extend(header.gaps)
        reading.sampled.extend(header.sampled)
        return [*self._file.events, *header.findings]


def export(stored: bytes, gaps: list[str], first: int = 0) -> Iterator[Sequence[ExportHeader | Event]]:
    """The records of a file that gives the same brief as a stored snapshot, in parts, from the `first`.

    The header is one part, each block of the snapshot another, and the alarms that woke the run are the last.
    """
    snapshot = decode_header(stored)
    alarms = tuple(_portable(alarm) for alarm in snapshot.focus.alarms)
    if first == 0:
        events = (event for block in decode_blocks(stored) for event in block.events)
        findings = [replace(event, scope=None) for event in events if isinstance(event, PastFinding)]
        focus = snapshot.focus.model_copy(update={"alarms": alarms})
        yield [ExportHeader(focus=focus, gaps=gaps, sampled=snapshot.sampled, findings=findings)]
    woke = {(alarm.time, alarm.entity, alarm.name, alarm.state) for alarm in alarms}
    for block in decode_blocks(stored, max(first - 1, 0)):
        yield [
            event
            for event in block.events
            if not isinstance(event, PastFinding)
            if not (isinstance(event, Alarm) and (event.time, event.entity, event.name, event.state) in woke)
        ]
    yield alarms


def as_json(record: ExportHeader | Event) -> dict[str, Any]:
    if isinstance(record, ExportHeader):
        return record.model_dump(mode="json", exclude_none=True)
    fields: dict[str, Any] = _adapter().dump_python(
        record, mode="json", exclude_none=True, exclude={"scope", "origin", "template", "severity"}
    )
    return fields


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="type")])


def _portable(alarm: Alarm) -> Alarm:
    return replace(alarm, scope=None, origin=None)


def header_or_event(record: Any) -> ExportHeader | Event:
    if not (isinstance(record, dict) and record.get("type") == "export"):
        return to_event(record)
    try:
        return ExportHeader.model_validate(record)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise UserError(f"the export's first line is damaged at {where!a}. Export the run again.") from None
