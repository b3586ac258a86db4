"""Bedrock's GetInferenceProfile and GetFoundationModelAvailability."""

from urllib.parse import unquote

from tests.support.scripted_model import converse
from tests.support.scripted_model.turns import Fault


class ControlPlane:
    def __init__(self):
        self.model = "anthropic.claude-sonnet-5-6"
        """What every application inference profile serves."""
        self.regions = ["us-east-1", "us-west-2"]
        self.agreement = {"status": "AVAILABLE"}
        self.status = 200
        self.asked = []

    def model_behind(self, model_id):
        return self.model if "application-inference-profile/" in model_id else model_id

    def answer(self, path):
        _, operation, name = path.split("/")
        self.asked.append(unquote(name))
        if self.status != 200:
            return converse.error(Fault(self.status))
        if operation == "inference-profiles":
            arns = [f"arn:aws:bedrock:{region}::foundation-model/{self.model}" for region in self.regions]
            return 200, {}, {"models": [{"modelArn": arn} for arn in arns]}
        ready = {"authorizationStatus": "AUTHORIZED", "entitlementAvailability": "AVAILABLE"}
        return 200, {}, {"agreementAvailability": self.agreement, **ready}
