"""The headers and certificates that a source or an MCP server is called with. No message here repeats a value."""

import re
import ssl
from collections.abc import Mapping

from roundsman.secrets import Secret

MAX_HEADERS = 20

_SHORTEST_RANDOM_PART = 12  # A shorter mix of letters and digits may be an abbreviation, such as K8SEU1.
_CAMEL_CASE = re.compile(r"[a-z]*(_?[A-Z][a-z]{2,}|K8s)+_?V?\d{0,4}")
# Random letters of one case look like words, but no name is this long with two numbers inside it.
_LONG_MIX = re.compile(r"(?=.{24})(\D*\d+(?=\D)){2}.*")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_VALUE = re.compile(r"[!-~]([ -~]{0,16382}[!-~])?")
_SET_BY_THE_CLIENT = {"accept-encoding", "connection", "content-length", "content-type", "transfer-encoding", "upgrade"}
_CREDENTIAL_NAME = re.compile(r"key|token|secret|passw|pwd|auth|signature|credential|cookie|jwt", re.IGNORECASE)
# A UUID is not among these, because tenants are often named by one.
_CREDENTIAL_VALUE = re.compile(r"^(bearer|basic|token|apikey) |[a-z0-9]{24}", re.IGNORECASE)


def check_header_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError("write a header's name in letters, digits and dashes, such as X-Scope-OrgID")
    if name.lower() in _SET_BY_THE_CLIENT:
        raise ValueError("this header is set for each request. Remove it")
    return name


def check_header_value(value: str) -> str:
    if not _VALUE.fullmatch(value):
        raise ValueError("a header's value or a token must be one line of ASCII text, and not empty")
    return value


def is_credential(name: str, value: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name) or _CREDENTIAL_VALUE.search(value))


def is_token(name: str) -> bool:
    """Whether what was given as a secret's name looks issued or random, and so is probably its value."""
    # Kept out of the cold start of functions that only load the catalog.
    from roundsman.redaction.unlabelled import tokens
    from roundsman.redaction.values import is_generated

    if any(tokens(name)):
        return True
    if _CAMEL_CASE.fullmatch(name):
        return False
    # An underscore separates the words of a name in one letter case. Among mixed cases it may be part of a random key.
    parts = name.split("_") if name.isupper() or name.islower() else [*name.split("_"), name.replace("_", "")]
    return any(
        len(part) >= _SHORTEST_RANDOM_PART and (is_generated(part) or bool(_LONG_MIX.fullmatch(part))) for part in parts
    )


def revealed(value: str | Secret) -> str:
    return value.reveal() if isinstance(value, Secret) else value


def request_headers(headers: Mapping[str, str | Secret], token: Secret | None) -> dict[str, str]:
    """With their secrets read. Raises ValueError for one that no header can hold, before a client quotes it."""
    found = {name: check_header_value(revealed(value)) for name, value in headers.items()}
    return found | ({"Authorization": f"Bearer {check_header_value(token.reveal())}"} if token else {})


def trusting(pem: str) -> ssl.SSLContext:
    """A context that trusts these authorities alone. Raises ValueError with the remedy."""
    if "PRIVATE KEY" in pem:
        raise ValueError("the CA holds a private key. Give only the authority's certificate")
    # Not `create_default_context`: from Python 3.13 it is strict, and refuses older clusters' certificates with
    # "Missing Authority Key Identifier". This one too checks the chain and the host's name.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        context.load_verify_locations(cadata=pem.encode("ascii", "ignore").decode())
    except (ssl.SSLError, ValueError):
        raise ValueError(
            "the CA is not a PEM certificate. Give its text, from -----BEGIN CERTIFICATE----- on, and not a file's "
            "name. Decode a kubeconfig's certificate-authority-data with base64 -d"
        ) from None
    return context
