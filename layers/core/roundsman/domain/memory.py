"""What a rated incident leaves for later briefs."""

from datetime import datetime

from roundsman.domain.entities import Entity
from roundsman.domain.feedback import describe
from roundsman.domain.values import Value


class Memory(Value):
    id: str
    """The id of the run whose finding was rated."""
    incident_id: str | None
    time: datetime
    """When the incident's evidence ended."""
    entities: tuple[Entity, ...]
    """The one at fault, and those that the run was about. A brief on any of them recalls it."""
    error_patterns: tuple[str, ...]
    """The log templates of its new errors. A brief that has any of them recalls it."""
    entity: str | None
    """The entity that was at fault."""
    cause: str | None
    fix: str | None
    by: str
    rated_at: datetime
    expires_at: datetime

    @property
    def account(self) -> str:
        return describe(self.entity, self.cause, self.fix)
