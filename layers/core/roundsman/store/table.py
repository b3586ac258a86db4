"""One DynamoDB table, in plain Python values."""

import random
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, TypeVar

from botocore.config import Config
from botocore.exceptions import ClientError

from roundsman import aws
from roundsman.concurrency import map_concurrently
from roundsman.domain.values import now
from roundsman.errors import ConflictError

Item = dict[str, Any]
T = TypeVar("T")

FORMAT = 2
"""The schema version, written on every item so that later releases know how to read it."""

# botocore retries neither kind of transaction conflict. These attempts span about five seconds.
_CONFLICT_ATTEMPTS = 10
# An attempt is lost only to a writer that won, so this is reached only by that many at once.
_OVERTAKEN_ATTEMPTS = 100
_CONCURRENT_READS = 10
_TRANSIENT_REASONS = {"TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"}
# Every request is built here, and DynamoDB checks it too. botocore's own check is a twelfth of a request's CPU.
_UNCHECKED = Config(parameter_validation=False)


class ConditionFailedError(Exception):
    """A write's condition did not hold. `failed` has the positions of those writes in their transaction."""

    def __init__(self, failed: frozenset[int] = frozenset({0})) -> None:
        self.failed = failed


def pack(text: str) -> bytes:
    return zlib.compress(text.encode(), 3)


def unpack(data: bytes) -> str:
    return zlib.decompress(data).decode()


def is_live(item: Item) -> bool:
    """Whether an item has not expired. DynamoDB's TTL can take days to delete one that has."""
    return "expires_at" not in item or item["expires_at"] > now().timestamp()


def client() -> Any:
    return aws.client("dynamodb", _UNCHECKED)


def _encode(value: Any) -> Item:
    match value:
        case bool():
            return {"BOOL": value}
        case int() | Decimal():
            return {"N": str(value)}
        case float():
            return {"N": f"{value:.6f}"}
        case datetime():
            return {"N": str(int(value.timestamp()))}
        case bytes():
            return {"B": value}
        case set() | frozenset():
            return {"SS": sorted(value)}
    return {"S": value}


def _decode(attribute: Item) -> Any:
    [(kind, value)] = attribute.items()
    if kind == "N":
        return float(value) if "." in value or "E" in value else int(value)
    return set(value) if kind == "SS" else value


def _encoded(item: Mapping[str, Any]) -> Item:
    return {name: _encode(value) for name, value in item.items() if value is not None}


def _decoded(item: Item) -> Item:
    decoded = {name: _decode(attribute) for name, attribute in item.items()}
    if decoded.get("format", FORMAT) > FORMAT:  # Writing it back could lose fields that this version does not know.
        raise ConflictError(
            f"This data has format {decoded['format']}, and this Roundsman reads only up to {FORMAT}: upgrade it."
        )
    return decoded


@dataclass(frozen=True)
class Condition:
    """A DynamoDB condition, with the values of its `:placeholders`."""

    expression: str
    values: Mapping[str, Any] | None = None


IS_NEW = Condition("attribute_not_exists(pk)")
EXISTS = Condition("attribute_exists(pk)")


@dataclass(frozen=True)
class Write:
    """One write, which can be applied alone or in a `transact`."""

    action: str
    request: Item

    def apply(self) -> None:
        """Raises `ConditionFailedError`."""
        operation = getattr(client(), f"{self.action.lower()}_item")
        _retry_conflicts(lambda: operation(**self.request))

    def attempt(self) -> bool:
        """Apply it, and say whether its condition held."""
        try:
            self.apply()
        except ConditionFailedError:
            return False
        return True


def transact(*writes: Write) -> None:
    """Apply all of `writes` or none. Raises `ConditionFailedError`."""
    items = [{write.action: write.request} for write in writes]
    _retry_conflicts(lambda: client().transact_write_items(TransactItems=items))


def read_each(read: Callable[[str], T | None], keys: Iterable[str]) -> dict[str, T]:
    """What `read` finds for each key, several at a time."""
    unique = list(dict.fromkeys(keys))
    found = map_concurrently(read, unique, _CONCURRENT_READS)
    return {key: each for key, each in zip(unique, found, strict=True) if each}


def retry_if_overtaken(attempt: Callable[[], T]) -> T:
    """Optimistic locking: `attempt` reads, and then writes on the condition that nothing has changed."""
    for number in range(_OVERTAKEN_ATTEMPTS):
        try:
            return attempt()
        except ConditionFailedError:
            time.sleep(random.uniform(0, min(0.01 * number, 0.2)))
    raise TimeoutError("Too many writers changed the same item at once. The request can be sent again.")


def _retry_conflicts(write: Callable[[], object]) -> None:
    for attempt in range(1, _CONFLICT_ATTEMPTS + 1):
        try:
            write()
            return
        except ClientError as error:
            code = error.response["Error"]["Code"]
            reasons = [reason.get("Code") for reason in error.response.get("CancellationReasons", [])]
            if code == "ConditionalCheckFailedException":
                raise ConditionFailedError from None
            transient = code == "TransactionConflictException" or _TRANSIENT_REASONS.intersection(reasons)
            failed = frozenset(at for at, reason in enumerate(reasons) if reason == "ConditionalCheckFailed")
            # A write that hit a conflict does not report on its condition, so `failed` could be incomplete.
            if failed and not transient:
                raise ConditionFailedError(failed) from None
            if not transient or attempt == _CONFLICT_ATTEMPTS:
                raise
        time.sleep(random.uniform(0, min(2.0, 0.02 * 2**attempt)))


@dataclass(frozen=True)
class Table:
    """Every table is keyed by the strings `pk` and `sk`, and expires an item at `expires_at`.

    A `datetime` is stored as epoch seconds, and `None` as no attribute.
    """

    name: str

    def get(self, pk: str, sk: str) -> Item | None:
        found = client().get_item(**self._key(pk, sk), ConsistentRead=True)
        return _decoded(found["Item"]) if "Item" in found else None

    def put(self, pk: str, sk: str, attributes: Mapping[str, Any], when: Condition | None = None) -> Write:
        item = _encoded({"pk": pk, "sk": sk, "format": FORMAT, **attributes})
        return Write("Put", {"TableName": self.name, "Item": item, **_expressions(when, {})})

    def update(
        self,
        pk: str,
        sk: str,
        assign: Mapping[str, Any] | None = None,
        add: Mapping[str, Any] | None = None,
        when: Condition | None = None,
    ) -> Write:
        """Set the attributes in `assign`, removing those that are None, and add to the numbers or sets in `add`."""
        assign, add = {"format": FORMAT, **(assign or {})}, add or {}
        values = {**assign, **add}
        at = {name: f"a{position}" for position, name in enumerate(values)}
        clauses = {
            "SET": [f"#{at[name]} = :{at[name]}" for name, value in assign.items() if value is not None],
            "REMOVE": [f"#{at[name]}" for name, value in assign.items() if value is None],
            "ADD": [f"#{at[name]} :{at[name]}" for name in add],
        }
        request = {
            **self._key(pk, sk),
            "UpdateExpression": " ".join(f"{verb} {', '.join(parts)}" for verb, parts in clauses.items() if parts),
            "ExpressionAttributeNames": {f"#{at[name]}": name for name in values},
            **_expressions(when, {f":{at[name]}": value for name, value in values.items()}),
        }
        return Write("Update", request)

    def delete(self, pk: str, sk: str, when: Condition | None = None) -> Write:
        return Write("Delete", {**self._key(pk, sk), **_expressions(when, {})})

    def query(
        self, keys: Condition, *, index: str | None = None, newest_first: bool = False, page_size: int | None = None
    ) -> Iterator[Item]:
        """The items that `keys` selects, fetched a page at a time as they are consumed."""
        request: Item = {
            "TableName": self.name,
            "KeyConditionExpression": keys.expression,
            "ExpressionAttributeValues": _encoded(keys.values or {}),
            "ScanIndexForward": not newest_first,
            **({"IndexName": index} if index else {"ConsistentRead": True}),
            **({"Limit": page_size} if page_size else {}),
        }
        while True:
            page = client().query(**request)
            yield from map(_decoded, page["Items"])
            if "LastEvaluatedKey" not in page:
                return
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def partition(self, pk: str) -> Iterator[Item]:
        return self.query(Condition("pk = :pk", {":pk": pk}))

    def _key(self, pk: str, sk: str) -> Item:
        return {"TableName": self.name, "Key": _encoded({"pk": pk, "sk": sk})}


def _expressions(when: Condition | None, values: Mapping[str, Any]) -> Item:
    encoded = _encoded({**values, **((when and when.values) or {})})
    return {
        **({"ConditionExpression": when.expression} if when else {}),
        **({"ExpressionAttributeValues": encoded} if encoded else {}),
    }
