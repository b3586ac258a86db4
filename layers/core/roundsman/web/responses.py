"""Responses, and the headers that every one of them carries."""

from collections.abc import Iterable
from typing import Any

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.shared.cookies import Cookie
from pydantic_core import to_json

from roundsman.sources.past_findings import with_wrong_labelled

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), geolocation=(), microphone=()",
    "Referrer-Policy": "same-origin",
    "Strict-Transport-Security": "max-age=31536000",  # Browsers honour it only over https.
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def json_text(value: object) -> str:
    return to_json(value, inf_nan_mode="null", context={"label_cited": with_wrong_labelled}).decode()


def as_json(value: object, status: int = 200) -> Response[Any]:
    return Response(status, "application/json", json_text(value))


def as_html(page: str, status: int = 200) -> Response[Any]:
    return Response(status, "text/html; charset=utf-8", page)


def redirect(location: str, cookies: Iterable[Cookie] = ()) -> Response[Any]:
    return Response(303, body="", headers={"Location": location}, cookies=list(cookies))
