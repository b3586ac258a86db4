"""Describes a request for the audit log, from what every route has: its view's name, its path and its arguments."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import Any
from urllib.parse import unquote

from aws_lambda_powertools.event_handler import Response
from pydantic import BaseModel

from roundsman import audit
from roundsman.domain.values import format_duration
from roundsman.web.request import current_request

_RUN_PAGE = re.compile(r"/runs/(\w+)")


def call_recorded(view: Callable[..., Any], arguments: Mapping[str, Any], *, only_if_changed: bool) -> Any:
    request = current_request()
    action, target = view.__name__.replace("_", " "), unquote(request.path)
    with audit.recording(request.actor, action, target, credential=request.credential) as recording:
        recording.details += _options(arguments)
        result = view(**arguments)
        recording.is_discarded = only_if_changed or (isinstance(result, Response) and result.status_code >= 400)
        if (created := _id_of(result)) and created not in target:
            recording.details.append(f"result: {created}")
    return result


def _options(arguments: Mapping[str, Any]) -> Iterator[str]:
    """Switches and numbers only. Text may hold a secret."""
    for name, value in arguments.items():
        if isinstance(value, BaseModel):
            yield from (f"{key}: {text}" for key, each in value if (text := _shown(each)))
        elif value and (text := _shown(value)):
            yield f"{name}: {text}"


def _shown(value: object) -> str | None:
    if isinstance(value, timedelta):
        return format_duration(value)
    return str(value).lower() if isinstance(value, int) else None


def _id_of(result: object) -> str | None:
    """The id of what the API returns, or of the run that a form leads to."""
    if isinstance(result, Response):
        found = _RUN_PAGE.match(str(result.headers.get("Location", "")))
        return found[1] if found else None
    return getattr(result, "id", None)
