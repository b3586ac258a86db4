"""Request and response types that many routes share."""

from typing import Annotated, Generic, TypeVar

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import ConfigDict

from roundsman.domain.values import Value
from roundsman.runs.records import MAX_PAGE

DEFAULT_PAGE = 50

Item = TypeVar("Item")
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Time = Annotated[
    str | None,
    Query(description="An ISO 8601 time, a date (the whole day, in UTC), or a duration before now, such as 30d."),
]


class Body(Value):
    """An unknown key is an error, so that a typo is not silently ignored."""

    model_config = ConfigDict(extra="forbid")


class Page(Value, Generic[Item]):
    items: list[Item]
    next: str | None = None
    """The `cursor` of the page after this one. A page may be short, or even empty, and still have one."""
