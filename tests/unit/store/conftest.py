"""The store's tests run twice: on the local stack, and on unmodified moto, which shares none of its shortcuts."""

import pytest
from moto import mock_aws
from moto.dynamodb.comparisons import ConditionExpressionParser
from moto.dynamodb.models.dynamo_type import LimitedSizeDict

from roundsman import aws
from roundsman.settings import settings
from roundsman_cli import files
from roundsman_cli.local.cloud import create_table_request
from roundsman_cli.local.seams.conditions import MOTO_PARSE
from roundsman_cli.local.seams.table import MOTO_SET_ATTRIBUTE
from roundsman_cli.local.stack import LocalStack
from roundsman_cli.local.template import TABLE, Template


@pytest.fixture
def local_stack():
    with LocalStack(ticking=False) as stack:
        yield stack


@pytest.fixture
def unmodified_moto(monkeypatch):
    template = Template(files.TEMPLATE)
    for name, value in (template.variables() | {"ROUNDSMAN_PUBLIC_URL": "http://127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(LimitedSizeDict, "__setitem__", MOTO_SET_ATTRIBUTE)  # The two changes to moto's own classes.
    monkeypatch.setattr(ConditionExpressionParser, "parse", MOTO_PARSE)
    with mock_aws(config={"core": {"reset_boto3_session": False}}):
        aws.use(aws.real_client)
        for table in template.ids(TABLE):
            aws.client("dynamodb").create_table(**create_table_request(template, table))
        aws.client("s3").create_bucket(Bucket=settings().snapshot_bucket)
        yield
    aws.use(aws.real_client)


@pytest.fixture(params=["local_stack", "unmodified_moto"])
def backend(request):
    request.getfixturevalue(request.param)
