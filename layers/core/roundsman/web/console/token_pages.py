"""The pages that list, issue and revoke API tokens."""

from roundsman.domain.values import parse_duration
from roundsman.errors import UserError
from roundsman.web.auth import tokens
from roundsman.web.console.pages import Html, page, url
from roundsman.web.console.repeats import is_repeated_form
from roundsman.web.request import current_request
from roundsman.web.responses import redirect
from roundsman.web.routing import route

_LIFETIMES = {"": "Never", "7d": "In 7 days", "30d": "In 30 days", "90d": "In 90 days", "365d": "In a year"}


@route("GET", "/setup/tokens", scope="admin")
def list_tokens() -> Html:
    return _tokens_page()


@route("POST", "/setup/tokens", scope="admin")
def issue_token() -> Html:
    """The token is in this response and nowhere else, so there is no redirect."""
    form = current_request().form
    values = {"name": form.get("name", ""), "scopes": form.getlist("scopes"), "lifetime": form.get("lifetime", "")}
    if is_repeated_form():
        return _tokens_page(409, is_repeat=True)
    if form.get("lifetime", "") not in _LIFETIMES:
        return _tokens_page(400, values=values, errors={"lifetime": "Choose one of these."})
    lifetime = parse_duration(form["lifetime"]) if form.get("lifetime") else None
    try:
        return _tokens_page(issued=tokens.issue(form.get("name", ""), form.getlist("scopes"), lifetime=lifetime))
    except UserError as error:
        field = "scopes" if "scopes" in str(error) else "name"
        return _tokens_page(error.http_status, values=values, errors={field: str(error)})


@route("POST", "/setup/tokens/<token_id>/revoke", scope="admin")
def revoke_token(token_id: str) -> Html:
    tokens.revoke(token_id)
    return redirect(url("/setup/tokens", done="revoked"))


def _tokens_page(status: int = 200, **context: object) -> Html:
    blank = {
        "values": {"name": "", "scopes": ["read"], "lifetime": ""},
        "errors": {},
        "issued": None,
        "is_repeat": False,
    }
    return page("tokens", status, tokens=tokens.list_tokens(), lifetimes=_LIFETIMES, **blank | context)
