"""Signing in and out."""

import re
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from aws_lambda_powertools.event_handler import Response

from roundsman import audit
from roundsman.domain.values import shorten
from roundsman.errors import ForbiddenError
from roundsman.settings import settings
from roundsman.web.auth import grants, roles, sessions
from roundsman.web.auth.roles import Role
from roundsman.web.auth.sessions import cookie, expired_cookie
from roundsman.web.error_responses import ErrorDetail, render_error
from roundsman.web.request import Fields, current_request
from roundsman.web.responses import redirect
from roundsman.web.routing import route

# It may be opened more than once in that time: a chat's preview would use up a link that could not.
LINK_LIFETIME = timedelta(minutes=15)
# Time to find a password and a second factor.
_ATTEMPT_LIFETIME = timedelta(minutes=15)
# A link's session can make another link, and each names the one before.
_MAX_MAKER = 80

# Browsers read `//host`, `/\host` and `/<tab>/host` as other sites.
_LOCAL_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")
_ERROR_CODE = re.compile(r"[a-z_]{1,40}")


def sign_in_link(page: str = "/", role: Role = "admin", *, made_by: str | None = None) -> str:
    """Whoever opens it in the next few minutes is signed in, and lands on `page`."""
    code = grants.new_secret()
    made_by = made_by and shorten(made_by, _MAX_MAKER)
    link = grants.add("link", code, sessions.BY_LINK, [roles.SCOPE_OF_ROLE[role]], LINK_LIFETIME, link_made_by=made_by)
    audit.note_change(f"link {link.id}, as {role}")
    query = {"code": code} if page == "/" else {"code": code, "next": page}
    return f"{settings().public_url}/sign-in/link?{urlencode(query)}"


def local_path(path: str) -> str:
    return path if _LOCAL_PATH.fullmatch(path) else "/"


@route("GET", "/sign-in/link", scope="public")
def sign_in_with_link(code: str, next: str = "/") -> Response[Any]:
    if link := grants.find("link", code):
        return redirect(local_path(next), [sessions.start_by_link(link)])
    if current_request().identify():  # An old link in a terminal still leads someone who is signed in to the console.
        return redirect(local_path(next))
    raise ForbiddenError("This sign-in link has expired. Make a new one with `roundsman sign-in`.")


@route("GET", "/sign-in", scope="public")
def start_sign_in(next: str = "/") -> Response[Any]:
    request = current_request()
    if request.identify():
        return redirect(local_path(next))
    if not settings().oidc_issuer:
        message = "Open the sign-in link that the stack printed, or make a new one with `roundsman sign-in`."
        return render_error(401, ErrorDetail(code="unauthorized", message=message), request)
    from roundsman.web.auth import oidc  # Authlib is kept out of the cold start of other pages.

    verifier = grants.new_secret()
    # Each attempt has a cookie of its own, so that several tabs can sign in at once.
    attempt = urlencode({"verifier": verifier, "page": local_path(next)})
    attempt_cookie = cookie(f"attempt-{oidc.state_of(verifier)}", attempt, _ATTEMPT_LIFETIME)
    return redirect(oidc.authorization_url(verifier, force_login=bool(request.cookie("signed-out"))), [attempt_cookie])


@route("GET", "/sign-in/callback", scope="public")
def finish_sign_in(state: str = "", error: str = "") -> Response[Any]:
    from roundsman.web.auth import oidc  # Authlib is kept out of the cold start of other pages.

    request = current_request()
    if not (code := request.query.get("code")):  # Some issuers' codes are longer than a parameter may be.
        why = f" ({error})" if _ERROR_CODE.fullmatch(error) else ""
        raise ForbiddenError(f"The issuer did not sign you in{why}. Open the console to try again.")
    attempt = Fields(request.cookie(f"attempt-{state}"))
    if state != oidc.state_of(attempt.get("verifier", "")) or "page" not in attempt:
        raise ForbiddenError("This sign-in took too long, or was started in another browser. Open the console again.")
    identity = oidc.identify(code, attempt["verifier"])
    try:
        role = roles.role_of(identity)
    except ForbiddenError as reason:
        refusal = render_error(403, ErrorDetail(code="forbidden", message=str(reason)), request)
        refusal.cookies.append(cookie("signed-out", "1", sessions.LIFETIME))
        return refusal
    cookies = [sessions.start(identity, role), expired_cookie(f"attempt-{state}"), expired_cookie("signed-out")]
    return redirect(local_path(attempt["page"]), cookies)


@route("POST", "/sign-out", scope="read")
def sign_out() -> Response[Any]:
    """The issuer still knows this browser, so a cookie records that the next sign-in must force a login."""
    request = current_request()
    if request.bearer is None:
        with audit.recording(request.actor, "sign out", credential=request.credential):
            grants.drop("session", request.cookie("session"))
    return redirect("/sign-out/done", [expired_cookie("session"), cookie("signed-out", "1", sessions.LIFETIME)])


@route("GET", "/sign-out/done", scope="public")
def signed_out() -> Response[Any]:
    return render_error(401, ErrorDetail(code="unauthorized", message="You have signed out."), current_request())
