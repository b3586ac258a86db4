"""What `template.yaml` lets each function do, in the part of IAM's language that the template uses."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from roundsman_cli import files
from roundsman_cli.local.template import FUNCTION, REGION, Template

ROLE, SHARED, ATTACHED = "AWS::IAM::Role", "AWS::IAM::ManagedPolicy", "AWS::IAM::Policy"


@dataclass(frozen=True, order=True)
class Need:
    """What IAM is asked when a function makes a call."""

    function: str
    action: str
    resource: str = "*"
    key: str = ""
    """A DynamoDB item's partition key."""


@dataclass(frozen=True, order=True)
class Grant:
    function: str
    action: str
    resource: str
    keys: tuple[str, ...] = ()

    def allows(self, need):
        is_for = (self.function, self.action) == (need.function, need.action)
        has_key = not self.keys or any(fnmatchcase(need.key or "", key) for key in self.keys)
        return is_for and fnmatchcase(need.resource, self.resource) and has_key


class Deployed(Template):
    """The template with these parameters. A role or a policy is known by its logical id."""

    def __init__(self, region=REGION, path=files.TEMPLATE, **parameters):
        self._given = {"AWS::Region": region, **parameters}
        super().__init__(path)

    def ref(self, name):
        if name in self._given:
            return self._given[name]
        return name if name.endswith(("Role", "Policy")) else super().ref(name)

    def _attribute(self, logical_id, attribute):
        return logical_id if logical_id.endswith(("Role", "Logs")) else super()._attribute(logical_id, attribute)

    def grants(self):
        return {
            Grant(function, action, resource, _keys(statement))
            for function in self.ids(FUNCTION)
            for statement in self._statements(self.get(function, "Role"))
            for action in _listed(statement["Action"])
            for resource in _listed(statement["Resource"])
        }

    def _statements(self, role):
        shared = self.get(role, "ManagedPolicyArns", [])
        attached = [policy for policy in self.ids(ATTACHED) + self.ids(SHARED) if role in self.get(policy, "Roles", [])]
        documents = [self.get(policy, "PolicyDocument") for policy in shared + attached]
        documents += [policy["PolicyDocument"] for policy in self.get(role, "Policies", [])]
        return [statement for document in documents for statement in document["Statement"]]


def _listed(value):
    return value if isinstance(value, list) else [value]


def _keys(statement):
    assert statement["Effect"] == "Allow"
    match statement.get("Condition"):
        case {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": keys}} if "*" not in "".join(keys):
            return tuple(keys)
        case {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": patterns}}:
            return tuple(patterns)
        case None | {"StringEquals": {"aws:RequestedRegion": _} | {"kms:ViaService": _}}:
            return ()
    raise AssertionError(f"This module does not support the condition of {statement}.")


def denied(needs, grants):
    return sorted(need for need in needs if not any(grant.allows(need) for grant in grants))


def unused(needs, grants):
    return sorted(grant for grant in grants if not any(map(grant.allows, needs)))
