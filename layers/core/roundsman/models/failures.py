"""Classifies a failed model call as transient or permanent, and says how to fix a permanent failure."""

from botocore.exceptions import NoCredentialsError
from pydantic_ai import exceptions as errors

from roundsman.domain.values import shorten
from roundsman.models.connection import Endpoint, forget_keys
from roundsman.models.conversation import ModelBusyError, ModelFailedError
from roundsman.models.history import encodable
from roundsman.redaction.text import redact

_CAUSE_CHARACTERS = 500  # A proxy's error page can be of any size, and the message goes into the run and to people.
_SHORTEST_KEY = 8  # A shorter one is a placeholder, such as `x` or `ollama`, and hiding it would garble the cause.
# Bedrock gives these the same statuses as other faults, so only their words tell them apart.
_BEDROCK_REMEDIES = {
    "on-demand throughput": (
        "Bedrock serves it only through an inference profile. Put your geography before its id, as in "
        "bedrock:us.{model_id}, or use eu. or global."
    ),
    "use case details": "Submit Anthropic's use-case form from the model's page in the Bedrock console, then rerun it.",
    "marketplace": (
        "The account is not subscribed to it. Have an administrator with aws-marketplace:Subscribe send it one "
        "message in the Bedrock console's playground, then rerun it."
    ),
}


def is_malformed_tool_call(error: Exception) -> bool:
    """Nova's garbled tool call comes as a 424: "Model produced invalid sequence as part of ToolUse"."""
    return isinstance(error, errors.ModelHTTPError) and error.status_code == 424 and "ToolUse" in str(error.body)


def explain(error: Exception, model: str, endpoint: Endpoint) -> ModelBusyError | ModelFailedError:
    if isinstance(error, errors.ModelAuthenticationError):
        forget_keys()  # So that a replaced key works from the next run.
    cause = _cause(error, endpoint)
    if remedy := _remedy(error, endpoint):
        return ModelFailedError(f"{model} could not be used. {remedy} The cause: {cause}")
    if isinstance(error, errors.ModelRequestTimeout):
        return ModelBusyError(f"{model} gave no answer in {error.timeout:.0f} s.", timed_out=True)
    throttled = isinstance(error, errors.ModelRateLimitError)
    return ModelBusyError(
        f"{model} is busy or gave no usable answer: {cause}", throttled=throttled, timed_out=_is_timeout(error)
    )


def _is_timeout(error: Exception) -> bool:
    """The provider or a gateway gave up waiting first."""
    return isinstance(error, errors.ModelHTTPError) and error.status_code in (408, 504)


def _remedy(error: Exception, endpoint: Endpoint) -> str | None:
    """None if the error may be transient. That includes unknown errors: SDKs raise anything on a garbled response."""
    if endpoint.api == "converse" and isinstance(error, errors.ModelHTTPError):
        said = str(error.body).lower()
        if remedy := next((remedy for sign, remedy in _BEDROCK_REMEDIES.items() if sign in said), None):
            return remedy.format(model_id=endpoint.model_id)
    match error:
        case errors.ModelQuotaExceededError():
            return "The account's credit or spend limit is used up: raise it with the provider."
        case errors.ModelAuthenticationError() | NoCredentialsError() if endpoint.api == "converse":
            return (
                "Check that the AWS credentials are current and may call bedrock:InvokeModel on it, "
                "and that the account has access to the model in the Bedrock console."
            )
        case errors.ModelAuthenticationError():
            return f"Check that {endpoint.key_name} is set to a valid key that may use this model."
        case errors.ModelNotFoundError():
            where = "this Region offers it" if endpoint.api == "converse" else "the base URL is right"
            return f"Check the model's name, and that {where}."
        case errors.ModelContextWindowExceededError():
            return "The conversation outgrew its context window: lower max_rounds, or choose a model with a larger one."
        case errors.ModelRequestRejectedError() | errors.UserError():
            return "Check that it can call tools and allows the agent's max_tokens, or choose another model."
    return None


def _cause(error: Exception, endpoint: Endpoint) -> str:
    if isinstance(error, errors.ModelHTTPError):
        cause = f"HTTP {error.status_code}, {_message(error.body)} {error.hint or ''}"
    else:
        cause = f"{type(error).__name__}, {error}"
    if endpoint.key and len(endpoint.key) >= _SHORTEST_KEY:
        cause = cause.replace(endpoint.key, f"[{endpoint.key_name}]")
    return shorten(" ".join(redact(encodable(cause)).split()), _CAUSE_CHARACTERS)


def _message(body: object) -> object:
    """The sentence in an error's body, as Anthropic, OpenAI and botocore each nest it."""
    while isinstance(body, dict) and (key := next((k for k in body if k.lower() in ("error", "message")), None)):
        body = body[key]
    return body
