"""What the evidence tools take. One model gives both a tool's schema and the errors that go back to its caller."""

from collections.abc import Callable
from datetime import timedelta
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, ValidationError

from roundsman.domain.lines import EvidenceText
from roundsman.domain.tool_spec import ToolSpec
from roundsman.domain.values import Duration, Value, format_duration, shorten
from roundsman.tools.tool import Tool, ToolError

LONGEST_WINDOW = timedelta(days=7)
_SHORTEST_WINDOW = timedelta(minutes=1)


def _within_reach(window: timedelta) -> timedelta:
    if not _SHORTEST_WINDOW <= window <= LONGEST_WINDOW:
        raise ValueError(f"give from {format_duration(_SHORTEST_WINDOW)} to {format_duration(LONGEST_WINDOW)}")
    return window


_Text = Annotated[str, Field(max_length=512)]


class _Arguments(Value):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)


class Target(_Arguments):
    entity: _Text = ""
    window: Annotated[Duration, AfterValidator(_within_reach)] | None = None


class Timeline(Target):
    entity: Annotated[_Text, Field(min_length=1)]


class Metrics(Timeline):
    name: _Text = ""


class Search(Target):
    text: _Text = ""
    context: Annotated[int, Field(ge=0, le=10)] = 0


class Find(_Arguments):
    text: Annotated[_Text, Field(min_length=2)]


class Describe(_Arguments):
    entity: Annotated[_Text, Field(min_length=1)]


class PromQL(_Arguments):
    query: Annotated[str, Field(min_length=1, max_length=2000)]
    source: _Text = ""
    window: Annotated[Duration, AfterValidator(_within_reach)] | None = None


class Runbook(_Arguments):
    name: _Text


_Given = TypeVar("_Given", bound=_Arguments)


def read_only_tool(name: str, description: str, takes: type[_Given], read: Callable[[_Given], EvidenceText]) -> Tool:
    def run(written: dict[str, Any]) -> EvidenceText:
        try:
            # Models write null or "" for an argument that they mean to leave out.
            given = takes.model_validate({key: value for key, value in written.items() if value not in (None, "")})
        except ValidationError as error:
            problems = (f"`{shorten(str(each['loc'][0]), 40)}`: {each['msg']}." for each in error.errors()[:5])
            raise ToolError(f"{' '.join(problems)} `{name}` takes: {', '.join(takes.model_fields)}.") from None
        return read(given)

    return Tool(ToolSpec(name=name, description=description, parameters=_schema(takes)), read_only=True, run=run)


@cache
def _schema(takes: type[_Arguments]) -> dict[str, Any]:
    """Names and types alone. pydantic's own schema has titles, unions and bounds, which cost tokens in every call."""
    fields = takes.model_fields
    properties = {name: {"type": "integer" if field.annotation is int else "string"} for name, field in fields.items()}
    required = [name for name, field in fields.items() if field.is_required()]
    return {"type": "object", "properties": properties, **({"required": required} if required else {})}
