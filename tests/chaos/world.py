"""What surrounds Roundsman in a campaign: a catalog that meets every limit, and an erratic model and servers."""

import base64
import random
import socket
import uuid
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

import pytest

from roundsman.domain.values import now
from tests.support.mcp_server import LoopbackMcp
from tests.support.quotas import quick_turns
from tests.support.receiver import Receiver
from tests.support.scripted_model import ScriptedModel, call, conclude, cut_off, refusal, say, turn
from tests.support.system import ANTHROPIC, LOOK, agent, finding

MUTED, _MUTED_FOR = "svc-1", timedelta(minutes=7)
UNPRICED = "openai-chat:homemade"
MODEL_FAULTS = (429, 500, 529, "garbage", "drop", "hang")
_MODEL_FAULT_RATE = 0.15
TOOLS_WEIGHT = 7  # Against 15 for the other replies.
# In place of the 200 s that a silent model is given.
_CALL_SECONDS = 1


@dataclass
class World:
    model: ScriptedModel
    mcp: LoopbackMcp
    hook: Receiver
    chat: Receiver
    dead_url: str
    injected: Counter = field(default_factory=Counter)
    """How often each kind of fault was brought about."""

    def catalog(self):
        def on_rca(target, cooldown):
            return [{"verdict": "rca", "agent": target, "cooldown": cooldown}]

        return {
            "triggers": [
                {"name": "incident", "alarms": ["shop-*"], "cooldown": "5m", "storm_after": 3},
                {"name": "costs", "alarms": ["*-errors"], "cooldown": "2m"},
                {"name": "watch", "every": "10m", "entities": ["svc-*"]},
            ],
            "agents": [
                agent("first", max_rounds=3, mcp_servers=["ops", "gone"], handoffs=on_rca("ping", "4m")),
                agent("ping", trigger=None, max_rounds=1, model=ANTHROPIC, handoffs=on_rca("pong", "0s")),
                agent("pong", trigger=None, max_rounds=2, daily_cap=4, handoffs=on_rca("ping", "0s")),
                agent("thrifty", trigger="costs", concludes=False, verdicts=[], model=UNPRICED, daily_budget_usd=0.35),
                agent("watcher", trigger="watch", max_rounds=2, daily_cap=3),
            ],
            "mcp_servers": [
                {"name": "ops", "url": self.mcp.url, "tools": ["search_logs", "create_ticket", "crashing"]},
                {"name": "gone", "url": self.dead_url, "tools": ["*"]},
            ],
            "mutes": [{"name": "work", "match": {"entities": [MUTED]}, "until": (now() + _MUTED_FOR).isoformat()}],
            "destinations": [
                {"name": "hook", "type": "webhook", "url": {"secret": "HOOK"}, "signing_key": {"secret": "HOOK_KEY"}},
                {"name": "chat", "type": "slack", "url": {"secret": "CHAT"}},
            ],
        }

    def reset(self, dice: random.Random):
        self.model.reset()
        self.model.respond = lambda seen: self._fault(dice) or _reply(seen, dice)
        self.mcp.calls.clear()
        self.hook.requests.clear()
        self.chat.requests.clear()
        # The webhook always works, so that what it got can be counted. The chat is flaky, gone or down for good.
        answers = dice.choice([[*dice.choices([200, 200, 429, 500], k=30), 200], [404], [200, 200, 200, 503]])
        self.chat.script(*answers)

    def _fault(self, dice):
        if dice.random() >= _MODEL_FAULT_RATE:
            return None
        [fault] = dice.choices(MODEL_FAULTS, weights=(4, 4, 4, 4, 4, 1))
        self.injected[f"model: {fault}"] += 1
        return fault


def _reply(seen, dice):
    """No two replies are alike, so each ticket and each note can be traced to the one that made it."""
    mark = uuid.uuid4().hex
    tools = [LOOK]
    if "ops__create_ticket" in seen.tools:
        tools = [call("ops__create_ticket", title=mark), call(dice.choice(["ops__search_logs", "ops__crashing"]))]
    weights = {
        "tools": (TOOLS_WEIGHT, turn(f"Looking. {mark}", *tools)),
        "finding": (9, finding(note=f"Disk {mark} is full.")),
        "no_op": (1, conclude(outcome="no_op")),
        "wrong verdict": (1, finding(verdict="panic")),
        "words": (2 if "conclude" in seen.tools else 30, say(f"It is disk {mark}.")),
        "cut off": (1, cut_off("It is the")),
        "refusal": (1, refusal()),
    }
    shares, replies = zip(*weights.values(), strict=True)
    return dice.choices(replies, shares)[0]


@contextmanager
def world():
    with (
        pytest.MonkeyPatch.context() as patch,
        quick_turns(),
        ScriptedModel() as model,
        LoopbackMcp() as mcp,
        Receiver() as hook,
        Receiver() as chat,
        socket.socket() as deaf,
    ):
        deaf.bind(("127.0.0.1", 0))  # Held and not listening, so it refuses, and nothing else can take the port.
        key = base64.b64encode(b"a key of thirty-two bytes, or so").decode()
        for name, value in {**model.env, "HOOK": hook.url, "HOOK_KEY": key, "CHAT": chat.url}.items():
            patch.setenv(name, value)
        patch.setattr("roundsman.models.call.CALL_SECONDS", _CALL_SECONDS)
        patch.setattr("roundsman.runs.incidents.queue.GROUPING_WAIT_SECONDS", 0.1)
        yield World(model, mcp, hook, chat, f"http://127.0.0.1:{deaf.getsockname()[1]}/mcp")
