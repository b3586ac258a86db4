"""Roles in the stack's own pool, on an emulated Cognito."""

import pytest
from moto import mock_aws

from roundsman import aws
from roundsman.errors import UserError
from roundsman_cli import user_pool


@pytest.fixture
def pool(monkeypatch):
    with mock_aws(config={"core": {"reset_boto3_session": False}}):
        aws.use(aws.real_client)
        created = aws.client("cognito-idp").create_user_pool(PoolName="users", UsernameAttributes=["email"])
        monkeypatch.setattr(user_pool, "outputs_of", lambda stack: {"UserPoolId": created["UserPool"]["Id"]})
        yield lambda: {user["email"]: user["role"] for user in user_pool.members("stack")}
    aws.use(aws.real_client)


def test_role_is_given_on_invitation_and_changed_later(pool):
    user_pool.add("stack", "ana@example.com", "admin")
    user_pool.add("stack", "bo@example.com", "viewer")
    with pytest.raises(UserError, match="UsernameExists"):
        user_pool.add("stack", "ana@example.com", "viewer")
    assert pool() == {"ana@example.com": "admin", "bo@example.com": "viewer"}
    for role in ("responder", "admin", "viewer"):
        user_pool.set_role("stack", "bo@example.com", role)
        assert pool()["bo@example.com"] == role


def test_user_whose_group_cannot_be_set_is_not_left_an_admin(pool, monkeypatch):
    def refuse(*_):
        raise UserError("Access denied.")

    monkeypatch.setattr(user_pool, "_join_group", refuse)
    with pytest.raises(UserError):
        user_pool.add("stack", "bo@example.com", "viewer")
    assert pool() == {}
