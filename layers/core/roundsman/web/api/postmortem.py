"""An incident's post-mortem draft."""

from roundsman.runs.postmortem import Postmortem, draft_postmortem
from roundsman.web.routing import route


@route("GET", "/api/incidents/<incident_id>/postmortem", scope="read")
def get_postmortem(incident_id: str) -> Postmortem:
    """Draft an incident's post-mortem in Markdown: its timeline, cause, evidence, questions and corrections."""
    return draft_postmortem(incident_id)
