import pytest
from moto import mock_aws

from roundsman import aws
from roundsman.settings import Settings


@pytest.fixture
def table(monkeypatch):
    """An empty events table. Yields a function that lists its items."""
    for name, field in Settings.model_fields.items():
        if field.is_required():
            monkeypatch.setenv(f"ROUNDSMAN_{name.upper()}", name)
    with mock_aws(config={"core": {"reset_boto3_session": False}}):
        aws.use(aws.real_client)
        dynamodb = aws.client("dynamodb")
        dynamodb.create_table(
            TableName="events_table",
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
            KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
        )
        yield lambda: dynamodb.scan(TableName="events_table")["Items"]
    aws.use(aws.real_client)
