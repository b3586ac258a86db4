import subprocess
import sys

import pytest
from moto import mock_aws

from roundsman import aws
from roundsman.catalog import stored
from roundsman.catalog.problems import CatalogError
from roundsman.errors import ConflictError
from roundsman.settings import Settings
from roundsman.store.table import client
from tests.unit.catalog.examples import STARTER, STARTER_FILE, an_agent, patch


@pytest.fixture(scope="module")
def dynamodb():
    with mock_aws():
        aws.use(aws.real_client)
        yield client()
    aws.use(aws.real_client)


@pytest.fixture(autouse=True)
def table(dynamodb, monkeypatch):
    for name, field in Settings.model_fields.items():
        if field.is_required():
            monkeypatch.setenv(f"ROUNDSMAN_{name.upper()}", name)
    monkeypatch.setenv("ROUNDSMAN_STARTER_CATALOG", str(STARTER_FILE))
    dynamodb.create_table(
        TableName="catalog_table",
        BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
    )
    yield
    dynamodb.delete_table(TableName="catalog_table")


@pytest.fixture
def rival(dynamodb):
    """Patches that someone else applies between our read and our write."""
    patches = []

    def get_in_first(**_):
        if patches:
            stored.apply(patches.pop())

    dynamodb.meta.events.register("before-call.dynamodb.PutItem", get_in_first)
    yield patches
    dynamodb.meta.events.unregister("before-call.dynamodb.PutItem", get_in_first)


def rounds(name, count):
    return {"agents": [{"name": name, "max_rounds": count}]}


def seen(name):
    return {("agents", name): stored.current().fingerprint("agents", name)}


def test_catalog_is_the_starter_until_something_is_applied():
    assert (stored.current().document, stored.current().revision) == (STARTER, 0)
    assert list(map(str, stored.apply(an_agent()))) == ["added agents.scout"]
    assert (len(stored.load().agents), stored.current().revision) == (4, 1)


def test_emptied_catalog_does_not_fall_back_to_the_starter():
    stored.apply({"agents": []}, replace=True)
    assert stored.load().agents == ()


def test_bad_patch_changes_nothing():
    with pytest.raises(CatalogError):
        stored.apply({"agents": [{"name": "triage", "enabled": True}, {"name": "root-cause", "max_rounds": 99}]})
    assert (stored.current().document, stored.current().revision) == (STARTER, 0)


def test_dry_run_shows_the_changes_and_stores_nothing():
    preview = stored.apply(an_agent(), dry_run=True)
    assert stored.current().revision == 0
    assert preview == stored.apply(an_agent())


@pytest.mark.parametrize("replace", [False, True])
def test_export_applies_back_to_no_change_and_no_new_revision(replace):
    stored.apply(an_agent())
    assert stored.apply(patch(stored.export().encode()), replace=replace) == []
    assert stored.current().revision == 1


@pytest.mark.parametrize("earlier", [{}, an_agent()], ids=["first write", "later write"])
def test_edits_of_different_entries_at_once_are_both_kept(rival, earlier):
    stored.apply(earlier)
    rival.append(rounds("root-cause", 9))
    assert [change.name for change in stored.apply(rounds("triage", 3), seen=seen("triage"))] == ["triage"]
    assert (stored.load().agent("triage").max_rounds, stored.load().agent("root-cause").max_rounds) == (3, 9)


def test_edits_of_the_same_entry_at_once_do_not_overwrite_each_other(rival):
    rival.append(rounds("triage", 9))
    with pytest.raises(ConflictError, match="Someone else changed triage"):
        stored.apply(rounds("triage", 3), seen=seen("triage"))
    assert stored.load().agent("triage").max_rounds == 9


def test_new_entry_does_not_overwrite_one_of_that_name():
    with pytest.raises(ConflictError, match="already a triage"):
        stored.apply(rounds("triage", 3), seen={("agents", "triage"): ""})


def test_edit_does_not_bring_back_what_someone_removed():
    opened = seen("triage")
    assert list(map(str, stored.remove("agents", "triage"))) == ["removed agents.triage"]
    with pytest.raises(ConflictError):
        stored.apply({"agents": [{"name": "triage", "prompt": "Look."}]}, seen=opened)


def test_given_revision_is_not_retried(rival):
    rival.append(rounds("root-cause", 9))
    with pytest.raises(ConflictError, match="has changed"):
        stored.apply(an_agent(), revision=0)
    with pytest.raises(ConflictError, match="has changed"):
        stored.remove("agents", "triage", revision=0)
    assert stored.current().revision == 1


def test_retry_is_validated_against_what_the_other_writer_left(rival):
    rival.append(an_agent(notify="email"))
    with pytest.raises(CatalogError, match="still refers to email"):
        stored.remove("destinations", "email")


def test_unchanged_catalog_is_parsed_once():
    stored.apply(an_agent())
    assert stored.load() is stored.load()


def test_loading_does_not_import_yaml():
    script = "import sys, roundsman.catalog.stored; sys.exit('yaml' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
