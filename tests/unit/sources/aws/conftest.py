import pytest
from moto import mock_aws

from roundsman import aws
from roundsman.settings import Settings
from roundsman.sources.aws import reading
from tests.support.aws_account import ACCOUNT, REGION, Account


@pytest.fixture
def own_stack(monkeypatch):
    for name, field in Settings.model_fields.items():
        if field.is_required():
            monkeypatch.setenv(f"ROUNDSMAN_{name.upper()}", name)
    for name, value in {"ACCOUNT_ID": ACCOUNT, "REGION": REGION, "STACK_NAME": "ops"}.items():
        monkeypatch.setenv(f"ROUNDSMAN_{name}", value)


@pytest.fixture
def account(own_stack, monkeypatch):
    monkeypatch.setattr(reading, "FIRST_PAUSE_SECONDS", 0.001)
    with mock_aws(config={"core": {"reset_boto3_session": False}, "lambda": {"use_docker": False}}):
        account = Account()
        aws.use(account.client)
        aws.client("dynamodb").create_table(
            TableName="events_table",
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
            KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
        )
        yield account
    aws.use(aws.real_client)
