"""One session with an MCP server, bounded in time and in bytes whatever the server does."""

import logging
import re
import ssl
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import cache
from typing import Any, TypeVar
from urllib.parse import unquote

import anyio
import httpx2
from botocore.exceptions import BotoCoreError, ClientError
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from roundsman.catalog.connections import request_headers, revealed
from roundsman.catalog.schema import McpServer
from roundsman.domain.network_errors import network_failure
from roundsman.domain.values import format_duration, shorten
from roundsman.errors import UserError
from roundsman.redaction.text import redact
from roundsman.secrets import Secret
from roundsman.tools.tool import ToolError

MAX_BYTES = 4_000_000
"""All that a server may send in one session. A reply can only be parsed whole, so past this none of it is read."""

_ERROR_CHARACTERS = 1_000
_SHORTEST_KEY = 12  # A shorter part of a secret address is a word, like `mcp` or `incidents`, that results may use.

T = TypeVar("T")

# These log addresses, headers and what servers send. `client` is the SDK's name for its session's logger.
for _name in ("mcp", "client", "httpx2", "httpcore2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class Session:
    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._secrets: list[str] = []
        self._received = 0
        self._status = 200
        self._failure: str | None = None
        try:
            self._url = revealed(server.url)
            self._headers = request_headers(server.headers, server.token)
        except (UserError, ValueError, BotoCoreError, ClientError) as error:
            raise self.error(f"needs a secret that could not be read: {error}") from None
        # Without its scheme, as in `Basic …`, since a server may echo the credential alone.
        hidden = (value for name, value in self._headers.items() if not isinstance(server.headers.get(name), str))
        self._secrets = [self._url, *(value.split(maxsplit=1)[-1] for value in hidden)]
        if isinstance(server.url, Secret):
            parts = re.findall(r"[^/?&=#:@]+", self._url)
            self._secrets += [form for part in parts if len(part) >= _SHORTEST_KEY for form in (part, unquote(part))]

    def run(self, work: Callable[[Client], Awaitable[T]]) -> T:
        """Connect, do `work` and disconnect, all within the server's timeout."""
        done: list[T] = []
        # A thread, because a DNS lookup and the SDK's shutdown cannot be cancelled, only abandoned.
        thread = threading.Thread(target=anyio.run, args=(self._connect_and_run, work, done), daemon=True)
        thread.start()
        thread.join(self._server.timeout.total_seconds())
        if done:
            return done[0]
        raise self.error(self._failure or f"did not answer within {format_duration(self._server.timeout)}.")

    def error(self, what_happened: str) -> ToolError:
        cause = redact(self.scrubbed(what_happened))
        return ToolError(shorten(f"The MCP server {self._server.name} {cause}", _ERROR_CHARACTERS))

    def scrubbed(self, value: Any) -> Any:
        """`value`, which is JSON, without the secrets that a server may echo."""
        if isinstance(value, dict):
            return {self.scrubbed(key): self.scrubbed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.scrubbed(item) for item in value]
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, "[secret]")
        return value

    async def _connect_and_run(self, work: Callable[[Client], Awaitable[T]], done: list[T]) -> None:
        headers = {"Accept-Encoding": "identity"} | self._headers
        with anyio.move_on_after(self._server.timeout.total_seconds()) as self._scope:
            try:
                http = httpx2.AsyncClient(
                    headers=headers, verify=_tls(), timeout=None, event_hooks={"response": [self._watch]}
                )
                transport = streamable_http_client(self._url, http_client=http, max_sse_event_size=None)
                # Validating a result would list all the tools again, needlessly: only its text is used.
                async with http, Client(transport, cache=None, validate_tool_results=False) as client:
                    done.append(await work(client))
            except Exception as error:
                self._failure = self._failure or self._explain(error)

    async def _watch(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._status = response.status_code
        if response.headers.get("Content-Encoding", "identity") != "identity":  # It could unpack to any size.
            self._abort("sent a compressed reply, though asked not to.")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Metered(response.stream, self._count)

    def _count(self, size: int) -> None:
        self._received += size
        if self._received > MAX_BYTES:
            self._abort(f"sent more than {MAX_BYTES // 1_000_000} MB, so none of it was read. Ask for less.")

    def _abort(self, failure: str) -> None:
        """Cancels the session, since the SDK responds to a stream error by reconnecting."""
        self._failure = failure
        self._scope.cancel()
        raise httpx2.ReadError(failure)

    def _explain(self, error: BaseException) -> str:
        """The HTTP client's message is left out: it may quote the address or a header."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._status in (401, 403):
            return f"refused access (HTTP {self._status}). Check its token."
        if self._status == 404 or 300 <= self._status < 400:
            return f"answered HTTP {self._status}. Check its url."
        if isinstance(error, MCPError) and error.__cause__ is None:
            status = f" (HTTP {self._status})" if self._status >= 400 else ""
            return f"answered with an error{status}: {error}"
        return f"could not be reached or understood ({network_failure(error)}). Check that it is up."


class _Metered(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, count: Callable[[int], None]) -> None:
        self._stream = stream
        self._count = count

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._count(len(chunk))
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


@cache
def _tls() -> ssl.SSLContext:
    """Loading the certificates takes longer than the rest of a call."""
    return httpx2.create_ssl_context()
