"""A part of a run's snapshot, as the API sends it and `roundsman eval --past` reads it."""

from roundsman.domain.values import Value
from roundsman.runs.checkpoint import RunSpec


class SnapshotPage(Value):
    spec: RunSpec | None
    """On the first page: the run's agent as it then was, and what the run was about."""
    size: int
    """Of the whole snapshot, in bytes."""
    data: str
    """In base64."""
    next: int | None
    """The `offset` of the next page."""
