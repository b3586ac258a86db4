from datetime import UTC, datetime

import pytest
from moto import mock_aws

from roundsman import aws
from roundsman.delivery.message import Message
from roundsman.secrets import Secret
from roundsman.settings import Settings
from tests.support.receiver import Receiver


@pytest.fixture(scope="module")
def account():
    with mock_aws(), pytest.MonkeyPatch.context() as environment:
        aws.use(aws.real_client)
        for name, field in Settings.model_fields.items():
            if field.is_required():
                environment.setenv(f"ROUNDSMAN_{name.upper()}", f"/{name}")
        environment.setenv("ROUNDSMAN_TOPIC_ARN", aws.client("sns").create_topic(Name="findings")["TopicArn"])
        yield
    aws.use(aws.real_client)


@pytest.fixture
def keep(account):
    def keep(name, value):
        aws.client("ssm").put_parameter(Name=f"/secret_prefix/{name}", Value=value, Type="SecureString", Overwrite=True)
        return Secret(secret=name)

    return keep


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def message():
    return Message(
        id="run-1-finding",
        time=datetime(2027, 1, 2, 3, 4, tzinfo=UTC),
        kind="finding",
        agent="first-look",
        entity="checkout",
        verdict="rca",
        headline="Checkout has crashed on start since v42",
        next_step="Roll back to v41.",
        link="https://console.example.com/runs/run-1",
        run_id="run-1",
    )
