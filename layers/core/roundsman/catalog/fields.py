"""What each kind of value in the catalog may be. A refusal gives the remedy, and never repeats the value."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, ValidationError, ValidationInfo

from roundsman.catalog import connections
from roundsman.catalog.addresses import check_address, check_source_address, holds_credentials
from roundsman.catalog.problems import quotable
from roundsman.domain.events import in_utc
from roundsman.domain.values import parse_duration
from roundsman.secrets import Secret

NEW_INPUT = "new input"
"""The validation context of a value that is being written. One that is already stored must always load."""

_AS_A_SECRET = "write {secret: NAME}, and keep the value in the SSM parameter, or locally the variable, of that name"


def matching(pattern: str, remedy: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text.strip()):
            raise ValueError(remedy)
        return text.strip()

    return AfterValidator(check)


def line(limit: int) -> AfterValidator:
    return matching(rf"[^\x00-\x1f\x7f-\x9f\u2028\u2029]{{1,{limit}}}", f"write one line of 1 to {limit} characters")


def prose(limit: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(text) > limit:
            raise ValueError(f"shorten this from {len(text):,} characters to {limit:,} at most")
        return re.sub(r"\r\n?", "\n", text)  # Browsers send a text area's lines with CRLF.

    return AfterValidator(check)


def between(low: int, high: int) -> AfterValidator:
    def check(number: float) -> float:
        if not low <= number <= high:
            raise ValueError(f"use a number from {low:,} to {high:,}")
        return number

    return AfterValidator(check)


def lasting(shortest: str, longest: str) -> AfterValidator:
    def check(duration: object) -> object:
        if not parse_duration(shortest) <= parse_duration(duration) <= parse_duration(longest):
            raise ValueError(f"use a duration from {shortest} to {longest}")
        return duration

    return AfterValidator(check)


def _listed(value: object) -> object:
    """One item may stand for a list of one. With a comma it might be several, so it is left to be refused."""
    return [value] if isinstance(value, str) and "," not in value else value


def _not_empty(globs: tuple[str, ...]) -> tuple[str, ...]:
    if not globs:
        raise ValueError("an empty list could mean everything or nothing. List some globs, or leave this out")
    return globs


def _verdict_word(text: str) -> str:
    word = text.strip().lower()
    if word == "no_op":
        raise ValueError("leave no_op out: it is an outcome that every agent has, not a verdict")
    if not word.replace("-", "").isalnum() or len(word) > 64:
        raise ValueError("write one word of letters, digits and dashes, 64 at most, such as needs-rollback")
    return word


def _cron(text: str) -> str:
    fields = text.split()
    if len(fields) != 5 or "?" in text or len(text) > 500:
        raise ValueError(
            'write five fields (minute, hour, day, month, weekday), such as "0 9 * * MON-FRI". '
            "From an EventBridge expression, drop cron() and the year, write * for ?, and name the weekdays"
        )
    try:
        next(CronSim(text, datetime(2000, 1, 1, tzinfo=UTC)))
    except CronSimError as error:
        raise ValueError(f'{error}. Write minute, hour, day, month and weekday, such as "0 9 * * MON-FRI"') from None
    except StopIteration:
        raise ValueError("this is never due. Check its day, month and weekday") from None
    return " ".join(fields)


def _instant(value: object) -> datetime:
    try:
        time = datetime.fromisoformat(str(value).strip())
    except ValueError:
        time = None
    if not (time and time.tzinfo):
        raise ValueError(
            "write a date and time with its offset from UTC, such as 2027-03-01T06:00:00Z or 2027-03-01 07:00+01:00"
        )
    try:
        return in_utc(time)
    except ValueError:
        raise ValueError(
            f"the year {time.year} is out of range. Use one from now to 2199, or a trigger's exclude for no end"
        ) from None


def _timezone(name: str) -> str:
    try:
        return ZoneInfo(name.strip()).key
    except (KeyError, ValueError, OSError):
        raise ValueError("use an IANA time zone, such as Europe/Berlin or UTC") from None


def _reference(value: object) -> Secret:
    try:
        return Secret.model_validate(value)
    except ValidationError:
        if isinstance(value, dict):
            raise ValueError("write {secret: NAME}, with a NAME of letters, digits and underscores") from None
        raise ValueError(f"a secret is never written in the catalog: {_AS_A_SECRET}") from None


def _not_a_credential(value: object, info: ValidationInfo) -> object:
    if info.context == NEW_INPUT and isinstance(value, Secret) and connections.is_token(value.secret):
        raise ValueError(f"this looks like the secret itself, not its name: {_AS_A_SECRET}")
    return value


def _address(value: object, check: Callable[[str], str] = check_address) -> str | Secret:
    if not isinstance(value, str):
        return _reference(value)
    url = check(value.strip())
    if holds_credentials(url):
        raise ValueError(f"this address seems to hold a credential. Move that to token, or {_AS_A_SECRET}")
    return url


def _header_value(value: object) -> str | Secret:
    if isinstance(value, dict | Secret):
        return _reference(value)
    return connections.check_header_value(value.strip() if isinstance(value, str) else "")


def _headers(headers: dict[str, str | Secret]) -> dict[str, str | Secret]:
    if len(headers) > connections.MAX_HEADERS:
        raise ValueError(f"keep {connections.MAX_HEADERS} headers at most")
    if len({name.lower() for name in headers}) < len(headers):
        raise ValueError("a header is given twice, and letter case does not matter. Keep one")
    for name, value in headers.items():
        if isinstance(value, str) and connections.is_credential(name, value):
            raise ValueError(f"the header {quotable(name)} seems to hold a credential: {_AS_A_SECRET}")
    return headers


def _certificate(value: object) -> str | Secret:
    if not isinstance(value, str):
        return _reference(value)
    pem = "".join(f"{row.strip()}\n" for row in value.strip().splitlines())
    connections.trusting(pem)
    return pem


# These names go into URLs, storage keys and tool names as they are.
Name = Annotated[
    str,
    matching(
        r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}",
        "write a name of up to 64 letters, digits, dots, dashes and underscores that starts with a letter or digit",
    ),
]
Names = Annotated[tuple[Name, ...], BeforeValidator(_listed)]
Lines = Annotated[tuple[Annotated[str, line(512)], ...], BeforeValidator(_listed)]
Globs = Annotated[Lines, AfterValidator(_not_empty)]
VerdictWord = Annotated[str, AfterValidator(_verdict_word)]
Cron = Annotated[str, AfterValidator(_cron)]
Instant = Annotated[datetime, BeforeValidator(_instant)]
Timezone = Annotated[str, AfterValidator(_timezone)]


def _readable_by_the_api(reference: Secret) -> Secret:
    """The API's function, which anyone can call, may read only the secrets with this prefix."""
    if not reference.secret.startswith("SLACK_SIGNING_SECRET"):
        raise ValueError("name this secret SLACK_SIGNING_SECRET, or start its name with that")
    return reference


_NAMED = AfterValidator(_not_a_credential)
Reference = Annotated[Secret, BeforeValidator(_reference), _NAMED]
Address = Annotated[str | Secret, BeforeValidator(_address), _NAMED]
SourceAddress = Annotated[str | Secret, BeforeValidator(lambda value: _address(value, check_source_address)), _NAMED]
_HeaderName = Annotated[str, AfterValidator(connections.check_header_name)]
Headers = Annotated[
    dict[_HeaderName, Annotated[str | Secret, BeforeValidator(_header_value), _NAMED]], AfterValidator(_headers)
]
Certificate = Annotated[str | Secret, BeforeValidator(_certificate), _NAMED]
SlackSigningSecret = Annotated[Reference, AfterValidator(_readable_by_the_api)]
SlackChannel = Annotated[
    str, matching(r"#?[\w-]{1,80}", 'write a channel id such as C0123456789, or a name such as "#ops"')
]
Email = Annotated[str, matching(r"[!-?A-~]{1,64}@[A-Za-z0-9.-]{1,255}", "write an address such as oncall@example.com")]
EksCluster = Annotated[
    str,
    matching(
        r"(arn:aws[a-z-]*:eks:[a-z0-9-]+:[0-9]{12}:cluster/)?[0-9A-Za-z][A-Za-z0-9_-]{0,99}",
        "write an EKS cluster's name or ARN",
    ),
]
TopicArn = Annotated[
    str,
    matching(
        r"arn:aws[a-z-]*:sns:[a-z0-9-]+:[0-9]{12}:[A-Za-z0-9_-]{1,256}",
        "write the ARN of a standard topic, such as arn:aws:sns:us-east-1:123456789012:on-call",
    ),
]
