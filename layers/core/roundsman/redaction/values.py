"""What a value looks like, whatever its key."""

import re

from roundsman.startup import lazy_regex

# What an error says about a secret is often the very cause of the incident.
_STATE = lazy_regex(
    r"|null|none|nil|undefined|true|false|yes|no|not|on|off|ok|empty|missing|unset|set|present|absent|invalid|valid"
    r"|expired|required|optional|denied|failed|error|unknown|revoked|rotated|enabled|disabled|incorrect|mismatch|n/a"
    r"|timeout|unauthorized|forbidden|malformed|bearer|basic|string|str|not[ _-]\w+|\W|\*+|x{3,}|\.{3}|<[\w -]+>|%[sv]"
    r"|done|completed?|finished|started|skipped|issued|variable|environment|field|must|cannot|unable|could|is|\$\d\d?"
    r"|\[?(?:redacted|filtered|hidden|masked)\]?|\$\{[\w.:-]+\}?|\{\{.*|(?-i:\$[A-Z_]+)|arn:aws\S*",
    re.IGNORECASE,
)
_ERROR = lazy_regex(r"[A-Za-z.]*(?:Error|Exception)|E[A-Z_]{2,20}|[A-Z]+(?:_[A-Z]+)+|(?:[A-Z][a-z]{1,15}){3,}|x509")
_TECHNICAL = lazy_regex(
    r"-?\d{1,5}(?:\.\d+)?(?:[mnµu]?s|[mhd%])?"  # A count, a port or a duration.
    r"|v?\d+(?:\.\d+){1,3}(?:[-+:][\w.-]+)?|v\d+|(?:sha|git)-?[0-9a-f]{7,40}"  # A version or an address.
    r"|\d{4}-\d\d-\d\d[\dT:.+Z-]*"
    r"|[a-z][a-z0-9+]*://[^?#]*|[.~]{0,2}(?:/[a-z0-9_.-]+)+/?|[a-z][a-z_.-]*(?:/[a-z][a-z0-9_.-]*)+"
)
UUID = lazy_regex(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_WORD = lazy_regex(r"[A-Z]?[a-z]{3,}")
_VOWEL = lazy_regex(r"[aeiouy]", re.IGNORECASE)
_SYLLABLE = lazy_regex(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_SEGMENT = lazy_regex(r"[A-Za-z0-9+]{8,}")


def is_state(value: str) -> bool:
    """A word or a placeholder that stands where a secret would."""
    return bool(_STATE.fullmatch(value))


def is_error(value: str) -> bool:
    return bool(_ERROR.fullmatch(value))


def is_technical(value: str) -> bool:
    """A number, a version, a time, a path or a URL."""
    return bool(_TECHNICAL.fullmatch(value))


def word_share(value: str) -> float:
    """How much of it could be words: about 0.15 of random letters and digits, and nearly all of an identifier."""
    return sum(len(word) for word in _WORD.findall(value) if _VOWEL.search(word)) / len(value)


def is_generated(value: str) -> bool:
    """Whether a part of it keeps switching between digits and cases, as no name does."""
    return any(
        len(syllables := _SYLLABLE.findall(part)) >= max(4, len(part) / 5)
        and (word_share(part) < 0.6 or len(syllables) >= len(part) / 2.6)
        for part in _SEGMENT.findall(value)
    )


def could_be_password(value: str) -> bool:
    """One word with letters, and digits or symbols, that is nothing else that we know."""
    is_mixed = re.search(r"[A-Za-z]", value) and re.search(r"[\d!@#$%^&*]", value)
    return len(value) >= 6 and " " not in value and not is_technical(value) and bool(is_mixed or is_generated(value))
