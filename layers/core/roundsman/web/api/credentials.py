"""Tokens, sessions and sign-in links."""

from roundsman.domain.values import Duration, Value
from roundsman.web.api.schemas import Body, Page
from roundsman.web.auth import sessions, tokens
from roundsman.web.auth.grants import Grant, Scope
from roundsman.web.auth.roles import Role
from roundsman.web.request import current_request
from roundsman.web.routing import route
from roundsman.web.sign_in import sign_in_link


class TokenRequest(Body):
    name: str
    scopes: list[Scope]
    lifetime: Duration | None = None


class IssuedToken(Value):
    token: str
    """Shown only here."""


class SignInLinkRequest(Body):
    page: str = "/"
    role: Role = "admin"


class SignInLink(Value):
    url: str


@route("GET", "/api/tokens", scope="admin")
def list_tokens() -> Page[tokens.Token]:
    """List tokens, without their secrets."""
    return Page(items=tokens.list_tokens())


@route("POST", "/api/tokens", scope="admin")
def issue_token(body: TokenRequest) -> IssuedToken:
    """Issue a token."""
    return IssuedToken(token=tokens.issue(body.name, body.scopes, lifetime=body.lifetime))


@route("DELETE", "/api/tokens/<name_or_id>", scope="admin")
def revoke_token(name_or_id: str) -> Page[tokens.Token]:
    """Revoke one token by its id, or all that have a name. Returns those revoked."""
    return Page(items=tokens.revoke(name_or_id))


@route("GET", "/api/sessions", scope="admin")
def list_sessions() -> Page[Grant]:
    """List who is signed in."""
    return Page(items=sessions.list_sessions())


@route("DELETE", "/api/sessions/<name_or_id>", scope="admin")
def revoke_session(name_or_id: str) -> Page[Grant]:
    """End one session by its id, or all those of an e-mail address. Returns those ended."""
    return Page(items=sessions.revoke(name_or_id))


@route("POST", "/api/sign-in-links", scope="admin")
def make_sign_in_link(body: SignInLinkRequest) -> SignInLink:
    """Make a link that signs in whoever opens it, with a role, in the next 15 minutes."""
    return SignInLink(url=sign_in_link(body.page, body.role, made_by=current_request().actor))
