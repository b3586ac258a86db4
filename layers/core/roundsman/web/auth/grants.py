"""What a secret lets its holder do. Tokens, sessions and sign-in links are all grants."""

import hashlib
import secrets
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Literal

from roundsman.domain.values import Value, now
from roundsman.store import grants as store
from roundsman.store.grants import Kind
from roundsman.web.auth.identity import Identity

Scope = Literal["read", "ingest", "respond", "admin"]


class Grant(Value):
    id: str
    """Reveals nothing about the secret."""
    name: str
    """A token's name, or a person's e-mail address."""
    scopes: tuple[Scope, ...]
    created_at: datetime
    expires_at: datetime | None
    identity: Identity | None = None
    """What the issuer said of a session's owner."""
    link_made_by: str | None = None
    """Who made a sign-in link, or the link that began a session."""

    def __str__(self) -> str:
        return f"{self.name} (id {self.id}; {', '.join(self.scopes)})"

    def allows(self, scope: Scope) -> bool:
        """`respond` includes `read`, since its answers are the runs and incidents that it acts on."""
        return scope in self.scopes or "admin" in self.scopes or (scope == "read" and "respond" in self.scopes)


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def add(
    kind: Kind,
    secret: str,
    name: str,
    scopes: Iterable[Scope],
    lifetime: timedelta | None,
    identity: Identity | None = None,
    link_made_by: str | None = None,
) -> Grant:
    expires_at = None if lifetime is None else now() + lifetime
    grant = Grant(
        id=secrets.token_hex(6),
        name=name,
        scopes=tuple(scopes),
        created_at=now(),
        expires_at=expires_at,
        identity=identity,
        link_made_by=link_made_by,
    )
    store.add(kind, _hashed(secret), grant.model_dump_json(), expires_at)
    return grant


def find(kind: Kind, secret: str) -> Grant | None:
    record = store.read(kind, _hashed(secret))
    return Grant.model_validate_json(record) if record else None


def newest_first(kind: Kind) -> list[Grant]:
    grants = map(Grant.model_validate_json, store.read_all(kind).values())
    return sorted(grants, key=lambda grant: grant.created_at, reverse=True)


def drop(kind: Kind, secret: str) -> None:
    store.drop(kind, _hashed(secret))


def drop_where(kind: Kind, matches: Callable[[Grant], bool]) -> list[Grant]:
    stored = {hashed: Grant.model_validate_json(record) for hashed, record in store.read_all(kind).items()}
    matching = {hashed: grant for hashed, grant in stored.items() if matches(grant)}
    for hashed in matching:
        store.drop(kind, hashed)
    return list(matching.values())


def _hashed(secret: str) -> str:
    """A fast hash will do: a secret has 256 random bits, so there is no dictionary to slow down."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
