"""A stack on AWS, found by name with the user's AWS profile."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache

from botocore.exceptions import BotoCoreError, ClientError

from roundsman import aws
from roundsman.domain.values import shorten
from roundsman.errors import UserError
from roundsman.web.auth import grants, tokens
from roundsman_cli.client import Client

# The token is revoked when the command exits. This lifetime covers a command that is killed.
_TOKEN_LIFETIME = timedelta(hours=1)


@contextmanager
def on_aws(doing: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise UserError(f"Could not {doing}: {error}\nCheck the name, AWS_PROFILE and AWS_DEFAULT_REGION.") from None


@cache
def outputs_of(stack: str) -> dict[str, str]:
    with on_aws(f"find the stack {stack}"):
        [described] = aws.client("cloudformation").describe_stacks(StackName=stack)["Stacks"]
    outputs = {output["OutputKey"]: output["OutputValue"] for output in described.get("Outputs", [])}
    if "ApiFunctionName" not in outputs:
        raise UserError(
            f"{stack} is not a Roundsman stack, or is not ready yet. Its status is {described['StackStatus']}."
        )
    return outputs


def caller_name() -> str:
    """For the audit log. An ARN ends with the name of its user or session."""
    user = aws.client("sts").get_caller_identity()["Arn"].rpartition("/")[2]
    return shorten(f"command line: {user}", tokens.MAX_NAME)


def client_of(stack: str) -> Client:
    """Issue a token for this one command. Anyone who can write to the stack's tables is effectively its admin."""
    outputs = outputs_of(stack)
    with on_aws(f"get a token of the stack {stack}"):
        function = aws.client("lambda").get_function_configuration(FunctionName=outputs["ApiFunctionName"])
        variables = function["Environment"]["Variables"]
        os.environ.update({name: value for name, value in variables.items() if name.startswith("ROUNDSMAN_")})
        token = tokens.issue(caller_name(), ["admin"], lifetime=_TOKEN_LIFETIME)
    atexit.register(grants.drop, "token", token)
    return Client(os.environ.get("ROUNDSMAN_URL") or outputs["ConsoleUrl"], token)
