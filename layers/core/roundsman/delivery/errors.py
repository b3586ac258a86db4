"""Why a message did not arrive."""

import re

from botocore.exceptions import BotoCoreError, ClientError

from roundsman.domain.network_errors import network_failure
from roundsman.secrets import Secret

NO_PAGERDUTY_INCIDENT = "PagerDuty has no incident that these alarms opened. If they never page, narrow `match`."
_THROTTLED = ("Throttled", "Throttling", "ThrottlingException", "KMSThrottling")


class DeliveryError(Exception):
    """The message says what to fix. It is stored and shown, so it never holds an address or a key."""

    def __init__(self, message: str, retryable: bool) -> None:
        super().__init__(message)
        self.retryable = retryable


def reveal_token(token: Secret) -> str:
    """Checked first, because an HTTP library that refuses a header quotes it."""
    if not re.fullmatch(r"[!-~]+", value := token.reveal()):
        raise DeliveryError(f"The secret {token.secret} is not a token. Store the token alone.", retryable=False)
    return value


def aws_failure(doing: str, error: BotoCoreError | ClientError, remedy: str) -> DeliveryError:
    if not isinstance(error, ClientError):
        return DeliveryError(f"Could not {doing}: AWS did not answer ({network_failure(error)}).", retryable=True)
    code = error.response["Error"]["Code"]
    if code in _THROTTLED or error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500:
        return DeliveryError(f"Could not {doing}: AWS is busy ({code}).", retryable=True)
    return DeliveryError(f"Could not {doing} ({code}). {remedy}", retryable=False)
