"""Bearer tokens, for machines."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import get_args

from botocore.exceptions import BotoCoreError, ClientError

from roundsman import audit
from roundsman.domain.values import now
from roundsman.errors import NotFoundError, UserError
from roundsman.store import grants as store
from roundsman.telemetry import logger, safe_traceback
from roundsman.web.auth import grants
from roundsman.web.auth.grants import Grant, Scope

SCOPES: tuple[Scope, ...] = get_args(Scope)
MAX_NAME = 64
MAX_LIFETIME = timedelta(days=3650)

_PREFIX = "rnd_"  # So that a secret scanner, or a person, can tell whose it is.
_HEADER_SAFE = re.compile(r"[!-~]+")
# A token may send thousands of events a minute, so each instance of the function records its use only this often.
_USE_PRECISION = timedelta(minutes=5)
_use_recorded_at: dict[str, datetime] = {}


class Token(Grant):
    last_used_at: datetime | None
    """To within five minutes. None if no use has been recorded."""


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
        _drop_where(lambda grant: grant.name == name and grant.id != issued.id)
    return token


def use(secret: str) -> Grant | None:
    """The token with this secret, whose use is recorded."""
    token, at = grants.find("token", secret), now()
    if token and (token.id not in _use_recorded_at or at - _use_recorded_at[token.id] >= _USE_PRECISION):
        _use_recorded_at[token.id] = at
        try:
            store.put_last_use(token.id, at, token.expires_at)
        except (BotoCoreError, ClientError) as error:  # The request may carry an alarm, which matters more.
            logger.warning("A token's use was not recorded", error=safe_traceback(error))
    return token


def revoke(name_or_id: str) -> list[Token]:
    """The tokens that were revoked. Several may share a name, as they do while one is being rotated."""
    if revoked := _drop_where(lambda grant: name_or_id in (grant.name, grant.id)):
        audit.note_change(*(f"revoked {grant}" for grant in revoked))
        return revoked
    raise NotFoundError(f"There is no token {name_or_id}. The list of tokens shows their names and ids.")


def list_tokens() -> list[Token]:
    return _with_last_use(grants.newest_first("token"))


def _with_last_use(tokens: list[Grant]) -> list[Token]:
    used_at = store.last_uses()
    return [Token(**dict(each), last_used_at=used_at.get(each.id)) for each in tokens]


def _drop_where(matches: Callable[[Grant], bool]) -> list[Token]:
    dropped = _with_last_use(grants.drop_where("token", matches))
    for token in dropped:
        store.drop_last_use(token.id)
    return dropped
