"""What Bedrock's control plane knows of a model: which one an application inference profile serves, and whether the
account may go on using it."""

import re
from functools import lru_cache
from typing import Any

from botocore.config import Config

from roundsman import aws

# The state machine retries a round, and a VPC may have a route to Bedrock's runtime alone.
_CONTROL_PLANE = Config(retries={"mode": "standard", "total_max_attempts": 1})
_FOUNDATION_MODEL = re.compile(r"[a-z0-9-]+\.[a-z0-9.:-]+")
_GEOGRAPHY = re.compile(r"^(us|us-gov|eu|apac|jp|au|ca|global)\.")
_READY = {
    "agreementAvailability": "AVAILABLE",
    "authorizationStatus": "AUTHORIZED",
    "entitlementAvailability": "AVAILABLE",
}


def is_application_profile(model_id: str) -> bool:
    return ":application-inference-profile/" in model_id


def base_model(model_id: str) -> str:
    """The id that caching, effort and the price go by. An application inference profile's ARN does not show it."""
    return model_of_profile(model_id, _client()) if is_application_profile(model_id) else model_id


@lru_cache(maxsize=32)
def model_of_profile(profile_arn: str, client: Any) -> str:
    """A profile's models never change."""
    arns = [each["modelArn"] for each in client.get_inference_profile(inferenceProfileIdentifier=profile_arn)["models"]]
    is_global = any(":bedrock:::" in arn for arn in arns)  # Global routing costs less, and its ARN has no Region.
    return f"{'global.' * is_global}{arns[0].rpartition('/')[2]}"


def missing_access(model_id: str) -> list[str]:
    """Each status that is not ready, as Bedrock words it. A custom or provisioned model has none."""
    foundation_model = _GEOGRAPHY.sub("", base_model(model_id).rpartition("/")[2])
    if not _FOUNDATION_MODEL.fullmatch(foundation_model):
        return []
    answer = _client().get_foundation_model_availability(modelId=foundation_model)
    agreement = answer["agreementAvailability"]
    statuses = answer | {"agreementAvailability": agreement["status"]}
    missing = [f"{name} is {statuses[name]}" for name, ready in _READY.items() if statuses[name] != ready]
    return [*missing, agreement["errorMessage"]] if missing and agreement.get("errorMessage") else missing


def _client() -> Any:
    return aws.client("bedrock", _CONTROL_PLANE)
