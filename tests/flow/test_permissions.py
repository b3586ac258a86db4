"""Each function's role allows what it calls, and nothing else.

The `stack` fixture checks the first half in every flow test. For the second, one tour makes each function use each of
its grants. It depends on no other test, and so not on which worker ran them.
"""

from datetime import timedelta
from threading import Thread

import pytest

from roundsman import aws
from roundsman.catalog import stored
from roundsman.domain.values import now
from roundsman.models.bedrock import model_of_profile
from roundsman.models.connection import forget_keys
from roundsman.runs import records
from roundsman.store import format1
from roundsman.store import runs as runs_store
from roundsman_cli.local.stack import LocalStack
from tests.support import linked_answers, recorder
from tests.support.alarm_payloads import StateChange, metric
from tests.support.aws_account import arn, service_graph
from tests.support.kubernetes import sign_in_to_eks
from tests.support.lookups import use_every_lookup
from tests.support.mcp_server import LoopbackMcp
from tests.support.openid import ANA, issuer
from tests.support.policies import Deployed, Need, denied, unused
from tests.support.receiver import Receiver
from tests.support.recorder import OTHER_TOPIC, PARAMETERS, enforcing_policies
from tests.support.resource_types import inspect_every_type
from tests.support.scripted_model import call
from tests.support.slack_workspace import BOT, Workspace
from tests.support.system import ANTHROPIC, BEDROCK, LOOK, agent, alarm, finding, write_events
from tests.support.web import visitor

__all__ = ["issuer", "visitor"]

KEY = arn("kms", "key/1")
EVERY_GRANT = Deployed(**PARAMETERS, KmsKeyArn=KEY).grants()

MODELS = [BEDROCK, ANTHROPIC, "openai:gpt-5.6", f"bedrock:{arn('bedrock', 'application-inference-profile/a1')}"]
TARGETS = [arn("elasticloadbalancing", f"targetgroup/{name}/1") for name in ("tasks", "functions")]
WEB = {
    "name": "web",
    "alarms": ["web-*"],
    "calls": ["orders"],
    "resources": [
        arn("elasticloadbalancing", "loadbalancer/app/web/1"),
        arn("ecs", "service/shop/web"),
        arn("lambda", "function:web"),
        arn("rds", "db:web"),
        arn("sqs", "web"),
        linked_answers.TABLE,
        "arn:aws:apigateway:us-east-1::/apis/web",
    ],
}
SERVICE = {"serviceName": "web", "status": "ACTIVE", "taskDefinition": "web:1"}
# Just enough of an answer to lead each source of evidence on to its next call.
ANSWERS = {
    "BatchGetTraces": {"Traces": []},
    "DescribeLoadBalancers": {"LoadBalancers": [{"LoadBalancerArn": WEB["resources"][0]}]},
    "DescribeServices": {"services": [SERVICE]},
    "DescribeTargetHealth": {"TargetHealthDescriptions": []},
    "DescribeTaskDefinition": {"taskDefinition": {"family": "web", "revision": 1, "containerDefinitions": []}},
    "DescribeTasks": {"tasks": []},
    "GetIntegrations": {"Items": []},
    "GetQueueAttributes": {"Attributes": {"QueueArn": arn("sqs", "web")}},
    "GetQueueUrl": {"QueueUrl": "web"},
    "GetResources": {"items": []},
    "GetRestApis": {"items": [{"id": "r1", "name": "web"}]},
    "GetServiceGraph": service_graph({"web": ["orders"]}),
    "GetTraceSummaries": {"TraceSummaries": [{"Id": "1"}]},
    "ListClusters": {"clusterArns": [arn("ecs", "cluster/shop")]},
    "ListDeadLetterSourceQueues": {},
    "ListEventSourceMappings": {"EventSourceMappings": []},
    "ListServices": {"serviceArns": []},
    "ListTasks": {"taskArns": ["1"]},
    "LookupEvents": {"Events": []},
    **linked_answers.ANSWERS,
}


@pytest.fixture(autouse=True)
def unshared_lookups(monkeypatch):
    """Otherwise a function that reuses another's answer from CloudTrail would not use its own grant."""
    monkeypatch.setattr("roundsman.sources.aws.trail_lookups.ANSWER_KEPT", timedelta(seconds=-1))


def is_lambdas_own(grant):
    """Lambda writes a function's log, and sends its dead letters, with the function's role."""
    dead_letters = Deployed().get(grant.function, "DeadLetterQueue", {}).get("TargetArn")
    its_own = {
        "logs:CreateLogStream": "FunctionLogs",
        "logs:PutLogEvents": "FunctionLogs",
        "sqs:SendMessage": dead_letters,
    }
    return its_own.get(grant.action) == grant.resource


def shop(service, operation, params, send):
    if operation == "DescribeTargetGroups":
        kind = "lambda" if params.get("Names") == ["functions"] else "ip"
        return {"TargetGroups": [{"TargetGroupArn": target, "TargetType": kind} for target in TARGETS]}
    return ANSWERS[operation] if operation in ANSWERS else send()


def without_cached_answers(function, event, invoke):
    aws.recent_answers.clear()  # Here the functions share one process.
    return invoke()


def fire(stack, name, *metrics, **change):
    metrics = list(metrics) or [metric("Shop", "Errors", service=name)]
    stack.put_event(StateChange(name, metrics, time=now(), reason="Errors.", **change).eventbridge())
    stack.wait_idle()


def read_every_source(system, stack, model, api):
    """By a brief, a tool, a schedule and the API."""
    watch = {"name": "watch", "every": "1m", "entities": ["web"], "only_if_changed": True}
    system.define(agent(trigger="watch"), triggers=[watch], entities=[WEB])
    stack.around_aws, stack.around_invoke = shop, without_cached_answers
    fire(stack, "web-api", metric("AWS/ApiGateway", "5XXError", ApiName="web"))
    fire(stack, "orders")
    model.script(call("timeline", entity="web", window="6h"), finding())  # Longer than the snapshot holds.
    api.post("/api/runs", json={"agent": "looker", "entity": "web"}).raise_for_status()
    stack.wait_idle()
    api.get("/api/brief", params={"entity": "web"}).raise_for_status()
    stack.tick(now() + timedelta(minutes=1))
    stack.wait_idle()
    stack.around_aws = lambda service, operation, params, send: send()


def lose_the_race_for_each_write(monkeypatch):
    """So that every function that changes a run has to read it again."""
    replace, lost = runs_store.replace, set()

    def fail_first_attempt(run_id, version, *rest):
        is_first = (run_id, version) not in lost
        lost.add((run_id, version))
        return not is_first and replace(run_id, version, *rest)

    monkeypatch.setattr(runs_store, "replace", fail_first_attempt)


def use_every_model_and_secret(system, stack, model, api, monkeypatch):
    """Each run is exhausted, so that it makes a final call, and one is then continued."""

    def start_cold(function, event, invoke):
        forget_keys()  # Here the functions share one process, and so its caches.
        model_of_profile.cache_clear()
        return invoke()

    def throttle_once(seen):
        is_first = (seen.model, seen.position) not in throttled
        throttled.add((seen.model, seen.position))
        return 429 if is_first else LOOK

    stack.around_invoke, model.respond, throttled = start_cold, throttle_once, set()
    with LoopbackMcp("token") as server, Receiver() as chat:
        monkeypatch.setenv("OPS_TOKEN", "token")
        monkeypatch.setenv("CHAT_URL", chat.url)
        system.define(
            *(agent(f"on-{n}", model=name, max_rounds=1, mcp_servers=["ops"]) for n, name in enumerate(MODELS)),
            mcp_servers=[{"name": "ops", "url": server.url, "token": {"secret": "OPS_TOKEN"}, "tools": ["slow"]}],
            destinations=[
                {"name": "email", "type": "sns"},
                {"name": "pager", "type": "sns", "topic_arn": OTHER_TOPIC},
                {"name": "chat", "type": "slack", "url": {"secret": "CHAT_URL"}},
            ],
        )
        fire(stack, "models")
        api.post(f"/api/runs/{system.runs(agent='on-0')[0].id}/continue", json={"max_rounds": 2}).raise_for_status()
        stack.wait_idle()


def reach_every_limit(system, stack, model, clock):
    """A handoff, a storm, a recovery, a failed run, its retry, and a run that the sweep restarts."""
    model.script(finding())
    handing = agent("first", handoffs=[{"verdict": "rca", "agent": "second"}])
    system.define(handing, agent("second", trigger=None), trigger={"storm_after": 2})

    for name in ("a", "b", "c"):
        fire(stack, name)
    fire(stack, "a", new="OK", old="ALARM")
    passed = [StateChange(name, [], new="OK", old="ALARM", time=now()).sns_record()["Records"][0] for name in "xy"]
    stack.invoke("DispatchFunction", {"Records": passed})

    def crash(function, event, invoke):
        if function in broken:
            raise ConnectionError
        return invoke()

    system.define(agent("unlucky"))
    stack.around_invoke, broken = crash, {"RoundFunction", "DeliverFunction"}
    fire(stack, "d")
    broken.clear()
    stack.tick(now())
    stack.wait_idle()
    clock.advance(hours=1)
    mute = {"name": "upgrade", "match": {"entities": ["nothing"]}, "until": (now() + timedelta(days=1)).isoformat()}
    stored.apply({"mutes": [mute]})
    stack.tick(now())
    stack.wait_idle()


def route_by_tags(system, stack, api):
    system.define(agent(), trigger={"match": {"labels": {"team": "payments"}}})
    fire(stack, "untagged")
    api.post("/api/alerts", json=StateChange(time=now()).eventbridge()).raise_for_status()


def ask_and_rate_in_slack(system, stack, model, monkeypatch):
    with Workspace(stack) as slack:
        slack.connect(monkeypatch)
        model.script(finding())
        system.define(agent("chatty"), destinations=[BOT])
        fire(stack, "chat")
        slack.replies_to(slack.press("wrong"), slack.mention("How is web?", thread_ts=None))
        model.script(LOOK, finding())
        system.define(agent("chatty", max_rounds=1), destinations=[BOT])
        slack.replies_to(slack.mention("How is web, in the final call?", thread_ts=None))


def use_the_api(api, visitor, monkeypatch):
    for filters in ({}, {"agent": "first"}, {"entity": "a"}):
        for path in ("/api/runs", "/api/findings"):
            api.get(path, params=filters).raise_for_status()
    run = f"/api/runs/{records.list_runs(agent='first', status='concluded').items[0].id}"
    api.post(f"{run}/feedback", json={"correct": False}).raise_for_status()
    for path in ("/", f"{run}/transcript", f"{run}/export", "/api/tokens"):
        api.get(path).raise_for_status()
    api.post("/api/events", json=[{"time": now().isoformat(), "entity": "web", "message": "Up."}]).raise_for_status()
    # The second alarm waits behind the first one's cooldown, and its recovery takes its incident out of the queue.
    changes = [alarm("e", "first"), alarm("e", "second"), alarm("e", "second", state="recovered")]
    api.post("/api/events", content=write_events(changes)).raise_for_status()
    api.post("/api/tokens", json={"name": "brief", "scopes": ["read"]}).raise_for_status()
    api.delete("/api/tokens/brief").raise_for_status()
    stored.apply({"agents": [{"name": "checked", "prompt": "Look.", "model": BEDROCK}]})
    for subject in ("models", "evidence", "destinations"):
        api.post(f"/api/checks/{subject}").raise_for_status()
    monkeypatch.setenv("ROUNDSMAN_OIDC_SECRET_NAME", PARAMETERS["OidcSecretName"])
    monkeypatch.setenv(PARAMETERS["OidcSecretName"], "secret")
    visitor.get(visitor.post(visitor.get("/sign-in").headers["Location"], data={"sub": ANA}).headers["Location"])


@pytest.mark.usefixtures("issuer")
def test_each_function_uses_every_grant_that_it_has(system, stack, model, api, visitor, clock, monkeypatch):
    lose_the_race_for_each_write(monkeypatch)
    read_every_source(system, stack, model, api)
    use_every_lookup(system, stack, model, api)
    inspect_every_type(system, stack, model, api)
    sign_in_to_eks(system, stack, model, api)
    use_every_model_and_secret(system, stack, model, api, monkeypatch)
    reach_every_limit(system, stack, model, clock)
    use_the_api(api, visitor, monkeypatch)
    ask_and_rate_in_slack(system, stack, model, monkeypatch)
    format1.start_second_pass()  # The first alarm made the migration's first pass.
    stack.tick(now())
    route_by_tags(system, stack, api)
    stack.wait_idle()
    unused_grants = [grant for grant in unused(stack.needs, recorder.grants()) if not is_lambdas_own(grant)]
    # Prometheus's requests are not made by boto3. The tests of their signatures check these grants.
    unused_grants = [grant for grant in unused_grants if not grant.action.startswith("aps:")]
    assert not unused_grants, "\n".join(map(str, unused_grants))


def test_a_call_that_is_not_granted_fails_its_test_though_it_is_made_in_a_thread(monkeypatch):
    def load_and_read_token(load=stored.load):
        key = {"pk": {"S": "access#token"}, "sk": {"S": "x"}}
        reader = Thread(target=lambda: aws.client("dynamodb").get_item(TableName="local-CatalogTable", Key=key))
        reader.start()
        reader.join()
        return load()

    monkeypatch.setattr(stored, "load", load_and_read_token)
    with (
        pytest.raises(AssertionError, match=r"TickFunction.*GetItem.*access#token"),
        enforcing_policies(),
        LocalStack(ticking=False) as stack,
    ):
        stack.tick()


def test_a_grant_is_unused_unless_its_own_function_makes_that_call_on_that_resource():
    table = arn("dynamodb", "table/local-RunsTable")
    grants = [grant for grant in EVERY_GRANT if grant.function == "FailFunction" and grant.resource == table]
    needs = [
        Need("FailFunction", "dynamodb:GetItem", table),
        Need("FailFunction", "dynamodb:UpdateItem", arn("dynamodb", "table/local-LimitsTable")),
        Need("RoundFunction", "dynamodb:UpdateItem", table),
    ]
    assert [grant.action for grant in unused(needs, grants)] == ["dynamodb:UpdateItem"]


def test_access_outside_the_stack_is_read_only_except_for_the_model_and_the_named_topics():
    own = ("FunctionLogs", KEY)
    outside = [
        g for g in EVERY_GRANT if g.resource not in own and not any(m in g.resource for m in ("local-", "/local/"))
    ]
    reads = (
        "Get",
        "GET",
        "List",
        "Describe",
        "BatchGet",
        "Lookup",
        "Filter",
        "StartQuery",
        "StopQuery",
        "QueryMetrics",
    )
    writes = {(g.action, g.resource) for g in outside if not g.action.partition(":")[2].startswith(reads)}
    assert {each for each in writes if each[0] != "bedrock:InvokeModel"} == {("sns:Publish", OTHER_TOPIC)}
    assert all(g.action == "kms:GenerateDataKey*" for g in EVERY_GRANT if "*" in g.action)


@pytest.mark.parametrize("name", ["/roundsman/local-2/OPENAI_API_KEY", "/roundsman/other/KEY", "/shop/password"])
def test_no_function_reads_a_parameter_outside_the_stacks_prefix(name):
    needs = {Need(grant.function, "ssm:GetParameter", arn("ssm", f"parameter{name}")) for grant in EVERY_GRANT}
    assert set(denied(needs, EVERY_GRANT)) == needs


def test_the_api_reads_slacks_signing_secrets_but_not_its_token():
    def may_read(name):
        need = Need("ApiFunction", "ssm:GetParameter", arn("ssm", f"parameter/roundsman/local/{name}"))
        return not denied([need], EVERY_GRANT)

    assert list(map(may_read, ["SLACK_SIGNING_SECRET_2", "SLACK_BOT_TOKEN"])) == [True, False]


@pytest.mark.parametrize(
    ("function", "services"),
    [
        ("FinalCallFunction", {"bedrock", "ssm"}),
        ("DispatchFunction", {"cloudwatch", "states"}),
        ("TickFunction", {"lambda", "states"}),
        ("FailFunction", set()),
    ],
)
def test_functions_that_need_no_evidence_cannot_read_any(function, services):
    grants = [g for g in EVERY_GRANT if g.function == function and not is_lambdas_own(g)]
    assert {grant.action.partition(":")[0] for grant in grants} == {"dynamodb", "kms", *services}
    assert all(grant.resource != "*" for grant in grants)
    assert function == "DispatchFunction" or not [grant for grant in grants if "EventsTable" in grant.resource]


def test_only_the_named_log_groups_can_be_read():
    grants = Deployed(LogGroups=["/ecs/shop", "/aws/lambda/shop-*"]).grants()

    def may_read(group):
        return not denied([Need("RoundFunction", "logs:FilterLogEvents", arn("logs", f"log-group:{group}:*"))], grants)

    groups = ["/ecs/shop", "/aws/lambda/shop-web", "/ecs/shop-payroll", "/aws/lambda/payroll"]
    assert list(map(may_read, groups)) == [True, True, False, False]
