"""Resolves a model name to its API, endpoint and credentials."""

import os
import re
import time
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError

from roundsman import aws
from roundsman.domain.model_names import check_model_name
from roundsman.errors import UserError
from roundsman.secrets import MissingSecretError, Secret

CALL_SECONDS = 200
"""A round's Lambda has 300 s, and its tools need up to 60 s after the reply."""
CONNECT_SECONDS = 5
CALLS_AT_ONCE = 1000
"""A Lambda makes one call, but the local stack makes every run's call from one process."""

_KEY_CACHE_SECONDS = 300  # Spares SSM a request each round, and still picks up a rotated key soon.
_BEDROCK = Config(
    connect_timeout=CONNECT_SECONDS,
    read_timeout=CALL_SECONDS,
    retries={"mode": "standard", "total_max_attempts": 1},
    max_pool_connections=CALLS_AT_ONCE,
    tcp_keepalive=True,
    parameter_validation=False,  # It would walk the whole conversation once more on every call.
)


@dataclass(frozen=True)
class Endpoint:
    api: Literal["converse", "messages", "chat", "responses"]
    model_id: str
    base_url: str | None = None
    key_name: str | None = None
    key: str | None = field(default=None, repr=False)
    bedrock: Any = None
    inference_profile: str | None = None
    """The application inference profile through which Bedrock is to call `model_id`."""


def endpoint_of(model: str) -> Endpoint:
    try:
        provider, _, model_id = check_model_name(model).partition(":")
    except ValueError as error:
        raise UserError(str(error)) from None

    if provider == "bedrock":
        return Endpoint("converse", model_id, bedrock=_bedrock_client(model))
    if provider == "anthropic":
        key = _key("ANTHROPIC_API_KEY", required=True)
        return Endpoint("messages", model_id, _base_url("ANTHROPIC_BASE_URL"), "ANTHROPIC_API_KEY", key)

    base_url = _base_url("OPENAI_BASE_URL")
    # OpenAI's own models can use tools while reasoning only through the Responses API, which few other servers have.
    chat = provider == "openai-chat" or (provider == "openai" and base_url is not None)
    key = _key("OPENAI_API_KEY", required=base_url is None)
    return Endpoint("chat" if chat else "responses", model_id, base_url, "OPENAI_API_KEY", key)


def is_self_hosted(model: str) -> bool:
    """Whether a server of the user's choosing serves it, which may be far slower than a provider's own."""
    provider = model.partition(":")[0].partition("-")[0]
    return provider in ("anthropic", "openai") and bool(os.environ.get(f"{provider.upper()}_BASE_URL", "").strip())


def check_aws_credentials(model: str) -> None:
    try:
        found = os.environ.get("AWS_BEARER_TOKEN_BEDROCK") or boto3.Session().get_credentials()
    except BotoCoreError as error:
        raise UserError(f"{model} needs AWS credentials: {error}. Check your AWS profile.") from None
    if not found:
        raise UserError(
            f"{model} needs AWS credentials, and none were found. "
            "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )


def forget_keys() -> None:
    _cached_secret.cache_clear()


def _bedrock_client(model: str) -> Any:
    try:
        return aws.client("bedrock-runtime", _BEDROCK)
    except BotoCoreError as error:
        raise UserError(f"{model} cannot be reached: {error} Check AWS_PROFILE and AWS_DEFAULT_REGION.") from None


def _base_url(variable: str) -> str | None:
    url = os.environ.get(variable, "").strip()
    if url and not re.fullmatch(r"https?://[^\s/]\S*", url):
        raise UserError(f"{variable} is not a URL. Write it in full, starting with http:// or https://.")
    return url or None


def _key(name: str, *, required: bool) -> str | None:
    key = _cached_secret(name, required, aws.client("ssm"), time.monotonic() // _KEY_CACHE_SECONDS)
    if key is not None and not re.fullmatch(r"[!-~]+", key):
        raise UserError(f"{name} is blank, or holds a space or a character that no key has. Set it again.")
    return key


@lru_cache(maxsize=8)
def _cached_secret(name: str, required: bool, _ssm: object, _period: float) -> str | None:
    """The last two arguments only key the cache: another stack, or a later period, reads it again."""
    try:
        return Secret(secret=name).reveal()
    except MissingSecretError:
        if required:
            raise
        return None
