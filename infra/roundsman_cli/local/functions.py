"""Invokes the template's functions as Lambda would, in the caller's thread."""

import importlib.util
import io
import json
import logging
import sys
import threading
import time
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from roundsman_cli.local import logs
from roundsman_cli.local.template import FUNCTION, Template

AroundInvoke = Callable[[str, Any, Callable[[], Any]], Any]

_log = logging.getLogger(__name__)


class StackStoppedError(Exception):
    def __init__(self) -> None:
        super().__init__("The local stack has stopped.")


@dataclass(frozen=True)
class LambdaContext:
    function_name: str
    invoked_function_arn: str
    memory_limit_in_mb: int
    deadline: float
    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    function_version: str = "$LATEST"
    log_group_name: str = "local"
    log_stream_name: str = "local"
    tenant_id: None = None

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self.deadline - time.monotonic()) * 1000))


class Functions:
    def __init__(self, template: Template, around: AroundInvoke) -> None:
        self.closed = False
        self._template, self._around = template, around
        self._by_arn = {template.arn(function): function for function in template.ids(FUNCTION)}
        self._handlers: dict[str, Callable[[Any, LambdaContext], Any]] = {}
        self._loading = threading.Lock()

    def invoke(self, logical_id: str, event: Any) -> Any:
        """The function's result. What it raises is logged, and raised here."""
        if self.closed:
            raise StackStoppedError
        event, invocation = _through_json(event), object()
        owner = _owner.set(self)
        _in_flight.add(invocation)
        try:
            return _through_json(self._around(logical_id, event, partial(self._call, logical_id, event)))
        except Exception:
            if not self.closed:
                _log.exception("%s failed", logical_id)
            raise
        finally:
            _in_flight.remove(invocation)
            _owner.reset(owner)

    def run_task(self, arn: str, event: Any) -> Any:
        """Invoke for the state machine, which gives each execution a thread of its own."""
        _is_task.set(True)
        return self.invoke(self._by_arn[arn], event)

    def answer_invoke(self, name: str, payload: bytes) -> dict[str, Any]:
        """Lambda's own Invoke."""
        [logical_id] = [each for each in self._by_arn.values() if self._template.name(each) == name]
        try:
            result, failure = self.invoke(logical_id, json.loads(payload)), {}
        except Exception as error:
            result, failure = {"errorType": type(error).__name__}, {"FunctionError": "Unhandled"}
        return {"StatusCode": 200, "Payload": io.BytesIO(json.dumps(result).encode()), **failure}

    def _call(self, logical_id: str, event: Any) -> Any:
        template, handler = self._template, self._handler(logical_id)
        logs.capture_powertools()
        context = LambdaContext(
            function_name=template.name(logical_id),
            invoked_function_arn=template.arn(logical_id),
            memory_limit_in_mb=int(template.get(logical_id, "MemorySize", 128)),
            deadline=time.monotonic() + int(template.get(logical_id, "Timeout", 3)),
        )
        return handler(_through_json(event), context)

    def _handler(self, logical_id: str) -> Callable[[Any, LambdaContext], Any]:
        if logical_id not in self._handlers:
            with self._loading:
                if logical_id not in self._handlers:
                    self._handlers[logical_id] = self._load(logical_id)
        return self._handlers[logical_id]

    def _load(self, logical_id: str) -> Any:
        name, _, function = self._template.get(logical_id, "Handler").rpartition(".")
        path = self._template.folder / self._template.get(logical_id, "CodeUri") / f"{name}.py"
        # By path and under a longer name, because `api` or `round` may mean another module in this process.
        spec: Any = importlib.util.spec_from_file_location(f"roundsman_function_{name}", path)
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return getattr(module, function)


_owner: ContextVar[Functions | None] = ContextVar("owner", default=None)
_is_task: ContextVar[bool] = ContextVar("is_task", default=False)
_in_flight: set[object] = set()


def in_task() -> bool:
    return _is_task.get()


def outlived_its_stack() -> bool:
    """Whether the caller's stack has stopped. Threads cannot be killed, so its calls are refused."""
    owner = _owner.get()
    return owner is not None and owner.closed


def any_in_flight() -> bool:
    return bool(_in_flight)


def _through_json(value: Any) -> Any:
    return json.loads(json.dumps(value))
