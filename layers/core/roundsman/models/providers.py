"""pydantic-ai's model for each API, set up for caching, low effort and no retries. Each imports only its own SDK."""

from functools import lru_cache
from typing import Any

from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from roundsman.models.connection import CALL_SECONDS, CALLS_AT_ONCE, CONNECT_SECONDS, Endpoint
from roundsman.startup import loading

# Thinking is paid for out of max_tokens, and the brief has already done the searching.
_EFFORT: Any = "low"


@lru_cache(maxsize=32)
def connect(endpoint: Endpoint) -> tuple[Model[Any], ModelSettings]:
    """The model, which keeps its connections open between calls, and the settings that every call to it has."""
    connectors = {"converse": _converse, "messages": _messages, "chat": _chat, "responses": _responses}
    with loading():
        return connectors[endpoint.api](endpoint)


def _converse(endpoint: Endpoint) -> tuple[Model[Any], ModelSettings]:
    from pydantic_ai.models.bedrock import BedrockConverseModel, BedrockModelSettings
    from pydantic_ai.providers.bedrock import BedrockProvider

    model = BedrockConverseModel(endpoint.model_id, provider=BedrockProvider(bedrock_client=endpoint.bedrock))
    settings = BedrockModelSettings(cache=True)
    if endpoint.inference_profile:
        settings["bedrock_inference_profile"] = endpoint.inference_profile
    if model.profile.get("bedrock_supports_effort"):
        settings["bedrock_additional_model_requests_fields"] = {"output_config": {"effort": _EFFORT}}
    return model, settings


def _messages(endpoint: Endpoint) -> tuple[Model[Any], ModelSettings]:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(**_client_options(endpoint, "https://api.anthropic.com"))
    model = AnthropicModel(endpoint.model_id, provider=AnthropicProvider(anthropic_client=client))
    settings = AnthropicModelSettings(cache=True)
    if model.profile.get("anthropic_supports_effort"):
        settings["anthropic_effort"] = _EFFORT
    return model, settings


def _chat(endpoint: Endpoint) -> tuple[Model[Any], ModelSettings]:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile, openai_model_profile
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    client = _openai_client(endpoint)
    # OpenAI's reasoning models refuse `max_tokens`, wherever they are served. Ollama reads nothing else.
    if endpoint.base_url is None or openai_model_profile(endpoint.model_id).get("openai_supports_reasoning"):
        model = OpenAIChatModel(endpoint.model_id, provider=OpenAIProvider(openai_client=client))
        cannot_reason = model.profile.get("openai_chat_function_tools_require_reasoning_off")
        return model, ModelSettings(cache=True, thinking=False if cannot_reason else _EFFORT)
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False)
    provider = OpenAICompatibleProvider("openai", openai_client=client, profile=profile)
    return OpenAIChatModel(endpoint.model_id, provider=provider), ModelSettings()


def _responses(endpoint: Endpoint) -> tuple[Model[Any], ModelSettings]:
    from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIResponsesModel(endpoint.model_id, provider=OpenAIProvider(openai_client=_openai_client(endpoint)))
    # Unless told not to, OpenAI keeps each response, and these hold the user's logs.
    return model, OpenAIResponsesModelSettings(cache=True, thinking=_EFFORT, openai_store=False)


def _openai_client(endpoint: Endpoint) -> Any:
    from openai import AsyncOpenAI

    return AsyncOpenAI(**_client_options(endpoint, "https://api.openai.com/v1"))


def _client_options(endpoint: Endpoint, default_url: str) -> dict[str, Any]:
    import httpx2

    timeout = httpx2.Timeout(CALL_SECONDS, connect=CONNECT_SECONDS)
    return {
        "api_key": endpoint.key or "none",  # The SDK insists on a key, even for a server that wants none.
        "base_url": endpoint.base_url or default_url,
        "max_retries": 0,
        "timeout": timeout,
        "http_client": httpx2.AsyncClient(timeout=timeout, limits=httpx2.Limits(max_connections=CALLS_AT_ONCE)),
    }
