"""One model call. pydantic-ai takes half a second to import, so only a call to a language model loads it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from botocore.exceptions import BotoCoreError, ClientError

from roundsman.domain.model_names import BUILTIN
from roundsman.errors import UserError
from roundsman.models import bedrock
from roundsman.models.connection import Endpoint, check_aws_credentials, endpoint_of
from roundsman.models.conversation import ModelBusyError, ModelFailedError, Reply, Request
from roundsman.startup import loading
from roundsman.telemetry import logger

_TRANSIENT = ("ThrottlingException", "InternalServerException")


def ask(request: Request) -> Reply:
    """Raises ModelBusyError if the call is worth repeating, and ModelFailedError if it is not."""
    if request.model in BUILTIN:
        from roundsman.models import builtin

        return builtin.reply(request)

    try:
        endpoint = endpoint_of(request.model)
    except UserError as error:
        raise ModelFailedError(str(error)) from None
    except (BotoCoreError, ClientError) as error:  # SSM throttles in a storm.
        raise ModelBusyError(f"The key for {request.model} could not be read: {error}") from None

    return _load_call()(request, _with_base_model(endpoint))


@cache
def _load_call() -> Callable[[Request, Endpoint], Reply]:
    """It imports pydantic-ai, which is most of a round's cold start."""
    with loading():
        from roundsman.models.call import call

    return call


def check_ready(model: str) -> None:
    """Raise a UserError for whatever can be seen to be missing without calling the model."""
    if model not in BUILTIN and endpoint_of(model).api == "converse":
        check_aws_credentials(model)


def _with_base_model(endpoint: Endpoint) -> Endpoint:
    """A profile that may be called but not read is still used: an alarm matters more than the cache. `doctor` fails."""
    profile = endpoint.model_id
    if endpoint.api != "converse" or not bedrock.is_application_profile(profile):
        return endpoint
    try:
        return replace(endpoint, model_id=bedrock.base_model(profile), inference_profile=profile)
    except (BotoCoreError, ClientError) as error:
        if isinstance(error, ClientError) and error.response["Error"]["Code"] in _TRANSIENT:
            raise ModelBusyError(f"The inference profile {profile} could not be read: {error}") from None
        logger.warning("Calling a profile with no caching, effort or price", profile=profile, cause=str(error))
        return endpoint
