"""Checks a request's credentials, scope and CSRF token."""

import hmac

from roundsman.errors import ForbiddenError, UnauthorizedError
from roundsman.settings import settings
from roundsman.web.auth.grants import Grant, Scope
from roundsman.web.auth.roles import ROLE_OF_SCOPE
from roundsman.web.request import Request

_LOCKED = "The catalog is kept in a file, so its forms are locked. Change the file, then run `roundsman catalog apply`."


def authorize(request: Request, scope: Scope) -> None:
    """Sets `request.caller`, or raises."""
    request.caller = caller = request.identify()
    if caller is None:
        raise UnauthorizedError(
            "Sign in, or send a token as the header `Authorization: Bearer TOKEN`."
            if request.bearer is None
            else "That token is unknown, revoked or expired. Issue a new one."
        )
    if not caller.allows(scope):
        raise ForbiddenError(
            _role_needed(caller, scope)
            if request.bearer is None
            else f"This needs the scope {scope}, and the token {caller.name} lacks it. Use one that has it."
        )
    if request.bearer is None and request.method not in ("GET", "HEAD"):
        _check_csrf(request)


def check_forms_unlocked() -> None:
    if _are_forms_locked():
        raise ForbiddenError(_LOCKED)


def why_read_only(request: Request) -> str | None:
    """Why the caller cannot change the catalog in the console, if they cannot."""
    if _are_forms_locked():
        return _LOCKED
    return None if request.caller and request.caller.allows("admin") else "Changing the catalog needs the admin role."


def _are_forms_locked() -> bool:
    return settings().lock_catalog.lower() not in ("", "false")


def _role_needed(caller: Grant, scope: Scope) -> str:
    needed, held = ROLE_OF_SCOPE.get(scope, "admin"), ROLE_OF_SCOPE[caller.scopes[0]]
    return f"This needs the {needed} role, and you have the {held} role. Ask an admin."


def _check_csrf(request: Request) -> None:
    """A browser sends the cookie whichever page made the request, so a write must prove that the page was ours."""
    sent = request.headers.get("x-csrf-token") or request.form.get("csrf", "")
    if not hmac.compare_digest(sent.encode(errors="replace"), request.csrf_token.encode()):
        raise ForbiddenError(
            "This form is from an earlier sign-in or another site. Reload the page, and send it again."
        )
