"""Formatting of numbers and times for pages."""

from datetime import UTC, datetime, timedelta

from markupsafe import Markup

from roundsman.domain.values import now

_TIME_FORMATS = {
    "minute": "%H:%M",
    "clock": "%H:%M:%S",
    "stamp": "%b %d, %H:%M:%S",
    "day_minute": "%b %d, %H:%M",
    "dated": "%b %d, %Y, %H:%M:%S UTC",
    "full": "%b %d, %H:%M UTC",
    "day": "%b %d, %Y",
}
# Past this age, a form gives way to one that says more: first the day, and then the year.
_LONGER_FORMS = {
    "minute": (timedelta(hours=6), "day_minute"),
    "clock": (timedelta(hours=6), "stamp"),
    "age": (timedelta(days=7), "day"),
    "stamp": (timedelta(days=180), "dated"),
    "full": (timedelta(days=180), "dated"),
}
_AGES = ((timedelta(days=1), "d"), (timedelta(hours=1), "h"), (timedelta(minutes=1), "min"))
_MAGNITUDES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))


def time_element(time: datetime, form: str = "full") -> Markup:
    """In UTC, which the script turns into the reader's zone. `form` is `age`, or one of `_TIME_FORMATS`."""
    time = time.astimezone(UTC)
    while form in _LONGER_FORMS and abs(now() - time) > _LONGER_FORMS[form][0]:
        form = _LONGER_FORMS[form][1]
    text = _age(now() - time) if form == "age" else time.strftime(_TIME_FORMATS[form])
    element = Markup('<time datetime="{}" title="{}" data-form="{}">{}</time>')
    return element.format(f"{time:%Y-%m-%dT%H:%M:%SZ}", f"{time:%Y-%m-%d %H:%M:%S} UTC", form, text)


def elapsed(milliseconds: int | None) -> str:
    if milliseconds is None:
        return "\N{EN DASH}"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{milliseconds / 1000:.1f} s"


def compact_number(number: float, beside: float | None = None) -> str:
    """To three significant digits, or to five or more if it would otherwise read the same as the number `beside` it."""
    digits = 3
    if beside is not None and f"{number:.3g}" == f"{beside:.3g}":
        digits = next((more for more in range(5, 9) if f"{number:.{more}g}" != f"{beside:.{more}g}"), digits)
    size, unit = next((magnitude for magnitude in _MAGNITUDES if abs(number) >= magnitude[0]), (1, ""))
    return f"{float(f'{number / size:.{digits}g}'):.12g}{unit}"


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _age(age: timedelta) -> str:
    return next((f"{age // unit} {name} ago" for unit, name in _AGES if age >= unit), "just now")
