"""Rating a finding, and the page of what is remembered."""

from roundsman.runs import feedback, memories, records
from roundsman.runs.run import Run
from roundsman.web.console.pages import Html, page, url
from roundsman.web.request import current_request
from roundsman.web.responses import redirect
from roundsman.web.routing import route

_TEXTS = ("entity", "note", "fix")
_PAGE = 50


@route("POST", "/runs/<run_id>/feedback", scope="respond")
def rate_finding(run_id: str, correct: bool, on_incident: bool = False) -> Html:
    """Only what this person changed in the form is stored, so a stale page erases nothing that another has typed."""
    request = current_request()
    form = request.form
    texts = {name: form[name] for name in _TEXTS if name in form and form[name] != form.get(f"was_{name}")}
    if "was_note" in form and (latest := records.load(run_id).run.feedback):
        correct = latest.correct
    return _back_to(feedback.rate(run_id, correct=correct, by=request.actor, **texts), on_incident)


@route("POST", "/runs/<run_id>/feedback/delete", scope="respond")
def take_back_rating(run_id: str, on_incident: bool = False) -> Html:
    return _back_to(feedback.take_back(run_id, by=current_request().actor), on_incident)


@route("GET", "/explore/memories", scope="read")
def show_memories(q: str = "", cursor: str | None = None) -> Html:
    found, older = memories.list_memories(q, _PAGE, cursor)
    return page("memories", memories=found, search=q.strip(), older=older)


@route("POST", "/explore/memories/<memory_id>/delete", scope="respond")
def delete_memory(memory_id: str, q: str = "") -> Html:
    memories.forget(memory_id)
    return redirect(url("/explore/memories", q=q, done="deleted"))


def _back_to(run: Run, on_incident: bool) -> Html:
    path = f"/incidents/{run.incident_id}" if on_incident and run.incident_id else f"/findings/{run.id}"
    return redirect(f"{path}#rating")
