import gc
import os

from hypothesis import settings
from hypothesis.internal.conjecture import providers

# Before anything imports boto3: no test may find real credentials, a real model or the metadata service.
for name in [name for name in os.environ if name.startswith(("AWS_", "ANTHROPIC_", "OPENAI_", "ROUNDSMAN_", "TARES_"))]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)
# Many images set this. Each of the hundred commands that the tests start would then compile the whole project.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Hypothesis would parse every module of the project for constants to try. That takes ten seconds in each process, and
# makes a test's examples depend on what other tests have imported.
providers.is_local_module_file = lambda path: False


def pytest_sessionfinish():
    gc.freeze()  # pytest ends with five full collections.
