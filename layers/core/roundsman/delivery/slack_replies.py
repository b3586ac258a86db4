"""How replies to people look in Slack: answers, confirmations, notices, and the form for a cause and fix."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC
from typing import Any

from roundsman.delivery.message import defang
from roundsman.delivery.slack import ADD_DETAILS, TEXT_LIMIT, button, escaped, link_block, plain, section, with_blocks
from roundsman.delivery.slack_bot import Thread
from roundsman.domain.feedback import MAX_TEXT, Feedback
from roundsman.domain.lines import ShownLine
from roundsman.domain.values import shorten

_FORM_FIELDS = {"entity": "What was at fault", "note": "The cause", "fix": "What fixed it"}

# A thread is read on a phone. The link leads to the rest.
_MAX_ANSWER, _MAX_CITED_LINES, _MAX_CITED_CHARACTERS = 6000, 10, 300


def notice(text: str) -> dict[str, Any]:
    return with_blocks(defang(text), [section(defang(text))])


def answer(text: str, evidence: Sequence[ShownLine], link: str) -> dict[str, Any]:
    """`text` is Markdown, and is shown as it was written, less its bold marks."""
    lines = [defang(line.replace("**", ""), _MAX_ANSWER) for line in shorten(text, _MAX_ANSWER).splitlines()]
    cited = [_cited(line) for line in evidence[:_MAX_CITED_LINES]]
    if more := len(evidence) - len(cited):
        cited.append(f"and {more} more")
    context = [{"type": "context", "elements": [plain(line)]} for line in cited]
    return with_blocks(defang(text), [*map(section, _pieces("\n".join(lines))), *context, link_block(link)])


def confirmation(run_id: str, headline: str, feedback: Feedback, by: str) -> dict[str, Any]:
    text = defang(f"{by} marked this finding {'right' if feedback.correct else 'wrong'}: {headline}")
    details = [section(defang(feedback.details, TEXT_LIMIT))] if feedback.details else []
    label = "Edit the cause and fix" if details else "Add the cause and fix"
    actions = {"type": "actions", "elements": [button(label, ADD_DETAILS, run_id)]}
    return with_blocks(text, [section(text), *details, actions])


def rating_form(run_id: str, feedback: Feedback | None, thread: Thread) -> dict[str, Any]:
    right, wrong = ({"text": plain(value.title()), "value": value} for value in ("right", "wrong"))
    rating: dict[str, Any] = {"type": "radio_buttons", "options": [right, wrong]}
    if feedback:
        rating["initial_option"] = right if feedback.correct else wrong
    blocks = [_input("rating", "The finding was", rating)]
    for name, label in _FORM_FIELDS.items():
        box = {"type": "plain_text_input", "max_length": MAX_TEXT, "multiline": name != "entity"}
        if before := getattr(feedback, name, None):
            box["initial_value"] = shorten(before, MAX_TEXT)
        blocks.append(_input(name, label, box) | {"optional": True})
    return {
        "type": "modal",
        "title": plain("Cause and fix"),
        "submit": plain("Save"),
        "private_metadata": json.dumps({"run_id": run_id, "channel": thread.channel, "thread_ts": thread.ts}),
        "blocks": blocks,
    }


def _input(name: str, label: str, element: dict[str, Any]) -> dict[str, Any]:
    return {"type": "input", "block_id": name, "label": plain(label), "element": element | {"action_id": name}}


def _cited(line: ShownLine) -> str:
    time = f"{line.time.astimezone(UTC):%H:%M:%S} UTC" if line.time else ""
    return defang(f"[{line.id}] {time} {line.entity}: {line.text}", _MAX_CITED_CHARACTERS)


def _pieces(text: str) -> Iterator[str]:
    """Each fits a section once it is escaped, and ends at a line or a word where it can."""
    while text := text.strip():
        end = min(len(text), TEXT_LIMIT)
        while (length := len(escaped(text[:end]))) > TEXT_LIMIT:
            end = end * TEXT_LIMIT // length
        if end < len(text):
            end = next((at for gap in "\n " if (at := text.rfind(gap, end // 2, end)) > 0), end)
        yield text[:end]
        text = text[end:]
