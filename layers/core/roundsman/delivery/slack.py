"""How a message looks in Slack, and its delivery through an incoming webhook."""

import html
import json
from typing import Any
from urllib.parse import quote

from roundsman.delivery.message import MAX_CHARACTERS, Message, alarm_lines, byline, defang, state, title
from roundsman.delivery.post import check_status, post
from roundsman.domain.values import shorten
from roundsman.secrets import Secret

RATINGS, ADD_DETAILS = ("right", "wrong"), "add_details"
"""The ids of the buttons."""
TEXT_LIMIT = 3000
_HEADER_LIMIT = 150
_MAX_ALARMS = 40

# Keyed by Slack's error code. Nothing else from the response is shown, since it might echo the secret URL.
_REMEDIES = {
    b"channel_is_archived": "Its channel is archived. Restore it, or store a webhook for another channel.",
    b"channel_not_found": "Its channel is gone. Store a webhook for another channel.",
    b"action_prohibited": "A Slack admin has restricted posting there. Ask them, or use another channel.",
    b"posting_to_general_channel_denied": "Its owner may not post in that channel. Use another channel.",
}
_NEW_WEBHOOK = "Check that the incoming webhook still exists in Slack, and store its whole address."


def send(message: Message, address: Secret) -> None:
    response = post(address, json.dumps(payload(message)).encode(), {})
    check_status(response.status, address, _REMEDIES.get(response.body.strip(), _NEW_WEBHOOK))


def payload(message: Message, *, can_rate: bool = False) -> dict[str, Any]:
    """The link to the console is the only markup. All else is plain text, and escaped as well."""
    headline, next_step = defang(message.headline), defang(message.next_step)
    paragraphs = [headline, next_step and f"Next step: {next_step}", _alarms(message)]
    blocks = [
        {"type": "header", "text": plain(title(message), _HEADER_LIMIT)},
        *(section(text) for text in paragraphs if text),
        link_block(message.link),
        {"type": "context", "elements": [plain(byline(message), MAX_CHARACTERS)]},
    ]
    if can_rate and message.kind == "finding" and message.run_id:
        # The buttons carry the run's id, so they rate the finding that was on the screen, even if another has come.
        blocks.append({"type": "actions", "elements": [button(each.title(), each, message.run_id) for each in RATINGS]})
    return with_blocks(f"{title(message)}: {headline}", blocks)


def with_blocks(preview: str, blocks: list[dict[str, Any]]) -> dict[str, Any]:
    """`preview` is what a phone's notification shows."""
    text = _fitted(preview, TEXT_LIMIT)
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False, "blocks": blocks}


def section(text: str) -> dict[str, Any]:
    return {"type": "section", "text": plain(text)}


def link_block(url: str) -> dict[str, Any]:
    link = escaped(quote(url, safe="%/:?#[]=&"))
    return {"type": "section", "text": {"type": "mrkdwn", "text": f"<{link}|Open in Roundsman>", "verbatim": True}}


def button(label: str, action_id: str, run_id: str) -> dict[str, Any]:
    return {"type": "button", "text": plain(label), "action_id": action_id, "value": run_id}


def _alarms(message: Message) -> str:
    """The incident's state, and as many of its alarms as fit one section."""
    for shown in range(min(len(message.alarms), _MAX_ALARMS), -1, -1):
        text = "\n".join([state(message), *alarm_lines(message, shown)])
        if len(escaped(text)) <= TEXT_LIMIT:
            break
    return text


def plain(text: str, limit: int = TEXT_LIMIT) -> dict[str, Any]:
    return {"type": "plain_text", "text": _fitted(text, limit), "emoji": False}


def escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _fitted(text: str, limit: int) -> str:
    """Cut before it is escaped, so that no cut falls inside an `&amp;`."""
    while (length := len(escaped(text))) > limit:
        text = shorten(text, len(text) * limit // length)
    return escaped(text)
