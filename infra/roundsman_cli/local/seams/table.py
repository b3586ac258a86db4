"""moto's table with sorted indexes, so that a request's cost does not grow with the table."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

from moto.dynamodb.exceptions import ItemSizeTooLarge, MockValidationException
from moto.dynamodb.models.dynamo_type import DynamoType, Item, LimitedSizeDict
from moto.dynamodb.models.table import RESULT_SIZE_LIMIT, Table

Key = tuple[DynamoType, DynamoType]
_Position = tuple[Any, Any, Any]
"""An item's position in a partition of an index: its sort key there, then its own two keys."""

_MAX_ITEM_BYTES = 400 * 1024

# moto counts an attribute twice while it is replaced, and so rejects updates that DynamoDB accepts ("Item size has
# exceeded the maximum allowed size"). `SortedTable.check` measures the result instead. The store's tests restore this.
MOTO_SET_ATTRIBUTE = LimitedSizeDict.__setitem__
LimitedSizeDict.__setitem__ = dict.__setitem__  # type: ignore[method-assign]


class SortedTable(Table):
    """Keeps each partition of each index in order. The table and its indexes all have a hash and a range key."""

    # moto works these out from the indexes, which never change here, for each attribute of each write.
    attribute_keys = cached_property(vars(Table)["attribute_keys"].fget)
    hash_key_names = cached_property(vars(Table)["hash_key_names"].fget)
    range_key_names = cached_property(vars(Table)["range_key_names"].fget)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        schemas: dict[str | None, Any] = {index.name: index.schema for index in self.all_indexes()}
        schemas[None] = self.schema
        self._key_names = {name: [key["AttributeName"] for key in schema] for name, schema in schemas.items()}
        self._partitions: dict[tuple[str | None, Any], list[tuple[_Position, Item]]] = defaultdict(list)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # moto copies whole tables to undo a transaction. `Tables` undoes only what was touched.

    def key_of(self, attributes: dict[str, Any]) -> Key:
        hash_name, range_name = self._key_names[None]
        if hash_name not in attributes or range_name not in attributes:
            raise MockValidationException("The provided key element does not match the schema")
        return DynamoType(attributes[hash_name]), DynamoType(attributes[range_name])

    def find(self, key: Key) -> Item | None:
        return self.items[key[0]].get(key[1]) if key[0] in self.items else None

    def set_item(self, key: Key, item: Item | None) -> None:
        """Make `item` the one under `key`. Queries see it after `reindex`."""
        partition = self.items[key[0]]
        if item is not None:
            partition[key[1]] = item
        else:
            partition.pop(key[1], None)
            if not partition:
                del self.items[key[0]]

    def reindex(self, old: Item | None, new: Item | None) -> None:
        for name, position in self._positions(old):
            partition = self._partitions[name]
            del partition[bisect_left(partition, position, key=_position)]
            if not partition:
                del self._partitions[name]
        for name, position in self._positions(new):
            insort(self._partitions[name], (position, new), key=_position)  # type: ignore[misc]

    def check(self, item: Item) -> None:
        if item.size() > _MAX_ITEM_BYTES:
            raise ItemSizeTooLarge
        # moto would take a key of the wrong type, which DynamoDB refuses and which could not be sorted.
        for definition in self.attr:
            name, kind = definition["AttributeName"], definition["AttributeType"]
            if name in item.attrs and item.attrs[name].type != kind:
                raise MockValidationException(f"Type mismatch for Index Key {name} Expected: {kind}")

    def get_item(self, hash_key: DynamoType, *args: Any, **kwargs: Any) -> Item | None:
        # moto's own leaves an empty partition behind for every miss.
        return super().get_item(hash_key, *args, **kwargs) if hash_key in self.items else None

    def query(  # type: ignore[override]
        self,
        hash_key: DynamoType,
        comparison: str | None,
        bounds: list[DynamoType],
        limit: int | None,
        start: dict[str, Any] | None,
        forward: bool | None,
        projection: list[list[str]] | None,
        index_name: str | None,
        consistent: bool,
        condition: Any,
        **_: Any,
    ) -> tuple[list[Item], int, dict[str, Any] | None]:
        """moto's own walks and sorts the whole table, and copies every result twice."""
        index = self.get_index(index_name) if index_name else None
        if consistent and index in self.global_indexes:
            raise MockValidationException("Consistent reads are not supported on global secondary indexes")
        page, size, last_key = [], 0, None
        for item in self._range(index_name, hash_key, comparison, bounds, start, forward is not False):
            page.append(_projected(item, index) if index else item)
            size += page[-1].size()
            if len(page) == limit or size >= RESULT_SIZE_LIMIT:  # Like DynamoDB, without looking for more.
                last_key = self._get_last_evaluated_key(item, index_name)
                break
        found = [item.project(projection) if projection else item for item in page if condition.expr(item)]
        return found, len(page), last_key

    def _range(
        self,
        index: str | None,
        hash_key: DynamoType,
        comparison: str | None,
        bounds: list[DynamoType],
        start: dict[str, Any] | None,
        forward: bool,
    ) -> Iterator[Item]:
        partition = self._partitions.get((index, hash_key.cast_value), [])
        low, high = 0, len(partition)
        values = [bound.cast_value for bound in bounds]

        def sort_key(entry: tuple[_Position, Item]) -> Any:
            return entry[0][0][: len(values[0])] if comparison == "BEGINS_WITH" else entry[0][0]

        if comparison in ("=", ">=", ">", "BETWEEN", "BEGINS_WITH"):
            low = (bisect_right if comparison == ">" else bisect_left)(partition, values[0], key=sort_key)
        if comparison in ("=", "<=", "<", "BETWEEN", "BEGINS_WITH"):
            high = (bisect_left if comparison == "<" else bisect_right)(partition, values[-1], key=sort_key)
        if start:
            names = [self._key_names[index][1], *self._key_names[None]]
            if not start.keys() >= set(names):
                raise MockValidationException("The provided starting key is invalid")
            after = tuple(DynamoType(start[name]).cast_value for name in names)
            if forward:
                low = max(low, bisect_right(partition, after, key=_position))
            else:
                high = min(high, bisect_left(partition, after, key=_position))
        positions = range(low, high)
        return (partition[position][1] for position in (positions if forward else reversed(positions)))

    def _positions(self, item: Item | None) -> Iterator[tuple[tuple[str | None, Any], _Position]]:
        if item is None:
            return
        own = item.hash_key.cast_value, item.range_key.cast_value  # type: ignore[union-attr]
        for index, (hash_name, range_name) in self._key_names.items():
            if hash_name in item.attrs and range_name in item.attrs:
                yield (index, item.attrs[hash_name].cast_value), (item.attrs[range_name].cast_value, *own)


def _position(entry: tuple[_Position, Item]) -> _Position:
    return entry[0]


def _projected(item: Item, index: Any) -> Item:
    if index.projection["ProjectionType"] == "ALL":
        return item
    names = [*index.table_key_attrs, *index.schema_key_attrs, *index.projection.get("NonKeyAttributes", [])]
    return Item(item.hash_key, item.range_key, {name: item.attrs[name] for name in names if name in item.attrs})
