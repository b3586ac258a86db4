"""The Failed state."""

from typing import Any

from roundsman.startup import loading

with loading():
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from roundsman.runs.completion.failure import fail_run
    from roundsman.telemetry import logged


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    return logged("Failed", fail_run(event["run_id"], event.get("error", {})).progress())
