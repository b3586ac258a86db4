"""Every route against every kind of caller. What is expected is written here, and not read from the routes."""

from roundsman.web.app import all_routes
from roundsman.web.auth.sessions import cookie_name
from tests.support.roles import become
from tests.support.web import bearer, csrf_of, example_path, session_of, visitor

__all__ = ["become", "visitor"]

ADMINS = frozenset({"admin", "admin token"})
RESPONDERS = ADMINS | {"responder", "respond token"}
READERS = RESPONDERS | {"viewer", "read token"}
SENDERS = ADMINS | {"ingest token"}
ANYONE = READERS | SENDERS | {"nobody", "wrong token"}

ROUTES = {
    ANYONE: """
        POST /api/slack
        GET /health
        GET /sign-in
        GET /sign-in/callback
        GET /sign-in/link
        GET /sign-out/done
        GET /static/<name>
    """,
    SENDERS: """
        POST /api/alerts
        POST /api/events
    """,
    READERS: """
        GET /
        GET /agents
        GET /agents/<name>
        GET /agents/<name>/runs
        GET /api/brief
        GET /api/catalog
        GET /api/catalog/<section>
        GET /api/catalog/<section>/<name>
        GET /api/entities
        GET /api/findings
        GET /api/findings/<run_id>
        GET /api/incidents
        GET /api/incidents/<incident_id>
        GET /api/incidents/<incident_id>/postmortem
        GET /api/incidents/<incident_id>/questions
        GET /api/memories
        GET /api/openapi.json
        GET /api/overview
        GET /api/presets
        GET /api/projects
        GET /api/report
        GET /api/runs
        GET /api/runs/<run_id>
        GET /api/runs/<run_id>/export
        GET /api/runs/<run_id>/questions
        GET /api/runs/<run_id>/snapshot
        GET /api/runs/<run_id>/transcript
        GET /api/timeline
        GET /explore
        GET /explore/memories
        GET /explore/timeline
        GET /findings/<run_id>
        GET /incidents
        GET /incidents/<incident_id>
        GET /incidents/<incident_id>/postmortem
        GET /incidents/<incident_id>/postmortem.md
        POST /mcp
        GET /report
        GET /runs
        GET /runs/<run_id>
        GET /setup
        GET /setup/<section>/<name>/edit
        GET /setup/<section>/new
        GET /setup/export
        GET /setup/import
        POST /sign-out
    """,
    RESPONDERS: """
        POST /agents/<name>/run
        POST /api/incidents/<incident_id>/handled
        DELETE /api/incidents/<incident_id>/mute
        POST /api/incidents/<incident_id>/mute
        DELETE /api/memories/<memory_id>
        POST /api/runs
        POST /api/runs/<run_id>/ask
        POST /api/runs/<run_id>/cancel
        POST /api/runs/<run_id>/continue
        DELETE /api/runs/<run_id>/feedback
        POST /api/runs/<run_id>/feedback
        POST /api/runs/<run_id>/handled
        POST /api/runs/<run_id>/rerun
        POST /explore/memories/<memory_id>/delete
        POST /incidents/<incident_id>/ask
        POST /incidents/<incident_id>/handled
        POST /incidents/<incident_id>/mute
        POST /incidents/<incident_id>/unmute
        POST /runs/<run_id>/ask
        POST /runs/<run_id>/cancel
        POST /runs/<run_id>/continue
        POST /runs/<run_id>/feedback
        POST /runs/<run_id>/feedback/delete
        POST /runs/<run_id>/handled
        POST /runs/<run_id>/rerun
    """,
    ADMINS: """
        GET /api/audit
        POST /api/catalog
        POST /api/catalog/<section>
        DELETE /api/catalog/<section>/<name>
        PATCH /api/catalog/<section>/<name>
        POST /api/checks/<subject>
        GET /api/sessions
        DELETE /api/sessions/<name_or_id>
        POST /api/sign-in-links
        GET /api/tokens
        POST /api/tokens
        DELETE /api/tokens/<name_or_id>
        POST /setup/<section>/<name>/delete
        POST /setup/<section>/<name>/edit
        POST /setup/<section>/<name>/test
        POST /setup/<section>/new
        GET /setup/audit
        POST /setup/import
        GET /setup/tokens
        POST /setup/tokens
        POST /setup/tokens/<token_id>/revoke
    """,
}
ALLOWED = {line.strip(): callers for callers, lines in ROUTES.items() for line in lines.strip().splitlines()}


def name_of(route):
    return f"{route.method} {route.path}"


def is_turned_away(answer):
    """The sign-in pages answer 401 and 403 for reasons of their own, so this goes by what the answer says."""
    if answer.status_code == 401:
        return "Authorization: Bearer" in answer.text or "token is unknown" in answer.text
    if answer.status_code == 403:
        return "This needs the" in answer.text
    return answer.headers.get("Location", "").startswith("/sign-in?")


def test_every_route_says_here_who_may_use_it():
    served = set(map(name_of, all_routes()))
    assert not (new := sorted(served - ALLOWED.keys())), (
        f"Add each of {new} as a line of ROUTES in tests/flow/test_access_matrix.py, under those who may use it: "
        "READERS if it changes nothing, RESPONDERS if it acts on a run or an incident, and otherwise ADMINS."
    )
    assert not (gone := sorted(ALLOWED.keys() - served)), f"Remove {gone} from ROUTES."


def test_every_route_lets_in_exactly_those_who_may_use_it(visitor, become):
    callers = {f"{scope} token": bearer(scope) for scope in ("ingest", "read", "respond", "admin")}
    callers |= {"nobody": {}, "wrong token": {"Authorization": "Bearer no"}}
    for role in ("viewer", "responder", "admin"):
        become(role)
        callers[role] = {"Cookie": f"{cookie_name('session')}={session_of(visitor)}", "X-CSRF-Token": csrf_of(visitor)}
    assert callers.keys() == ANYONE

    let_in = {}
    for route in sorted(all_routes(), key=lambda route: route.path == "/sign-out"):
        let_in[name_of(route)] = set()
        for caller, headers in callers.items():
            visitor.cookies.clear()
            answer = visitor.request(route.method, example_path(route), headers=headers)
            assert answer.status_code < 500, (name_of(route), caller)
            if not is_turned_away(answer):
                let_in[name_of(route)].add(caller)
    assert {name: let_in.get(name) for name in ALLOWED} == ALLOWED
