"""Forms that answer with a page instead of a redirect, and so are sent again by a reload."""

from roundsman.domain.values import digest
from roundsman.store import grants
from roundsman.web.auth import sessions
from roundsman.web.request import current_request


def is_repeated_form() -> bool:
    """Whether this form, which has the template's `once()`, has been sent before."""
    key = current_request().form.get("idempotency_key", "")
    return bool(key) and not grants.claim_form(digest(key), sessions.LIFETIME)
