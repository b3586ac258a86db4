"""Receives a CloudWatch alarm by EventBridge, by SNS or as its own action, or one of AWS's own events."""

from typing import Any

from roundsman.startup import loading

with loading():
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from roundsman.catalog import stored
    from roundsman.domain.events import Alarm
    from roundsman.runs.admission.alarms import receive
    from roundsman.runs.migration.progress import migrate_before_receiving
    from roundsman.sources.alerts import read_alerts
    from roundsman.sources.aws.events import is_aws_event, read_aws_event
    from roundsman.telemetry import logger


def handler(event: dict[str, Any], context: LambdaContext) -> None:
    catalog = stored.load()
    events = (read_aws_event if is_aws_event(event) else read_alerts)(event, catalog.entities)
    migrate_before_receiving([each for each in events if isinstance(each, Alarm)], catalog)
    for admission in receive(events, catalog):
        logger.info("Firing", run_id=admission.run_id, result=admission.result)
