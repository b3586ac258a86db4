"""One request to a language model, through pydantic-ai's direct API."""

import asyncio
import threading
from functools import cache, partial
from typing import Any

from anyio.to_thread import current_default_thread_limiter
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ModelFeatureUnsupportedError, ModelHTTPError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings, ToolChoice
from pydantic_ai.tools import ToolDefinition

from roundsman.domain.tool_spec import ToolSpec
from roundsman.models.connection import CALL_SECONDS, CALLS_AT_ONCE, Endpoint
from roundsman.models.conversation import CONCLUDE, Reply, Request
from roundsman.models.failures import explain, is_malformed_tool_call
from roundsman.models.history import messages_of, without_thinking
from roundsman.models.providers import connect
from roundsman.models.replies import reply_of

_setting_up = threading.Lock()


def call(request: Request, endpoint: Endpoint) -> Reply:
    try:
        with _setting_up:
            loop, (model, settings) = _loop(), connect(endpoint)
        settings = settings | ModelSettings(
            max_tokens=request.max_tokens,
            request_timeout=min(request.timeout_seconds, CALL_SECONDS),
            tool_choice=_tool_choice(request, endpoint),
        )
        response = asyncio.run_coroutine_threadsafe(_send(request, model, settings), loop).result()
        return reply_of(response, request.steps)
    except Exception as error:
        if is_malformed_tool_call(error):  # The model is up, and the same request would only get the same answer.
            return Reply(stop="malformed")
        # Not chained: the SDK error's traceback would put the provider's message in the log unredacted.
        raise explain(error, request.model, endpoint) from None


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """A connection belongs to the loop that opened it, so all threads share one loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model-calls", daemon=True).start()
    return loop


async def _send(request: Request, model: Model[Any], settings: ModelSettings) -> ModelResponse:
    current_default_thread_limiter().total_tokens = CALLS_AT_ONCE  # Bedrock is called in threads, by default 40.
    messages = messages_of(request)
    try:
        return await _send_forcing_if_allowed(request, model, settings, messages)
    except ModelHTTPError as error:
        # An upgrade in mid-run can change how the same steps are sent. Retry without thinking blocks.
        if "bound to a different conversation" not in str(error):
            raise
        return await _send_forcing_if_allowed(request, model, settings, without_thinking(messages))


async def _send_forcing_if_allowed(
    request: Request, model: Model[Any], settings: ModelSettings, messages: list[ModelMessage]
) -> ModelResponse:
    parameters = ModelRequestParameters(function_tools=list(map(_definition, request.tools)))
    send = partial(model_request, model, messages, model_request_parameters=parameters, instrument=False)
    try:
        return await send(model_settings=settings)
    except ModelFeatureUnsupportedError as error:
        if error.feature != "tool_choice":
            raise
        return await send(model_settings=settings | ModelSettings(tool_choice="auto"))


def _definition(tool: ToolSpec) -> ToolDefinition:
    # A strict schema would have every optional argument required, and takes the provider long to compile.
    return ToolDefinition(
        name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
    )


def _tool_choice(request: Request, endpoint: Endpoint) -> ToolChoice:
    if request.tool_choice == "conclude":
        return [CONCLUDE]
    # Converse has no `none`. Before the first tool call pydantic-ai stands in for it by leaving the tools out,
    # and Claude then refuses its own earlier thinking: "The block is bound to a different conversation".
    if endpoint.api == "converse" and not any(step.reply.calls for step in request.steps):
        return "auto"
    return request.tool_choice
