"""The Respond state: does what a person asked for in Slack, and replies in their thread."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from roundsman import audit
from roundsman.catalog import stored
from roundsman.catalog.schema import Catalog, Destination
from roundsman.delivery import slack_bot, slack_replies
from roundsman.delivery.send import DeliveryError, contacting, recipients
from roundsman.delivery.slack_bot import Thread
from roundsman.errors import ConflictError, ForbiddenError, UserError
from roundsman.runs import feedback, manual, questions, records
from roundsman.runs.completion.answers import send_answer
from roundsman.runs.completion.deliver import DeliveryPendingError
from roundsman.runs.completion.threads import incident_of_thread
from roundsman.runs.run import Run
from roundsman.runs.slack import requests
from roundsman.runs.slack.requests import SlackRequest
from roundsman.secrets import Secret
from roundsman.settings import settings
from roundsman.sources.past_findings import with_wrong_labelled
from roundsman.store import slack as store
from roundsman.telemetry import count, logger

Reply = dict[str, Any]

_FAILED = "Roundsman could not handle that. Try again, or use the console."
_NOT_A_MEMBER = "Only full members of this workspace can ask questions or rate findings."
_FORM_TOO_LATE = "Slack stopped waiting before the form was ready. Press the button again."


def respond(request_id: str, *, answered_by: str | None, has_failed: bool) -> None:
    """`answered_by` is the run that has ended with the answer. With `has_failed`, the retries are used up."""
    request, catalog = requests.find(request_id), stored.load()
    if not request or request.is_done:
        return
    destination = next((each for each in recipients(catalog) if request.destination in each.names), None)
    if not (destination and destination.signing_secret and (token := destination.token)):
        return
    if has_failed:
        count({"DeliveriesFailed": 1})
    with _retried_if_transient(request), contacting(destination):
        if request.reply:
            reply: Reply | None = request.reply
        elif answered_by:
            reply = _answer(records.load(answered_by).run)
        elif has_failed:
            reply = slack_replies.notice(_FAILED)
        elif reply := _act(request, destination, token, catalog):
            request = request.stored_with(reply=reply)
        if reply:
            slack_bot.post_in_thread(reply, token, Thread(request.channel, request.thread_ts))
            request.stored_with(is_done=True)


@contextmanager
def _retried_if_transient(request: SlackRequest) -> Iterator[None]:
    try:
        yield
    except DeliveryError as error:
        if error.retryable:
            raise DeliveryPendingError(request.destination) from None
        logger.error("A reply could not be posted in Slack", destination=request.destination, error=str(error))
        count({"DeliveriesFailed": 1})


def _act(request: SlackRequest, destination: Destination, token: Secret, catalog: Catalog) -> Reply | None:
    """The reply, unless it is the form or an answer that comes later."""
    try:
        if request.kind == "form":  # It shows nothing that the channel has not seen, and must open at once.
            return _open_form(request, token)
        if request.kind == "rating":
            return _rate(request, _member(request, token))
        _await_answer(request, destination, token, catalog)
    except (UserError, DeliveryError) as error:
        if isinstance(error, DeliveryError) and error.retryable:
            raise
        return slack_replies.notice(str(error))
    return None


def _member(request: SlackRequest, token: Secret) -> str:
    """Who made the request, for the record."""
    if not (name := slack_bot.name_of_member(request.user_id, token)):
        raise ForbiddenError(_NOT_A_MEMBER)
    return f"{name} (Slack {request.user_id})"


def _await_answer(request: SlackRequest, destination: Destination, token: Secret, catalog: Catalog) -> None:
    if not request.run_id:
        with audit.recording(by := _member(request, token), "ask in Slack", destination.name) as recording:
            run = _ask(request, by, destination, catalog)
            recording.details.append(f"result: {run.id}")
        request = request.stored_with(run_id=run.id)
    store.put_asker(request.run_id, request.id)
    run = records.load(request.run_id).run  # Read after that write: if it ends later, its delivery finds the asker.
    send_answer(run)
    if run.status == "running":
        with suppress(DeliveryError):  # It only shows that the question was received.
            slack_bot.react("eyes", token, request.channel, request.message_ts)


def _ask(request: SlackRequest, by: str, destination: Destination, catalog: Catalog) -> Run:
    thread = Thread(request.channel, request.thread_ts)
    if run_id := _run_of(thread, destination):
        return questions.follow_up(run_id, request.question, by=by, idempotency_key=request.id)
    run = manual.start_run(_agent_for(destination, catalog), "", request.id, question=request.question, by=by)
    store.put_conversation(thread.reference, run.id)
    return run


def _run_of(thread: Thread, destination: Destination) -> str | None:
    """The run that the thread shows, or that an earlier question in it started."""
    if incident := incident_of_thread(*thread):
        told = incident.notified.get(destination.id)
        return (told and told.content.get("run_id")) or questions.run_to_ask(incident)
    if (run_id := store.read_conversation(thread.reference)) and (run := records.find(run_id)):
        return run.id if run.rounds or run.status == "running" else None
    return None


def _agent_for(destination: Destination, catalog: Catalog) -> str:
    """The first that reports to the destination. One that alarms wake is preferred."""
    agents = [each for each in catalog.agents if each.enabled and each.notifies(destination)]
    if not agents:
        raise ConflictError("No agent reports to this channel, so none can answer here. Ask in the console.")
    return min(agents, key=lambda each: not each.trigger or catalog.trigger(each.trigger).is_schedule).name


def _open_form(request: SlackRequest, token: Secret) -> Reply | None:
    run = records.load(request.run_id).run
    form = slack_replies.rating_form(run.id, run.feedback, Thread(request.channel, request.thread_ts))
    try:
        slack_bot.open_form(form, token, request.trigger_id)
    except DeliveryError:  # A trigger lasts 3 s, so there is no time for a retry.
        return slack_replies.notice(_FORM_TOO_LATE)
    return None


def _rate(request: SlackRequest, by: str) -> Reply:
    with audit.recording(by, "rate finding in Slack", f"/findings/{request.run_id}") as recording:
        recording.details.append(f"correct: {str(request.correct).lower()}")
        run = feedback.rate(request.run_id, correct=request.correct, by=by, **request.details)
    assert run.finding, "only a finding can be rated"
    assert run.feedback, "it has just been rated"
    return slack_replies.confirmation(run.id, run.finding.headline, run.feedback, by)


def _answer(run: Run) -> Reply:
    link = f"{settings().public_url}/runs/{run.id}"
    text = run.answer or run.why_unanswered or "Nothing to report."
    if run.finding:
        text = f"New finding: {run.finding.headline}\n\n{text}"
    return slack_replies.answer(text, with_wrong_labelled(run.answer_evidence), link)
