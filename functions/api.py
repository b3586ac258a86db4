"""Every HTTP request: the JSON API, the MCP endpoint, sign-in and the console."""

from typing import Any

from roundsman.startup import loading

with loading():
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from roundsman.web.app import handle_request


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    return handle_request(event, context)
