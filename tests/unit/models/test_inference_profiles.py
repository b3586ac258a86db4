import pytest

from roundsman.models.bedrock import model_of_profile
from roundsman.models.conversation import ModelBusyError
from tests.support.talk import Talk

PROFILE = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1"


@pytest.fixture(autouse=True)
def unread_profiles():
    model_of_profile.cache_clear()


def two_calls(server, model_id):
    talk = Talk(f"bedrock:{model_id}")
    return [(talk.ask().cost_usd, server.requests[-1].usage, server.requests[-1].effort) for _ in range(2)]


@pytest.mark.parametrize(("geography", "regions"), [("us", ["us-east-1", "us-west-2"]), ("global", ["", "us-east-1"])])
def test_an_application_profile_has_the_caching_effort_and_price_of_its_model(server, geography, regions):
    expected = two_calls(server, f"{geography}.anthropic.claude-sonnet-5-6")
    server.reset()
    server.control_plane.regions = regions
    assert two_calls(server, PROFILE) == expected
    assert ({seen.model_id for seen in server.requests}, server.control_plane.asked) == ({PROFILE}, [PROFILE])


def test_a_profile_that_may_not_be_read_is_still_called_and_a_throttled_read_is_retried(server):
    server.control_plane.status = 403
    assert Talk(f"bedrock:{PROFILE}").ask().cost_usd is None
    server.control_plane.status = 429
    with pytest.raises(ModelBusyError, match="ThrottlingException"):
        Talk(f"bedrock:{PROFILE}").ask()
