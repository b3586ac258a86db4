"""The real template, built by SAM and deployed to ministack."""

import json
import sys
from pathlib import Path

import httpx2
import pytest

from roundsman.domain.values import now
from tests.deploy import ministack
from tests.deploy.ministack import ALARM_SOURCE, Stack, eventually
from tests.deploy.tools import check_out_release, run
from tests.formats.test_formats import narrowed
from tests.support.alarm_payloads import StateChange, metric
from tests.support.scripted_model import ScriptedModel, conclude
from tests.support.system import ANTHROPIC, LOOK, agent, logs, write_events

COMMAND = Path(sys.executable).with_name("roundsman")
EMAIL = "ana@example.com"
ACCOUNT = "000000000000"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ministack")
    with ministack.running(folder):
        yield ministack.build_for_ministack(folder)


@pytest.fixture(scope="module")
def stack(template):
    stack = Stack(template, "roundsman")
    stack.deploy_guided(EMAIL, "/shop/*,/aws/lambda/shop-*", "builtin")
    return stack


@pytest.fixture
def api(stack):
    with stack.api() as client:
        yield client


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


def answer(response):
    assert response.is_success, response.text
    return response.json()


def break_service(api, entity):
    answer(api.post("/api/events", content=write_events(logs(entity))))


def alarm_on(entity):
    metrics = [metric("Shop", "Errors", service=entity)]
    return StateChange(f"{entity}-errors", metrics, time=now(), reason="Too many errors.", account=ACCOUNT)


def by_rule(stack, change):
    event = change.eventbridge()
    entry = {"Source": ALARM_SOURCE, "DetailType": event["detail-type"], "Detail": json.dumps(event["detail"])}
    assert not stack.client("events").put_events(Entries=[entry])["FailedEntryCount"]


def by_topic(stack, change):
    stack.client("sns").publish(TopicArn=stack.outputs()["AlarmsTopicArn"], Message=json.dumps(change.sns_message()))


def by_action(stack, change):
    function, payload = stack.outputs()["DispatchFunctionArn"], json.dumps(change.lambda_action())
    stack.client("lambda").invoke(FunctionName=function, InvocationType="Event", Payload=payload)


def runs_of(api, **filters):
    return answer(api.get("/api/runs", params=filters))["items"]


def finding_of(api, **filters):
    return eventually(lambda: [run["finding"] for run in runs_of(api, **filters) if run["finding"]], seconds=180)[0]


@pytest.mark.parametrize("send", [by_rule, by_topic, by_action])
def test_a_fresh_stack_turns_an_alarm_into_a_finding_and_publishes_it(stack, api, send):
    entity = send.__name__
    break_service(api, entity)
    send(stack, alarm_on(entity))
    finding = finding_of(api, entity=entity)
    assert finding in answer(api.get("/api/findings"))["items"]
    assert (finding["agent"], finding["verdict"]) == ("incident-first-look", "rca")
    assert "disk is full" in json.dumps(finding)
    [delivery] = eventually(lambda: answer(api.get(f"/api/runs/{finding['run_id']}"))["deliveries"])
    assert (delivery["destination"], delivery["state"]) == ("email", "sent")


def test_the_schedules_tick_becomes_a_finding(stack, api):
    break_service(api, "web-shop")
    patch = {"triggers": [{"name": "watch-web", "every": "1m"}], "agents": [{"name": "triage", "enabled": True}]}
    answer(api.post("/api/catalog", json=patch))
    assert "disk is full" in json.dumps(finding_of(api, agent="triage"))
    answer(api.patch("/api/catalog/agents/triage", json={"enabled": False}))


def test_the_console_is_served_from_the_layer_and_only_with_a_token(stack, api):
    assert "incident-first-look" in api.get("/agents").text
    assert httpx2.get(f"{stack.url()}/api/runs", trust_env=False).status_code == 401


def roundsman(stack, *words, **options):
    return run(COMMAND, *words, "--stack", stack.name, ROUNDSMAN_URL=stack.url(), **options)


def test_the_command_line_finds_the_stack_by_its_name_and_leaves_no_token_behind(stack, api):
    assert "incident-first-look" in roundsman(stack, "catalog", "export")
    assert "command line" not in api.get("/api/tokens").text


def test_the_command_line_manages_users(stack):
    roundsman(stack, "users", "add", "ben@example.com")
    roundsman(stack, "users", "role", "ben@example.com", "viewer")
    assert "viewer" in roundsman(stack, "users", "list").partition("ben@example.com")[2].splitlines()[0]
    assert "set role  ben@example.com" in roundsman(stack, "audit")
    roundsman(stack, "users", "role", EMAIL, "viewer", succeeds=False)
    roundsman(stack, "users", "remove", "ben@example.com")
    assert "ben@example.com" not in roundsman(stack, "users", "list")


def test_the_doctor_finds_a_dead_letter_and_replay_turns_it_into_a_finding(stack, api):
    break_service(api, "dropped")
    letter = json.dumps(alarm_on("dropped").eventbridge())
    stack.client("sqs").send_message(QueueUrl=stack.outputs()["DeadLetterQueueUrl"], MessageBody=letter)
    checks = {each["name"]: each for each in json.loads(roundsman(stack, "doctor", "--json", succeeds=False))["items"]}
    assert "roundsman replay" in checks["dead letters"]["detail"]
    assert all(checks[name]["ok"] for name in ("model builtin", "destination email", "alarm rule", "tick")), checks
    assert "Replayed 1 of 1" in roundsman(stack, "replay")
    assert finding_of(api, entity="dropped")["verdict"] == "rca"


def test_investigate_reads_an_alarm_and_its_logs_from_the_account(stack):
    client, stream = stack.client("logs"), {"logGroupName": "/aws/lambda/resize", "logStreamName": "one"}
    client.create_log_group(logGroupName=stream["logGroupName"])
    client.create_log_stream(**stream)
    lines = [{"timestamp": int(log.time.timestamp() * 1000), "message": log.message} for log in logs()]
    client.put_log_events(**stream, logEvents=sorted(lines, key=lambda line: line["timestamp"]))
    stack.client("cloudwatch").put_metric_alarm(
        AlarmName="resize-errors",
        Namespace="AWS/Lambda",
        MetricName="Errors",
        Dimensions=[{"Name": "FunctionName", "Value": "resize"}],
        Statistic="Sum",
        Period=60,
        EvaluationPeriods=1,
        Threshold=1,
        ComparisonOperator="GreaterThanThreshold",
    )
    shown = run(COMMAND, "investigate", "--alarm", "resize-errors")
    assert "rca · resize" in shown
    assert "disk is full" in shown


def test_sign_in_goes_to_the_stacks_own_pool_which_nobody_can_join(stack):
    pool, variables = stack.outputs()["UserPoolId"], stack.variables()
    assert variables["ROUNDSMAN_OIDC_ISSUER"] == f"https://cognito-idp.us-east-1.amazonaws.com/{pool}"
    assert variables["ROUNDSMAN_OIDC_ALLOW"] == "*"
    cognito = stack.client("cognito-idp")
    client = cognito.describe_user_pool_client(UserPoolId=pool, ClientId=variables["ROUNDSMAN_OIDC_CLIENT_ID"])
    assert client["UserPoolClient"]["CallbackURLs"] == [f"{stack.outputs()['ConsoleUrl']}/sign-in/callback"]
    assert cognito.describe_user_pool(UserPoolId=pool)["UserPool"]["AdminCreateUserConfig"]["AllowAdminCreateUserOnly"]


def store_data(stack, api):
    """A catalog, pushed events, findings and an exhausted run, which it returns."""
    stack.client("ssm").put_parameter(
        Name=f"/roundsman/{stack.name}/ANTHROPIC_API_KEY", Value="key", Type="SecureString"
    )
    patient = {"name": "patient", "trigger": "many", "enabled": True, "prompt": "Look."}
    short = agent("short", trigger=None, model=ANTHROPIC, max_rounds=1)
    answer(api.post("/api/catalog", json={"triggers": [{"name": "many", "alarms": ["storm-*"], "storm_after": 2}]}))
    # Each concurrent run costs the emulator a cold start of every function, so there is one at a time.
    starter = {"name": "incident-first-look", "enabled": False}
    answer(api.post("/api/catalog", json={"agents": [patient, short, starter]}))
    for entity in ("web", "storm-0"):
        break_service(api, entity)
    states = stack.client("stepfunctions")
    running = {"stateMachineArn": stack.outputs()["StateMachineArn"], "statusFilter": "RUNNING"}
    alerts = [("/api/alerts", alarm_on(entity).eventbridge()) for entity in ("storm-0", "storm-1")]
    for route, body in [("/api/runs", {"agent": "short", "entity": "web"}), *alerts]:
        answer(api.post(route, json=body))
        eventually(lambda: not states.list_executions(**running)["executions"])  # A run ends before it is delivered.
    [exhausted] = runs_of(api, status="exhausted")
    return exhausted


def test_an_update_from_the_release_opens_its_data_and_lets_its_runs_finish(template, model, tmp_path):
    stack = Stack(ministack.build_for_ministack(tmp_path, check_out_release(tmp_path)), "updated")
    parameters = {"Email": EMAIL, "Model": "builtin", "AnthropicBaseUrl": model.env["ANTHROPIC_BASE_URL"]}
    stack.deploy(**parameters)
    assert "ROUNDSMAN_SNAPSHOT_BUCKET" not in stack.variables()
    with stack.api(tokens_module="roundsman.web.tokens") as api:
        model.script(LOOK)
        exhausted, outputs = store_data(stack, api), stack.outputs()
        routes = ["/api/tokens", *(f"/api/runs/{run['id']}/transcript" for run in runs_of(api))]
        shown = {route: answer(api.get(route)) for route in routes}
        shown["/api/catalog"] = {"document": answer(api.get("/api/catalog"))["document"]}
        runs = {run["id"]: run for run in runs_of(api)}
        assert [run for run in runs.values() if run["finding"]]
        # A storm's run waits for half a minute, and the update starts in that time.
        answer(api.post("/api/alerts", json=alarm_on("storm-2").eventbridge()))
        storm = runs_of(api, agent="patient")[0]
        assert (storm["started_by"], storm["status"]) == ("storm", "running")

        stack.template = template
        stack.deploy(**parameters, AgentDailyCap=77)

        assert stack.variables()["ROUNDSMAN_AGENT_DAILY_CAP"] == "77"
        assert narrowed(stack.outputs(), outputs) == outputs
        assert {route: narrowed(answer(api.get(route)), before) for route, before in shown.items()} == shown
        assert narrowed({run["id"]: run for run in runs_of(api)}, runs) == runs

        incidents = {each["id"]: each for each in answer(api.get("/api/incidents"))["items"]}
        for card in (each for each in runs.values() if each["finding"]):
            incident = incidents[answer(api.get(f"/api/runs/{card['id']}"))["incident_id"]]
            assert (incident["status"], incident["finding"]["headline"]) == ("open", card["finding"]["headline"])
            assert [alarm["name"] for alarm in incident["alarms"]] == [card["alarm"]]

        model.script(conclude(outcome="no_op"))
        continued = answer(api.post(f"/api/runs/{exhausted['id']}/continue", json={"max_rounds": 2}))
        answer(api.post("/api/runs", json={"agent": "patient", "entity": "web"}))
        fresh = finding_of(api, agent="patient", entity="web")
        assert "disk is full" in json.dumps(answer(api.get(f"/api/runs/{fresh['run_id']}/export")))
        eventually(lambda: {continued["id"], storm["id"]} <= {run["id"] for run in runs_of(api, status="concluded")})
    first = f"{outputs['StateMachineArn'].replace(':stateMachine:', ':execution:')}:{storm['id']}-1"
    eventually(lambda: stack.client("stepfunctions").describe_execution(executionArn=first)["status"] == "SUCCEEDED")


def test_a_second_stack_with_the_longest_name_and_every_option_shares_nothing(template, stack):
    second = Stack(template, "Long-" * 25 + "one")
    second.deploy(
        Email=EMAIL,
        KmsKeyArn=stack.client("kms").create_key()["KeyMetadata"]["Arn"],
        PermissionsBoundaryArn="arn:aws:iam::aws:policy/PowerUserAccess",
        DeliveryTopicArns=f"arn:aws:sns:us-east-1:{ACCOUNT}:pager,arn:aws:sns:eu-west-1:{ACCOUNT}:pager",
        OidcIssuer="https://127.0.0.1:1",
        OidcClientId="roundsman",
        OidcSecretName="OIDC_CLIENT_SECRET",
        OpenAiBaseUrl="http://127.0.0.1:1/v1",
        RunRetentionDays=400,
    )
    outputs, variables = second.outputs(), second.variables()
    assert not set(outputs.values()) & set(stack.outputs().values())
    assert "UserPoolId" not in outputs
    assert variables["ROUNDSMAN_STATE_MACHINE_ARN"] == outputs["StateMachineArn"]
    assert len(outputs["StateMachineArn"].rpartition(":")[2]) <= 80
    assert len(outputs["ScheduleName"]) <= 64
    assert len(json.dumps(variables)) < 4096
    assert variables["ROUNDSMAN_OIDC_ALLOW"] == EMAIL
    with second.api() as api:
        assert not answer(api.get("/api/runs"))["items"]
    second.client("cloudformation").delete_stack(StackName=second.name)
    second.client("cloudformation").get_waiter("stack_delete_complete").wait(
        StackName=second.name, WaiterConfig={"Delay": 1}
    )
    assert variables["ROUNDSMAN_RUNS_TABLE"] in second.client("dynamodb").list_tables()["TableNames"]


def test_a_region_without_a_profile_of_its_own_geography_must_name_its_model(template):
    output = Stack(template, "far", "sa-east-1").deploy(succeeds=False, Email=EMAIL)
    assert "list-inference-profiles" in output
