"""A request from Slack, from its acknowledgement to its reply.

The API only stores it and starts an execution, since Slack waits 3 s. An execution is named after its request, so
one that Slack sends twice is handled once.
"""

from typing import Any, Literal, Self

from roundsman.domain.values import Value
from roundsman.runs import executions
from roundsman.store import slack as store


class SlackRequest(Value):
    id: str
    kind: Literal["question", "rating", "form"]
    """`form` asks for the form in which a rating gets its cause and fix."""
    destination: str
    channel: str
    thread_ts: str
    user_id: str
    message_ts: str = ""
    question: str = ""
    run_id: str = ""
    """The run whose finding is rated, or the one that answers the question once it has been asked."""
    correct: bool = False
    details: dict[str, str] = {}
    """A rating's `entity`, `note` and `fix`, if they come from the form."""
    trigger_id: str = ""
    reply: dict[str, Any] | None = None
    """Stored before it is posted, so that a retry repeats only the posting."""
    is_done: bool = False

    def stored_with(self, **changes: Any) -> Self:
        changed = self.model_copy(update=changes)
        store.replace_request(self.id, changed.model_dump_json())
        return changed


def accept(request: SlackRequest) -> None:
    store.add_request(request.id, request.model_dump_json())
    executions.start_named(f"slack-{request.id}", {"slack_request": request.id})


def find(request_id: str) -> SlackRequest | None:
    record = store.read_request(request_id)
    return SlackRequest.model_validate_json(record) if record else None
