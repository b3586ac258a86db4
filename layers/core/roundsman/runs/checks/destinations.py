"""Whether each destination accepts a message."""

from roundsman.catalog import stored
from roundsman.catalog.schema import Destination
from roundsman.delivery.message import Message
from roundsman.delivery.send import QUIET_TRIAL, DeliveryError, contacting, send
from roundsman.domain.checks import Check
from roundsman.domain.values import digest, now
from roundsman.settings import settings

_READ_ONLY = "The key reads incidents, and the user exists. No note was added, so a read-only key also passes."


def check_destinations(name: str | None = None) -> list[Check]:
    if settings().quiet_trial:
        return [Check(name="destinations", ok=True, detail=f"They were not tested. {QUIET_TRIAL}")]
    none = Check(name="destinations", ok=False, detail="There are none, so nobody is notified. Add one to the catalog.")
    return [_check_destination(each) for each in stored.load().destinations if name in (None, each.name)] or [none]


def _check_destination(destination: Destination) -> Check:
    message = Message(
        id=digest("test", now().isoformat()),
        time=now(),
        kind="test",
        agent="doctor",
        headline="A test message from Roundsman. Nothing is wrong.",
        link=settings().public_url,
    )
    try:
        send(message, destination)
        if destination.signing_secret:
            with contacting(destination):
                destination.signing_secret.reveal()
    except DeliveryError as error:
        return Check(name=f"destination {destination.name}", ok=False, detail=str(error))
    detail = _READ_ONLY if destination.type == "pagerduty" else "It accepted a test message."
    return Check(name=f"destination {destination.name}", ok=True, detail=detail)
