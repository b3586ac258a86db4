"""The audit log."""

from roundsman import audit
from roundsman.audit import AuditEntry
from roundsman.web.api.schemas import DEFAULT_PAGE, Limit, Page
from roundsman.web.routing import route


@route("GET", "/api/audit", scope="admin")
def list_audit_entries(limit: Limit = DEFAULT_PAGE, cursor: str | None = None) -> Page[AuditEntry]:
    """List who changed what, newest first."""
    entries, following = audit.list_entries(limit, cursor)
    return Page(items=entries, next=following)
