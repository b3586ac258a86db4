"""The Cognito pool of a deployed stack. A user's role is a group of that name, and one in no such group is an admin."""

from contextlib import suppress

from roundsman import aws
from roundsman.errors import UserError
from roundsman.web.auth.roles import ROLES, role_in_pool
from roundsman_cli.deployed import on_aws, outputs_of

_GROUPS = [role for role in ROLES if role != "admin"]


def add(stack: str, email: str, role: str) -> None:
    cognito, user = aws.client("cognito-idp"), {"UserPoolId": _pool(stack), "Username": email}
    attributes = [{"Name": "email", "Value": email}, {"Name": "email_verified", "Value": "true"}]
    with on_aws(f"add {email}"):
        cognito.admin_create_user(**user, UserAttributes=attributes, DesiredDeliveryMediums=["EMAIL"])
        try:
            _join_group(stack, email, role)
        except BaseException:  # In no group, they would be an admin.
            cognito.admin_delete_user(**user)
            raise


def set_role(stack: str, email: str, role: str) -> None:
    cognito, user = aws.client("cognito-idp"), {"UserPoolId": _pool(stack), "Username": email}
    with on_aws(f"change the role of {email}"):
        _join_group(stack, email, role)  # First, so that they are never in no group on the way.
        for group in cognito.get_paginator("admin_list_groups_for_user").paginate(**user).search("Groups[].GroupName"):
            if group in _GROUPS and group != role:
                cognito.admin_remove_user_from_group(**user, GroupName=group)


def remove(stack: str, email: str) -> None:
    with on_aws(f"remove {email}"):
        aws.client("cognito-idp").admin_delete_user(UserPoolId=_pool(stack), Username=email)


def members(stack: str) -> list[dict[str, str]]:
    cognito, pool = aws.client("cognito-idp"), _pool(stack)
    with on_aws("list the users"):
        grouped = {group: _usernames_in(pool, group) for group in _GROUPS}
        users = cognito.get_paginator("list_users").paginate(UserPoolId=pool)
        found = list(users.search("Users[].[Username, Attributes[?Name == 'email'].Value | [0], UserStatus]"))
    return [
        {"email": email, "status": status, "role": role_in_pool(tuple(g for g in _GROUPS if name in grouped[g]))}
        for name, email, status in found
    ]


def _join_group(stack: str, email: str, role: str) -> None:
    cognito, group = aws.client("cognito-idp"), {"UserPoolId": _pool(stack), "GroupName": role}
    if role in _GROUPS:
        with suppress(cognito.exceptions.GroupExistsException):
            cognito.create_group(**group)
        cognito.admin_add_user_to_group(**group, Username=email)


def _usernames_in(pool: str, group: str) -> set[str]:
    cognito = aws.client("cognito-idp")
    with suppress(cognito.exceptions.ResourceNotFoundException):  # Nobody has had this role yet.
        pages = cognito.get_paginator("list_users_in_group").paginate(UserPoolId=pool, GroupName=group)
        return set(pages.search("Users[].Username"))
    return set()


def _pool(stack: str) -> str:
    if pool := outputs_of(stack).get("UserPoolId"):
        return pool
    raise UserError(f"{stack} signs people in through your own issuer. Change who has access by updating the stack.")
