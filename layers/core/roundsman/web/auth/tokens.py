"""Bearer tokens, for machines."""

import re
from collections.abc import Iterable
from datetime import timedelta
from typing import get_args

from roundsman import audit
from roundsman.errors import NotFoundError, UserError
from roundsman.web.auth import grants
from roundsman.web.auth.grants import Grant, Scope

SCOPES: tuple[Scope, ...] = get_args(Scope)
MAX_NAME = 64
MAX_LIFETIME = timedelta(days=3650)

_PREFIX = "rnd_"  # So that a secret scanner, or a person, can tell whose it is.
_HEADER_SAFE = re.compile(r"[!-~]+")


def issue(name: str, scopes: Iterable[str], *, secret: str | None = None, lifetime: timedelta | None = None) -> str:
    """The token, which cannot be read back. A given `secret` becomes the token, in place of any other of that name."""
    name, requested = name.strip(), set(scopes)
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise UserError(f"Name the token after what will use it, on one line of at most {MAX_NAME} characters.")
    if not requested or not requested.issubset(SCOPES):
        raise UserError(f"Give the token one or more of these scopes: {', '.join(SCOPES)}.")
    if lifetime is not None and not timedelta() < lifetime <= MAX_LIFETIME:
        raise UserError(f"Give the token a lifetime from 1s to {MAX_LIFETIME.days}d, or none to keep it until revoked.")
    if secret is not None and not _HEADER_SAFE.fullmatch(secret):
        raise UserError("A token is sent in a header. Use only ASCII letters, digits and punctuation, with no space.")
    token = secret or _PREFIX + grants.new_secret()
    issued = grants.add("token", token, name, (scope for scope in SCOPES if scope in requested), lifetime)
    audit.note_change(f"issued {issued}")
    if secret:
        grants.drop_where("token", lambda grant: grant.name == name and grant.id != issued.id)
    return token


def revoke(name_or_id: str) -> list[Grant]:
    """The tokens that were revoked. Several may share a name, as they do while one is being rotated."""
    if revoked := grants.drop_where("token", lambda grant: name_or_id in (grant.name, grant.id)):
        audit.note_change(*(f"revoked {grant}" for grant in revoked))
        return revoked
    raise NotFoundError(f"There is no token {name_or_id}. The list of tokens shows their names and ids.")


def list_tokens() -> list[Grant]:
    return grants.newest_first("token")
