"""The brief's data types. Kept apart from `build`, so that reading a run does not import the ranking."""

from datetime import datetime

from roundsman.domain.confidence import CONFIDENT
from roundsman.domain.lines import ShownLine
from roundsman.domain.values import Value


class Series(Value):
    entity: str
    name: str
    points: tuple[tuple[datetime, float], ...]


class Mark(Value):
    time: datetime
    kind: str
    """`alarm`, `onset` or `change`."""
    label: str


class Chart(Value):
    """The few signals that moved most, kept with the run so that they outlive the metrics."""

    series: tuple[Series, ...] = ()
    marks: tuple[Mark, ...] = ()


class Suspect(Value):
    entity: str
    score: float
    why: str
    evidence: tuple[str, ...] = ()
    """Ids of the brief's lines that implicate it, the strongest first."""
    confidence: float | None = None
    """From 0 to 1: the chance that it is the cause. None in records from before it was measured."""
    is_linked: bool = True
    """Whether it is an alarmed or watched entity, or one that their calls lead to."""

    @property
    def is_likely(self) -> bool:
        return self.confidence is None or self.confidence >= CONFIDENT


class Brief(Value):
    text: str
    suspects: tuple[Suspect, ...]
    """Likeliest first. After an alarm they may be weak leads. On a schedule, empty unless something stands out."""
    lines: tuple[ShownLine, ...]
    gaps: tuple[str, ...] = ()
    chart: Chart = Chart()
    error_patterns: tuple[str, ...] = ()
    """The log templates of its new errors, by which a later brief recalls this incident."""
