"""Roles from the claims that Cognito, Okta, Keycloak and Entra ID send."""

import html
from datetime import timedelta

from roundsman.web.auth import sessions
from roundsman.web.auth.identity import Identity
from tests.flow.test_access_openid import query_of, sign_in, to_issuer
from tests.support.openid import ANA, issuer
from tests.support.web import visitor

__all__ = ["issuer", "visitor"]

DISCOVERY = "/.well-known/openid-configuration"
OURS, THEIRS = "11111111-1111-1111-1111-111111111111", "22222222-2222-2222-2222-222222222222"
OID = "aaaaaaaa-0000-0000-0000-000000000001"


def configure(issuer, **variables):
    for name, value in variables.items():
        issuer.patch.setenv(f"ROUNDSMAN_{name.upper()}", value)


def outcome(issuer, visitor, **claims):
    """The new session's scope, or the refusal."""
    visitor.cookies.clear()
    issuer.id_token_claims = claims
    answer = sign_in(visitor)
    return (
        sessions.list_sessions()[0].scopes[0]
        if answer.status_code == 303
        else html.unescape(answer.text.partition("<main")[2])
    )


def as_entra(issuer, /, **metadata):
    issuer.edits[DISCOVERY] = lambda found: found | {"cloud_instance_name": "microsoftonline.com"} | metadata


def test_cognito_group_lowers_a_user_of_the_stacks_pool(issuer, visitor):
    configure(issuer, user_pool_id="pool")
    assert outcome(issuer, visitor, **{"cognito:groups": ["responder"]}) == "respond"
    assert outcome(issuer, visitor) == "admin"


def test_groups_scope_is_asked_for_only_when_needed_and_offered(issuer, visitor):
    issuer.edits[DISCOVERY] = lambda found: found | {"scopes_supported": ["openid", "email", "groups"]}
    assert query_of(to_issuer(visitor))["scope"] == "openid email"
    configure(issuer, oidc_viewers="group:support")
    assert query_of(to_issuer(visitor))["scope"] == "openid email groups"
    issuer.edits.clear()
    assert query_of(to_issuer(visitor))["scope"] == "openid email"


def test_groups_come_from_the_token_or_userinfo_and_a_changed_list_applies_at_once(issuer, visitor):
    configure(issuer, oidc_viewers="group:support")
    assert "did not say which groups" in outcome(issuer, visitor)
    assert outcome(issuer, visitor, groups=["/support"]) == "read"
    issuer.edits["/userinfo"] = lambda claims: claims | {"groups": ["Everyone", "Support"]}
    assert outcome(issuer, visitor) == "read"
    [session, _] = sessions.list_sessions()
    assert session.expires_at - session.created_at <= timedelta(hours=12)

    configure(issuer, oidc_responders=ANA)
    assert visitor.get("/api/tokens").json()["error"]["message"].count("you have the responder role") == 1
    configure(issuer, oidc_allow="", oidc_responders="", oidc_viewers="")
    assert visitor.get("/api/runs").status_code == 401


def test_groups_are_never_trusted_for_more_than_twelve_hours(clock, issuer, visitor):
    visitor.cookies.set(
        sessions.cookie_name("session"), sessions.start(Identity(address=ANA, groups=("sre",)), "admin").value
    )
    clock.advance(hours=13)
    assert visitor.get("/api/runs").status_code == 200
    configure(issuer, oidc_allow="group:sre")
    assert visitor.get("/api/runs").status_code == 401


def test_entra_user_is_let_in_by_id_and_never_by_address(issuer, visitor):
    as_entra(issuer)
    claims = {"tid": OURS, "oid": OID, "email": ANA, "email_verified": True, "preferred_username": ANA}
    configure(issuer, oidc_allow=f"{ANA}, @example.com", owner=ANA)
    assert query_of(to_issuer(visitor))["scope"] == "openid profile"
    assert f"add id:{OURS}/{OID} to" in outcome(issuer, visitor, **claims)
    configure(issuer, oidc_responders=f"id:{OURS}/{OID}")
    assert outcome(issuer, visitor, **claims) == "respond"
    assert sessions.list_sessions()[0].name == f"{ANA} (aaaaaaaa)"


def test_entra_overage_never_skips_a_group_that_lowers(issuer, visitor):
    as_entra(issuer)
    claims = {"tid": OURS, "oid": OID, "_claim_names": {"groups": "src1"}}
    configure(issuer, oidc_allow=f"tenant:{OURS}", oidc_viewers=f"group:{THEIRS}, role:Reader")
    assert "more groups than Entra ID" in outcome(issuer, visitor, **claims)
    assert outcome(issuer, visitor, **claims, roles=["Reader"]) == "read"


def test_multi_tenant_issuer_lets_in_only_the_tenants_named(issuer, visitor):
    as_entra(issuer, issuer=f"{issuer.url}/{{tenantid}}/v2.0")
    configure(issuer, oidc_issuer=f"{issuer.url}/organizations/v2.0", oidc_allow=f"*, role:Admin, role:{OURS}/Admin")

    def of(tenant, signed_by):
        return outcome(issuer, visitor, iss=f"{issuer.url}/{signed_by}/v2.0", tid=tenant, oid=OID, roles=["Admin"])

    assert of(OURS, OURS) == "admin"
    assert "not on the allow list" in of(THEIRS, THEIRS)
    assert "iss" in of(OURS, THEIRS).partition("failed")[2]
