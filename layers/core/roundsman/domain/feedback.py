"""A person's rating of a finding."""

from datetime import datetime

from roundsman.domain.values import Value


class Feedback(Value):
    correct: bool
    entity: str | None = None
    """The entity that was really at fault."""
    note: str | None = None
    """What the cause was."""
    fix: str | None = None
    """What fixed it."""
    by: str
    time: datetime
