"""Reads what Slack sends, once its signature has been verified."""

import html
import json
import re
from collections.abc import Sequence
from typing import Any

from roundsman.catalog.schema import Destination
from roundsman.delivery.slack import ADD_DETAILS, RATINGS
from roundsman.domain.values import digest
from roundsman.redaction.text import redact
from roundsman.runs.slack.requests import SlackRequest

Payload = dict[str, Any]

# A link, a channel or a person: <https://example.com|example.com>, <#C012|ops>, <@U012>.
_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


def request_in(payload: Payload, destinations: Sequence[Destination]) -> SlackRequest | None:
    """None if it asks for nothing, or is from a channel that none of its app's `destinations` has."""
    read = _READERS.get(payload.get("type", ""))
    if not (fields := read and read(payload)):
        return None
    destination = next((each for each in destinations if each.channel == fields["channel"]), None)
    if not destination:
        return None
    return SlackRequest(id=digest(destination.name, fields.pop("key")), destination=destination.name, **fields)


def _mention(payload: Payload) -> Payload | None:
    event = payload["event"]
    if event["type"] != "app_mention" or event.get("bot_id") or not event.get("user"):
        return None
    text = event["text"]
    for installed in payload.get("authorizations", ()):
        text = re.sub(rf"<@{re.escape(installed['user_id'])}(\|[^<>]*)?>[:,]?", "", text)
    return {
        "key": f"{event['channel']} {event['ts']}",  # Not the event's id: an edit of the message is another event.
        "kind": "question",
        "channel": event["channel"],
        "thread_ts": event.get("thread_ts", event["ts"]),
        "message_ts": event["ts"],
        "user_id": event["user"],
        "question": redact(html.unescape(_MARKUP.sub(lambda found: found[2] or found[1], text)).strip()),
    }


def _button(payload: Payload) -> Payload | None:
    action = payload["actions"][0]
    if action["action_id"] not in (*RATINGS, ADD_DETAILS):
        return None
    return {
        "key": payload["trigger_id"],
        "kind": "form" if action["action_id"] == ADD_DETAILS else "rating",
        "channel": payload["container"]["channel_id"],
        "thread_ts": payload["message"].get("thread_ts", payload["container"]["message_ts"]),
        "user_id": payload["user"]["id"],
        "run_id": action["value"],
        "correct": action["action_id"] == "right",
        "trigger_id": payload["trigger_id"],
    }


def _submitted_form(payload: Payload) -> Payload:
    view = payload["view"]
    values = {name: block[name] for name, block in view["state"]["values"].items()}
    return {
        "key": f"{view['id']} {values}",  # After a time-out the form stays open, and may be changed and sent again.
        "kind": "rating",
        "user_id": payload["user"]["id"],
        "correct": values["rating"]["selected_option"]["value"] == "right",
        "details": {name: redact(values[name].get("value") or "") for name in ("entity", "note", "fix")},
        **json.loads(view["private_metadata"]),
    }


_READERS = {"event_callback": _mention, "block_actions": _button, "view_submission": _submitted_form}
