"""Two ways to keep work out of a function's cold start."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, AnyStr, cast


@contextmanager
def loading() -> Iterator[None]:
    """For making what lasts as long as the process, such as modules and clients, in which there is no garbage to find.

    Looking for some takes a twelfth of a cold start.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Together, these two move every object to the oldest generation without visiting it.
        gc.unfreeze()
        gc.enable()


def lazy_regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """As `re.compile`, but on first use: most invocations need few of the rules for logs and secrets."""
    return cast("re.Pattern[AnyStr]", _LazyRegex(pattern, flags))


class _LazyRegex:
    def __init__(self, pattern: Any, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = vars(self)[name] = getattr(re.compile(*self._source), name)
        return value
