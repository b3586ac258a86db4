"""Records what each function of a local stack asks of AWS, in IAM's terms."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import pytest

from roundsman_cli.local.cloud import Cloud
from roundsman_cli.local.functions import Functions
from roundsman_cli.local.template import ACCOUNT, REGION
from tests.support.policies import Deployed, Need, denied
from tests.support.system import System

OTHER_TOPIC = f"arn:aws:sns:{REGION}:{ACCOUNT}:pager"
PARAMETERS = {
    "LogGroups": ["*"],
    "DeliveryTopicArns": OTHER_TOPIC,
    "OidcIssuer": "https://127.0.0.1",
    "OidcSecretName": "OIDC_CLIENT_SECRET",
}

_PREFIXES = {
    "opensearch": "es",
    "resourcegroupstaggingapi": "tag",
    "elbv2": "elasticloadbalancing",
    "stepfunctions": "states",
}
_API_PATHS = {
    "GetRestApis": "/restapis",
    "GetResources": "/restapis/{restApiId}/resources",
    "GetIntegrations": "/apis/{ApiId}/integrations",
}
_RESOURCES = {
    "DescribeExecution": "{executionArn}",
    "FilterLogEvents": "arn:aws:logs:{here}:log-group:{logGroupName}:log-stream:",
    "GetInferenceProfile": "{inferenceProfileIdentifier}",
    "GetParameter": "arn:aws:ssm:{here}:parameter{Name}",
    "ListTagsForResource": "{ResourceARN}",
    "Publish": "{TopicArn}",
    "StartQuery": "arn:aws:logs:{here}:log-group:{logGroupName}:log-stream:",
    "StartExecution": "{stateMachineArn}",
}
_HERE = f"{REGION}:{ACCOUNT}"

_function = ContextVar("function", default=None)
current_function = _function.get


@cache
def grants():
    return Deployed(**PARAMETERS).grants()


@contextmanager
def enforcing_policies():
    """Yields the needs as they come, and fails at the end if the template would have denied any."""
    needs = set()
    with pytest.MonkeyPatch.context() as patch:
        _follow_functions(patch)
        patch.setattr(Cloud, "client", _recording(Cloud.client, needs))
        yield needs
    refused = denied(set(needs), grants())
    assert not refused, f"template.yaml does not allow {refused}"


def _as(function, work):
    def call(*arguments, **keywords):
        earlier = _function.set(function)
        try:
            return work(*arguments, **keywords)
        finally:
            _function.reset(earlier)

    return call


def _follow_functions(patch):
    """A thread does not inherit its starter's context, so the function's name is handed to each."""
    invoke, start, submit = Functions._call, threading.Thread.start, ThreadPoolExecutor.submit

    def started(thread):
        if function := _function.get():
            thread.run = _as(function, thread.run)
        start(thread)

    def submitted(pool, work, /, *arguments, **keywords):
        return submit(pool, _as(_function.get(), work), *arguments, **keywords)

    patch.setattr(Functions, "_call", lambda self, function, event: _as(function, invoke)(self, function, event))
    patch.setattr(threading.Thread, "start", started)
    patch.setattr(ThreadPoolExecutor, "submit", submitted)
    patch.setattr(System, "send", _as("DispatchFunction", System.send))  # It is the body of that handler.


def _recording(make_client, needs):
    def client(cloud, service, config, **keys):
        made = make_client(cloud, service, config, **keys)
        send = _as(None, made._make_api_call)  # What a test's hook calls in here is not the function's doing.

        def record(operation, params):
            if function := _function.get():
                needs.update(Need(function, *each) for each in _permissions_for(service, operation, params))
            return send(operation, params)

        made._make_api_call = record
        return made

    return client


def _permissions_for(service, operation, params):
    """Each action, resource and key. Where the resource is left as `*`, only a grant on everything allows the call."""
    match service, operation:
        case "dynamodb", "TransactWriteItems":
            writes = [write for item in params["TransactItems"] for write in item.items()]
            return [_of_table(f"{verb}Item", request) for verb, request in writes]
        case "dynamodb", "ListTables":
            return [("dynamodb:ListTables", "*")]
        case "dynamodb", "DescribeTable":
            return [("dynamodb:DescribeTable", f"arn:aws:dynamodb:{_HERE}:table/{params['TableName']}")]
        case "dynamodb", _:
            return [_of_table(operation, params)]
        case "bedrock-runtime", "Converse":
            return [("bedrock:InvokeModel", resource) for resource in _of_model(params["modelId"])]
        case "apigateway" | "apigatewayv2", _:
            return [("apigateway:GET", f"arn:aws:apigateway:{REGION}::{_API_PATHS[operation].format(**params)}")]
        case "s3", "GetBucketNotificationConfiguration" | "GetBucketPolicy":
            return [(f"s3:{operation.removesuffix('Configuration')}", f"arn:aws:s3:::{params['Bucket']}")]
        case "s3", _:
            bucket = f"arn:aws:s3:::{params['Bucket']}"
            listing = [("s3:ListBucket", bucket)] if operation == "GetObject" else []
            return [(f"s3:{operation}", f"{bucket}/{params['Key']}"), *listing]
        case "lambda", "Invoke":
            return [("lambda:InvokeFunction", f"arn:aws:lambda:{_HERE}:function:{params['FunctionName']}")]
    resource = _RESOURCES.get(operation, "*").format(here=_HERE, **params)
    return [(f"{_PREFIXES.get(service, service)}:{operation}", resource)]


def _of_table(operation, request):
    index = f"/index/{request['IndexName']}" if "IndexName" in request else ""
    item = request.get("Key") or request.get("Item") or {"pk": request.get("ExpressionAttributeValues", {}).get(":pk")}
    key = (item["pk"] or {}).get("S", "")
    return f"dynamodb:{operation}", f"arn:aws:dynamodb:{_HERE}:table/{request['TableName']}{index}", key


def _of_model(model_id):
    profile = model_id if model_id.startswith("arn:") else f"arn:aws:bedrock:{_HERE}:inference-profile/{model_id}"
    behind_it = f"arn:aws:bedrock:us-west-2::foundation-model/{model_id.partition('.')[2]}"
    return profile, behind_it, f"arn:aws:bedrock:{_HERE}:project/default"
