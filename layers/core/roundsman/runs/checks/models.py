"""Whether each model that an enabled agent uses answers, and will go on answering."""

from concurrent.futures import ThreadPoolExecutor

from botocore.exceptions import BotoCoreError, ClientError

from roundsman.catalog import stored
from roundsman.domain.checks import Check
from roundsman.models import bedrock
from roundsman.models.ask import ask
from roundsman.models.conversation import ModelBusyError, ModelFailedError, Prompt, Request
from roundsman.redaction.text import redact
from roundsman.settings import settings

_SECONDS = 20  # The API waits 26 s for all the checks.


def check_models() -> list[Check]:
    names = sorted({agent.model or settings().model for agent in stored.load().agents if agent.enabled})
    with ThreadPoolExecutor() as pool:
        results = zip(names, pool.map(_check_model, names), strict=True)
    return [Check(name=f"model {name}", ok=ok, detail=redact(detail)) for name, (ok, detail) in results]


def _check_model(name: str) -> tuple[bool, str]:
    try:
        ask(Request(name, "Be brief.", (), (), Prompt(text="Say OK."), max_tokens=64, timeout_seconds=_SECONDS))
    except ModelFailedError as error:
        return False, str(error)
    except ModelBusyError as error:
        return False, f"{error} If that lasts, check its quota and address."
    provider, _, model_id = name.partition(":")
    return _check_bedrock_access(model_id) if provider == "bedrock" else (True, "It answers.")


def _check_bedrock_access(model_id: str) -> tuple[bool, str]:
    """An account's first calls succeed for up to 15 minutes, even if its subscription then fails."""
    try:
        bedrock.base_model(model_id)
    except (BotoCoreError, ClientError) as error:
        return False, (
            "It answers, but with no caching, effort or price, because its profile cannot be read. Allow "
            f"bedrock:GetInferenceProfile, and in a VPC a route to Bedrock's control plane. The cause: {error}"
        )
    try:
        missing = bedrock.missing_access(model_id)
    except (BotoCoreError, ClientError) as error:
        return True, f"It answers. Its subscription could not be checked: {error}"
    if missing:
        return False, (
            f"It answers now, but may be denied within 15 minutes: {'; '.join(missing)}. Have an administrator "
            "subscribe to it in the Bedrock console, or wait for a pending subscription, then check again."
        )
    return True, "It answers."
