"""Console sessions, and the cookies that carry them."""

import hmac
from datetime import timedelta
from urllib.parse import urlsplit

from aws_lambda_powertools.shared.cookies import Cookie, SameSite

from roundsman import audit
from roundsman.domain.values import now
from roundsman.errors import ForbiddenError, NotFoundError
from roundsman.settings import settings
from roundsman.web.auth import grants, roles
from roundsman.web.auth.grants import Grant
from roundsman.web.auth.identity import Identity
from roundsman.web.auth.roles import Role

# One on-call shift, so that nobody has to sign in twice during it.
LIFETIME = timedelta(days=7)
# An issuer reports groups only at sign-in, so this is how long a change of group can take to apply.
_LIFETIME_WITH_GROUPS = timedelta(hours=12)
BY_LINK = "sign-in link"
"""Used in place of an e-mail address for someone who signed in with a link."""
_SHORT_ID = 6


def start(identity: Identity, role: Role) -> Cookie:
    return _start(identity.name, role, _lifetime(), identity, identity.entry)


def start_by_link(link: Grant) -> Cookie:
    return _start(BY_LINK, roles.ROLE_OF_SCOPE[link.scopes[0]], LIFETIME, None, f"link {link.id}", link.link_made_by)


def actor_of(session: Grant) -> str:
    """Who to record for what a session does. A link does not say who opened it, so its sessions go by their ids."""
    if not _is_by_link(session):
        return session.name
    return f"{BY_LINK} {session.id[:_SHORT_ID]}" + (f" from {session.link_made_by}" if session.link_made_by else "")


def _is_by_link(session: Grant) -> bool:
    return session.name == BY_LINK and not session.identity


def _lifetime() -> timedelta:
    return _LIFETIME_WITH_GROUPS if roles.lists_groups() else LIFETIME


def _start(
    name: str, role: Role, lifetime: timedelta, identity: Identity | None, proof: str, link_made_by: str | None = None
) -> Cookie:
    secret = grants.new_secret()
    session = grants.add("session", secret, name, [roles.SCOPE_OF_ROLE[role]], lifetime, identity, link_made_by)
    with audit.recording(actor_of(session), "sign in", credential=f"session {session.id}"):
        audit.note_change(f"as {role}, with {proof}")
    return cookie("session", secret, lifetime)


def find(secret: str) -> Grant | None:
    session = grants.find("session", secret)
    return current if session and (current := _with_current_role(session)).scopes else None


def _with_current_role(session: Grant) -> Grant:
    """The lists are checked each time, so that a change to them applies to those who are signed in."""
    if _is_by_link(session):
        return session
    if now() - session.created_at > _lifetime():  # It began before any list named a group.
        return session.model_copy(update={"scopes": ()})
    try:
        # Earlier releases stored only the verified address.
        scopes = [roles.SCOPE_OF_ROLE[roles.role_of(session.identity or Identity(address=session.name))]]
    except ForbiddenError:
        scopes = []
    return session.model_copy(update={"scopes": tuple(scopes)})


def csrf_token(secret: str) -> str:
    """Only a page served to this session can know it, and it does not give the session away."""
    return hmac.new(secret.encode(errors="replace"), b"csrf", "sha256").hexdigest()


def revoke(name_or_id: str) -> list[Grant]:
    if revoked := grants.drop_where("session", lambda grant: name_or_id.lower() in (grant.name.lower(), grant.id)):
        audit.note_change(*(f"ended {grant}" for grant in revoked))
        return revoked
    raise NotFoundError(f"Nobody is signed in as {name_or_id}. The list of sessions shows their names and ids.")


def list_sessions() -> list[Grant]:
    """Each with the scope of its role now, or with none if its owner has been removed."""
    return list(map(_with_current_role, grants.newest_first("session")))


def cookie_name(purpose: str) -> str:
    """`__Host-` stops a neighbouring domain from planting one. Ports share cookies, so a local stack adds its own."""
    url = urlsplit(settings().public_url)
    return f"__Host-roundsman-{purpose}" if url.scheme == "https" else f"roundsman-{url.port}-{purpose}"


def cookie(purpose: str, value: str, lifetime: timedelta) -> Cookie:
    """No script can read it, and no other site can send it with a write."""
    name, seconds = cookie_name(purpose), int(lifetime.total_seconds())
    secure = name.startswith("__Host-")
    return Cookie(name, value, path="/", secure=secure, http_only=True, max_age=seconds, same_site=SameSite.LAX_MODE)


def expired_cookie(purpose: str) -> Cookie:
    return cookie(purpose, "", timedelta(seconds=-1))
