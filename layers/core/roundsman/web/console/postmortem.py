"""An incident's post-mortem draft, to read and to download."""

from aws_lambda_powertools.event_handler import Response
from markdown_it import MarkdownIt
from markupsafe import Markup

from roundsman.runs.postmortem import draft_postmortem
from roundsman.web.console.pages import Html, page
from roundsman.web.routing import route


@route("GET", "/incidents/<incident_id>/postmortem", scope="read")
def show_postmortem(incident_id: str) -> Html:
    draft = draft_postmortem(incident_id, relative_link=True)
    # The draft escapes what it quotes. Should that ever fail, HTML and images would still not be rendered.
    html = MarkdownIt("js-default").disable("image").render(draft.markdown)
    return page("postmortem", incident_id=draft.incident_id, draft=Markup(html))


@route("GET", "/incidents/<incident_id>/postmortem.md", scope="read")
def download_postmortem(incident_id: str) -> Html:
    draft = draft_postmortem(incident_id)
    disposition = f'attachment; filename="postmortem-{draft.incident_id}.md"'
    return Response(200, "text/markdown; charset=utf-8", draft.markdown, {"Content-Disposition": disposition})
