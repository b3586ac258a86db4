"""Creates the template's tables, topics and queues, and routes each AWS call to an emulator or to AWS."""

import os
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

from botocore.config import Config
from botocore.validate import validate_parameters

from roundsman.sources.aws.reading import EVIDENCE_USER_AGENT
from roundsman_cli.local import functions
from roundsman_cli.local.bucket import Bucket
from roundsman_cli.local.errors import ServiceError, not_emulated
from roundsman_cli.local.executions import Executions
from roundsman_cli.local.seams import services
from roundsman_cli.local.seams.dynamodb import Tables
from roundsman_cli.local.sessions import offline_client, user_session
from roundsman_cli.local.template import QUEUE, TABLE, TOPIC, Template

Params = dict[str, Any]
AroundAws = Callable[[str, str, Params, Callable[[], Any]], Any]
Invoke = Callable[[str, bytes], Params]

KEPT_MESSAGES = 1000
_STACK_SERVICES = {"dynamodb", "s3", "sns", "ssm", "stepfunctions"}
_TABLE_PROPERTIES = ("AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes", "LocalSecondaryIndexes")

_moto_client = cache(offline_client)
_client_lock = threading.Lock()  # A session cannot make two clients at once.


def create_table_request(template: Template, table: str) -> Params:
    schema = {name: value for name in _TABLE_PROPERTIES if (value := template.get(table, name))}
    return {"TableName": template.name(table), "BillingMode": "PAY_PER_REQUEST", **schema}


class Cloud:
    def __init__(
        self,
        template: Template,
        tables: Tables,
        bucket: Bucket,
        executions: Executions,
        invoke: Invoke,
        around: AroundAws,
        *,
        watch_aws: bool,
    ) -> None:
        self.published: list[Params] = []
        self._template = template
        self._emulators = {"dynamodb": tables.answer, "s3": bucket.answer, "stepfunctions": executions.answer}
        self._invoke, self._around, self._watch_aws = invoke, around, watch_aws
        self._secret_prefix = template.variables().get("ROUNDSMAN_SECRET_PREFIX", "") + "/"
        self._own_queues = {
            name for queue in template.ids(QUEUE) for name in (template.name(queue), template.ref(queue))
        }
        self._to_create = {"sns": template.ids(TOPIC), "sqs": template.ids(QUEUE)}
        self._closed = False
        # Tasks call one at a time, so that a storm of them queues here and the API waits behind one at most.
        self._task_lock = threading.Lock()
        services.reset()
        for table in template.ids(TABLE):
            tables.create(create_table_request(template, table), template.get(table, "TimeToLiveSpecification"))

    def client(self, service: str, config: Config, **keys: Any) -> Any:
        """The factory for `roundsman.aws.use`."""
        is_evidence = service not in _STACK_SERVICES or getattr(config, "user_agent_extra", "") == EVIDENCE_USER_AGENT
        real = service in ("bedrock", "bedrock-runtime") or (self._watch_aws and is_evidence)
        with _client_lock:
            client: Any = (
                user_session().create_client(service, config=config, **keys) if real else offline_client(service)
            )
        send = client._make_api_call

        def call(operation: str, params: Params) -> Any:
            if self._closed or functions.outlived_its_stack():
                raise functions.StackStoppedError
            if (service, operation) == ("lambda", "Invoke"):
                return self._invoke(params["FunctionName"], params["Payload"])
            if real and params.get("QueueUrl", params.get("QueueName")) not in self._own_queues:
                return send(operation, params)
            with self._task_lock if functions.in_task() else nullcontext():
                return self._emulate(client, service, operation, params)

        # Every method, paginator and waiter of a client goes through this one.
        client._make_api_call = lambda operation, params: self._around(
            service, operation, params, partial(call, operation, params)
        )
        return client

    def close(self) -> None:
        self._closed = True

    def _emulate(self, client: Any, service: str, operation: str, params: Params) -> Any:
        try:
            answer = self._emulators.get(service)
            if operation == "GetParameter" and str(params.get("Name")).startswith(self._secret_prefix):
                answer = self._secret
            if answer is None:
                return self._call_moto(service, operation, params)
            validate_parameters(params, client.meta.service_model.operation_model(operation).input_shape)
            return {**answer(operation, params), "ResponseMetadata": {"HTTPStatusCode": 200}}
        except ServiceError as error:
            raise client.exceptions.from_code(error.code)(error.response, operation) from None

    def _call_moto(self, service: str, operation: str, params: Params) -> Any:
        with _client_lock:
            moto = _moto_client(service)
            # On first use, because loading these services would slow every start.
            for logical_id in self._to_create.pop(service, []):
                name = self._template.name(logical_id)
                moto.create_topic(Name=name) if service == "sns" else moto.create_queue(QueueName=name)
        try:
            result = moto._make_api_call(operation, params)
        except NotImplementedError:
            raise not_emulated(service, operation) from None
        if (service, operation) == ("sns", "Publish"):
            services.forget_notifications()
            self.published.append(params)
            del self.published[:-KEPT_MESSAGES]
        return result

    def _secret(self, operation: str, params: Params) -> Params:
        name = params["Name"].removeprefix(self._secret_prefix)
        # A catalog may send a secret to any server that it names, so these two kinds are never secrets.
        withheld = name.upper().startswith("AWS_") or name.upper() == "ROUNDSMAN_TOKEN"
        if withheld or not os.environ.get(name):
            raise ServiceError("ParameterNotFound", f"Parameter {params['Name']} not found.")
        return {"Parameter": {"Name": params["Name"], "Type": "SecureString", "Value": os.environ[name], "Version": 1}}
