"""What each role is shown and may do, the locked forms, and the audit log."""

import html
import re
from datetime import timedelta

import pytest

from roundsman import audit
from roundsman.catalog import stored
from roundsman.runs import cards
from roundsman.settings import settings
from roundsman.store import audit as audit_store
from roundsman.web.auth import grants, sessions, tokens
from roundsman.web.auth.identity import Identity
from roundsman.web.routing import routes_at
from tests.flow.test_access_matrix import ALLOWED, name_of
from tests.support.roles import become
from tests.support.system import LOOK, agent, alarm, finding, logs
from tests.support.web import bearer, csrf_of, error_of, post, session_of, visitor, words

__all__ = ["become", "visitor"]


@pytest.fixture
def run(system, model):
    model.script(finding(next_step="Free some space."))
    return system.run()


def log(api):
    return [(each["actor"], each["action"], each["details"]) for each in api.get("/api/audit").json()["items"]][::-1]


def history(api, run):
    return [entry["text"] for entry in api.get(f"/api/incidents/{run.incident_id}").json()["history"]]


def crawl(person):
    """Every page that links lead to, by path."""
    pages, queue = {}, ["/"]
    while queue:
        if (path := (link := queue.pop()).partition("?")[0]) not in pages:
            pages[path] = answer = person.get(link, follow_redirects=True)
            queue += map(html.unescape, re.findall(r'<a [^>]*href="(/[^"#]*)', answer.text))
    return pages


@pytest.mark.parametrize("role", ["viewer", "responder"])
def test_no_page_offers_what_the_role_cannot_use_or_shows_a_secret(role, become, run, monkeypatch):
    monkeypatch.setenv("OPS_TOKEN", "correct-horse-battery")
    server = {"name": "ops", "url": "https://127.0.0.1/mcp", "token": {"secret": "OPS_TOKEN"}, "tools": ["look"]}
    stored.apply({"mcp_servers": [server], "destinations": [{"name": "chat", "type": "slack", "url": server["token"]}]})
    secrets = ["correct-horse-battery", tokens.issue("ci", ["admin"]), session_of(become("admin"))]
    person = become(role)

    pages = crawl(person)
    assert {f"/incidents/{run.incident_id}", f"/runs/{run.id}", "/setup/mcp_servers/ops/edit"} <= pages.keys()
    offered = set()
    for path, answer in [*pages.items(), ("/api/catalog", person.get("/api/catalog"))]:
        assert answer.status_code == 200, path
        assert not [secret for secret in secrets if secret in answer.text], path
        for target in re.findall(r'<form [^>]*method="post" action="([^"?#]*)', answer.text):
            offered |= {name_of(route) for route in routes_at(target) if route.method == "POST"}
    assert not [name for name in offered if role not in ALLOWED[name]]
    assert ("POST /incidents/<incident_id>/mute" in offered) == (role == "responder")


def test_refusal_names_the_role_and_nobody_can_raise_their_own(become):
    assert "needs the responder role, and you have the viewer role" in post(become("viewer"), "/runs/x/rerun").text
    person = become("responder")
    for path, body in {"tokens": {"name": "mine", "scopes": ["admin"]}, "sign-in-links": {"role": "admin"}}.items():
        answer = person.post(f"/api/{path}", json=body, headers={"X-CSRF-Token": csrf_of(person)})
        assert "needs the admin role" in error_of(answer, 403)["message"]


def test_link_carries_its_role(api, visitor):
    visitor.get(api.post("/api/sign-in-links", json={"role": "viewer"}).json()["url"] + "&role=admin")
    assert [each["scopes"] for each in api.get("/api/sessions").json()["items"]] == [["read"]]


def test_session_of_an_earlier_release_stays_an_admin_until_it_is_listed_lower(visitor, monkeypatch):
    grants.add("session", "earlier", "ana@example.com", ["admin"], sessions.LIFETIME)
    visitor.cookies.set(sessions.cookie_name("session"), "earlier")
    with monkeypatch.context() as patch:
        patch.setenv("ROUNDSMAN_OIDC_ALLOW", "@example.com")
        assert visitor.get("/api/tokens").status_code == 200
        patch.setenv("ROUNDSMAN_OIDC_VIEWERS", "ana@example.com")
        assert [visitor.get(path).status_code for path in ("/api/tokens", "/api/runs")] == [403, 200]


@pytest.mark.parametrize(
    ("role", "lock", "is_raised"), [("admin", "", True), ("admin", "true", False), ("responder", "", False)]
)
def test_continue_edits_the_agent_only_for_someone_who_may(role, lock, is_raised, become, system, model, monkeypatch):
    model.respond = lambda seen: LOOK
    exhausted = system.run(max_rounds=1)
    model.respond = lambda seen: finding()
    with monkeypatch.context() as patch:
        patch.setenv("ROUNDSMAN_LOCK_CATALOG", lock)
        assert post(become(role), f"/runs/{exhausted.id}/continue").status_code == 303
    assert system.runs()[-1].max_rounds > 1
    assert (stored.load().agent("looker").max_rounds > 1) == is_raised


def test_locked_forms_say_why_and_a_mute_outlives_a_deploy(api, become, run, monkeypatch):
    person, file = become("admin"), stored.export()
    with monkeypatch.context() as patch:
        patch.setenv("ROUNDSMAN_LOCK_CATALOG", "true")
        assert "roundsman catalog apply" in words(person, "/setup/agents/looker/edit")
        for path in ("agents/new", "agents/looker/edit", "agents/looker/delete", "import"):
            assert "forms are locked" in post(person, f"/setup/{path}").text
        post(person, f"/incidents/{run.incident_id}/mute?duration=1h")
        applied = api.post("/api/catalog?replace=true", content=file.replace("Look.", "Look hard.")).json()
    assert [(change["section"], change["action"]) for change in applied["changes"]] == [("agents", "changed")]
    assert [mute.name for mute in stored.load().mutes] == [f"incident-{run.incident_id}"]


def test_replace_drops_a_mute_that_has_ended_or_that_no_incident_made(clock, api, system, run):
    api.post(f"/api/incidents/{run.incident_id}/mute", json={"duration": "1h"}).raise_for_status()
    stored.apply({"mutes": [{"name": "works", "match": {"entities": ["db"]}, "until": "2099-01-01T00:00Z"}]})
    clock.advance(hours=2)
    system.define(agent())
    assert not stored.load().mutes


def test_history_says_who_handled_muted_and_unmuted(api, run):
    path, headers = (
        f"/api/incidents/{run.incident_id}",
        {"Authorization": f"Bearer {tokens.issue('pager', ['respond'])}"},
    )
    assert api.post(f"{path}/mute", json={"duration": "4h"}, headers=headers).json()["muted_by"]
    assert not api.delete(f"{path}/mute", headers=headers).json()["muted_by"]
    api.post(f"/api/runs/{run.id}/handled", json={}, headers=headers).raise_for_status()
    with audit.recording("slack:bo", "reopen", run.incident_id):
        cards.mark_handled(run.incident_id, False)
    assert re.search(
        "Muted by pager until .* Unmuted by pager.* Marked as handled by pager.* Reopened by slack:bo",
        " ".join(history(api, run)),
    )
    assert [entry[:2] for entry in log(api)] == [
        ("pager", "mute incident"),
        ("pager", "unmute incident"),
        ("pager", "mark handled"),
        ("slack:bo", "reopen"),
    ]


def test_responder_cannot_end_a_mute_that_the_catalog_defines(api, system):
    system.define(agent(), mutes=[{"name": "works", "match": {"entities": ["web"]}, "until": "2099-01-01T00:00Z"}])
    system.send(*logs(), alarm())
    [incident] = api.get("/api/incidents").json()["items"]
    answer = api.delete(f"/api/incidents/{incident['id']}/mute", headers=bearer("respond"))
    assert "mute works silences" in error_of(answer, 409)["message"]
    assert stored.load().mutes


def test_log_has_each_change_with_its_keys_and_no_value_preview_or_refusal(api, become, run):
    api.patch("/api/catalog/agents/looker", json={"prompt": "The password is swordfish.", "max_rounds": 3})
    api.patch("/api/catalog/agents/looker?dry_run=true", json={"max_rounds": 4})
    api.patch("/api/catalog/agents/looker", json={"max_rounds": "many"})
    api.post("/api/runs/nothing/rerun")
    api.post("/api/events", json=[])
    token = api.post("/api/tokens", json={"name": "ci", "scopes": ["read"]}).json()["token"]
    [revoked] = api.delete("/api/tokens/ci").json()["items"]
    person = become("admin")
    person.post("/setup/import", data={"csrf": csrf_of(person), "yaml": "skills: [{name: s, body: b}]"})
    rerun = post(person, f"/runs/{run.id}/rerun").headers["Location"].removeprefix("/runs/")
    post(person, "/sign-out")

    edited, issued, ended, signed_in, *rest = log(api)
    assert edited == ("tests", "edit entry", ["changed agents.looker (max_rounds, prompt)"])
    assert [issued[2], ended[2]] == [[f"{verb} ci (id {revoked['id']}; read)"] for verb in ("issued", "revoked")]
    someone = signed_in[0]
    assert (someone.startswith("sign-in link "), signed_in[1]) == (True, "sign in")
    assert rest == [(someone, "rerun", [f"result: {rerun}"]), (someone, "sign out", [])]
    assert not [secret for secret in (token, "swordfish") if secret in api.get("/api/audit").text]


def test_log_is_paged_bounded_and_expires(clock, api):
    api.post("/api/catalog", json={"entities": [{"name": f"service-{n}"} for n in range(150)]}).raise_for_status()
    for name in "ab":
        sessions.start(Identity(address=f"{name}@example.com"), "viewer")
    first = api.get("/api/audit?limit=2").json()
    last = api.get("/api/audit", params={"limit": 2, "cursor": first["next"]}).json()
    assert [entry["actor"] for entry in first["items"] + last["items"]] == ["b@example.com", "a@example.com", "tests"]
    assert first["items"][0]["details"] == ["as viewer, with b@example.com"]
    assert (last["items"][0]["details"][-1], last["next"]) == ("and 50 more", None)
    clock.advance(seconds=timedelta(days=settings().run_retention_days, minutes=1).total_seconds())
    assert not log(api)


def test_change_is_recorded_though_the_rest_fails_and_answered_though_the_log_fails(api, monkeypatch):
    def fail(*_):
        raise OSError

    with pytest.raises(OSError), audit.recording("ana", "edit"):  # noqa: PT011
        fail(stored.apply({"entities": [{"name": "web"}]}))
    monkeypatch.setattr(audit_store, "add", fail)
    assert api.post("/api/tokens", json={"name": "ci", "scopes": ["read"]}).json()["token"]
    assert log(api) == [("ana", "edit", ["added entities.web"])]
