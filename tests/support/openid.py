"""A real OpenID provider on loopback, and a stack that trusts it.

Import the fixture `issuer`. In a browser, its page has a field `sub` for the address and a button "Authorize".
"""

import sys
import threading
import warnings
from dataclasses import dataclass, field
from operator import attrgetter

import flask
import oidc_provider_mock
import pytest
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from authlib.oauth2.rfc6749 import AuthorizationCodeGrant
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from werkzeug.serving import WSGIRequestHandler, make_server

ANA = "ana@example.com"
"""Verified, and let in."""
STRANGER = "sam@example.org"
"""Verified, and not on the list."""
UNVERIFIED = "uma@example.com"

_DISCOVERY = "/.well-known/openid-configuration"
_PEOPLE = [
    oidc_provider_mock.User(sub=address, claims={"email": address, "email_verified": address != UNVERIFIED})
    for address in (ANA, STRANGER, UNVERIFIED)
]


@dataclass
class Issuer:
    url: str = ""
    challenges: set[str] = field(default_factory=set)
    edits: dict = field(default_factory=dict)
    """By path, a function that changes the provider's JSON answer."""
    id_token_claims: dict = field(default_factory=dict)
    """Added to each ID token before it is signed."""
    patch: pytest.MonkeyPatch | None = None
    """For changing the stack's environment until the issuer stops."""


class _Quiet(WSGIRequestHandler):
    def log(self, *arguments):
        pass


def _fetch(app, issuer, path):
    return app.test_client().get(path, base_url=issuer.url).json


def _add_claims(patch, issuer):
    grant = oidc_provider_mock._app.OpenIDCode
    usual = grant.get_compatible_claims
    patch.setattr(grant, "get_compatible_claims", lambda *arguments: usual(*arguments) | issuer.id_token_claims)


def _provider(issuer):
    app = oidc_provider_mock.app(require_nonce=True, user_claims=_PEOPLE)

    # Entra ID's multi-tenant issuer has a path, and publishes endpoints outside it.
    app.add_url_rule(f"/organizations/v2.0{_DISCOVERY}", "multi_tenant", lambda: _fetch(app, issuer, _DISCOVERY))

    @app.before_request
    def require_pkce():
        """The package itself ignores PKCE."""
        request = flask.request
        if request.path == "/oauth2/authorize" and request.args.get("code_challenge_method") == "S256":
            issuer.challenges.add(request.args["code_challenge"])
        is_proved = create_s256_code_challenge(request.form.get("code_verifier", "")) in issuer.challenges
        return ({"error": "invalid_grant"}, 400) if request.path == "/oauth2/token" and not is_proved else None

    @app.after_request
    def edit(response):
        response.headers["Content-Security-Policy"] = "default-src 'self'"  # Its page asks for a remote style sheet.
        change = issuer.edits.get(flask.request.path)
        return flask.jsonify(change(response.json)) if change else response

    return app


def _fit_old_release(patch):
    """The package's last release for Python 3.11 was written for an Authlib that had these."""
    for name in ("data", "redirect_uri"):
        patch.setattr(FlaskOAuth2Request, name, property(attrgetter(f"payload.{name}")), raising=False)
    grant = oidc_provider_mock._app.OpenIDCode
    patch.setattr(grant, "get_client_claims", lambda self, client: {"iss": self.get_jwt_config(None)["iss"]})
    patch.setattr(grant, "resolve_client_private_key", lambda self, client: self.get_jwt_config(None)["key"])


@pytest.fixture
def issuer(stack):
    """Everyone at example.com is let in."""
    issuer = Issuer()
    server = make_server("127.0.0.1", 0, _provider(issuer), threaded=True, request_handler=_Quiet)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    issuer.url = f"http://127.0.0.1:{server.port}"
    # Undone before the stack restores the environment that it found.
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"oidc_provider_mock|authlib\.oidc\.core\.grants")
        if sys.version_info < (3, 12):
            _fit_old_release(patch)
        issuer.patch = patch
        _add_claims(patch, issuer)
        # A client without a secret, as the Cognito pool's is.
        patch.setattr(AuthorizationCodeGrant, "TOKEN_ENDPOINT_AUTH_METHODS", ["client_secret_basic", "none"])
        patch.setenv("ROUNDSMAN_OIDC_ISSUER", issuer.url)
        patch.setenv("ROUNDSMAN_OIDC_CLIENT_ID", "roundsman")
        patch.setenv("ROUNDSMAN_OIDC_ALLOW", "@example.com")
        yield issuer
    server.shutdown()
    thread.join()
