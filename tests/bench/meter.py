"""Counts what AWS would bill for the work that a local stack does."""

import math
import threading
import traceback
from collections import Counter
from contextvars import ContextVar
from typing import NamedTuple

from roundsman import aws
from roundsman.settings import settings
from roundsman.sources.aws import xray
from roundsman_cli import files
from roundsman_cli.local.template import TABLE, Template

_WRITE_UNIT, _READ_UNIT = 1024, 4096
_WRITES = ("PutItem", "UpdateItem", "DeleteItem", "TransactWriteItems")

_peeking = ContextVar("peeking", default=False)


class Request(NamedTuple):
    service: str
    for_tools: bool


class Meter:
    """Takes over the stack's hooks. `answers` maps an operation, such as `ecs.ListTasks`, to a reply or a function."""

    def __init__(self, stack, answers=None):
        self.used = Counter()
        self.invocations = []
        """For each, its function and the requests made meanwhile, so only one may run at a time."""
        self.template = Template(files.TEMPLATE)
        self._answers, self._lock = answers or {}, threading.RLock()
        self._indexes = {
            self.template.name(table): self.template.get(table, "GlobalSecondaryIndexes", [])
            for table in self.template.ids(TABLE)
        }
        self._requests = ContextVar("requests")
        stack.around_invoke, stack.around_aws = self._invoke, self._request

    def _invoke(self, function, event, call):
        self.invocations.append((function, requests := []))
        self._requests.set(requests)
        return call()

    def _request(self, service, operation, params, call):
        if _peeking.get():
            return call()
        # The threads that read a source have no part in their invocation's context.
        own = self._requests.get(None)
        # The catalog says where the tools find an entity, and a round reads it only for them.
        for_tools = own is None or _is_in_a_tool() or params.get("TableName") == settings().catalog_table
        (self.invocations[-1][1] if own is None else own).append(Request(service, for_tools))
        with self._lock:
            if operation in _WRITES:
                return self._write(operation, params, call)
            if operation == "GetObject":  # Counted first, since S3 also bills the read of a missing key.
                self.used["objects read"] += 1
            answer = self._answers.get(f"{service}.{operation}")
            result = call() if answer is None else answer(**params) if callable(answer) else answer
            self._count_read(operation, params, result)
            return result

    def _count_read(self, operation, params, result):
        match operation:
            case "GetItem" | "Query":
                size = sum(map(_size, result.get("Items", [result.get("Item", {})])))
                self.used["read units"] += max(1, math.ceil(size / _READ_UNIT)) / (
                    1 if "ConsistentRead" in params else 2
                )
            case "GetMetricData":
                self.used["metrics read"] += len(params["MetricDataQueries"])
            case "GetTraceSummaries":
                # As in a busy account, whatever was answered.
                self.used["traces"] += xray.TRACES_SCANNED + xray.TRACES_READ
            case "PutObject":
                self.used.update({"objects written": 1, "object bytes": len(params["Body"])})
            case "Publish":
                self.used["emails"] += 1

    def _write(self, operation, params, call):
        in_transaction = operation == "TransactWriteItems"
        writes = [write for each in params["TransactItems"] for write in each.values()] if in_transaction else [params]
        before = list(map(_peek, writes))
        try:
            return call()
        finally:
            for write, old in zip(writes, before, strict=True):
                new = _peek(write)
                self.used["write units"] += max(1, _units(old), _units(new)) * (2 if in_transaction else 1)
                self.used["bytes stored"] += _size(new) - _size(old)
                for index in self._indexes[write["TableName"]]:
                    self._count_index(index, _projected(old, index), _projected(new, index))

    def _count_index(self, index, old, new):
        has_moved = any(old.get(key["AttributeName"]) != new.get(key["AttributeName"]) for key in index["KeySchema"])
        if old != new:
            self.used["write units"] += _units(old) + _units(new) if has_moved else max(_units(old), _units(new))
            self.used["bytes stored"] += _size(new) - _size(old)


def _is_in_a_tool():
    return any(frame.f_globals["__name__"].startswith("roundsman.tools.") for frame, _ in traceback.walk_stack(None))


def _peek(write):
    item = write.get("Key") or write["Item"]
    peeking = _peeking.set(True)
    try:
        key = {"pk": item["pk"], "sk": item["sk"]}
        return aws.client("dynamodb").get_item(TableName=write["TableName"], Key=key).get("Item", {})
    finally:
        _peeking.reset(peeking)


def _projected(item, index):
    keys = [key["AttributeName"] for key in index["KeySchema"]]
    if not item.keys() >= set(keys):
        return {}
    names = {"pk", "sk", *keys, *index["Projection"].get("NonKeyAttributes", [])}
    return {name: item[name] for name in item if name in names or index["Projection"]["ProjectionType"] == "ALL"}


def _units(item):
    return math.ceil(_size(item) / _WRITE_UNIT)


def _size(item):
    """A little over DynamoDB's own count, which packs two digits of a number into a byte."""
    values = (value for attribute in item.values() for value in attribute.values())
    return sum(map(len, item)) + sum(len(each if isinstance(each, bytes) else str(each).encode()) for each in values)
