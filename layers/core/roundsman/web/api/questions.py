"""Questions about runs and incidents."""

from collections.abc import Sequence

from roundsman.errors import InvalidCursorError
from roundsman.incidents import records as incidents
from roundsman.runs import questions, records
from roundsman.runs.run import Run
from roundsman.web.api.schemas import Body, Page
from roundsman.web.request import current_request
from roundsman.web.routing import route

_PAGE = 25  # Even the longest answers then fit one response.


class AskRequest(Body):
    question: str


@route("POST", "/api/runs/<run_id>/ask", scope="respond")
def ask(run_id: str, body: AskRequest) -> Run:
    """Ask a question of a run that has ended. Returns a new run, which ends with an `answer`."""
    return questions.ask(run_id, body.question, by=current_request().actor)


@route("GET", "/api/runs/<run_id>/questions", scope="read")
def list_run_questions(run_id: str, cursor: str | None = None) -> Page[Run]:
    """List the questions and answers in a run's conversation, oldest first."""
    return _page(questions.ids_of_run(records.load(run_id)), cursor)


@route("GET", "/api/incidents/<incident_id>/questions", scope="read")
def list_incident_questions(incident_id: str, cursor: str | None = None) -> Page[Run]:
    """List the questions that people asked about an incident, with their answers, oldest first."""
    return _page(incidents.load(incident_id).question_ids, cursor)


def _page(ids: Sequence[str], cursor: str | None) -> Page[Run]:
    if cursor and cursor not in ids:
        raise InvalidCursorError
    rest = ids[ids.index(cursor) :] if cursor else ids
    return Page(items=questions.load_each(rest[:_PAGE]), next=rest[_PAGE] if rest[_PAGE:] else None)
