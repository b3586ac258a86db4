"""Why a request got no answer, in words. An error's own text is never used, since it may quote an address or a key."""

import socket
import ssl
from collections.abc import Iterator

# Every HTTP library raises its own errors from one of these. The first that matches is given.
_REASONS: dict[type[BaseException] | tuple[type[BaseException], ...], str] = {
    ssl.SSLCertVerificationError: "the certificate is not trusted",
    ssl.SSLError: "the TLS handshake failed",
    (socket.gaierror, UnicodeEncodeError): "the host's name is unknown",
    ConnectionRefusedError: "the connection was refused",
    TimeoutError: "it timed out",
    ConnectionError: "the connection was closed",
    OSError: "the host could not be reached",
}


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and each that led to it."""
    while error:
        yield error
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__


def network_failure(error: BaseException) -> str:
    found = (reason for kind, reason in _REASONS.items() if any(isinstance(each, kind) for each in causes(error)))
    return next(found, "the reply was missing or malformed")
