"""Slack's Web API on loopback, with its documented errors, limits and rate limit."""

import json
import threading
import time
from urllib.parse import parse_qsl

from tests.support.receiver import Answer, Receiver

TOKEN = "xoxb-1-not-a-real-token"
CHANNEL = "C0123456789"
USERS = {
    "UANA": {"name": "ana", "real_name": "Ana", "team_id": "T1"},
    "UGRID": {"name": "grid", "team_id": "T2", "enterprise_user": {"enterprise_id": "E1"}},
    "UGUEST": {"name": "guest", "team_id": "T1", "is_restricted": True},
    "UVENDOR": {"name": "vendor", "team_id": "T9"},
}


class Slack(Receiver):
    def __init__(self):
        super().__init__()
        self.api_url = self.url.replace("hooks/T0/very-secret-path", "api/")
        self.messages = {}
        """By `ts`, as they stand now."""
        self.views, self.reactions = [], []
        self.refusals = []
        """Answers to give first."""
        self.seconds_between_posts = 0
        self.latency = 0
        self.throttled = 0
        self._last_post = float("-inf")
        self._lock = threading.Lock()

    def threads(self):
        """The text of each thread's messages, first message first."""
        threads = {}
        for ts, message in self.messages.items():
            threads.setdefault(message.get("thread_ts", ts), []).append(json.dumps(message["blocks"]))
        return list(threads.values())

    def take(self, request):
        super().take(request)
        time.sleep(self.latency)
        with self._lock:
            if self.refusals:
                return self.refusals.pop(0)
            if request.headers.get("authorization") != f"Bearer {TOKEN}":
                return refusal("invalid_auth")
            method = request.path.removeprefix("/api/")
            if method == "auth.test":
                return _answer({"ok": True, "team_id": "T1", "enterprise_id": "E1"})
            if method == "users.info":  # It takes no JSON.
                user = USERS.get(dict(parse_qsl(request.body.decode())).get("user"))
                return _answer({"ok": True, "user": user}) if user else refusal("user_not_found")
            if method == "reactions.add":
                self.reactions.append(dict(parse_qsl(request.body.decode())))
                return _answer({"ok": True})
            body = request.json()
            if method == "views.open":
                self.views.append(body["view"])
                return _answer({"ok": True})
            texts = [block["text"]["text"] for block in body["blocks"] if block["type"] == "section"]
            if len(body["blocks"]) > 50 or not all(0 < len(text) <= 3000 for text in texts):
                return refusal("invalid_blocks")
            return {"chat.postMessage": self._post, "chat.update": self._update}[method](body)

    def _post(self, body):
        if body["channel"] not in (CHANNEL, "#ops"):
            return refusal("channel_not_found")
        if time.monotonic() - self._last_post < self.seconds_between_posts:
            self.throttled += 1
            return refusal("ratelimited", 429, {"Retry-After": "1"})
        self._last_post, ts = time.monotonic(), f"1800000000.{len(self.requests):06}{len(self.messages)}"
        self.messages[ts] = body
        return _answer({"ok": True, "channel": CHANNEL, "ts": ts})

    def _update(self, body):
        if body["channel"] != CHANNEL:  # It takes no name.
            return refusal("channel_not_found")
        if body["ts"] not in self.messages:
            return refusal("message_not_found")
        self.messages[body["ts"]] |= body
        return _answer({"ok": True, "channel": CHANNEL, "ts": body["ts"]})


def refusal(code, status=200, headers=None):
    return _answer({"ok": False, "error": code}, status, headers)


def _answer(body, status=200, headers=None):
    return Answer(status, json.dumps(body).encode(), {"Content-Type": "application/json", **(headers or {})})
