"""Messages and threads in Slack, through its Web API with a bot token."""

import re
import time
from http.client import HTTPException
from typing import Any, NamedTuple

from roundsman.delivery.errors import DeliveryError, reveal_token
from roundsman.delivery.message import Message, defang
from roundsman.delivery.slack import payload
from roundsman.domain.network_errors import network_failure
from roundsman.secrets import Secret

API_URL = "https://slack.com/api/"
_TIMEOUT_SECONDS = 7
# A channel takes about one post a second, so a short Retry-After is waited out. A long one is left to the caller.
_MAX_WAIT_SECONDS = 10
_MAX_NAME = 80
_FORM_ENCODED = ("users.info", "auth.test", "reactions.add")  # As slack-sdk sends them. Not every method takes JSON.

_TRANSIENT = ("ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout")
_NEW_TOKEN = "Store the app's Bot User OAuth Token, which starts with xoxb-."
_REMEDIES = {
    "channel_not_found": "Check the channel, and invite the app to it if it is private.",
    "not_in_channel": "Invite the app to the channel.",
    "is_archived": "Restore the channel, or use another.",
    "missing_scope": "Give the app the scopes that infra/slack-app.yaml lists, and reinstall it.",
    "restricted_action": "A Slack admin has restricted posting there. Ask them, or use another channel.",
} | dict.fromkeys(("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"), _NEW_TOKEN)
_THREAD_GONE = (
    "message_not_found",
    "thread_not_found",
    "cannot_reply_to_message",
    "channel_not_found",
    "not_in_channel",
    "is_archived",
)


class ThreadGoneError(DeliveryError):
    """Its first message was deleted, or the app can no longer post in its channel."""


class Thread(NamedTuple):
    channel: str
    """The channel's id, which `chat.update` needs even if the catalog gives a name."""
    ts: str

    @property
    def reference(self) -> str:
        return f"{self.channel}:{self.ts}"

    @classmethod
    def of(cls, reference: str) -> "Thread":
        return cls(*reference.split(":"))


def start_thread(message: Message, token: Secret, channel: str, *, can_rate: bool) -> Thread:
    posted = _call("chat.postMessage", token, payload(message, can_rate=can_rate) | {"channel": channel})
    return Thread(posted["channel"], posted["ts"])


def reply(message: Message, token: Secret, thread: Thread, *, can_rate: bool) -> None:
    """A reply that calls for action also shows in the channel, since only a thread's followers see the others."""
    broadcast = {"reply_broadcast": message.kind in ("finding", "reopened")}
    post_in_thread(payload(message, can_rate=can_rate) | broadcast, token, thread)


def post_in_thread(content: dict[str, Any], token: Secret, thread: Thread) -> None:
    _call("chat.postMessage", token, content | {"channel": thread.channel, "thread_ts": thread.ts})


def edit_first(message: Message, token: Secret, thread: Thread, *, can_rate: bool) -> None:
    content = payload(message, can_rate=can_rate)
    _call(
        "chat.update", token, {"text": content["text"], "blocks": content["blocks"], "parse": "none"} | thread._asdict()
    )


def react(emoji: str, token: Secret, channel: str, ts: str) -> None:
    _call("reactions.add", token, {"name": emoji, "channel": channel, "timestamp": ts})


def open_form(view: dict[str, Any], token: Secret, trigger_id: str) -> None:
    _call("views.open", token, {"trigger_id": trigger_id, "view": view})


def name_of_member(user_id: str, token: Secret) -> str | None:
    """None for a bot, a guest, or someone from another organisation. Slack is asked, since in a shared channel an
    event does not always say which workspace its author is from."""
    user, home = _call("users.info", token, {"user": user_id})["user"], _call("auth.test", token, {})
    organisations = {user.get("team_id"), (user.get("enterprise_user") or {}).get("enterprise_id")}
    is_ours = any(home.get(key) in organisations - {None, ""} for key in ("team_id", "enterprise_id"))
    is_member = is_ours and not any(map(user.get, ("is_bot", "is_restricted", "is_ultra_restricted", "is_stranger")))
    return defang(user.get("real_name") or user["name"], _MAX_NAME) if is_member else None


def _call(method: str, token: Secret, arguments: dict[str, Any]) -> Any:
    from slack_sdk import WebClient  # Imported here, so that only a stack with a bot token pays for it.
    from slack_sdk.errors import SlackApiError

    # The default handler resends after a dropped connection, which could post twice.
    client = WebClient(reveal_token(token), base_url=API_URL, timeout=_TIMEOUT_SECONDS, retry_handlers=[])
    deadline = time.monotonic() + _MAX_WAIT_SECONDS
    while True:
        try:
            if method in _FORM_ENCODED:
                return client.api_call(method, params=arguments)
            return client.api_call(method, json=arguments)
        except SlackApiError as error:
            response = error.response
            headers = {name.lower(): value for name, value in getattr(response, "headers", {}).items()}
            wait = str(headers.get("retry-after", ""))
            if not wait.isdecimal() or time.monotonic() + int(wait) > deadline:
                raise _refusal(response, method, token) from None
            time.sleep(max(int(wait), 1))
        except (OSError, HTTPException) as error:
            raise DeliveryError(f"No answer came from Slack ({network_failure(error)}).", retryable=True) from None


def _refusal(response: Any, method: str, token: Secret) -> DeliveryError:
    """Only Slack's error code is shown. A reply without one is a gateway's, and so is worth another try."""
    code = str(response.get("error"))
    if code in _TRANSIENT or not re.fullmatch(r"[a-z_]{1,60}", code):
        reason = code if code in _TRANSIENT else "no error code"
        return DeliveryError(f"Slack is busy or unavailable ({reason}).", retryable=True)
    remedy = _REMEDIES.get(code, f"Look that up among the errors of Slack's {method}.")
    error = ThreadGoneError if code in _THREAD_GONE else DeliveryError
    return error(f"Slack refused a request sent with {token.secret} ({code}). {remedy}", retryable=False)
