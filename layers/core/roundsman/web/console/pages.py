"""Template rendering, and the static files that every page loads."""

import secrets
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from aws_lambda_powertools.event_handler import Response
from jinja2 import Environment

from roundsman.domain.money import dollars, dollars_and_unpriced
from roundsman.domain.values import digest, format_duration, shorten
from roundsman.errors import NotFoundError
from roundsman.incidents import wording
from roundsman.runs.admission import budget
from roundsman.runs.completion import messages
from roundsman.runs.loop.notes import without_citations
from roundsman.settings import settings
from roundsman.sources.past_findings import with_wrong_labelled
from roundsman.web.authorization import why_read_only
from roundsman.web.console import formatting, templating
from roundsman.web.console.markdown import render_inline, render_markdown
from roundsman.web.error_responses import ErrorDetail, error_page
from roundsman.web.request import current_request
from roundsman.web.responses import as_html
from roundsman.web.routing import route

Html = Response[Any]

_HERE = Path(__file__).parent
_ASSETS = {
    "console.css": "text/css",
    "report.css": "text/css",
    "console.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


def page(template: str, status: int = 200, /, **context: object) -> Html:
    return as_html(_templates().get_template(f"{template}.html").render(context), status)


def url(path: str, **query: object) -> str:
    """Empty parameters are left out."""
    return "?".join(filter(None, [path, urlencode({name: value for name, value in query.items() if value})]))


@error_page
def show_error(status: int, detail: ErrorDetail) -> Html:
    return page("error", status, title=HTTPStatus(status).phrase.capitalize(), message=detail.message)


@route("GET", "/static/<name>", scope="public")
def asset(name: str) -> Response[Any]:
    """Public, since the page that says how to sign in needs them too."""
    if name not in _ASSETS:
        raise NotFoundError("There is no such file. Reload the page that asked for it.")
    caching = {"Cache-Control": "public, max-age=31536000, immutable"}  # Its URL changes with its content.
    return Response(200, f"{_ASSETS[name]}; charset=utf-8", _asset_text(name), caching)


@cache
def _asset_text(name: str) -> str:
    return (_HERE / "static" / name).read_text(encoding="utf-8")


@cache
def _templates() -> Environment:
    templates = templating.environment()
    templates.globals.update(
        assets={name: url(f"/static/{name}", v=digest(_asset_text(name))) for name in _ASSETS},
        can=lambda scope: (caller := current_request().caller) is not None and caller.allows(scope),
        is_capped=budget.is_capped,
        random_key=secrets.token_hex,
        request=current_request,
        settings=settings,
        url=url,
        why_read_only=lambda: why_read_only(current_request()),
    )
    templates.filters.update(
        pluralize=formatting.pluralize,
        daily_cap=budget.daily_cap,
        dollars=dollars,
        dollars_and_unpriced=dollars_and_unpriced,
        limit_reached=budget.limit_reached,
        duration=format_duration,
        number=formatting.compact_number,
        headline=messages.headline,
        markdown=render_markdown,
        time=formatting.time_element,
        next_step=messages.next_step,
        inline_markdown=render_inline,
        shorten=shorten,
        elapsed=formatting.elapsed,
        with_wrong_labelled=with_wrong_labelled,
        uncited=without_citations,
        alarm_summary=wording.alarm_summary,
        incident_title=wording.title,
        progress=wording.progress,
        shows_suspects=wording.shows_suspects,
        link_caveat=wording.link_caveat,
    )
    return templates
