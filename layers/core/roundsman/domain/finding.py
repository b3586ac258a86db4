"""What a run leaves for a person to read."""

from datetime import datetime

from roundsman.domain.entities import Scope
from roundsman.domain.feedback import Feedback
from roundsman.domain.lines import CitedLines
from roundsman.domain.values import Value, digest, shorten

_MAX_CORRECTION = 300  # As long as a next step may be.


class Finding(Value):
    run_id: str
    agent: str
    entity: str
    scope: Scope | None = None
    verdict: str | None
    headline: str
    next_step: str
    note: str
    evidence: CitedLines
    """The cited lines themselves, so that they outlive the logs."""
    time: datetime
    recovered_at: datetime | None = None
    """When its incident recovered."""
    feedback: Feedback | None = None
    """A person's rating. If it is not `correct`, the finding is wrong, and the rating may say what the cause was."""

    @property
    def is_wrong(self) -> bool:
        return self.feedback is not None and not self.feedback.correct

    @property
    def shown_headline(self) -> str:
        """For wherever the headline is repeated without the rating beside it."""
        return f"Marked wrong: {self.headline}" if self.is_wrong else self.headline

    @property
    def shown_next_step(self) -> str:
        """A wrong finding's advice is not repeated. It stays blank if it was, since that decides where its card is."""
        if not (self.feedback and self.is_wrong and self.next_step):
            return self.next_step
        return shorten(f"Do not act on this finding. {self.feedback.details}".strip(), _MAX_CORRECTION)

    def digest(self) -> str:
        """Equal for two findings that tell a person the same."""
        return digest(self.entity, self.verdict or "", self.headline)
