"""One attempt to send one message to one destination. Retries belong to the caller.

Everything that reaches a destination passes through `contacting`, which a quiet trial closes.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from botocore.exceptions import BotoCoreError, ClientError

from roundsman.catalog.schema import Catalog, Destination
from roundsman.delivery import slack, slack_bot, sns, webhook
from roundsman.delivery.errors import DeliveryError, aws_failure
from roundsman.delivery.message import REPORT_KINDS, STATUS_KINDS, Message
from roundsman.delivery.slack_bot import Thread, ThreadGoneError
from roundsman.secrets import MissingSecretError, Secret
from roundsman.settings import settings

__all__ = ["DeliveryError", "accepts", "contacting", "recipients", "refresh", "reply_only", "send"]

QUIET_TRIAL = "This is a quiet trial, so nobody is sent anything."


def recipients(catalog: Catalog) -> tuple[Destination, ...]:
    """The destinations that are owed messages. In a quiet trial there are none, so nothing is tried or fails."""
    return () if settings().quiet_trial else catalog.destinations


def accepts(destination: Destination, message: Message) -> bool:
    if destination.type == "pagerduty":
        return bool(message.alarms) and message.kind in REPORT_KINDS
    # A program that receives webhooks may know only the kinds of message that it was written for.
    return destination.type != "webhook" or destination.status_updates or message.kind not in STATUS_KINDS


def send(message: Message, destination: Destination, reference: str | None = None) -> str | None:
    """Takes and returns the incident's thread, where the destination has threads. Raises `DeliveryError`."""
    with contacting(destination):
        match destination:
            case Destination(type="sns"):
                sns.send(message, destination.topic_arn or settings().topic_arn)
            case Destination(type="slack", token=Secret() as token, channel=str(channel)):
                if reference:
                    with suppress(ThreadGoneError):
                        reply_only(message, destination, reference)
                        return reference
                return slack_bot.start_thread(message, token, channel, can_rate=_can_rate(destination)).reference
            case Destination(type="slack", url=Secret() as url):
                slack.send(message, url)
            case Destination(type="webhook", url=Secret() as url, signing_key=Secret() as key):
                webhook.send(message, url, key)
            case Destination(type="pagerduty", token=Secret() as token, from_email=str(email)):
                from roundsman.delivery import pagerduty  # Imported here, since its HTTP client is slow to load.

                if message.kind == "test":
                    pagerduty.check(token, email, destination.service_region)
                else:
                    pagerduty.send(message, token, email, destination.service_region)
            case _:
                raise DeliveryError(
                    f"{destination.name} is incomplete. Check its keys in the catalog.", retryable=False
                )
    return None


def reply_only(message: Message, destination: Destination, reference: str) -> None:
    """Raises `ThreadGoneError` where `send` would start another thread."""
    if destination.token:
        with contacting(destination):
            slack_bot.reply(message, destination.token, Thread.of(reference), can_rate=_can_rate(destination))


def refresh(message: Message, destination: Destination, reference: str | None) -> None:
    """Bring what was sent up to date: edit a thread's first message, or put the note on new alarms' incidents."""
    with contacting(destination):
        match destination:
            case Destination(type="slack", token=Secret() as token) if reference:
                slack_bot.edit_first(message, token, Thread.of(reference), can_rate=_can_rate(destination))
            case Destination(type="pagerduty", token=Secret() as token, from_email=str(email)):
                from roundsman.delivery import pagerduty

                pagerduty.follow_up(message, token, email, destination.service_region)


def _can_rate(destination: Destination) -> bool:
    """Without the secret, no press of a button could be verified."""
    return destination.signing_secret is not None


@contextmanager
def contacting(destination: Destination) -> Iterator[None]:
    """Raises `DeliveryError` in a quiet trial, or if the destination's secrets cannot be read."""
    if settings().quiet_trial:
        raise DeliveryError(QUIET_TRIAL, retryable=False)
    try:
        yield
    except MissingSecretError as error:
        raise DeliveryError(str(error), retryable=False) from None
    except (BotoCoreError, ClientError) as error:
        remedy = "Let the deliver function read and decrypt the SSM parameters under the stack's prefix."
        raise aws_failure(f"read the secrets of {destination.name}", error, remedy) from None
