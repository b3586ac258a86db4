"""A person's rating of a finding."""

from datetime import datetime

from roundsman.domain.values import Value

MAX_TEXT = 1000
"""For each of a rating's entity, note and fix."""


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

    @property
    def real_entity(self) -> str | None:
        """`entity` survives a change from wrong to right, but then the finding's own entity is the one at fault."""
        return None if self.correct else self.entity

    @property
    def details(self) -> str:
        """What the person wrote, as sentences. Empty for a bare rating."""
        return describe(self.real_entity, self.note, self.fix)


def describe(entity: str | None, note: str | None, fix: str | None) -> str:
    labelled = {"At fault": entity, "Cause": note, "Fix": fix}
    return " ".join(f"{label}: {text}{'.' * (text[-1] not in '.!?…')}" for label, text in labelled.items() if text)
