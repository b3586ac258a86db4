"""The stack's template and each other account's must agree."""

import re
import runpy
from fnmatch import fnmatchcase

import pytest

from roundsman.alarms.aws_events import SHAPES
from roundsman_cli.files import ROOT
from tests.support.policies import ROLE, SHARED, Deployed

PATH = ROOT / "infra" / "other-account.yaml"
BUS = "arn:aws:events:us-east-1:123456789012:event-bus/roundsman-a1b2"
STACK = Deployed(OtherAccounts="210987654321@eu-west-1,123456789012@ap-southeast-2")


def member(region="us-east-1"):
    return Deployed(region, PATH, EventBusArn=BUS, ReaderRoleArns=["readers"], TagReaderRoleArns=["routers"])


def role_arn(account, region, role):
    return f"arn:aws:iam::{account}:role/{member(region).get(role, 'RoleName')}"


def test_the_account_template_is_in_step():
    synced = runpy.run_path(str(ROOT / "infra" / "sync_account_template.py"))["synced"]
    assert PATH.read_text() == synced(), "Run `make account-template`."


def test_the_read_role_has_the_actions_that_only_the_readers_of_evidence_have():
    def actions(function):
        return {grant.action for grant in Deployed().grants() if grant.function == function}

    evidence = (actions("BriefFunction") & actions("RoundFunction") & actions("ApiFunction")) - actions("TickFunction")
    evidence |= set(Deployed().get("LookupsPolicy", "PolicyDocument")["Statement"][0]["Action"])
    documents = [member().get(policy, "PolicyDocument") for policy in member().ids(SHARED)]
    listed = [statement["Action"] for document in documents for statement in document["Statement"]]
    allowed = {action for each in listed for action in (each if isinstance(each, list) else [each])}
    own_snapshots_and_secrets = {"s3:GetObject", "s3:ListBucket", "ssm:GetParameter"}
    assert allowed == evidence - own_snapshots_and_secrets


@pytest.mark.parametrize(
    ("account", "region", "is_listed"),
    [
        ("210987654321", "eu-west-1", True),
        ("123456789012", "ap-southeast-2", True),
        ("210987654321", "ap-southeast-2", False),
        ("999999999999", "eu-west-1", False),
    ],
)
def test_only_listed_accounts_may_forward_and_be_read(account, region, is_listed):
    def may(function, role):
        grants = [each for each in STACK.grants() if (each.function, each.action) == (function, "sts:AssumeRole")]
        return any(fnmatchcase(role_arn(account, region, role), grant.resource) for grant in grants)

    senders = STACK.get("EventBusPolicy", "Statement")["Condition"]["ArnLike"]["aws:PrincipalArn"]
    assert any(fnmatchcase(role_arn(account, region, "ForwardRole"), each) for each in senders) == is_listed
    assert {may(f"{name}Function", "ReadRole") for name in ("Brief", "Round", "Api")} == {is_listed}
    assert {may(f"{name}Function", "TagsRole") for name in ("Dispatch", "Api")} == {is_listed}
    assert not may("DispatchFunction", "ReadRole")


def test_by_default_there_is_no_bus_and_no_role_to_assume():
    assert not Deployed().ids("AWS::Events::EventBus")
    assert "sts:AssumeRole" not in {grant.action for grant in Deployed().grants()}


def test_each_role_trusts_only_those_who_use_it():
    trusted = {role: member().get(role, "AssumeRolePolicyDocument")["Statement"] for role in member().ids(ROLE)}
    assert {role: statement["Principal"] for role, [statement] in trusted.items()} == {
        "ReadRole": {"AWS": ["readers"]},
        "TagsRole": {"AWS": ["routers"]},
        "ForwardRole": {"Service": "events.amazonaws.com"},
    }


def test_another_account_forwards_what_the_stack_takes_from_its_own():
    own = [rule["Pattern"] for _, rule in STACK.triggers("EventBridgeRule")]
    assert [member().get(rule, "EventPattern") for rule in member().ids("AWS::Events::Rule")] == own
    assert {kind for pattern in own[1:] for kind in pattern["detail-type"]} == set(SHAPES)
    assert {each for rule in own for each in rule["source"]} == set(
        STACK.get("ForwardedRule", "EventPattern")["source"]
    )


@pytest.mark.parametrize("given", ["210987654321", "*@eu-west-1", "210987654321@eu-west-1,", "210987654321@*"])
def test_each_account_is_listed_whole_with_its_region(given):
    pattern = STACK._source["Parameters"]["OtherAccounts"]["AllowedPattern"]
    assert re.fullmatch(pattern, STACK.ref("OtherAccounts"))
    assert not re.fullmatch(pattern, given)


def test_regions_reported_to_lack_http_apis_are_refused_by_default():
    rule = STACK._source["Rules"]["RegionNeedsHttpApis"]
    assert STACK._evaluate(rule["RuleCondition"])
    allowed, _ = rule["Assertions"][0]["Assert"]["Fn::Contains"]
    assert set(allowed).isdisjoint({"ap-southeast-3", "eu-central-2", "eu-south-2", "il-central-1", "mx-central-1"})
