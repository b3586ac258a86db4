"""Returns a question's answer to the Slack thread that it was asked in."""

from roundsman.runs import executions
from roundsman.runs.run import Run
from roundsman.store import slack as store


def send_answer(run: Run) -> None:
    """If this run has ended and was asked in Slack, start the one execution that posts its answer."""
    if run.question and run.status != "running" and (request_id := store.read_asker(run.id)):
        executions.start_named(f"slack-{request_id}-answer", {"slack_request": request_id, "answered_by": run.id})
