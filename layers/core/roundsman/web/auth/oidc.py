"""OpenID Connect's code flow, by Authlib. The only state between its two steps is a secret in the browser."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client

from roundsman.catalog.addresses import check_address
from roundsman.domain.values import digest, shorten
from roundsman.errors import UserError
from roundsman.secrets import Secret
from roundsman.settings import settings
from roundsman.web.auth import roles
from roundsman.web.auth.identity import Identity

# Finishing takes up to four requests, and API Gateway waits 30 seconds.
_TIMEOUT_SECONDS = 5
# What Entra ID's `common` and `organizations` issuers publish in place of a tenant's id.
_ANY_TENANT = "{tenantid}"
_MULTI_TENANT_PATH = re.compile(r"/(common|organizations)/v2\.0/?$")


class IssuerError(UserError):
    http_status = 502


class _Client(OAuth2Mixin[httpx2.Response], OpenIDMixin, BaseApp[httpx2.Response]):
    client_cls = OAuth2Client


def state_of(verifier: str) -> str:
    return digest("state", verifier)


def authorization_url(verifier: str, *, force_login: bool) -> str:
    """`verifier` is PKCE's, and the state and nonce derive from it."""
    with _issuer() as client:
        authorization = client.create_authorization_url(
            _callback(),
            scope=_scopes(client.load_server_metadata()),
            code_verifier=verifier,
            state=state_of(verifier),
            nonce=_nonce_of(verifier),
            **({"prompt": "login"} if force_login else {}),
        )
        return check_address(authorization["url"])


def identify(code: str, verifier: str) -> Identity:
    """Whoever the issuer gave `code` to."""
    with _issuer() as client:
        token = client.fetch_access_token(_callback(), code=code, code_verifier=verifier)
        metadata = client.server_metadata
        is_multi_tenant = _ANY_TENANT in metadata["issuer"]
        options: Any = {"iss": {"essential": True, "validate": partial(_is_from_its_tenant, metadata["issuer"])}}
        claims: Mapping[str, Any] | None = client.parse_id_token(
            token, _nonce_of(verifier), options if is_multi_tenant else None
        )
        if claims is None:
            raise ValueError("it sent no ID token")
        if _is_entra(metadata):
            return Identity.from_entra(claims, is_multi_tenant=is_multi_tenant)
        # The standard lets an issuer keep these out of the ID token, and Okta does.
        lacks_groups = roles.lists_groups() and "groups" not in claims
        if ("email_verified" not in claims or lacks_groups) and "userinfo_endpoint" in metadata:
            fetched = client.userinfo(token={**token, "userinfo": claims})
            # An address and the word that it is verified must come from the same answer.
            is_verified = "email_verified" in claims
            claims = {**fetched, **claims} if is_verified else {**claims, "email": None, **fetched}
    return Identity.from_claims(claims)


def _is_entra(metadata: Mapping[str, Any]) -> bool:
    """By what only its discovery document has, since its host differs between Microsoft's clouds."""
    return "cloud_instance_name" in metadata or _ANY_TENANT in metadata["issuer"]


def _is_from_its_tenant(issuer: str, claims: Mapping[str, Any], given: str) -> bool:
    return given == issuer.replace(_ANY_TENANT, str(claims.get("tid")))


def _scopes(metadata: Mapping[str, Any]) -> str:
    if _is_entra(metadata):
        return "openid profile"  # Without `profile`, it sends no `oid`.
    # Okta sends groups only for this scope. Google, Cognito and Keycloak refuse a scope that they do not have.
    wants_groups = roles.lists_groups() and "groups" in metadata.get("scopes_supported", ())
    return "openid email groups" if wants_groups else "openid email"


def _nonce_of(verifier: str) -> str:
    return digest("nonce", verifier)


def _callback() -> str:
    return f"{settings().public_url}/sign-in/callback"


@contextmanager
def _issuer() -> Iterator[_Client]:
    """A new client each time: signing in is rare, and so a changed key or secret is never stale."""
    config = settings()
    published, is_multi_tenant = _MULTI_TENANT_PATH.subn(f"/{_ANY_TENANT}/v2.0", config.oidc_issuer)
    try:
        yield _Client(
            FrameworkIntegration("roundsman"),
            client_id=config.oidc_client_id,
            client_secret=Secret(secret=config.oidc_secret_name).reveal() if config.oidc_secret_name else None,
            server_metadata_url=f"{check_address(config.oidc_issuer).rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"code_challenge_method": "S256", "timeout": _TIMEOUT_SECONDS},
            issuer=published if is_multi_tenant else None,
        )
    # Authlib raises RuntimeError for an endpoint that the discovery document lacks.
    except (AuthlibBaseError, httpx2.HTTPError, RuntimeError, ValueError) as error:
        cause = shorten(str(error).partition("\n")[0] or type(error).__name__, 200)
        raise IssuerError(
            f"Signing in at {config.oidc_issuer} failed ({cause}). "
            "Try again; if it persists, check the stack's issuer, client id and client secret."
        ) from None
