"""What the template promises, read from the template."""

import json
import re

import pytest

from roundsman.alarms.cloudwatch import OWN_DESCRIPTION
from roundsman.domain.model_names import PROVIDERS
from roundsman.settings import Settings
from roundsman_cli.files import ROOT, TEMPLATE
from roundsman_cli.local.template import FUNCTION, TABLE, Template
from tests.support.policies import ROLE, Deployed

ALARM, LOG_GROUP = "AWS::CloudWatch::Alarm", "AWS::Logs::LogGroup"
DEFAULTS = Deployed()


def pattern_of(parameter):
    return DEFAULTS._source["Parameters"][parameter]["AllowedPattern"]


def test_the_default_model_stays_within_the_geography_of_each_region_that_may_have_it():
    [assertion] = DEFAULTS._source["Rules"]["AutoNeedsAGeography"]["Assertions"]
    for region in assertion["Assert"]["Fn::Contains"][0]:
        model = Deployed(region).variables()["ROUNDSMAN_MODEL"]
        assert model == f"bedrock:{region[:2]}.anthropic.claude-sonnet-{'5-6' if region[:2] == 'us' else '5-5'}"


def test_any_providers_model_can_be_chosen():
    for model in ("builtin", *(f"{provider}:global.some-model:1" for provider in PROVIDERS)):
        assert re.fullmatch(pattern_of("Model"), model)
        assert Deployed("sa-east-1", Model=model).variables()["ROUNDSMAN_MODEL"] == model


@pytest.mark.parametrize(
    ("topics", "is_taken"), [("", True), ("{0}a,{0}b", True), ("{0}*", False), ("{0}a,", False), ("{0}a,*", False)]
)
def test_other_topics_are_named_whole(topics, is_taken):
    given = topics.format("arn:aws:sns:eu-west-1:123456789012:")
    assert bool(re.fullmatch(pattern_of("DeliveryTopicArns"), given)) == is_taken


def test_everyone_is_allowed_only_from_the_stacks_own_pool():
    theirs = Deployed(OidcIssuer="https://id.example.com", Email="ana@example.com")
    assert theirs.variables()["ROUNDSMAN_OIDC_ALLOW"] == "ana@example.com"
    assert Template(TEMPLATE).variables()["ROUNDSMAN_OIDC_ALLOW"] == ""


def test_each_function_has_a_role_of_its_own_and_every_role_has_the_boundary():
    bounded = Deployed(PermissionsBoundaryArn="boundary")
    roles = [bounded.get(function, "Role") for function in bounded.ids(FUNCTION)]
    assert len(set(roles)) == len(roles)
    assert set(roles) < set(bounded.ids(ROLE))
    assert {bounded.get(role, "PermissionsBoundary") for role in bounded.ids(ROLE)} == {"boundary"}


def test_only_the_functions_that_read_sources_join_the_vpc_and_their_code_cannot_change_it():
    private = Deployed(SubnetIds="subnet-1,subnet-2", SecurityGroupIds="sg-1")
    configs = {each: config for each in private.ids(FUNCTION) if (config := private.get(each, "VpcConfig"))}
    expected = {"SubnetIds": ["subnet-1", "subnet-2"], "SecurityGroupIds": ["sg-1"]}
    assert configs == {"BriefFunction": expected, "RoundFunction": expected}
    roles = [role for role in private.ids(ROLE) if "VpcPolicy" in private.get(role, "ManagedPolicyArns", [])]
    assert roles == [private.get(function, "Role") for function in configs]
    _, allowed, denied = private.get("VpcPolicy", "PolicyDocument")["Statement"]
    assert (denied["Effect"], denied["Action"]) == ("Deny", allowed["Action"])
    assert not any(DEFAULTS.get(function, "VpcConfig") for function in DEFAULTS.ids(FUNCTION))


@pytest.mark.parametrize(
    ("subnets", "is_taken"), [("", True), ("{0}", True), ("{0},{0}", True), ("{0},", False), ("{0}, {0}", False)]
)
def test_subnets_are_listed_between_commas(subnets, is_taken):
    assert bool(re.fullmatch(pattern_of("SubnetIds"), subnets.format("subnet-0123456789abcdef0"))) == is_taken


def test_the_bucket_is_private_and_refuses_plain_http():
    assert list(DEFAULTS.get("SnapshotBucket", "PublicAccessBlockConfiguration").values()) == [True] * 4
    [statement] = DEFAULTS.get("SnapshotBucketPolicy", "PolicyDocument")["Statement"]
    bucket = DEFAULTS.arn("SnapshotBucket")
    assert statement == {
        "Effect": "Deny",
        "Principal": "*",
        "Action": "s3:*",
        "Resource": [bucket, f"{bucket}/*"],
        "Condition": {"Bool": {"aws:SecureTransport": "false"}},
    }


@pytest.mark.parametrize("days", ["", "400"])
def test_snapshots_expire_with_their_runs(days):
    [rule] = Deployed(RunRetentionDays=days).get("SnapshotBucket", "LifecycleConfiguration")["Rules"]
    expected = days or Settings.model_fields["run_retention_days"].default
    assert (rule["Status"], rule["ExpirationInDays"]) == ("Enabled", expected)


@pytest.mark.parametrize(
    ("key", "expected"), [("", {"SSEAlgorithm": "AES256"}), ("k", {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": "k"})]
)
def test_the_bucket_is_encrypted_with_the_users_key_if_there_is_one(key, expected):
    [rule] = Deployed(KmsKeyArn=key).get("SnapshotBucket", "BucketEncryption")["ServerSideEncryptionConfiguration"]
    assert rule["ServerSideEncryptionByDefault"] == expected


def test_each_function_has_the_variable_for_each_function_that_it_may_invoke():
    invocations = [grant for grant in DEFAULTS.grants() if grant.action == "lambda:InvokeFunction"]
    assert {grant.function for grant in invocations} == {"ApiFunction", "TickFunction"}
    for grant in invocations:  # The local stack merges all environments, so it would not notice a missing one.
        assert grant.resource.rpartition(":")[2] in DEFAULTS.get(grant.function, "Environment")["Variables"].values()


def test_role_lists_of_the_documented_length_fit_lambdas_environment():
    room = DEFAULTS._source["Parameters"]["OidcViewers"]["MaxLength"]
    assert room == DEFAULTS._source["Parameters"]["OidcResponders"]["MaxLength"]
    assert f"{room:,} characters in all" in " ".join((ROOT / "docs/security.md").read_text().split())
    lengths = {"OidcViewers": room, "OidcAllow": 1, "OidcIssuer": 100, "OidcClientId": 80, "OidcSecretName": 30}
    lengths |= {"Email": 60, "Model": 110, "Api": 10, "AnthropicBaseUrl": 60, "OpenAiBaseUrl": 60}
    variables = Deployed("ap-southeast-2", **{name: "x" * length for name, length in lengths.items()}).variables()
    # A stack's name of 40 characters, and the suffix that CloudFormation adds to a resource's name.
    as_deployed = json.dumps(variables, separators=(",", ":")).replace("local", "x" * (40 + 14))
    assert len(as_deployed) <= 4096


def test_the_key_covers_every_table_topic_queue_and_log_group():
    keyed = Deployed(KmsKeyArn="key")
    assert {keyed.get(table, "SSESpecification")["KMSMasterKeyId"] for table in keyed.ids(TABLE)} == {"key"}
    named = {"AWS::SNS::Topic": "KmsMasterKeyId", "AWS::SQS::Queue": "KmsMasterKeyId", LOG_GROUP: "KmsKeyId"}
    assert {keyed.get(each, name) for kind, name in named.items() for each in keyed.ids(kind)} == {"key"}


def test_health_alarms_reach_a_person_start_no_agent_and_ignore_what_is_retried():
    [allowed] = DEFAULTS._source["Resources"]["FindingsTopicPolicy"]["Properties"]["PolicyDocument"]["Statement"]
    for alarm in DEFAULTS.ids(ALARM):
        assert DEFAULTS.get(alarm, "AlarmDescription").startswith(OWN_DESCRIPTION)
        assert DEFAULTS.get(alarm, "AlarmActions") == [DEFAULTS.ref("FindingsTopic")]
        assert {"Fn::GetAtt": f"{alarm}.Arn"} in allowed["Condition"]["ArnEquals"]["aws:SourceArn"]
        if DEFAULTS.get(alarm, "MetricName") == "Errors":
            assert DEFAULTS.get(alarm, "Dimensions")[0]["Value"] == DEFAULTS.name("TickFunction")


def test_the_layer_is_locked_to_the_versions_that_are_tested():
    def pins(name):
        return {line.partition(" ")[0] for line in (ROOT / "requirements" / name).read_text().splitlines()}

    assert pins("layer.txt") <= pins("dev.txt"), "Run `make lock`."


def test_the_docs_name_every_parameter_and_output():
    page = (ROOT / "docs" / "deploying.md").read_text()
    assert not [
        name for name in [*DEFAULTS._source["Parameters"], *DEFAULTS._source["Outputs"]] if f"`{name}`" not in page
    ]
