"""Ratings of findings, and the memories that they leave."""

from roundsman.domain.memory import Memory
from roundsman.runs import feedback, memories
from roundsman.runs.run import Run
from roundsman.web.api.schemas import DEFAULT_PAGE, Body, Limit, Page
from roundsman.web.request import current_request
from roundsman.web.routing import route


class FeedbackRequest(Body):
    """A text that is left out stays as it was. An empty one is cleared."""

    correct: bool
    entity: str | None = None
    """The entity that was really at fault."""
    note: str | None = None
    """What the cause was."""
    fix: str | None = None
    """What fixed it."""


@route("POST", "/api/runs/<run_id>/feedback", scope="respond")
def rate_finding(run_id: str, body: FeedbackRequest) -> Run:
    """Mark a run's finding right or wrong, and say what the cause was and what fixed it."""
    return feedback.rate(run_id, by=current_request().actor, **dict(body))


@route("DELETE", "/api/runs/<run_id>/feedback", scope="respond")
def take_back_rating(run_id: str) -> Run:
    """Take back a rating, with its memory."""
    return feedback.take_back(run_id, by=current_request().actor)


@route("GET", "/api/memories", scope="read")
def list_memories(entity: str | None = None, limit: Limit = DEFAULT_PAGE, cursor: str | None = None) -> Page[Memory]:
    """List people's accounts of earlier incidents, newest first: what the cause was, and what fixed it."""
    items, following = memories.list_memories(entity, limit, cursor)
    return Page(items=items, next=following)


@route("DELETE", "/api/memories/<memory_id>", scope="respond")
def delete_memory(memory_id: str) -> dict[str, str]:
    """Keep a memory out of later briefs. The rating stays."""
    memories.forget(memory_id)
    return {"deleted": memory_id}
