"""A stretch of time, as people write it in `since` and `until`."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from roundsman.domain.values import now, parse_duration, shorten
from roundsman.errors import UserError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = datetime(3000, 1, 1, tzinfo=UTC)  # An index key has room for times up to the year 5138.
_DATE = r"\d{4}-\d\d-\d\d"
_TIME = rf"{_DATE}[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?"
_OFFSET = r"\d\d(:?\d\d)?"


class Period(NamedTuple):
    """From `since` up to, but not including, `until`. Either end may be open."""

    since: datetime | None = None
    until: datetime | None = None


ALL_TIME = Period()


def parse_period(since: str | None, until: str | None) -> Period:
    """Each is a time (in UTC unless it has an offset), a date (the whole day) or a duration before now."""
    at = now()
    start, end = _parse("since", since, at), _parse("until", until, at)
    if start and end and start >= end:
        raise UserError(f"`since` ({format_time(start)}) must be earlier than `until` ({format_time(end)}).")
    return Period(start, end)


def format_time(time: datetime) -> str:
    """In a form that `parse_period` reads, and that needs no `+` in a URL."""
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _parse(name: str, given: str | None, at: datetime) -> datetime | None:
    if not (text := (given or "").strip().upper()):
        return None
    with suppress(ValueError):
        return at - min(parse_duration("0" if text == "NOW" else text), at - _EPOCH)
    problem = f"`{name}` cannot be {shorten(given or '', 60)!r}"
    if re.fullmatch(f"{_TIME} {_OFFSET}", text):
        raise UserError(f"{problem}: its offset has no sign. In a URL, `+` means a space, so write it as %2B.")
    is_date = re.fullmatch(_DATE, text)
    if not (is_date or re.fullmatch(f"{_TIME}(Z|[+-]{_OFFSET})?", text)):
        raise UserError(
            f"{problem}. Write a duration before now (12h, 30d), a date (2027-01-31) or a time (2027-01-31T09:30:00Z)."
        )
    try:
        time = datetime.fromisoformat(text)
    except ValueError as error:
        raise UserError(f"{problem}: {error}.") from None
    time = min(max(time if time.tzinfo else time.replace(tzinfo=UTC), _EPOCH), _LATEST).astimezone(UTC)
    return time + timedelta(days=1) if is_date and name == "until" else time
