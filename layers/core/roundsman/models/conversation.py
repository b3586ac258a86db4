"""A run's conversation, in provider-neutral types. It is append-only."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from roundsman.brief.parts import Suspect
from roundsman.domain.lines import ShownLine
from roundsman.domain.tool_spec import ToolSpec
from roundsman.domain.values import Value

CONCLUDE = "conclude"


class ToolCall(Value):
    id: str
    name: str
    arguments: dict[str, Any] | None
    """None where the model wrote something other than a JSON object."""


class ToolResult(Value):
    call_id: str
    name: str
    text: str
    failed: bool = False


class Usage(Value):
    input_tokens: int = 0
    """All input, cached or not."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})


class Prompt(Value):
    """What is sent for one model call: the results of the last reply's tool calls, then text."""

    results: tuple[ToolResult, ...] = ()
    text: str = ""
    lines: tuple[ShownLine, ...] = ()
    """The lines of evidence that this prompt shows for the first time."""


class Reply(Value):
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    stop: Literal["done", "cut_off", "malformed", "refused"] = "done"
    usage: Usage = Usage()
    cost_usd: float | None = 0.0
    """None where the model has no known price."""
    wire: str = ""
    """The provider's own message, to be sent back untouched: it may hold signed thinking."""


class Step(Value):
    prompt: Prompt
    reply: Reply


@dataclass(frozen=True)
class Request:
    model: str
    system: str
    tools: tuple[ToolSpec, ...]
    steps: tuple[Step, ...]
    prompt: Prompt
    max_tokens: int
    tool_choice: Literal["auto", "none", "conclude"] = "auto"
    """`conclude` forces that tool where the model allows it, and is `auto` elsewhere."""
    suspects: tuple[Suspect, ...] = ()
    """The brief's ranking, which the built-in analyst reads in place of its text."""
    entity: str | None = None
    """The entity that triggered the run. A scheduled run has none."""
    gaps: tuple[str, ...] = ()
    timeout_seconds: float = math.inf
    """For a call that should be given up sooner than any call must be."""


class ModelBusyError(Exception):
    """Throttled, overloaded or timed out. The state machine retries on this name."""

    def __init__(self, message: str, *, throttled: bool = False, timed_out: bool = False) -> None:
        super().__init__(message)
        self.throttled = throttled
        """The account hit a rate limit, so the model itself may be healthy."""
        self.timed_out = timed_out
        """The request arrived, and no reply came in time."""


class ModelFailedError(Exception):
    """The call cannot succeed until a person changes something, and the message says what."""
