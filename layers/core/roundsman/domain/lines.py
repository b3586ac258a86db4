"""Lines of evidence, which a model can cite."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import PlainSerializer, SerializationInfo

from roundsman.domain.values import Value


@dataclass(frozen=True, slots=True)
class Line:
    """One citable fact. `kind` is an event type, `finding`, `runbook` or `tool`."""

    time: datetime | None
    entity: str
    kind: str
    text: str


EvidenceText = Sequence[str | Line]
"""Text for a model: lines of evidence, between headings and remarks that cannot be cited."""


class ShownLine(Value):
    id: str
    time: datetime | None
    entity: str
    kind: str
    text: str


def _labelled(lines: tuple[ShownLine, ...], info: SerializationInfo) -> tuple[ShownLine, ...]:
    return tuple(info.context["label_cited"](lines)) if info.context else lines


CitedLines = Annotated[tuple[ShownLine, ...], PlainSerializer(_labelled)]
"""Stored as they were cited. A response passes `label_cited` in its context, to add what is known of them now."""
