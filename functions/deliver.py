"""The Deliver, Notify and Respond states, and the doctor's check of the same work."""

from typing import Any

from roundsman.startup import loading

with loading():
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from roundsman.domain.checks import as_answer
    from roundsman.runs import records
    from roundsman.runs.checks.destinations import check_destinations
    from roundsman.runs.completion.deliver import deliver
    from roundsman.runs.completion.updates import send_updates
    from roundsman.runs.migration.adoption import adopt_run
    from roundsman.telemetry import logged


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    if event.get("check"):
        return as_answer(check_destinations(event.get("name")))
    if "slack_request" in event:
        from roundsman.runs.slack.respond import respond  # Imported here, since most deliveries do not need it.

        respond(event["slack_request"], answered_by=event.get("answered_by"), has_failed="error" in event)
        return event
    if "lease" in event:
        send_updates(event["lease"], grouping_failed="error" in event)
        return event
    checkpoint = records.load(event["run_id"])
    if not checkpoint.run.incident_id:  # It may have been under way when the stack was updated.
        adopt_run(checkpoint.run)
        checkpoint = records.load(event["run_id"])
    return logged("Delivered", deliver(checkpoint).progress())
