import re
from datetime import timedelta

import pytest

from roundsman import aws
from roundsman.errors import UserError
from roundsman.settings import settings
from roundsman.web.app import all_routes
from roundsman.web.auth import sessions, tokens
from roundsman.web.sign_in import LINK_LIFETIME, sign_in_link
from tests.support.web import bearer, csrf_of, error_of, example_path, person, session_of, visitor

__all__ = ["person", "visitor"]


def closed_routes():
    return [route for route in all_routes() if route.scope != "public"]


def test_without_credentials_the_api_says_how_to_send_them_and_a_page_leads_to_sign_in(visitor):
    for path in ("/api/runs", "/api/tokens"):
        answer = visitor.get(path)
        assert (answer.status_code, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert visitor.get("/runs").headers["Location"].startswith("/sign-in?")


def test_every_write_by_cookie_needs_that_sessions_csrf_token(person):
    anothers = sessions.csrf_token("another session")
    for route in closed_routes():
        if route.method != "GET":
            for forged in ({}, {"data": {"csrf": anothers}}, {"headers": {"X-CSRF-Token": anothers}}):
                assert person.request(route.method, example_path(route), **forged).status_code == 403, route

    assert person.post("/api/sign-in-links", headers={"X-CSRF-Token": csrf_of(person)}).status_code == 200
    assert person.post("/sign-out", data={"csrf": csrf_of(person)}).status_code == 303


def test_wrong_token_does_not_fall_back_on_the_cookie(person):
    error_of(person.post("/api/sign-in-links", headers={"Authorization": "Bearer no"}), 401)


def test_secret_of_one_kind_is_not_good_as_another(person):
    code = sign_in_link().partition("code=")[2]
    for secret in (code, session_of(person)):
        error_of(person.get("/api/runs", headers={"Authorization": f"Bearer {secret}"}), 401)


def test_no_secret_is_stored(person):
    secrets = [tokens.issue("ci", ["read"]), session_of(person), sign_in_link().partition("code=")[2]]
    stored = [
        aws.client("dynamodb").query(
            TableName=settings().catalog_table,
            KeyConditionExpression="pk = :pk",
            ExpressionAttributeValues={":pk": {"S": f"access#{kind}"}},
        )["Items"]
        for kind in ("token", "session", "link")
    ]
    assert all(stored)
    assert not [secret for secret in secrets if secret in str(stored)]


def test_token_works_from_its_issue_to_its_revocation(api):
    token = api.post("/api/tokens", json={"name": "on call bot", "scopes": ["read"]}).json()["token"]
    headers = {"Authorization": f"bearer {token}"}
    listed = api.get("/api/tokens")
    assert api.get("/api/runs", headers=headers).status_code == 200
    assert token not in listed.text

    [revoked] = api.delete("/api/tokens/on call bot").json()["items"]
    assert revoked | {"last_used_at": None} == listed.json()["items"][0]
    error_of(api.get("/api/runs", headers=headers), 401)
    error_of(api.delete("/api/tokens/on call bot"), 404)


def test_token_is_rotated_by_revoking_the_older_by_id(visitor):
    older, newer = bearer("read"), bearer("read")
    tokens.revoke(tokens.list_tokens()[-1].id)
    assert [visitor.get("/api/runs", headers=each).status_code for each in (older, newer)] == [401, 200]


def test_given_token_replaces_the_earlier_one_of_its_name(visitor):
    given = [bearer("admin", secret=secret) for secret in ("first", "second", "second")]
    assert [visitor.get("/api/runs", headers=each).status_code for each in given] == [401, 200, 200]
    assert len(tokens.list_tokens()) == 1


@pytest.mark.parametrize(
    "wanted",
    [{"name": " "}, {"name": "a\nb"}, {"scopes": []}, {"scopes": ["root"]}, {"secret": "a b"}, {"secret": ""}],
)
def test_token_that_could_not_be_used_is_not_issued(wanted):
    with pytest.raises(UserError):
        tokens.issue(**{"name": "ci", "scopes": ["read"]} | wanted)


def test_tokens_links_and_sessions_expire(clock, person):
    hourly, link = bearer("read", lifetime=timedelta(hours=1)), sign_in_link()
    clock.advance(minutes=59)
    assert person.get("/api/runs", headers=hourly).status_code == 200
    clock.advance(minutes=2)
    error_of(person.get("/api/runs", headers=hourly), 401)

    assert timedelta(hours=1) > LINK_LIFETIME
    assert "set-cookie" not in person.get(link).headers
    assert person.get("/api/runs").status_code == 200
    clock.advance(days=sessions.LIFETIME.days)
    error_of(person.get("/api/runs"), 401)
    assert person.get(link).status_code == 403


def test_link_signs_in_and_lands_on_its_page(api, visitor):
    opened = visitor.get(api.post("/api/sign-in-links", json={"page": "/runs?status=failed"}).json()["url"])
    assert opened.headers["Location"] == "/runs?status=failed"
    assert {"HttpOnly", "SameSite=Lax", "Path=/"} <= set(opened.headers["Set-Cookie"].split("; "))
    assert visitor.get("/api/tokens").status_code == 200


def test_cookie_is_secure_and_bound_to_its_host_on_https(visitor):
    link = sign_in_link()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROUNDSMAN_PUBLIC_URL", "https://roundsman.example.com")
        given = visitor.get(link).headers["Set-Cookie"]
    assert given.startswith("__Host-")
    assert "Secure" in given.split("; ")


def test_sign_in_never_returns_to_another_site(visitor):
    link = sign_in_link()
    elsewhere = [
        "https://example.org",
        "//example.org",
        "/\\example.org",
        "/\t/example.org",
        "javascript:1",
        "/a\r\nX: y",
    ]
    for page in [*elsewhere, "/a\n"]:
        answer = visitor.get("/sign-in/link", params={"code": link.partition("code=")[2], "next": page})
        assert answer.headers["Location"] == "/", page


def test_session_ends_at_sign_out_even_for_a_copy_of_its_cookie(person):
    copy = dict(person.cookies)
    assert "signed out" in person.post("/sign-out", data={"csrf": csrf_of(person)}, follow_redirects=True).text
    person.cookies.update(copy)
    error_of(person.get("/api/runs"), 401)


def test_session_can_be_revoked(api, person):
    [session] = api.get("/api/sessions").json()["items"]
    api.delete(f"/api/sessions/{session['id']}")
    error_of(person.get("/api/runs"), 401)


def test_form_of_an_ended_session_is_sent_to_sign_in_without_a_redirect(visitor):
    answer = visitor.get("/runs?status=failed", headers={"Sec-Fetch-Site": "same-origin"})
    assert (answer.status_code, answer.headers["Refresh"]) == (401, "0; url=/sign-in?next=%2Fruns%3Fstatus%3Dfailed")


def test_every_answer_allows_nothing_inline_or_remote(api, visitor):
    answers = [api.get(path) for path in ("/", "/api/runs", "/nowhere", "/api/nowhere", "/static/console.js")]
    for answer in [*answers, visitor.get("/"), visitor.get("/api/runs"), api.put("/health")]:
        policy = answer.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'")
        assert set(re.findall(r"(?<=[^;] )[^ ;]+", policy)) == {"'none'", "'self'"}
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
        assert "Access-Control-Allow-Origin" not in answer.headers
