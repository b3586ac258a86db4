"""The route table. Every route, JSON or page, declares the scope that it needs."""

import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, wraps
from itertools import islice
from typing import Any, Literal, TypeVar
from urllib.parse import unquote

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.event_handler.middlewares import NextMiddleware
from aws_lambda_powertools.event_handler.middlewares.openapi_validation import OpenAPIRequestValidationMiddleware
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2
from pydantic_core import from_json

from roundsman.catalog.problems import MAX_PROBLEMS, Problem, quotable, suggest
from roundsman.errors import TooLargeError, UserError
from roundsman.web.audit_trail import call_recorded
from roundsman.web.auth.grants import Scope
from roundsman.web.authorization import authorize, check_forms_unlocked
from roundsman.web.error_responses import InvalidRequestError
from roundsman.web.request import Request, current_request
from roundsman.web.responses import as_json

MAX_BODY_BYTES = 1_000_000
MAX_PARAMETER_BYTES = 900  # DynamoDB refuses a key past 1,024 bytes, and many parameters become part of one.
MAX_RESPONSE_BYTES = 6 * 2**20 - 4096  # Lambda's limit, less room for the headers.

Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
View = TypeVar("View", bound=Callable[..., Any])


class ResponseTooLargeError(UserError):
    http_status = 500


@dataclass(frozen=True)
class Route:
    method: Method
    path: str
    scope: Scope | Literal["public"]
    view: Callable[..., Any]
    max_body: int
    raw_body: tuple[str, ...]
    """The media types of a body that the view reads for itself."""
    is_strict: bool
    """Whether a parameter or body field that the view does not take is refused."""
    edits_catalog: bool
    """Such a form can be locked. Such a route may only preview, so it is recorded only if the catalog changed."""

    @property
    def is_recorded(self) -> bool:
        return self.method != "GET" and self.scope in ("respond", "admin")

    @property
    def methods(self) -> list[str]:
        return ["GET", "HEAD"] if self.method == "GET" else [self.method]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(re.sub(r"<\w+>", "[^/]+", self.path))

    def register(self, resolver: APIGatewayHttpResolver) -> None:
        @wraps(self.view)  # Powertools binds and validates the parameters in the view's signature.
        def call_view(**arguments: Any) -> Response[Any]:
            arguments |= {name: unquote(value) for name, value in arguments.items() if f"<{name}>" in self.path}
            check_lengths(arguments)
            if self.is_recorded:
                result = call_recorded(self.view, arguments, only_if_changed=self.edits_catalog)
            else:
                result = self.view(**arguments)
            return _within_lambda_limit(result if isinstance(result, Response) else as_json(result))

        # `enable_validation=True` would put validation first, and so parse the bodies of callers who have no token.
        validate = OpenAPIRequestValidationMiddleware()  # type: ignore[no-untyped-call]
        resolver.route(self.path, self.methods, middlewares=[self._check_access, validate])(call_view)

    def _check_access(self, resolver: APIGatewayHttpResolver, next_middleware: NextMiddleware) -> Response[Any]:
        request = current_request()
        if len(request.body) > self.max_body:
            raise TooLargeError(f"The body is larger than {self.max_body:,} bytes. Send less at a time.")
        if self.scope != "public":
            authorize(request, self.scope)
        if self.edits_catalog and request.is_for_page:
            check_forms_unlocked()
        if self.is_strict and (problems := list(islice(self._ignored_input(request), MAX_PROBLEMS))):
            raise InvalidRequestError(problems)
        resolver.current_event = _event_to_validate(request)
        return next_middleware(resolver)

    def _ignored_input(self, request: Request) -> Iterator[Problem]:
        """What would have no effect, such as a `dry_run` that the route lacks. A body's model checks its own fields."""
        parameters = inspect.signature(self.view).parameters
        known = [name for name in parameters if name != "body" and f"<{name}>" not in self.path]
        for name, value in request.query.items():
            if name not in known:
                remedy = suggest(name, known) if known else "This route takes none."
                yield Problem(path=(quotable(name),), message=f"Unknown query parameter. {remedy}")
            elif not value and parameters[name].annotation is bool and self.method != "GET":
                yield Problem(path=(name,), message="Give this a value: true or false.")
        if "body" not in parameters and not self.raw_body and request.body.strip() and _parse_json(request.body):
            yield Problem(path=("body",), message="This route takes no body fields. Send none.")


routes: list[Route] = []


def route(
    method: Method,
    path: str,
    *,
    scope: Scope | Literal["public"],
    max_body: int = MAX_BODY_BYTES,
    raw_body: tuple[str, ...] = (),
    ignore_unknown: bool = False,
    edits_catalog: bool = False,
) -> Callable[[View], View]:
    """Serve a function at a path such as `/runs/<run_id>`. Any module of `api/` or `console/` may use this.

    Scalar parameters come from the path and query, and a model named `body` from the JSON body. Constrain a parameter
    with Powertools' `Query`, not pydantic's `Field`. `current_request()` has the rest of the request. The function
    returns a `Response` or a value to send as JSON, or raises `UserError`. Under `/api/`, any other parameter is
    refused, unless `ignore_unknown`. A write with the scope `respond` or `admin` goes in the audit log under the
    function's name.
    """

    def add(view: View) -> View:
        is_strict = path.startswith("/api/") and not ignore_unknown
        routes.append(Route(method, path, scope, view, max_body, raw_body, is_strict, edits_catalog))
        return view

    return add


def routes_at(path: str) -> list[Route]:
    return [each for each in routes if each.pattern.fullmatch(path)]


def check_lengths(arguments: Mapping[str, object]) -> None:
    if problems := [
        Problem(path=(name,), message=f"Keep this within {MAX_PARAMETER_BYTES} bytes.")
        for name, value in arguments.items()
        if isinstance(value, str) and len(value.encode(errors="replace")) > MAX_PARAMETER_BYTES
    ]:
        raise InvalidRequestError(problems)


def _event_to_validate(request: Request) -> APIGatewayProxyEventV2:
    """An empty parameter counts as absent, as filter forms need. The body is JSON whatever its type, for `curl -d`."""
    query = {name: value for name, value in request.query.items() if value}
    event = {"queryStringParameters": query, "headers": {}, "body": "{}"}
    return APIGatewayProxyEventV2(event, json_deserializer=lambda _: _parse_json(request.body or b"{}"))


def _parse_json(body: bytes) -> Any:
    try:
        return from_json(body)
    except ValueError as error:
        raise InvalidRequestError([Problem(path=("body",), message=f"Invalid JSON: {error}.")]) from None


def _within_lambda_limit(response: Response[Any]) -> Response[Any]:
    """Past the limit, API Gateway would say only "Internal Server Error"."""
    if len(json.dumps(response.body, ensure_ascii=False).encode(errors="replace")) > MAX_RESPONSE_BYTES:
        raise ResponseTooLargeError(
            "The response is larger than the 6 MB that Lambda can send. Ask for less, such as one entry or a smaller "
            "`limit`. If you asked for a change, it was made."
        )
    return response
