"""Starts, connects and stops the parts of the local stack."""

import json
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from roundsman import aws
from roundsman.errors import UserError
from roundsman_cli import files
from roundsman_cli.local import functions, logs
from roundsman_cli.local.bucket import Bucket
from roundsman_cli.local.cloud import AroundAws, Cloud
from roundsman_cli.local.disk import Disk
from roundsman_cli.local.executions import Executions
from roundsman_cli.local.functions import AroundInvoke, Functions
from roundsman_cli.local.gateway import Gateway
from roundsman_cli.local.seams import services
from roundsman_cli.local.seams.dynamodb import Tables
from roundsman_cli.local.sessions import user_account
from roundsman_cli.local.template import FUNCTION, QUEUE, STATE_MACHINE, Template

_ASYNC_ATTEMPTS = 3  # Lambda tries an asynchronous event twice more before it gives up.
_EXPIRY_MINUTES = 10  # Dropping expired items walks every table, and DynamoDB itself may take days.
_GRACE_SECONDS = 2  # For functions to finish at shutdown. After that, their AWS calls fail.

_log = logging.getLogger(__name__)
_single_stack_lock = threading.Lock()  # The environment and the client factory belong to the process.


class LocalStack:
    """The template, running in this process for the length of a `with` block. See docs/architecture.md."""

    url: str
    published: list[dict[str, Any]]
    """The parameters of the latest SNS Publish calls, oldest first."""

    def __init__(
        self,
        data: Path | None = None,
        *,
        model: str = "builtin",
        catalog: Path | None = None,
        port: int = 0,
        watch_aws: bool = False,
        ticking: bool = True,
        pace: float = 1.0,
        quiet_trial: bool = False,
        prepare: Callable[[], None] = lambda: None,
    ) -> None:
        """`prepare` can use the store before any request is served or any run resumed, and may raise to stop there."""
        self._prepare = prepare
        self.around_invoke: AroundInvoke = lambda logical_id, event, call: call()
        self.around_aws: AroundAws = lambda service, operation, params, call: call()
        self._data, self._model, self._catalog, self._port = data, model, catalog, port
        self._watch_aws, self._ticking, self._pace = watch_aws, ticking, pace
        self._quiet_trial = quiet_trial
        self._template = Template(files.TEMPLATE)
        [integration] = self._template.ids("AWS::ApiGatewayV2::Integration")
        self._api = self._template.id_of(FUNCTION, self._template.get(integration, "IntegrationUri"))

    def __enter__(self) -> Self:
        if not _single_stack_lock.acquire(blocking=False):
            raise UserError("A local stack is already running in this process. Stop it before starting another.")
        with ExitStack() as undo:
            undo.callback(_single_stack_lock.release)
            self._start(undo)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def invoke(self, logical_id: str, event: Any) -> Any:
        """Call one of the template's functions, and return or raise what it does."""
        return self._functions.invoke(logical_id, event)

    def put_event(self, event: dict[str, Any]) -> None:
        """Give an EventBridge event to each function whose rule matches it, and wait for them."""
        for function, rule in self._template.triggers("EventBridgeRule", "CloudWatchEvent"):
            if services.matches(rule["Pattern"], event):
                self._invoke_or_dead_letter(function, event)

    def tick(self, at: datetime | None = None) -> None:
        """Invoke what the template schedules, as if it were `at`, and wait for it."""
        scheduled = f"{(at or datetime.now(UTC)).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        for function, schedule in self._template.triggers("ScheduleV2"):
            text = schedule.get("Input", "{}").replace("<aws.scheduler.scheduled-time>", scheduled)
            self.invoke(function, json.loads(text))

    def wait_idle(self, timeout: float = 30) -> None:
        """Wait for the first tick, and until no execution is running. Raises `TimeoutError`."""
        deadline = time.monotonic() + timeout
        if self._ticking and not self._ticked.wait(timeout):
            raise TimeoutError(f"The first tick has not ended after {timeout:g} s.")
        if running := self._executions.wait_idle(deadline - time.monotonic()):
            raise TimeoutError(f"Still running after {timeout:g} s: {', '.join(running)}.")

    def history(self, execution_name: str) -> list[dict[str, Any]]:
        """The events of an execution, as GetExecutionHistory gives them."""
        return self._executions.history(execution_name)

    def _start(self, undo: ExitStack) -> None:
        template = self._template
        self._tables = Tables(Disk(self._data) if self._data else None)
        undo.callback(self._tables.close)
        folder = self._data or Path(undo.enter_context(TemporaryDirectory(prefix="roundsman-")))
        self._bucket = Bucket(folder / "snapshots")
        undo.enter_context(logs.writing_to(self._data))
        self._gateway = Gateway(self._port, lambda event: self.invoke(self._api, event))
        undo.callback(self._gateway.close)
        self.url = self._gateway.url
        undo.enter_context(_environment(self._variables()))

        self._functions = Functions(template, lambda *call: self.around_invoke(*call))
        [machine] = template.ids(STATE_MACHINE)
        self._executions = Executions(
            template.arn(machine), template.definition(machine), self._functions.run_task, self._pace
        )
        self._cloud = Cloud(
            template,
            self._tables,
            self._bucket,
            self._executions,
            self._functions.answer_invoke,
            lambda *call: self.around_aws(*call),
            watch_aws=self._watch_aws,
        )
        self.published = self._cloud.published
        self._drop_expired()

        self._stopping, self._ticked = threading.Event(), threading.Event()
        self._clock = threading.Thread(target=self._run_scheduler, name="clock", daemon=True)
        aws.use(self._cloud.client)
        undo.callback(self._stop)
        self._prepare()
        self._clock.start()
        self._gateway.open()

    def _stop(self) -> None:
        deadline = time.monotonic() + _GRACE_SECONDS
        self._stopping.set()
        self._functions.closed = True
        self._cloud.close()
        self._executions.stop_all()
        self._executions.wait_idle(_GRACE_SECONDS)
        if self._clock.is_alive():
            self._clock.join(deadline - time.monotonic())
        while functions.any_in_flight() and time.monotonic() < deadline:
            time.sleep(0.01)
        # A function that is still running must not get clients for real AWS.
        aws.use(self._cloud.client if functions.any_in_flight() else aws.real_client)

    def _variables(self) -> dict[str, str]:
        variables = {name: value or os.environ.get(name, "") for name, value in self._template.variables().items()}
        if self._watch_aws:
            variables["ROUNDSMAN_ACCOUNT_ID"], variables["ROUNDSMAN_REGION"] = user_account()
        if self._quiet_trial:
            variables["ROUNDSMAN_QUIET_TRIAL"] = "true"
        return variables | {
            "ROUNDSMAN_MODEL": self._model,
            "ROUNDSMAN_PUBLIC_URL": self.url,
            "ROUNDSMAN_STARTER_CATALOG": str((self._catalog or files.STARTER_CATALOG).absolute()),
            "POWERTOOLS_METRICS_DISABLED": "true",
        }

    def _invoke_or_dead_letter(self, function: str, event: Any) -> None:
        for _ in range(_ASYNC_ATTEMPTS):
            with suppress(Exception):  # It has been logged.
                self.invoke(function, event)
                return
        if target := self._template.get(function, "DeadLetterQueue", {}).get("TargetArn"):
            queue = self._template.ref(self._template.id_of(QUEUE, target))
            aws.client("sqs").send_message(QueueUrl=queue, MessageBody=json.dumps(event))

    def _drop_expired(self) -> None:
        self._tables.drop_expired()
        self._bucket.drop_expired()

    def _run_scheduler(self) -> None:
        while True:
            if self._ticking:
                with suppress(Exception):  # It has been logged, and the next minute tries again.
                    self.tick()
                self._ticked.set()
            minute = time.time() // 60 + 1
            while (left := minute * 60 - time.time()) > 0:  # The wall clock may lag behind the one that waits.
                if self._stopping.wait(left):
                    return
            if minute % _EXPIRY_MINUTES == 0:
                try:
                    self._drop_expired()
                except Exception:
                    _log.exception("Expired items could not be dropped")


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
