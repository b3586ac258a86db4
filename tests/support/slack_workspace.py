"""The people of a Slack workspace, whose mentions and presses reach a local stack as signed requests."""

import json
import os
import secrets
import time
from contextlib import contextmanager
from unittest.mock import patch
from urllib.parse import urlencode

import httpx2
from slack_sdk.models.blocks import Block
from slack_sdk.signature import SignatureVerifier

from roundsman.catalog import stored
from tests.support.slack import CHANNEL, TOKEN, Slack

SIGNING_SECRET = "not-a-real-signing-secret"
BOT = {
    "name": "chat",
    "type": "slack",
    "token": {"secret": "BOT"},
    "signing_secret": {"secret": "SLACK_SIGNING_SECRET"},
    "channel": CHANNEL,
}


def signed(payload, secret=SIGNING_SECRET, age=0):
    """The request's content and headers."""
    body = json.dumps(payload)
    if payload.get("type") in ("block_actions", "view_submission"):
        body = urlencode({"payload": body})
    sent = str(int(time.time()) - age)
    signature = SignatureVerifier(secret).generate_signature(timestamp=sent, body=body)
    return {"content": body, "headers": {"X-Slack-Request-Timestamp": sent, "X-Slack-Signature": signature}}


def signed_mention(ts):
    event = {"type": "app_mention", "user": "UANA", "channel": CHANNEL, "ts": ts, "text": "Why?"}
    return signed({"type": "event_callback", "event": event})


@contextmanager
def listening_without_a_token():
    """For timing the acknowledgement. With no bot token, the reply stops before it contacts Slack."""
    stored.apply({"destinations": [BOT | {"token": {"secret": "UNSET_BOT"}, "match": {"entities": ["nothing"]}}]})
    with patch.dict(os.environ, SLACK_SIGNING_SECRET=SIGNING_SECRET):
        yield
    stored.apply_checked({}, dropping=[("destinations", BOT["name"])])


class Workspace(Slack):
    """Also sends what people do in the channel."""

    def __init__(self, stack):
        super().__init__()
        self.stack = stack

    def connect(self, monkeypatch):
        monkeypatch.setattr("roundsman.delivery.slack_bot.API_URL", self.api_url)
        monkeypatch.setenv("BOT", TOKEN)
        monkeypatch.setenv("SLACK_SIGNING_SECRET", SIGNING_SECRET)

    def send(self, payload, *, secret=SIGNING_SECRET, age=0):
        request = signed(payload, secret, age)
        return httpx2.post(f"{self.stack.url}/api/slack", **request, trust_env=False, verify=False)

    def replies_to(self, *payloads, **signing):
        before = len(self.messages)
        for payload in payloads:
            response = self.send(payload, **signing)
            assert (response.status_code, response.text) == (200, "")
        self.stack.wait_idle()
        replies = list(self.messages.values())[before:]
        for block in (block for reply in replies for block in reply["blocks"]):
            Block.parse(block).validate_json()
        return replies

    @property
    def first(self):
        return next(iter(self.messages), None)

    def mention(self, text, **fields):
        event = {"type": "app_mention", "user": "UANA", "channel": CHANNEL, "ts": f"{time.time():.6f}"}
        event |= {"text": f"<@UBOT> {text}", "thread_ts": self.first} | fields
        event = {key: value for key, value in event.items() if value}
        return {"type": "event_callback", "event": event, "authorizations": [{"user_id": "UBOT"}]}

    def press(self, action_id, ts=None, user="UANA"):
        message = self.messages[ts := ts or self.first]
        [button] = [each for each in message["blocks"][-1]["elements"] if each["action_id"] == action_id]
        return {
            "type": "block_actions",
            "trigger_id": secrets.token_hex(),
            "user": {"id": user},
            "container": {"channel_id": CHANNEL, "message_ts": ts},
            "message": dict(message),
            "actions": [button],
        }

    def submit(self, rating, **texts):
        values = {name: {name: {"value": texts.get(name)}} for name in ("entity", "note", "fix")}
        values["rating"] = {"rating": {"selected_option": {"value": rating}}}
        view = self.views[-1] | {"id": secrets.token_hex(), "state": {"values": values}}
        return {"type": "view_submission", "user": {"id": "UANA"}, "view": view}
