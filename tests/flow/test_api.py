import gzip
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from aws_lambda_powertools.event_handler.openapi.models import OpenAPI
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from roundsman.domain.values import now
from roundsman.web.app import all_routes
from roundsman.web.routing import MAX_BODY_BYTES
from tests.support.receiver import Receiver
from tests.support.scripted_model import say
from tests.support.system import LOOK, agent, alarm, finding, logs, write_events
from tests.support.web import bearer, error_of, example_path, visitor

__all__ = ["visitor"]


def webhook(service="web"):
    labels = {"alertname": "HighErrorRate", "service": service}
    return {"version": "4", "alerts": [{"status": "firing", "labels": labels, "startsAt": now().isoformat()}]}


def test_health_needs_no_token(visitor):
    assert visitor.get("/health").json() == {"status": "ok"}
    assert visitor.head("/health").status_code == 200


def test_events_and_an_alarm_lead_to_a_finding(api, system, model):
    system.define(agent())
    model.script(LOOK, finding())
    receipt = api.post("/api/events", content=write_events([*logs(), alarm()]), headers=bearer("ingest")).json()
    [run] = system.runs()
    assert receipt == {"accepted": 226, "firings": [{"result": "started", "run_id": run.id}]}

    [found] = api.get("/api/findings", params={"entity": "web", "agent": "looker"}).json()["items"]
    assert found == api.get(f"/api/findings/{run.id}").json() == api.get(f"/api/runs/{run.id}").json()["finding"]
    assert found["note"] == "The disk is full."
    transcript = api.get(f"/api/runs/{run.id}/transcript").json()
    assert [step["reply"]["calls"][0]["name"] for step in transcript["steps"]] == ["timeline", "conclude"]
    assert "disk is full" in transcript["brief"]["text"]


def test_events_are_read_whatever_their_label(api):
    lines = write_events(logs()[:2])
    array = json.dumps([json.loads(line) for line in lines.splitlines()]).encode()
    for label in ("application/json", "application/x-ndjson", "text/plain", "application/x-www-form-urlencoded"):
        for body in (lines, array):
            assert api.post("/api/events", content=body, headers={"Content-Type": label}).json()["accepted"] == 2
            encoded = {"Content-Type": label, "Content-Encoding": "gzip"}
            assert api.post("/api/events", content=gzip.compress(body), headers=encoded).json()["accepted"] == 2

    damaged = api.post("/api/events", content=gzip.compress(lines), headers={"Content-Type": "application/json"})
    assert "application/gzip" in error_of(damaged, 400)["message"]


def test_alert_sent_twice_is_one_firing(api, system):
    body = json.dumps(webhook())
    answers = [api.post("/api/alerts", content=body, headers={"Content-Type": "text/plain"}) for _ in range(2)]
    assert [answer.json()["firings"][0]["result"] for answer in answers] == ["started", "repeat"]
    assert [run.entity for run in system.runs()] == ["web"]


def test_sns_confirmation_points_to_the_alarms_topic_and_is_not_followed(api):
    with Receiver() as receiver:
        answer = api.post("/api/alerts", json={"Type": "SubscriptionConfirmation", "SubscribeURL": receiver.url})
    assert "alarms topic" in error_of(answer, 400)["message"]
    assert not receiver.requests


def test_exhausted_run_is_continued_rerun_and_handled(api, system, model):
    system.define(agent(max_rounds=1))
    model.script(LOOK, say("Still looking."))
    started = api.post("/api/runs", json={"agent": "looker", "entity": "web"}).json()
    assert [run.status for run in system.runs()] == ["exhausted"]
    path = f"/api/runs/{started['id']}"
    error_of(api.get(f"/api/findings/{started['id']}"), 404)
    error_of(api.post(f"{path}/cancel"), 409)

    def cards(shelf):
        return [run["id"] for run in api.get("/api/overview", params={"shelf": shelf}).json()["items"]]

    assert (cards("needs_action"), cards("handled")) == ([started["id"]], [])
    assert api.post(f"{path}/handled").json()["handled"]
    assert (cards("needs_action"), cards("handled")) == ([], [started["id"]])

    continued, again = api.post(f"{path}/continue", json={"max_rounds": 2}).json(), api.post(f"{path}/rerun").json()
    assert (continued["parent_id"], continued["max_rounds"]) == (started["id"], 2)
    assert (again["parent_id"], again["started_by"]) == (started["id"], "rerun")
    runs = system.runs()
    [today] = api.get("/api/projects").json()["items"][0]["today"]
    assert (today["runs"], today["daily_cap"]) == (3, 50)
    assert today["spent_usd"] == pytest.approx(sum(run.cost_usd for run in runs), abs=1e-5)


def test_entity_is_found_and_read_whatever_its_name(api, system):
    name = "ecs/web ü?#%2F"
    system.send(*logs(name), *logs("db", broken=False), *logs("cache", broken=False))
    assert [each["name"] for each in api.get("/api/entities", params={"q": "WEB"}).json()["items"]] == [name]
    first = api.get("/api/entities", params={"limit": 2}).json()
    rest = api.get("/api/entities", params={"limit": 2, "cursor": first["next"]}).json()
    assert ([each["name"] for each in first["items"] + rest["items"]], rest["next"]) == (["cache", "db", name], None)

    timeline = api.get("/api/timeline", params={"entity": name, "window": "10m"}).json()
    assert any("disk is full" in line["text"] for line in timeline["lines"])
    assert api.get("/api/brief", params={"entity": name, "window": "10m"}).json()["suspects"][0]["entity"] == name


def test_errors_have_one_shape(api):
    assert error_of(api.get("/api/nowhere"), 404)["code"] == "not_found"
    assert error_of(api.get("/api/runs/none"), 404)["code"] == "not_found"
    assert error_of(wrong := api.put("/api/runs"), 405)["code"] == "method_not_allowed"
    assert wrong.headers["Allow"] == "GET, HEAD, POST"
    assert error_of(api.get("/api/runs?cursor=x"), 400)["code"] == "bad_request"
    assert error_of(api.post("/api/alerts", content="[" * 100_000), 400)["code"] == "bad_request"
    invalid = error_of(api.get("/api/runs?limit=201"), 400), error_of(api.post("/api/runs", json={"agnet": "a"}), 400)
    assert [[problem["path"][-1] for problem in error["problems"]] for error in invalid] == [
        ["limit"],
        ["agent", "agnet"],
    ]
    assert api.get("/nowhere").headers["Content-Type"].startswith("text/html")


def test_fault_of_our_own_shows_nothing_of_itself(api, stack):
    def broken(service, operation, params, call):
        raise RuntimeError("password=hunter2")

    stack.around_aws = broken
    assert "hunter2" not in error_of(api.get("/api/runs"), 500)["message"]


def test_body_past_the_limit_is_refused_before_anything_is_read(api, stack):
    calls = []
    stack.around_aws = lambda service, operation, params, call: calls.append(operation)
    assert f"{MAX_BODY_BYTES:,}" in error_of(api.post("/api/runs", content=b" " * (MAX_BODY_BYTES + 1)), 413)["message"]
    assert not calls


ODD = st.text(max_size=20) | st.sampled_from(
    ["\0", "é" * 600, "-1", "9" * 500, "nan", "*", "999999d", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59Z"]
)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ODD)
def test_odd_values_are_never_a_fault_of_ours(api, value):
    for path, methods in api.get("/api/openapi.json").json()["paths"].items():
        for name in [each["name"] for each in methods.get("get", {}).get("parameters", []) if each["in"] == "query"]:
            answer = api.get(path, params={"entity": "web", name: value})
            assert answer.status_code in (404 if "{" in path else 200, 400), (path, name)


def test_slow_request_holds_up_no_other_and_keeps_its_own_state(api, stack):
    entered, release = threading.Event(), threading.Event()

    def stall(service, operation, params, call):
        if "slow" in str(params.get("Key")):
            entered.set()
            assert release.wait(10)
        return call()

    stack.around_aws = stall
    with ThreadPoolExecutor(8) as pool:
        slow = pool.submit(api.get, "/api/runs/slow")
        assert entered.wait(10)
        names = [f"run{number}" for number in range(40)]
        answers = list(pool.map(lambda name: api.get(f"/api/runs/{name}"), names))
        release.set()
    for name, answer in [*zip(names, answers, strict=True), ("slow", slow.result())]:
        assert f"no run {name}." in error_of(answer, 404)["message"]


def test_openapi_document_describes_every_route_and_its_answers(api, system):
    system.send(*logs(), alarm())
    [run] = system.runs()
    document = api.get("/api/openapi.json").json()
    OpenAPI.model_validate(document)
    for route in (route for route in all_routes() if route.path.startswith("/api/")):
        operation = document["paths"][route.path.replace("<", "{").replace(">", "}")][route.method.lower()]
        assert operation["description"]
        if route.method == "GET":
            answer = api.get(example_path(route).replace("/x", f"/{run.id}"), params={"entity": "web"})
            described = operation["responses"]["200" if answer.is_success else "default"]
            schema = described["content"]["application/json"]["schema"] | {"components": document["components"]}
            Draft202012Validator(schema).validate(answer.json())


def test_an_answer_that_lambda_could_not_send_says_so(api, monkeypatch):
    monkeypatch.setattr("roundsman.web.lookups.projects", lambda catalog: ["Default", '"' * 2_000_000])
    answer = api.get("/api/projects")
    assert (answer.status_code, "Ask for less" in answer.json()["error"]["message"]) == (500, True)


def test_parameter_keeps_its_commas_and_its_last_value_and_is_absent_when_empty(api):
    assert api.get("/api/timeline?entity=first&entity=a,b&window=&until=").json()["entity"] == "a,b"
    assert error_of(api.get("/api/timeline?entity="), 400)["problems"][0]["path"] == ["entity"]


@pytest.mark.parametrize("label", ["application/x-www-form-urlencoded", "text/plain", "application/json"])
def test_body_is_json_whatever_its_content_type(api, label):
    body = json.dumps({"name": "ci", "scopes": ["read"]})
    assert api.post("/api/tokens", content=body, headers={"Content-Type": label}).json()["token"]


def test_malformed_body_is_an_invalid_request(api):
    for path in ("/api/runs", "/api/catalog/agents"):
        for body in (b"{", b"null", b"[]", b'[{"name": "a"}]', b"7", b"\xff", b"[" * 100_000, rb'{"agent": "\ud800"}'):
            error = error_of(api.post(path, content=body), 400)
            assert (error["code"], error["problems"][0]["path"][0]) == ("invalid_request", "body"), (path, body[:20])


def test_token_is_checked_before_the_input(visitor):
    error_of(visitor.post("/api/runs", content="{"), 401)
    error_of(visitor.get("/api/runs?limit=0", headers=bearer("ingest")), 403)


def test_path_parameter_is_decoded_and_limited(api):
    assert "no run é x." in error_of(api.get("/api/runs/é x"), 404)["message"]
    assert error_of(api.get(f"/api/runs/{'é' * 451}"), 400)["problems"][0]["path"] == ["run_id"]


def test_defaults_in_the_openapi_document_are_valid_values(api):
    for path, methods in api.get("/api/openapi.json").json()["paths"].items():
        schemas = {each["name"]: each["schema"] for each in methods.get("get", {}).get("parameters", [])}
        if defaults := {name: schema["default"] for name, schema in schemas.items() if "default" in schema}:
            required = {"entity": "web"} if path in ("/api/timeline", "/api/brief") else {}
            assert api.get(path, params=required | defaults).status_code == (404 if "{" in path else 200), path


def test_every_route_but_ingestion_refuses_an_unknown_parameter_or_field(api):
    for each in all_routes():
        if each.path.startswith("/api/") and each.scope != "ingest":
            refused = api.request(each.method, example_path(each), params={"dryrun": "true"})
            assert "dryrun: Unknown query parameter" in error_of(refused, 400)["message"]
            if not each.raw_body and each.method != "PATCH":  # A PATCH first looks for its entry.
                refused = api.request(each.method, example_path(each), json={"dryrun": True})
                assert re.search("dryrun|no body fields", error_of(refused, 400)["message"])
    assert api.post("/api/alerts?source=grafana", json=webhook()).status_code == 200


def test_a_dry_run_that_would_be_ignored_starts_and_changes_nothing(api, system, model):
    model.script(finding())
    run = system.run()
    error_of(api.post(f"/api/runs/{run.id}/rerun", json={"dry_run": True}), 400)
    error_of(api.post(f"/api/runs/{run.id}/rerun", data={"dry_run": "true"}), 400)
    error_of(api.post("/api/catalog?dry_run", json={"agents": [{"name": "looker", "max_rounds": 9}]}), 400)
    assert len(system.runs()) == 1
