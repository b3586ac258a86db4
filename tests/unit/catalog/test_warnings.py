import pytest

from roundsman.runs.catalog_warnings import catalog_warnings
from roundsman.sources.aws.accounts import Location
from tests.unit.catalog.examples import STARTER, an_agent, checked

ACCOUNT, REGION = "111111111111", "us-east-1"
LISTED = Location("210987654321", "eu-west-1")
QUEUE = f"arn:aws:sqs:{REGION}:{ACCOUNT}:orders"
HANDOFF = {"verdict": "dig", "agent": "root-cause"}


def trigger(**keys):
    return {"triggers": [{"name": "mine", **keys}]}


def entity(**keys):
    return {"entities": [{"name": "web", **keys}]}


@pytest.mark.parametrize(
    ("given", "key", "words"),
    [
        (trigger(every="1h", cooldown="5m"), "cooldown", "no cooldown"),
        (trigger(cron="0 9 * * *", cooldown="0s"), "cooldown", "no cooldown"),
        (trigger(alarms=["*"], cooldown="0s", storm_after=3), "storm_after", "0s"),
        (an_agent(handoffs=[HANDOFF]), "handoffs", "concludes: true"),
        (an_agent(verdicts=[{"verdict": "dig", "when": "unsure"}]), "verdicts", "concludes: true"),
        (entity(resources=[QUEUE, "arn:aws:iam::123456789012:user/ana"]), "resources.1", "type of resource"),
        (entity(resources=[f"{QUEUE}-*"]), "resources.0", "wildcard"),
        (entity(resources=[QUEUE.replace(REGION, "eu-west-1")]), "resources.0", "@eu-west-1. Add"),
        (entity(resources=[QUEUE.replace(ACCOUNT, "222222222222")]), "resources.0", "222222222222@us-east-1. Add"),
        (entity(log_groups=["/ecs/web", "/ecs/web-*"]), "log_groups.1", "exact name"),
        (entity(calls=["web"]), "calls.0", "itself"),
    ],
)
def test_a_key_with_no_effect_is_a_warning(given, key, words):
    [warning] = catalog_warnings(checked(given), [Location(ACCOUNT, REGION), LISTED])
    assert warning.field == key
    assert words in warning.message


@pytest.mark.parametrize(
    "given",
    [
        STARTER,
        trigger(alarms=["*"], cooldown="1m", storm_after=3),
        an_agent(prompt="Look, then call conclude.", handoffs=[HANDOFF]),
        entity(resources=[QUEUE], log_groups=["/ecs/web"], calls=["db"]),
    ],
)
def test_keys_that_work_get_no_warning_with_or_without_a_stack(given):
    assert (
        catalog_warnings(checked(given)) == catalog_warnings(checked(given), [Location(ACCOUNT, REGION), LISTED]) == []
    )


def test_a_stored_key_is_warned_of_only_when_the_file_gives_its_entry():
    stored = checked(trigger(every="1h", cooldown="5m")).document
    assert catalog_warnings(checked(an_agent(), stored)) == []
    assert [warning.field for warning in catalog_warnings(checked(trigger(every="2h"), stored))] == ["cooldown"]


def test_a_resource_in_a_listed_account_is_no_warning():
    listed = QUEUE.replace(ACCOUNT, LISTED.account).replace(REGION, LISTED.region)
    assert not catalog_warnings(checked(entity(resources=[listed])), [Location(ACCOUNT, REGION), LISTED])


def test_disabling_an_agent_that_is_handed_off_to_warns_at_both_ends():
    given = {"agents": [{"name": "triage", "enabled": True}, {"name": "root-cause", "enabled": False}]}
    paths = [warning.path[1:] for warning in catalog_warnings(checked(given))]
    assert paths == [("triage", "handoffs", 0), ("root-cause", "enabled")]
