import socket
import traceback

import pytest
from botocore.exceptions import ClientError

from roundsman.models import call
from roundsman.models.conversation import ModelBusyError, ModelFailedError
from roundsman.secrets import Secret
from tests.support.scripted_model import Fault, say
from tests.support.talk import ANTHROPIC, BEDROCK, COMPATIBLE, MODELS, OPENAI, Talk


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("fault", [408, 429, 500, 503, 529, "drop", "garbage", b"", b"{}", b"[]", b"null"])
def test_a_passing_failure_is_left_to_the_state_machine_to_retry(server, model, fault):
    server.script(say("web"))
    server.fail_next(fault)
    with pytest.raises(ModelBusyError, match=model):
        Talk(model).ask()
    assert len(server.requests) == 1
    assert Talk(model).ask().text == "web"


def test_a_key_that_cannot_be_read_just_now_is_worth_a_retry(server, monkeypatch):
    def throttled(secret):
        raise ClientError({"Error": {"Code": "ThrottlingException"}}, "GetParameter")

    monkeypatch.setattr(Secret, "reveal", throttled)
    with pytest.raises(ModelBusyError, match="ThrottlingException"):
        Talk(ANTHROPIC).ask()


def test_a_server_that_is_down_is_busy(server, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")
        with pytest.raises(ModelBusyError, match="Connection"):
            Talk(COMPATIBLE).ask()


@pytest.mark.parametrize(
    ("model", "fault", "remedy"),
    [
        (ANTHROPIC, Fault(401, "invalid x-api-key"), "ANTHROPIC_API_KEY"),
        (OPENAI, Fault(401, "Incorrect API key provided"), "OPENAI_API_KEY"),
        (BEDROCK, Fault(403, "You don't have access to the model"), "bedrock:InvokeModel"),
        (ANTHROPIC, Fault(429, "Monthly limit reached.", "enforced_spend_limit_reached"), "spend limit"),
        (ANTHROPIC, Fault(400, "Your credit balance is too low to access the Anthropic API."), "spend limit"),
        (OPENAI, Fault(429, "You exceeded your current quota", "insufficient_quota"), "spend limit"),
        (ANTHROPIC, Fault(404, "model: claude-sonnet-5-6"), "model's name"),
        (COMPATIBLE, Fault(404, "no such model"), "base URL"),
        (BEDROCK, Fault(400, "The provided model identifier is invalid."), "Region"),
        (BEDROCK, Fault(400, "Invocation with on-demand throughput isn't supported."), "inference profile"),
        (BEDROCK, Fault(404, "Model use case details have not been submitted for this account."), "use-case form"),
        (BEDROCK, Fault(403, "Your AWS Marketplace subscription cannot be completed."), "not subscribed"),
        (ANTHROPIC, Fault(400, "prompt is too long: 1000001 tokens > 1000000 maximum"), "max_rounds"),
        (BEDROCK, Fault(400, "Input is too long for requested model."), "max_rounds"),
        (COMPATIBLE, Fault(400, "Too many tokens.", "context_length_exceeded"), "max_rounds"),
        (COMPATIBLE, Fault(400, "This model does not support tools"), "another model"),
    ],
)
def test_a_lasting_failure_says_what_to_do_and_what_the_provider_said(server, model, fault, remedy):
    server.fail_next(fault)
    with pytest.raises(ModelFailedError) as raised:
        Talk(model).ask()
    advice, cause = str(raised.value).split("The cause:")
    assert remedy in advice
    assert fault.message in cause


@pytest.mark.parametrize("model", [ANTHROPIC, COMPATIBLE])
@pytest.mark.parametrize("status", [401, 500])
def test_an_error_is_short_and_never_holds_the_key(server, model, status):
    server.fail_next(Fault(status, f"Bad key {server.key}. " * 1000))
    with pytest.raises((ModelBusyError, ModelFailedError)) as raised:
        Talk(model).ask()
    assert server.key not in "".join(traceback.format_exception(raised.value))
    assert len(str(raised.value)) < 1000


# Last, because a request that was given up can still arrive during the next test.
@pytest.mark.parametrize("model", MODELS)
def test_a_call_that_hangs_is_given_up(server, model, monkeypatch):
    monkeypatch.setattr(call, "CALL_SECONDS", 0.1)
    server.respond = lambda seen: "hang"
    with pytest.raises(ModelBusyError, match="no answer in") as raised:
        Talk(model).ask()
    assert raised.value.timed_out


def test_a_placeholder_for_a_key_does_not_garble_an_error(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "e")
    server.fail_next(401)
    with pytest.raises(ModelFailedError) as raised:
        Talk(COMPATIBLE).ask()
    assert "[OPENAI_API_KEY]" not in str(raised.value)
