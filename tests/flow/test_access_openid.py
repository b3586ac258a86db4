from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from joserfc.jwk import RSAKey

from roundsman.web.auth import sessions
from tests.support.openid import ANA, STRANGER, UNVERIFIED, issuer
from tests.support.web import csrf_of, visitor

__all__ = ["issuer", "visitor"]


def to_issuer(visitor, page="/"):
    return visitor.get(visitor.get(page).headers["Location"]).headers["Location"]


def back_from(visitor, address, **form):
    return visitor.post(address, data=form or {"sub": ANA}).headers["Location"]


def sign_in(visitor, **form):
    return visitor.get(back_from(visitor, to_issuer(visitor), **form))


def query_of(address):
    return dict(parse_qsl(urlsplit(address).query))


def assert_refused(answer, status, words):
    assert answer.status_code == status
    assert words in answer.text
    assert not sessions.list_sessions()


def test_each_tab_returns_to_the_page_that_it_first_asked_for(issuer, visitor):
    pages = ["/runs?status=failed&agent=a%20b", "/agents"]
    for page, address in [(page, to_issuer(visitor, page)) for page in pages]:
        assert address.startswith(issuer.url)
        assert visitor.get(back_from(visitor, address)).headers["Location"] == page
    assert visitor.get("/agents").status_code == 200
    assert {session.name for session in sessions.list_sessions()} == {ANA}


def test_only_the_verified_and_listed_are_let_in(issuer, visitor):
    assert_refused(sign_in(visitor, sub=STRANGER), 403, "not on the allow list")
    assert_refused(sign_in(visitor, sub=UNVERIFIED), 403, "has not verified")
    assert_refused(sign_in(visitor, sub="no-claim@example.com"), 403, "has not verified")
    assert_refused(sign_in(visitor, action="deny"), 403, "access_denied")


def test_address_may_be_verified_at_userinfo_but_only_for_the_same_person(issuer, visitor):
    issuer.edits["/userinfo"] = lambda claims: claims | {"email_verified": "true", "sub": ANA}
    assert_refused(sign_in(visitor, sub="bo@example.com"), 502, "sub does not match")
    issuer.edits["/userinfo"] = lambda claims: claims | {"email_verified": "true"}
    assert sign_in(visitor, sub="bo@example.com").status_code == 303


def test_sign_in_cannot_be_finished_in_another_browser_or_with_anothers_code(issuer, visitor):
    theirs = back_from(visitor, to_issuer(visitor))
    visitor.cookies.clear()
    assert_refused(visitor.get(theirs), 403, "another browser")

    own_state = query_of(to_issuer(visitor))["state"]
    swapped = visitor.get("/sign-in/callback", params={"state": own_state, "code": query_of(theirs)["code"]})
    assert_refused(swapped, 502, "Signing in at")


def test_id_token_needs_our_nonce_and_the_issuers_signature(issuer, visitor):
    address = httpx2.URL(to_issuer(visitor)).copy_set_param("nonce", "another")
    assert_refused(visitor.get(back_from(visitor, address)), 502, "nonce")

    other = RSAKey.generate_key().as_dict()
    issuer.edits["/jwks"] = lambda published: {"keys": [key | {"n": other["n"]} for key in published["keys"]]}
    assert_refused(sign_in(visitor), 502, "signature")


def test_client_secret_is_read_from_the_stacks_secrets(issuer, visitor):
    client = {"redirect_uris": [f"{visitor.base_url}/sign-in/callback"]}
    registered = visitor.post(f"{issuer.url}/oauth2/clients", json=client).json()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROUNDSMAN_OIDC_CLIENT_ID", registered["client_id"])
        patch.setenv("ROUNDSMAN_OIDC_SECRET_NAME", "OIDC_CLIENT_SECRET")
        patch.setenv("OIDC_CLIENT_SECRET", "wrong")
        assert_refused(sign_in(visitor), 502, "invalid_client")
        patch.setenv("OIDC_CLIENT_SECRET", registered["client_secret"])
        assert sign_in(visitor).status_code == 303


def test_issuer_that_is_not_what_it_should_be_is_named(issuer, visitor):
    for broken in (lambda found: found | {"issuer": "https://example.org"}, lambda found: {"issuer": issuer.url}):
        issuer.edits["/.well-known/openid-configuration"] = broken
        assert_refused(visitor.get("/sign-in"), 502, issuer.url)


def test_session_ends_when_its_owner_is_taken_off_the_list(issuer, visitor):
    sign_in(visitor)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROUNDSMAN_OIDC_ALLOW", "bo@example.com")
        assert visitor.get("/api/runs").status_code == 401
    assert visitor.get("/api/runs").status_code == 200


def test_after_sign_out_the_issuer_is_told_to_ask_again(issuer, visitor):
    assert "prompt" not in query_of(to_issuer(visitor))
    sign_in(visitor)
    visitor.post("/sign-out", data={"csrf": csrf_of(visitor)})
    assert query_of(to_issuer(visitor))["prompt"] == "login"


def test_without_an_issuer_the_page_points_to_the_link(visitor):
    assert "sign-in link" in visitor.get("/", follow_redirects=True).text
