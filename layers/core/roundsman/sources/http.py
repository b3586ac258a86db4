"""Requests to a source that the catalog configures, each within the reading's deadline and a bound on its size."""

import logging
import socket
import ssl
import threading
import weakref
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import httpx2
from botocore.exceptions import BotoCoreError, ClientError
from pydantic_core import from_json

from roundsman.catalog.addresses import check_source_address, is_cleartext
from roundsman.catalog.connections import request_headers, revealed, trusting
from roundsman.catalog.schema import SourceEntry
from roundsman.domain.network_errors import causes, network_failure
from roundsman.errors import UserError
from roundsman.secrets import Secret
from roundsman.sources.reading import OutOfTimeError, Reading, SourceError

MAX_BYTES = 30_000_000
_CONNECT_SECONDS = 3.0

_CHECK_NETWORK = "Check its url. If it is private, check the stack's SubnetIds and SecurityGroupIds."
# By the cause of a failed request. The first that matches is given.
_FAILURES: dict[type[BaseException], str] = {
    ssl.SSLCertVerificationError: "its certificate is not trusted, or is for another name. Check its ca and url.",
    ssl.SSLError: "the TLS handshake failed. Check that its url's port serves https.",
    socket.gaierror: f"its host's name is unknown. {_CHECK_NETWORK}",
    ConnectionRefusedError: "it refused the connection. Check that it is up, and its url's port.",
    httpx2.ConnectTimeout: f"it could not be reached. {_CHECK_NETWORK}",
}

# These log each request's address, which may be a secret.
for _name in ("httpx2", "httpcore2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class HttpStatusError(SourceError):
    def __init__(self, status: int, body: bytes) -> None:
        if status in (401, 403):
            message = f"access was denied ({status}). Check its credentials."
        elif 300 <= status < 400:
            message = f"it answered with a redirect ({status}), which is not followed. Check its url and credentials."
        else:
            message = f"it answered {status}."
        super().__init__(message)
        self.status, self.body = status, body


class HttpApi:
    """Shared by a source's threads. It follows no redirect, so its credentials go to no other host.

    Its connections close when it is dropped, and so not under a thread that has outlived its deadline.
    """

    def __init__(self, entry: SourceEntry, auth: httpx2.Auth | None = None, tls: ssl.SSLContext | None = None) -> None:
        """`tls` takes the place of the entry's CA, for a client certificate."""
        self.entry = entry
        self._auth = auth
        self._tls = tls
        self._client: httpx2.Client | None = None
        self._connecting = threading.Lock()

    def json(self, reading: Reading, path: str, params: Mapping[str, Any] | None = None) -> Any:
        body = self.get(reading, path, params)
        try:
            return from_json(body)
        except ValueError:
            raise SourceError("its answer was not JSON. Check its url.") from None

    def get(self, reading: Reading, path: str, params: Mapping[str, Any] | None = None) -> bytes:
        """Raises `SourceError`. A library's own message may quote the address, so none is passed on."""
        client = self._shared_client()
        if (seconds := reading.seconds_left()) <= 0:
            raise OutOfTimeError
        timeout = httpx2.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))
        body = bytearray()
        try:
            with client.stream("GET", path, params=params, timeout=timeout) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_BYTES:
                        raise SourceError(f"its answer was larger than {MAX_BYTES // 10**6} MB.")
                    if reading.seconds_left() <= 0:
                        raise OutOfTimeError
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise _explained(error) from None
        if not response.is_success:
            raise HttpStatusError(response.status_code, bytes(body))
        return bytes(body)

    def _shared_client(self) -> httpx2.Client:
        with self._connecting:
            if self._client is None:
                try:
                    self._client = self._new_client()
                except (UserError, ValueError) as error:
                    raise SourceError(f"its settings cannot be used: {str(error).removesuffix('.')}.") from None
                except (BotoCoreError, ClientError) as error:
                    why = error.response["Error"]["Code"] if isinstance(error, ClientError) else network_failure(error)
                    raise SourceError(f"its secrets could not be read from SSM ({why}).") from None
                weakref.finalize(self, self._client.close)
            return self._client

    def _new_client(self) -> httpx2.Client:
        entry = self.entry
        url = check_source_address(revealed(entry.url or ""))
        credentials = ["Authorization", *(name for name, value in entry.headers.items() if isinstance(value, Secret))]

        def refuse_credentials(request: httpx2.Request) -> None:
            """Sees each request as it will be sent: signed, and with the user and password of its address."""
            if any(name in request.headers for name in credentials):
                raise SourceError("credentials are never sent over plain http. Use https.")

        return httpx2.Client(
            base_url=url,
            headers=request_headers(entry.headers, entry.token),
            auth=self._auth,
            verify=self._tls or (trusting(revealed(entry.ca)) if entry.ca else True),
            event_hooks={"request": [refuse_credentials] if is_cleartext(url) else []},
            trust_env=urlsplit(url).scheme == "https",  # A proxy only tunnels https, but would read a plain request.
        )


def _explained(error: Exception) -> SourceError:
    for kind, message in _FAILURES.items():
        if any(isinstance(cause, kind) for cause in causes(error)):
            return SourceError(message)
    if isinstance(error, httpx2.TimeoutException):
        return OutOfTimeError()
    return SourceError(f"the request failed ({network_failure(error)}). Check its url, and that it is up.")
