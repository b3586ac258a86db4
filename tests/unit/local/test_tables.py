import gc
import sqlite3
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError, ParamValidationError
from hypothesis import given, settings
from hypothesis import strategies as st
from moto.dynamodb.models.dynamo_type import Item

from roundsman import aws
from roundsman.errors import UserError
from roundsman.store.table import FORMAT, IS_NEW, Condition, ConditionFailedError, Table, transact
from roundsman_cli.local.disk import Disk
from roundsman_cli.local.errors import ServiceError
from roundsman_cli.local.seams.dynamodb import Tables
from roundsman_cli.local.stack import LocalStack

RUNS, LIMITS = Table("local-RunsTable"), Table("local-LimitsTable")
LISTED = Condition("by_time = :all", {":all": "all"})

WRITER = """
import itertools, pathlib, sys
from roundsman.store.table import Table, transact
from roundsman_cli.local.stack import LocalStack

with LocalStack(pathlib.Path(sys.argv[1]), ticking=False):
    for n in itertools.count(1):
        count = Table("local-LimitsTable").update("count", "-", add={"n": 1})
        transact(count, *(Table("local-RunsTable").put("run", f"{n}.{part}", {}) for part in range(20)))
        print(n, flush=True)
"""


def test_a_cap_is_exact_under_threads(stack):
    below = Condition("attribute_not_exists(n) OR n < :cap", {":cap": 50})
    with ThreadPoolExecutor(16) as pool:
        admitted = pool.map(lambda _: LIMITS.update("cap", "-", add={"n": 1}, when=below).attempt(), range(200))
    assert sum(admitted) == LIMITS.get("cap", "-")["n"] == 50


def test_a_failed_transaction_changes_no_item_index_or_file(tmp_path):
    def assert_untouched():
        assert [(item["sk"], item["place"]) for item in RUNS.partition("a")] == [("doomed", "2"), ("kept", "1")]
        assert [item["sk"] for item in RUNS.query(LISTED, index="by_time")] == ["kept"]

    with LocalStack(tmp_path, ticking=False):
        transact(RUNS.put("a", "kept", {"by_time": "all", "place": "1"}), RUNS.put("a", "doomed", {"place": "2"}))
        LIMITS.put("taken", "-", {}).apply()
        with pytest.raises(ConditionFailedError) as failure:
            transact(
                RUNS.update("a", "kept", {"place": "9", "by_time": None}),
                RUNS.put("a", "new", {"by_time": "all", "place": "3"}),
                RUNS.delete("a", "doomed"),
                LIMITS.put("taken", "-", {}, IS_NEW),
            )
        assert failure.value.failed == {3}
        assert_untouched()
    with LocalStack(tmp_path, ticking=False):
        assert_untouched()


def test_a_write_that_the_disk_refuses_does_not_happen(tmp_path, monkeypatch):
    def full(self, changes):
        raise sqlite3.OperationalError("database or disk is full")

    with LocalStack(tmp_path, ticking=False):
        monkeypatch.setattr(Disk, "write", full)
        with pytest.raises(sqlite3.OperationalError):
            RUNS.put("a", "b", {}).apply()
        assert RUNS.get("a", "b") is None


@pytest.mark.parametrize("change", [{"record": "new", "body": b"x" * 410_000}, {"record": "new", "place": 5}])
def test_an_update_that_dynamodb_would_refuse_leaves_the_item_as_it_was(stack, change):
    RUNS.put("a", "b", {"record": "old"}).apply()
    with pytest.raises(ClientError, match="ValidationException"):
        RUNS.update("a", "b", change).apply()
    assert RUNS.get("a", "b")["record"] == "old"


def test_an_attribute_of_more_than_half_the_item_limit_can_be_replaced(stack):
    for body in (b"x" * 300_000, b"y" * 300_000):
        RUNS.update("a", "b", {"body": body}).apply()
    assert RUNS.get("a", "b")["body"] == body


def test_update_expressions_keep_their_meaning_and_their_checks(stack):
    def update(expression, **values):
        values = {f":{name}": value for name, value in values.items()}
        request = {**RUNS.delete("a", "b").request, "UpdateExpression": expression, "ExpressionAttributeValues": values}
        return aws.client("dynamodb").update_item(**request, ReturnValues="ALL_NEW")["Attributes"]

    one = {"N": "1"}
    update("SET steps = :steps, gone = :one", steps={"L": [one]}, one=one)
    item = update("SET n = if_not_exists(n, :one) + :one, more = list_append(steps, steps) REMOVE gone", one=one)
    assert (item["n"], item["steps"], item["more"]) == ({"N": "2"}, {"L": [one]}, {"L": [one, one]})
    assert "gone" not in item
    for refused in ("SET n = :one REMOVE n", "SET pk = :one", "SET status = :one", "SET n = missing + :one"):
        with pytest.raises(ClientError, match="ValidationException"):
            update(refused, one=one)


def test_parameters_are_checked_against_the_service_model(stack):
    with pytest.raises(ParamValidationError):
        aws.client("dynamodb").put_item(TableName=RUNS.name, Item={"pk": "bare"})


def test_an_index_gives_only_what_it_projects(stack):
    RUNS.put("a", "b", {"by_time": "all", "place": "1", "record": "r", "other": "o"}).apply()
    [item] = RUNS.query(LISTED, index="by_time")
    assert item == {"pk": "a", "sk": "b", "by_time": "all", "place": "1", "record": "r"}


def test_a_page_ends_at_a_megabyte(stack):
    for n in range(6):
        RUNS.put("a", str(n), {"body": b"x" * 300_000}).apply()
    calls = []
    stack.around_aws = lambda service, operation, params, call: calls.append(operation) or call()
    assert [item["sk"] for item in RUNS.partition("a")] == list("012345")
    assert calls == ["Query", "Query"]


WORD = st.text("ab", min_size=1, max_size=3)
RANGES = {
    "place = :low": lambda place, low, high: place == low,
    "place < :low": lambda place, low, high: place < low,
    "place <= :low": lambda place, low, high: place <= low,
    "place > :low": lambda place, low, high: place > low,
    "place >= :low": lambda place, low, high: place >= low,
    "begins_with(place, :low)": lambda place, low, high: place.startswith(low),
    "place BETWEEN :low AND :high": lambda place, low, high: low <= place <= high,
}


@settings(max_examples=40)
@given(
    writes=st.lists(st.tuples(WORD, st.none() | WORD), max_size=20),
    bounds=st.tuples(WORD, WORD).map(sorted),
    forward=st.booleans(),
    limit=st.integers(1, 4),
)
def test_paged_queries_agree_with_sorting_and_filtering_the_items(writes, bounds, forward, limit):
    def schema(*names):
        return [{"AttributeName": name, "KeyType": kind} for name, kind in zip(names, ["HASH", "RANGE"], strict=True)]

    tables = Tables(None)
    index = {"IndexName": "listed", "KeySchema": schema("pk", "place"), "Projection": {"ProjectionType": "ALL"}}
    request = {
        "TableName": "things",
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": [{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk", "place")],
        "KeySchema": schema("pk", "sk"),
        "GlobalSecondaryIndexes": [index],
    }
    tables.create(request, None)
    for sk, place in writes:
        write = Table("things").update("p", sk, {"place": place}) if place else Table("things").delete("p", sk)
        tables.answer(f"{write.action}Item", write.request)
    for expression, holds in RANGES.items():
        values = {":pk": "p", ":low": bounds[0], **({":high": bounds[1]} if ":high" in expression else {})}
        query = {
            "TableName": "things",
            "IndexName": "listed",
            "KeyConditionExpression": f"pk = :pk AND {expression}",
            "ExpressionAttributeValues": {name: {"S": value} for name, value in values.items()},
            "ScanIndexForward": forward,
            "Limit": limit,
        }
        pages = [tables.answer("Query", query)]
        while start := pages[-1].get("LastEvaluatedKey"):
            pages.append(tables.answer("Query", {**query, "ExclusiveStartKey": start}))
        found = [(item["place"]["S"], item["sk"]["S"]) for page in pages for item in page["Items"]]
        wanted = [(place, sk) for sk, place in dict(writes).items() if place and holds(place, *bounds)]
        assert found == sorted(wanted, reverse=not forward)


def test_replaced_items_are_not_kept_in_memory(stack):
    for n in range(50):
        LIMITS.put("only", "-", {"n": n}).apply()
    assert sum(type(each) is Item and each.hash_key.value == "only" for each in gc.get_objects()) == 1


def test_items_of_every_type_survive_a_restart_and_expired_ones_do_not(tmp_path):
    item = {"data": b"\xff\x00", "names": {"a", "é"}, "n": 1.5, "on": True, "expires_at": int(time.time()) + 600}
    with LocalStack(tmp_path, ticking=False):
        RUNS.put("a", "fresh", item).apply()
        RUNS.put("a", "stale", {"expires_at": int(time.time()) - 1}).apply()
        RUNS.put("a", "deleted", {}).apply()
        RUNS.delete("a", "deleted").apply()
    with LocalStack(tmp_path, ticking=False):
        assert list(RUNS.partition("a")) == [{"pk": "a", "sk": "fresh", "format": FORMAT, **item}]


def test_a_killed_stack_loses_no_write_halves_no_transaction_and_frees_its_folder(tmp_path):
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path], stdout=subprocess.PIPE, text=True) as writer:
        try:
            seen = [writer.stdout.readline() for _ in range(5)]
            with pytest.raises(UserError, match="Another local stack is using"), LocalStack(tmp_path):
                pass
        finally:
            writer.kill()
        acknowledged = int([*seen, *writer.stdout][-1])
    with LocalStack(tmp_path, ticking=False):
        count = LIMITS.get("count", "-")["n"]
        assert count in (acknowledged, acknowledged + 1)
        assert len(list(RUNS.partition("run"))) == 20 * count


def test_the_folder_is_private(tmp_path):
    folder = tmp_path / "new" / "data"
    with LocalStack(folder, ticking=False):
        RUNS.put("a", "b", {}).apply()
        assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [folder, *folder.iterdir()]} == {0}


@pytest.mark.parametrize(("junk", "message"), [("data", "Cannot keep data"), ("data/tables.sqlite", "Cannot read")])
def test_an_unusable_folder_is_explained_and_left_alone(tmp_path, junk, message):
    (tmp_path / junk).parent.mkdir(exist_ok=True)
    (tmp_path / junk).write_text("not a database" * 20)
    with pytest.raises(UserError, match=message), LocalStack(tmp_path / "data"):
        pass
    assert (tmp_path / junk).read_text() == "not a database" * 20


ATTRIBUTES = st.dictionaries(st.sampled_from("abc"), st.none() | st.integers(-9, 9) | st.sampled_from([0.25, "text"]))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(ATTRIBUTES, ATTRIBUTES, st.sampled_from([None, IS_NEW, Condition("a <> :n", {":n": 0})]))))
def test_an_update_that_is_run_as_a_put_does_what_motos_own_does(updates):
    def outcomes(extra):
        tables, table = Tables(None), Table("table")
        keys = [{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}]
        types = [{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")]
        schema = {"KeySchema": keys, "AttributeDefinitions": types, "BillingMode": "PAY_PER_REQUEST"}
        tables.create({"TableName": table.name, **schema}, None)
        for assign, add, when in updates:
            amounts = {name: amount for name, amount in add.items() if isinstance(amount, int | float)}
            request = table.update("key", "-", assign, amounts, when).request
            try:
                tables.answer("UpdateItem", request | extra)
            except ServiceError as error:
                yield error.code
            item = tables.answer("GetItem", {"TableName": table.name, "Key": request["Key"]}).get("Item", {})
            yield {name: float(value["N"]) if "N" in value else value for name, value in item.items()}

    # Any other parameter leaves the update to moto.
    assert list(outcomes({})) == list(outcomes({"ReturnValues": "NONE"}))
