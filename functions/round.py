"""The Round and Remind states, and the doctor's check of the same work."""

from typing import Any

from roundsman.startup import loading

with loading():
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from roundsman.domain.checks import as_answer
    from roundsman.runs.checks.models import check_models
    from roundsman.runs.loop.step import take_step
    from roundsman.telemetry import logged


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    if event.get("check"):
        return as_answer(check_models())
    return logged("Stepped", take_step(event["run_id"], event["step"], event["call"]).progress())
