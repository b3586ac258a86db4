"""The FinalCall state. Its role can read no evidence, so no tool could run here."""

from typing import Any

from roundsman.startup import loading

with loading():
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from roundsman.runs.loop.step import take_step
    from roundsman.telemetry import logged


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    return logged("Stepped", take_step(event["run_id"], event["step"], "final").progress())
