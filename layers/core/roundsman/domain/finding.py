"""What a run leaves for a person to read."""

from datetime import datetime

from roundsman.domain.entities import Scope
from roundsman.domain.lines import ShownLine
from roundsman.domain.values import Value, digest


class Finding(Value):
    run_id: str
    agent: str
    entity: str
    scope: Scope | None = None
    verdict: str | None
    headline: str
    next_step: str
    note: str
    evidence: tuple[ShownLine, ...]
    """The cited lines themselves, so that they outlive the logs."""
    time: datetime
    recovered_at: datetime | None = None
    """When its incident recovered."""

    def digest(self) -> str:
        """Equal for two findings that tell a person the same."""
        return digest(self.entity, self.verdict or "", self.headline)

    def handoff_key(self) -> str:
        """Equal for two findings of one agent that start the same handoffs."""
        return digest(self.entity, self.verdict or "")
