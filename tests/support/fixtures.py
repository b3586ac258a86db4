"""Fixtures for tests that go through the local stack: the real template, state machine and handlers."""

import httpx2
import pytest

from roundsman.web.auth import tokens
from roundsman_cli.local.stack import LocalStack
from tests.support.clock import early_tomorrow
from tests.support.quotas import quick_turns
from tests.support.recorder import enforcing_policies
from tests.support.scripted_model import ScriptedModel
from tests.support.system import System


@pytest.fixture
def model(monkeypatch):
    """A test fails if it sent the model anything that Claude would refuse."""
    with ScriptedModel() as scripted:
        for name, value in scripted.env.items():
            monkeypatch.setenv(name, value)
        yield scripted
    assert not scripted.refusals


@pytest.fixture
def stack(model):
    """Holds the starter catalog, whose agents use the built-in analyst. It ticks only when told to.

    A test fails if a function made a call that its role would not allow. `needs` holds the calls so far.
    """
    with enforcing_policies() as needs, quick_turns(), LocalStack(ticking=False, pace=0.001) as running:
        running.needs = needs
        yield running


@pytest.fixture
def api(stack):
    headers = {"Authorization": f"Bearer {tokens.issue('tests', ['admin'])}"}
    with httpx2.Client(base_url=stack.url, headers=headers, trust_env=False, verify=False, timeout=30) as client:
        yield client


@pytest.fixture
def system(stack):
    return System(stack)


@pytest.fixture
def clock():
    with early_tomorrow() as running:
        yield running
