"""The schedule's tick, once a minute."""

from datetime import datetime
from typing import Any

from roundsman.startup import loading

with loading():
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from roundsman.runs.tick.jobs import tick


def handler(event: dict[str, Any], context: LambdaContext) -> None:
    tick(datetime.fromisoformat(event["time"]))
