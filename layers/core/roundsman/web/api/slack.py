"""Receives Slack's events and interactions."""

import json
import time
from functools import lru_cache
from typing import Any

from aws_lambda_powertools.event_handler import Response

from roundsman.catalog import stored
from roundsman.catalog.schema import Destination
from roundsman.errors import UnauthorizedError, UserError
from roundsman.runs.slack import requests
from roundsman.runs.slack.payloads import request_in
from roundsman.secrets import MissingSecretError, Secret
from roundsman.settings import settings
from roundsman.telemetry import logger
from roundsman.web.request import Request, current_request
from roundsman.web.responses import as_json
from roundsman.web.routing import route

_SECRET_KEPT_SECONDS = 60  # Anyone can call this route, and must not use up the account's quota of reads from SSM.


@route("POST", "/api/slack", scope="public", raw_body=("application/json", "application/x-www-form-urlencoded"))
def receive_from_slack() -> Response[Any]:
    """The Request URL of a Slack app, for events and interactivity. Slack's signature takes the place of a token."""
    request = current_request()
    if not (destinations := _signed_for(request)):
        raise UnauthorizedError(
            "Slack's signature is missing, wrong or over five minutes old. "
            "Check that a destination's `signing_secret` holds the app's Signing Secret."
        )
    try:
        payload = json.loads(request.body if request.body.startswith(b"{") else request.form["payload"])
        if payload["type"] == "url_verification":
            return as_json({"challenge": payload["challenge"]})
        asked = request_in(payload, destinations)
    except (ValueError, LookupError, TypeError):
        raise UserError("This is not an event or an interaction of the kinds that Slack sends.") from None
    if asked:
        requests.accept(asked)
    return Response(200, "text/plain", "")  # Only an empty body closes a form.


def _signed_for(request: Request) -> list[Destination]:
    """The destinations of the app that sent it."""
    from slack_sdk.signature import SignatureVerifier  # Imported here, so that the other routes do not pay for it.

    def is_signed_with(secret: Secret) -> bool:
        key = _signing_key(secret, settings().public_url, time.monotonic() // _SECRET_KEPT_SECONDS)
        return bool(key) and SignatureVerifier(key).is_valid_request(request.body, request.headers)

    return [each for each in stored.load().destinations if each.signing_secret and is_signed_with(each.signing_secret)]


@lru_cache(maxsize=64)
def _signing_key(secret: Secret, stack_url: str, period: float) -> str:
    """Empty if it is not set, so that one app's missing secret does not stop another."""
    try:
        return secret.reveal()
    except MissingSecretError as error:
        logger.error("A Slack app's requests cannot be verified", error=str(error))
        return ""
