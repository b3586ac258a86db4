"""The questions and answers on the page of an incident, a finding or a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from roundsman.errors import UserError
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import IncidentRecord
from roundsman.runs import questions, records
from roundsman.runs.run import Run
from roundsman.runs.transcript import Transcript
from roundsman.web.console.pages import Html, page, url
from roundsman.web.request import current_request
from roundsman.web.responses import redirect
from roundsman.web.routing import route

_SHOWN = 20  # Each is a read, on every live update.


@dataclass(frozen=True)
class QuestionList:
    runs: list[Run]
    total: int
    action: str | None
    """Where the form is sent. None while there is nothing to ask."""
    key: str
    """Its idempotency key, which changes with each question asked. A random one would change on each live update."""
    max_length: int = questions.MAX_QUESTION

    def lacks_earlier_answers(self, run: Run) -> bool:
        """Whether it was asked at the same time as another, or after their conversation had grown too long."""
        earlier = (each for each in self.runs if each.root_id == run.root_id and each.started_at < run.started_at)
        return run.is_follow_up and run.parent_id == run.root_id and any(it.answer and it.rounds for it in earlier)


def questions_of_run(transcript: Transcript) -> QuestionList:
    run, ids = transcript.checkpoint.run, questions.ids_of_run(transcript.checkpoint)
    can_ask = run.status != "running" and (transcript.setup or run.is_follow_up)
    action = url(f"/runs/{run.id}/ask", on=current_request().area) if can_ask else None
    return _listed(ids, action, always=[run.id] if run.question else [])


def questions_of_incident(incident: IncidentRecord) -> QuestionList:
    return _listed(incident.question_ids, f"/incidents/{incident.id}/ask" if incident.result else None)


@route("POST", "/runs/<run_id>/ask", scope="respond")
def ask_run(run_id: str, on: Literal["runs", "findings"] = "runs") -> Html:
    return _ask(f"/{on}/{records.load(run_id).run.id}", lambda: run_id)


@route("POST", "/incidents/<incident_id>/ask", scope="respond")
def ask_incident(incident_id: str) -> Html:
    incident = incidents.load(incident_id)
    return _ask(f"/incidents/{incident.id}", lambda: questions.run_to_ask(incident))


def _listed(ids: Sequence[str], action: str | None, always: Sequence[str] = ()) -> QuestionList:
    return QuestionList(questions.load_each([*always, *ids[-_SHOWN:]]), len(ids), action, ids[-1] if ids else "first")


def _ask(origin: str, run_id: Callable[[], str]) -> Html:
    """A question that is refused comes back in its form, so that nobody has to type it again."""
    request = current_request()
    text, key = request.form.get("question", ""), request.form.get("idempotency_key", "")
    try:
        asked = questions.follow_up(run_id(), text, by=request.actor, idempotency_key=key)
    except UserError as error:
        form = QuestionList([], 0, request.target, key)
        return page("ask", error.http_status, questions=form, origin=origin, typed=text, refusal=str(error))
    return redirect(f"{origin}#question-{asked.id}")
