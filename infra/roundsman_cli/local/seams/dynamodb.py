"""moto's DynamoDB, made thread-safe and written through to disk."""

import copy
import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from botocore import xform_name
from moto.core.exceptions import JsonRESTError
from moto.dynamodb.comparisons import ConditionExpressionParser
from moto.dynamodb.models import DynamoDBBackend
from moto.dynamodb.models.dynamo_type import DynamoType, Item
from moto.dynamodb.responses import DynamoHandler

from roundsman_cli.local.disk import Disk
from roundsman_cli.local.errors import ServiceError, not_emulated
from roundsman_cli.local.seams.conditions import parse_once
from roundsman_cli.local.seams.table import Key, SortedTable
from roundsman_cli.local.seams.updates import as_put
from roundsman_cli.local.template import ACCOUNT, REGION

_TEXT_OR_BYTES = (str, bytes)
_READS = {"BatchGetItem", "DescribeTable", "DescribeTimeToLive", "GetItem", "Query", "Scan", "TransactGetItems"}

ConditionExpressionParser.parse = parse_once  # type: ignore[method-assign]


class _Backend(DynamoDBBackend):
    def create_table(self, name: str, **params: Any) -> SortedTable:  # type: ignore[override]
        table = self.tables[name] = SortedTable(name, account_id=ACCOUNT, region=REGION, **params)  # type: ignore[abstract]
        return table


class _Handler(DynamoHandler):
    """Takes a request as boto3's parameters: going through HTTP costs several times as much as the operation."""

    def __init__(self, backend: _Backend, params: dict[str, Any]) -> None:
        super().__init__()
        self._backend = backend
        self.body = self.params = _plain(params)

    @property
    def dynamodb_backend(self) -> _Backend:
        return self._backend


class Tables:
    def __init__(self, disk: Disk | None) -> None:
        self._backend = _Backend(REGION, ACCOUNT)
        self._disk = disk
        self._lock = threading.Lock()  # moto has none: without it, a cap of 50 admits more.

    def create(self, request: dict[str, Any], expiry: dict[str, Any] | None) -> None:
        """Make a table from a CreateTable request, with the items that the disk has for it."""
        self._run("CreateTable", request)
        table = self._table(request["TableName"])
        if expiry:
            self._backend.update_time_to_live(table.name, expiry)
        for stored in self._disk.items(table.name) if self._disk else ():
            key = table.key_of(stored)
            item = Item(*key, stored)
            table.set_item(key, item)
            table.reindex(None, item)

    def answer(self, operation: str, params: dict[str, Any]) -> Any:
        try:
            with self._lock:
                if operation in _READS:
                    return _plain(self._run(operation, params))
                with self._changing(self._targets(operation, params)):
                    return _plain(self._run(*self._with_puts(operation, params)))
        except JsonRESTError as error:
            raise _service_error(error) from None

    def drop_expired(self) -> None:
        now = time.time()
        for table in map(self._table, self._backend.tables):
            name = table.ttl.get("AttributeName", "")
            with self._lock:
                expired = [
                    (table, (item.hash_key, item.range_key))
                    for item in table.all_items()
                    if name in item.attrs and item.attrs[name].type == "N" and float(item.attrs[name].value) < now
                ]
                with self._changing(expired):  # type: ignore[arg-type]
                    for _, key in expired:
                        table.set_item(key, None)  # type: ignore[arg-type]

    def close(self) -> None:
        with self._lock:
            if self._disk:
                self._disk.close()

    def _table(self, name: str) -> SortedTable:
        return self._backend.get_table(name)  # type: ignore[return-value]

    def _run(self, operation: str, params: dict[str, Any]) -> Any:
        return getattr(_Handler(self._backend, params), xform_name(operation))().result

    def _with_puts(self, operation: str, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The same request, with a put in place of each update that one can stand in for."""
        if operation == "UpdateItem":
            [(action, request)] = self._rewritten(params).items()
            return f"{action}Item", request
        if operation == "TransactWriteItems":
            writes = [self._rewritten(each["Update"]) if "Update" in each else each for each in params["TransactItems"]]
            return operation, params | {"TransactItems": writes}
        return operation, params

    def _rewritten(self, update: dict[str, Any]) -> dict[str, Any]:
        table = self._table(update["TableName"])
        item = table.find(key := table.key_of(update["Key"]))
        if put := as_put(update, _plain(item.attrs) if item else None):
            return {"Put": put}
        table.set_item(key, copy.deepcopy(item))  # moto updates in place, and the original is needed to undo that.
        return {"Update": update}

    def _targets(self, operation: str, params: dict[str, Any]) -> list[tuple[SortedTable, Key]]:
        match operation:
            case "PutItem" | "UpdateItem" | "DeleteItem":
                writes = [params]
            case "TransactWriteItems":
                writes = [write for each in params["TransactItems"] for write in each.values()]
            case "BatchWriteItem":
                batches = params["RequestItems"].items()
                writes = [{"TableName": name, **w} for name, batch in batches for each in batch for w in each.values()]
            case _:
                raise not_emulated("dynamodb", operation)
        tables = [self._table(write["TableName"]) for write in writes]
        return [(t, t.key_of(w.get("Key") or w.get("Item", {}))) for t, w in zip(tables, writes, strict=True)]

    @contextmanager
    def _changing(self, targets: list[tuple[SortedTable, Key]]) -> Iterator[None]:
        """What the block does to these items reaches memory, indexes and disk, or none of them."""
        before = {(table, key): table.find(key) for table, key in targets}
        try:
            yield
            after = {(table, key): table.find(key) for table, key in before}
            for (table, _), item in after.items():
                if item:
                    table.check(item)
            if self._disk and after:
                self._disk.write(
                    (table.name, [part.value for part in key], _plain(item.attrs) if item else None)
                    for (table, key), item in after.items()
                )
        except BaseException:
            for (table, key), item in before.items():
                table.set_item(key, item)
            raise
        finally:
            Item.instances_tracked.clear()  # type: ignore[attr-defined]  # moto keeps every item that it ever made.
        for (table, key), item in after.items():
            table.set_item(key, item)
            table.reindex(before[table, key], item)


def _plain(value: Any) -> Any:
    """A copy in boto3's shapes, which shares nothing that can change."""
    if isinstance(value, _TEXT_OR_BYTES):
        return value
    if isinstance(value, DynamoType):
        return {value.type: _plain(value.value)}
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items() if each is not None}
    if isinstance(value, list | tuple | set):
        return [_plain(each) for each in value]
    return value


def _service_error(error: JsonRESTError) -> ServiceError:
    body = json.loads(str(error.description))
    fields = {name: body[name] for name in ("CancellationReasons", "Item") if name in body}
    return ServiceError(error.error_type.rpartition("#")[2], error.message, **fields)
