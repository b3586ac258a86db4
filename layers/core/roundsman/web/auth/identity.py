"""Who someone is, from the claims of their issuer."""

from collections.abc import Mapping
from typing import Any, Self

from roundsman.domain.values import Value, shorten
from roundsman.errors import ForbiddenError


class Identity(Value):
    """Has a verified address or, from Entra ID, a tenant and a subject."""

    address: str = ""
    tenant: str = ""
    subject: str = ""
    username: str = ""
    """Only for display: Entra ID does not verify it."""
    groups: tuple[str, ...] | None = None
    """None if the issuer did not send them, which does not mean that there are none."""
    has_too_many_groups: bool = False
    app_roles: tuple[str, ...] = ()
    is_multi_tenant: bool = False
    """Whether the issuer signs in people of any organization."""

    @classmethod
    def from_claims(cls, claims: Mapping[str, Any]) -> Self:
        address = claims.get("email")
        # Cognito sends a string, not a boolean, for federated users.
        if not isinstance(address, str) or claims.get("email_verified") not in (True, "true"):
            raise ForbiddenError("The issuer has not verified your e-mail address. Verify it there, and sign in again.")
        return cls(address=address, groups=_names(claims.get("groups", claims.get("cognito:groups"))))

    @classmethod
    def from_entra(cls, claims: Mapping[str, Any], *, is_multi_tenant: bool) -> Self:
        """Any tenant's admin can give a user any `email` or `preferred_username`, so neither grants anything."""
        if not claims.get("tid"):
            raise ValueError("its ID token names no tenant")
        # Past 200 groups, the token says where to fetch them instead.
        is_overage = "groups" in claims.get("_claim_names", ()) or bool(claims.get("hasgroups"))
        return cls(
            tenant=claims["tid"],
            subject=claims.get("oid") or claims["sub"],
            username=shorten(str(claims.get("preferred_username", "Entra ID user")), 100),
            groups=None if is_overage else _names(claims.get("groups")),
            has_too_many_groups=is_overage,
            app_roles=_names(claims.get("roles")) or (),
            is_multi_tenant=is_multi_tenant,
        )

    @property
    def name(self) -> str:
        """A username comes with the start of the subject, so that it cannot pass for someone else's."""
        return self.address or f"{self.username} ({self.subject[:8]})"

    @property
    def entry(self) -> str:
        """What to add to a role's list for this person alone."""
        return self.address or f"id:{self.tenant}/{self.subject}"


def _names(claim: object) -> tuple[str, ...] | None:
    """Some issuers send a list of one as a string."""
    if isinstance(claim, str):
        return (claim,)
    return tuple(map(str, claim)) if isinstance(claim, list) else None
