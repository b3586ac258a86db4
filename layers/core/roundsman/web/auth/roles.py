"""Which role a person has. The most specific entry that matches decides, and among equals the lowest role."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from roundsman.errors import ForbiddenError
from roundsman.settings import settings
from roundsman.web.auth.grants import Scope
from roundsman.web.auth.identity import Identity

Role = Literal["viewer", "responder", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""From lowest to highest."""
SCOPE_OF_ROLE: dict[Role, Scope] = {"viewer": "read", "responder": "respond", "admin": "admin"}
ROLE_OF_SCOPE: dict[Scope, Role] = {scope: role for role, scope in SCOPE_OF_ROLE.items()}

# Each kind of entry: how it is written, and how broad it is.
_KINDS = {
    "id": (r"id:[^/]+/.+", 0),
    "group": (r"group:.+", 1),
    "role": (r"role:.+", 1),
    "tenant": (r"tenant:.+", 2),
    "address": (r"[^@:]+@[^@;]+", 0),
    "domain": (r"@[^@;]+", 2),
    "everyone": (r"\*", 3),
    "malformed": (r"(?s).*", 0),
}
# Commas or spaces separate entries, but a group's name may have spaces in it.
_ENTRY = re.compile(r"(?:group|role):[^,\n]*[^,\s]|[^,\s]+")
_IN_A_TENANT = re.compile(r"\w+:[0-9a-f-]{36}/.+")


class _Entry(NamedTuple):
    """Sorts into the order in which entries decide."""

    breadth: int
    rank: int
    kind: str
    text: str


def role_of(identity: Identity) -> Role:
    """Raises `ForbiddenError`, which says what an admin must add."""
    if settings().user_pool_id:
        return "admin" if _is_owner(identity) else role_in_pool(identity.groups or ())
    entries, held = _entries(), _entries_held(identity)
    matching = [entry for entry in entries if entry.text in held]
    if _is_owner(identity) and any(ROLES[entry.rank] == "admin" for entry in matching):
        return "admin"
    remedy = f"Ask an admin to add {identity.entry} to OidcViewers, OidcResponders or OidcAllow"
    if not matching:
        overage = f" {_why_unknown(identity, 'group')}" if identity.has_too_many_groups else ""
        raise ForbiddenError(
            f"{identity.name} is not on the allow list.{overage} {remedy}, or sign in as someone else."
        )
    deciding = matching[0]
    # An entry that would lower the role, and that cannot be checked, must not be passed over.
    for entry in entries:
        if entry < deciding and entry.rank < deciding.rank and (why := _why_unknown(identity, entry.kind, entry.text)):
            raise ForbiddenError(
                f"{entry.text} is listed as a {ROLES[entry.rank]}, and may mean you. {why} {remedy}, or to change that."
            )
    return ROLES[deciding.rank]


def role_in_pool(groups: tuple[str, ...]) -> Role:
    """The stack's own pool has a group for each lower role. Its users can change their addresses, but not these."""
    return next((role for role in ROLES if role in groups), "admin")


def lists_groups() -> bool:
    return any(entry.kind in ("group", "role") for entry in _entries())


def _entries() -> list[_Entry]:
    config = settings()
    lists = (config.oidc_viewers, config.oidc_responders, config.oidc_allow)
    return sorted(entry for rank, text in enumerate(lists) for entry in _parsed(text, rank))


def _parsed(listed: str, rank: int) -> Iterator[_Entry]:
    for text in map(_normalized, _ENTRY.findall(_lower(listed))):
        kind = next(kind for kind, (pattern, _) in _KINDS.items() if re.fullmatch(pattern, text))
        yield _Entry(_KINDS[kind][1], rank, kind, text)


def _entries_held(identity: Identity) -> set[str]:
    """Every entry that would match this person."""
    memberships = [("group", name) for name in identity.groups or ()] + [("role", name) for name in identity.app_roles]
    # In a tenant of their own, anyone can give themselves a group or an app role of any name.
    held = [] if identity.is_multi_tenant else ["*", *(f"{kind}:{name}" for kind, name in memberships)]
    if identity.tenant:
        held += [identity.entry, f"tenant:{identity.tenant}"]
        held += [f"{kind}:{identity.tenant}/{name}" for kind, name in memberships]
        return {_normalized(_lower(text)) for text in held}
    person, _, domain = identity.address.rpartition("@")
    if not (person and domain) or ":" in person:  # With a colon, an address could pass for another kind of entry.
        return set()
    return {_normalized(_lower(text)) for text in [*held, identity.address, f"@{domain}"]}


def _why_unknown(identity: Identity, kind: str, text: str = "") -> str | None:
    """Why it cannot be told whether an entry matches this person, if it cannot."""
    if kind == "malformed":
        return "It is not an address, @domain, group:, role:, tenant: or id:."
    if kind in ("address", "domain") and identity.tenant:
        return "Entra ID does not verify addresses."
    if kind in ("id", "tenant", "role") and not identity.tenant:
        return "Such an entry is only for Entra ID."
    if kind == "group" and identity.has_too_many_groups:
        return "You are in more groups than Entra ID puts in a token, so it sent none."
    if kind in ("group", "role") and identity.is_multi_tenant and not _IN_A_TENANT.fullmatch(text):
        return f"With a multi-tenant issuer, it must be written {kind}:TENANT/NAME."
    if kind == "group" and identity.groups is None:
        return "The issuer did not say which groups you are in."
    return None


def _is_owner(identity: Identity) -> bool:
    return bool(identity.address) and _lower(identity.address) == _lower(settings().owner)


def _normalized(text: str) -> str:
    """Keycloak writes a group as a path, such as `/sre`."""
    return re.sub(r"^(group|role):[ /]*", r"\1:", text)


def _lower(text: str) -> str:
    """As bytes, only ASCII changes case. As text, the Kelvin sign would turn into the k of someone else's address."""
    return text.encode(errors="replace").lower().decode()
