"""One POST to a secret URL.

This uses `http.client` for what it does not do: it follows no redirect, never retries, and, unlike urllib3, does not
log the URL.
"""

import base64
import socket
import ssl
import threading
from contextlib import closing, suppress
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import NamedTuple
from urllib.parse import unquote, urlsplit, urlunsplit

from roundsman.catalog.addresses import check_address
from roundsman.delivery.errors import DeliveryError
from roundsman.domain.network_errors import network_failure
from roundsman.secrets import Secret

CONNECT_SECONDS = 3.0
ANSWER_SECONDS = 7.0
# Enough for an error code. The rest is never read.
_MAX_RESPONSE_BYTES = 256
_TRANSIENT_STATUSES = (408, 425, 429)


class HttpResponse(NamedTuple):
    status: int
    body: bytes


def post(address: Secret, body: bytes, headers: dict[str, str]) -> HttpResponse:
    """Raises `DeliveryError` if there is no reply. Libraries' messages can quote the address, so none is passed on."""
    url, where = address.reveal(), f"the address in {address.secret}"
    try:
        check_address(url)
    except ValueError as error:
        raise DeliveryError(f"The secret {address.secret} cannot be used: {error}.", retryable=False) from None
    try:
        return _exchange(url, body, {"Content-Type": "application/json", "User-Agent": "Roundsman", **headers})
    except ssl.SSLCertVerificationError:
        message = f"The certificate at {where} is not trusted. Renew it, or correct the address."
        raise DeliveryError(message, retryable=False) from None
    except (OSError, HTTPException, UnicodeError) as error:
        message = f"No answer came from {where} ({network_failure(error)}). Check it, and that the receiver is up."
        raise DeliveryError(message, retryable=True) from None


def check_status(status: int, address: Secret, remedy: str) -> None:
    """Raises `DeliveryError` unless the message was accepted. `remedy` is shown for a permanent rejection."""
    if 200 <= status < 300:
        return
    answered = f"The address in {address.secret} answered {status}."
    if status in _TRANSIENT_STATUSES or status >= 500:
        raise DeliveryError(f"{answered} If that lasts, check the receiver.", retryable=True)
    if status < 400:
        remedy = "Redirects are not followed: check the address, and store the final one."
    raise DeliveryError(f"{answered} {remedy}", retryable=False)


def _exchange(url: str, body: bytes, headers: dict[str, str]) -> HttpResponse:
    parts = urlsplit(url)
    credentials, _, host = parts.netloc.rpartition("@")
    if credentials:
        headers = {**headers, "Authorization": f"Basic {base64.b64encode(unquote(credentials).encode()).decode()}"}
    connection = (
        HTTPSConnection(host, timeout=CONNECT_SECONDS, context=_tls())
        if parts.scheme == "https"
        else HTTPConnection(host, timeout=CONNECT_SECONDS)
    )
    with closing(connection):
        connection.connect()
        connection.sock.settimeout(ANSWER_SECONDS)
        # A socket timeout restarts with each byte, so by itself it would never stop a slow trickle of data.
        deadline = threading.Timer(ANSWER_SECONDS, _hang_up, [connection.sock])
        deadline.start()
        try:
            connection.request("POST", urlunsplit(("", "", parts.path or "/", parts.query, "")), body, headers)
            with connection.getresponse() as response:
                # The body of a 2xx is not read, so that a read error cannot turn a success into a failure.
                return HttpResponse(
                    response.status, b"" if response.status < 300 else response.read(_MAX_RESPONSE_BYTES)
                )
        finally:
            deadline.cancel()


def _hang_up(connected: socket.socket) -> None:
    with suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
