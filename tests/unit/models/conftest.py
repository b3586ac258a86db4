import pytest

from roundsman import aws
from roundsman.models.connection import forget_keys
from roundsman.secrets import MissingSecretError, Secret
from tests.support.scripted_model import ScriptedModel


@pytest.fixture(scope="module")
def keys():
    """The secrets that are set."""
    return {}


@pytest.fixture(scope="module")
def model_server(keys):
    def reveal(secret):
        if secret.secret not in keys:
            raise MissingSecretError(f"{secret.secret} is not set.")
        return keys[secret.secret]

    with ScriptedModel() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.env.items():
            patch.setenv(name, value)
        patch.setattr(Secret, "reveal", reveal)
        aws.use(aws.real_client)
        yield server
        aws.use(aws.real_client)


@pytest.fixture
def server(model_server, keys):
    keys.update(ANTHROPIC_API_KEY=model_server.key, OPENAI_API_KEY=model_server.key)
    forget_keys()
    model_server.reset()
    return model_server
