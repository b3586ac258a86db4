import json
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import boto3
import pytest
from botocore.exceptions import ClientError
from typer.testing import CliRunner

from roundsman import aws
from roundsman.errors import UserError
from roundsman.secrets import MissingSecretError, Secret
from roundsman.settings import settings
from roundsman.sources.aws.reading import AwsReading
from roundsman.store import snapshots
from roundsman_cli.local.stack import LocalStack
from roundsman_cli.main import app
from tests.support.aws_account import Account, LogGroups, ago, function_configuration

IDENTITY = b"<R><GetCallerIdentityResult><Account>111122223333</Account></GetCallerIdentityResult></R>"
PUBLISHER = """
from roundsman import aws
from roundsman.settings import settings
from roundsman_cli.local.stack import LocalStack

with LocalStack(ticking=False):
    aws.client("sns").publish(TopicArn=settings().topic_arn, Message="m")
"""


@pytest.fixture
def outside(monkeypatch):
    """Stands for the user's AWS. Gives the service that each request to it was signed for."""
    services = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            services.append(self.headers["Authorization"].split("/")[3])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(IDENTITY if services[-1] == "sts" else b"{}")

        def do_PUT(self):
            self.do_POST()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        yield services
        server.shutdown()


def use_each_kind_of_service():
    aws.client("dynamodb").describe_table(TableName=settings().runs_table)
    aws.client("sns").publish(TopicArn=settings().topic_arn, Message="m")
    own_queue = aws.client("sqs").get_queue_url(QueueName="local-DeadLetterQueue")["QueueUrl"]
    aws.client("sqs").send_message(QueueUrl=own_queue, MessageBody="m")
    snapshots.save("run", b"evidence")
    assert snapshots.load("run") == b"evidence"
    aws.client("sqs").list_queues()
    aws.client("logs").describe_log_groups()
    aws.client("bedrock-runtime").converse(modelId="m")


def test_only_the_model_is_called_for_real(outside, stack):
    use_each_kind_of_service()
    assert outside == ["bedrock"]


def test_watching_aws_reads_evidence_from_the_profiles_account(outside, monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    with LocalStack(watch_aws=True, ticking=False):
        use_each_kind_of_service()
        assert (settings().account_id, settings().region) == ("111122223333", "eu-west-1")
    assert outside == ["sts", "sqs", "logs", "bedrock"]


def test_evidence_is_real_even_in_a_service_that_the_stack_uses_itself(outside):
    with LocalStack(watch_aws=True, ticking=False):
        AwsReading(None, time.monotonic() + 10).call("dynamodb", "describe_table", TableName="orders")
    assert outside == ["sts", "dynamodb"]


def test_brief_shows_a_real_alarms_evidence_and_calls_no_model(outside, monkeypatch):
    errors = {
        "AlarmName": "pay-errors",
        "AlarmArn": "arn:aws:cloudwatch:us-east-1:111122223333:alarm:pay-errors",
        "Namespace": "AWS/Lambda",
        "MetricName": "Errors",
        "Statistic": "Sum",
        "Period": 60,
        "Dimensions": [{"Name": "FunctionName", "Value": "pay"}],
        "StateValue": "ALARM",
        "StateUpdatedTimestamp": ago(0),
    }
    account = Account()
    account.answer("cloudwatch.DescribeAlarms", {"MetricAlarms": [errors]})
    account.answer("cloudwatch.GetMetricData", {"MetricDataResults": []})
    account.answer("lambda.GetFunctionConfiguration", function_configuration(ago(3)))
    account.answer("logs.FilterLogEvents", LogGroups({"/aws/lambda/pay": [(ago(2), "ERROR card declined")] * 9}))
    monkeypatch.setattr("roundsman_cli.local.cloud.user_session", lambda: SimpleNamespace(create_client=account.client))
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    shown = CliRunner().invoke(app, ["brief", "--alarm", "pay-errors", "--json"], catch_exceptions=False)
    brief = json.loads(shown.stdout)
    assert brief["suspects"][0]["entity"] == "pay"
    assert "card declined" in brief["text"]
    assert "bedrock" not in outside


@pytest.mark.parametrize(("unset", "message"), [("AWS_DEFAULT_REGION", "Region"), ("AWS_ACCESS_KEY_ID", "credentials")])
def test_watching_aws_says_what_is_missing(outside, monkeypatch, unset, message):
    monkeypatch.delenv(unset)
    with pytest.raises(UserError, match=message), LocalStack(watch_aws=True):
        pass


def test_the_users_broken_profile_does_not_matter():
    # In a new process, because sessions are made once.
    subprocess.run([sys.executable, "-c", PUBLISHER], env={**os.environ, "AWS_PROFILE": "missing"}, check=True)


def test_other_real_clients_are_left_alone(outside, stack):
    boto3.Session().client("dynamodb").list_tables()
    assert outside == ["dynamodb"]


@pytest.mark.parametrize(("service", "method"), [("cloudtrail", "lookup_events"), ("health", "describe_events")])
def test_what_moto_lacks_is_a_client_error(outside, stack, service, method):
    with pytest.raises(ClientError, match="does not emulate"):
        getattr(aws.client(service), method)()
    assert outside == []


def test_secrets_come_from_the_environment(stack, monkeypatch):
    monkeypatch.setenv("SLACK_URL", "hush")
    assert Secret(secret="SLACK_URL").reveal() == "hush"


@pytest.mark.parametrize("name", ["AWS_SECRET_ACCESS_KEY", "ROUNDSMAN_TOKEN", "NEVER_SET"])
def test_credentials_and_the_admin_token_are_never_secrets(stack, monkeypatch, name):
    monkeypatch.setenv("ROUNDSMAN_TOKEN", "admin")
    with pytest.raises(MissingSecretError):
        Secret(secret=name).reveal()


def test_what_topics_are_sent_is_recorded(stack):
    aws.client("sns").publish(TopicArn=os.environ["ROUNDSMAN_TOPIC_ARN"], Message="m")
    assert stack.published == [{"TopicArn": settings().topic_arn, "Message": "m"}]
