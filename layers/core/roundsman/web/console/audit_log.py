"""The page that shows who changed what."""

from roundsman import audit
from roundsman.settings import settings
from roundsman.web.console.pages import Html, page
from roundsman.web.routing import route

_PAGE = 50


@route("GET", "/setup/audit", scope="admin")
def show_audit_log(cursor: str | None = None) -> Html:
    entries, older = audit.list_entries(_PAGE, cursor)
    return page("audit", entries=entries, older=older, retention_days=settings().run_retention_days)
