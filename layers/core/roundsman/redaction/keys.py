"""What a key's name says about its value."""

import re
from enum import Enum, auto
from functools import lru_cache

from roundsman.startup import lazy_regex


class Kind(Enum):
    PASSWORD = auto()
    """Chosen by a person, so it can look like anything."""
    TOKEN = auto()
    """A secret, unless it is plainly something else."""
    MAYBE = auto()
    """Also names other things, as `auth` does, so the value must look generated."""
    AUTHORIZATION = auto()
    COOKIE = auto()


# By the end of a word, so that `PGPASSWORD` and `JSESSIONID` count.
_KINDS = {
    Kind.PASSWORD: r".*(?:password|passwd|passphrase|passcode|pwd)|(?:bind|root)?pw|psw|cv[vc]|masterauth|mnemonic"
    r"|(?:db|require|store|key|user|admin|root|smtp|ssh)?pass"
    r"|.*(?:passwort|kennwort|wachtwoord|motdepasse|contrasena)|senha",
    Kind.TOKEN: r".*(?:secret|token|(?:api|access|secret|private|auth|app)key|sessionid|sessid)|psk|otp|totp",
    Kind.MAYBE: r".*(?:credentials?|signature|tokens|secrets|passwords|keys?)|o?auth|creds|sig|session|sid|jwt|hmac"
    r"|salt|pepper|bearer|csrf|xsrf|pat|pin|authentication|assertion",
    Kind.AUTHORIZATION: r"authorization",
    Kind.COOKIE: r"cookies?",
}
STEMS = (
    *(
        "pass",
        "pw",
        "psw",
        "psk",
        "cvv",
        "cvc",
        "secret",
        "token",
        "key",
        "sess",
        "otp",
        "credential",
        "creds",
        "sig",
        "auth",
        "sid",
    ),
    *("jwt", "hmac", "salt", "pepper", "bearer", "csrf", "xsrf", "_pat", "pin", "cookie", "mnemonic", "assertion"),
    *("kennwort", "wachtwoord", "contrasena", "senha"),
)
"""Every key that has a kind holds one of these."""

_SECRET_KEY_OF = lazy_regex(
    r"api|access|secret|private|signing|encryption|account|licen[sc]e|master|app|application|subscription|consumer"
    r"|client|jwt|hmac|auth|shared|session|integration|admin|service|webhook|tls|ssh|aes"
)
_PLAIN_KEY_OF = lazy_regex(
    r"partition|sort|primary|foreign|cache|idempotency|public|pub|object|s3|bucket|dup|duplicate|hash|range|group|dedup"
    r"|kms|lock|shard|row|message|record|parameter|tag|label|topology|issue|project|evaluated|start|such|unique|file"
)
_PLAIN_TOKEN_OF = lazy_regex(
    r"next|page|continuation|pagination|idempotency|sequence|forward|backward|cancellation|lock"
)
_STILL_THE_SECRET = lazy_regex(
    r"value|string|binary|data|text|plain|plaintext|raw|base|b|hex|hash|digest|confirm|confirmation|repeat|again|new|old"
    r"|current|previous|header|prod|production|staging|dev|test|live|primary|secondary|admin|ro|rw|v|\d+"
)
_ABOUT_THE_SECRET = lazy_regex(
    r"ids?|names?|arn|ref|file|path|dir|url|uri|endpoint|host|type|count|length|size|policy|version|method|mode|service"
    r"|provider|expires|expiry|expiration|ttl|at|ms|error|status|prefix|fingerprint|algorithm|user|username|java|py|go"
)
_WORDS = lazy_regex(r"s3|S3|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


@lru_cache(maxsize=4096)
def kind_of(key: str) -> Kind | None:
    words = ["", *(word.lower() for word in _WORDS.findall(key))]
    for position in range(len(words) - 1, 0, -1):
        before, word, after = words[position - 1], words[position], words[position + 1 :]
        kind = next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, word)), None)
        if kind is None:
            continue
        if (word, after) == ("session", ["id"]):
            return Kind.MAYBE
        if any(map(_ABOUT_THE_SECRET.fullmatch, after)) or (word == "token" and _PLAIN_TOKEN_OF.fullmatch(before)):
            return None
        if words[position - 2 : position + 1] == ["client", "request", "token"]:  # AWS's idempotency token.
            return None
        if word == "key" and _PLAIN_KEY_OF.fullmatch(before):
            return None
        if not all(map(_STILL_THE_SECRET.fullmatch, after)):
            return Kind.MAYBE
        is_variable = before and key.isupper()
        return Kind.TOKEN if word == "key" and (is_variable or _SECRET_KEY_OF.fullmatch(before)) else kind
    return None
