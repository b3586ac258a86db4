"""Turns an API Gateway event into a response."""

import pkgutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2
from aws_lambda_powertools.utilities.typing import LambdaContext

from roundsman.errors import NotFoundError
from roundsman.startup import loading
from roundsman.web.error_responses import MethodNotAllowedError, response_for
from roundsman.web.request import Request, active_request, current_request
from roundsman.web.responses import SECURITY_HEADERS
from roundsman.web.routing import Route, route, routes, routes_at

# Importing a module or package adds its routes. A request imports those whose prefix fits its path, in order, until it
# has a route. So an alarm's cold start does not pay for the console's templates, nor one page's for the others.
_MODULES = (
    ("/api/alerts", "api.ingest"),
    ("/api/events", "api.ingest"),
    ("/api/findings", "api.runs"),
    ("/api/runs", "api.runs"),
    ("/api/runs", "api.feedback"),
    ("/api/slack", "api.slack"),
    ("/api/", "api"),
    ("/mcp", "mcp"),
    ("/findings/", "console.runs"),
    ("/runs/", "console.runs"),
    ("/incidents/", "console.incidents"),
    ("/static/", "console.pages"),
    ("/sign-", "console.pages"),  # For the page that shows an error.
    ("/sign-", "sign_in"),
    ("/", "console.overview"),
    ("/", "console"),
)
_idle_resolvers: dict[tuple[Route, ...], list[APIGatewayHttpResolver]] = {}
_importing = threading.Lock()  # Keeps one thread from calling a route whose module another has only half imported.


@route("GET", "/health", scope="public")
def health() -> dict[str, str]:
    """Succeeds as long as the API's function runs."""
    return {"status": "ok"}


def handle_request(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    request = Request(APIGatewayProxyEventV2(event))
    previous = active_request.set(request)
    try:
        with _resolver_for(request) as resolver:
            result = resolver.resolve(event, context)
    finally:
        active_request.reset(previous)
    return result | {"headers": SECURITY_HEADERS | result["headers"]}


def all_routes() -> list[Route]:
    for _, module in _MODULES:
        _import_routes(module)
    return routes


@contextmanager
def _resolver_for(request: Request) -> Iterator[APIGatewayHttpResolver]:
    """A resolver holds the state of one request, and the local stack serves many at once, so each borrows its own.

    They are kept, since a new one has to build the validators of its routes' parameters.
    """
    _import_routes_for(request.method, request.path)
    matching = tuple(routes_at(request.path))
    idle = _idle_resolvers.setdefault(matching, [])
    try:
        resolver = idle.pop()
    except IndexError:
        resolver = _new_resolver(matching)
    resolver.current_event = request.event  # `resolve` sets this only on the class, which all threads share.
    yield resolver
    del resolver.current_event  # Its body may be large.
    idle.append(resolver)


def _new_resolver(matching: Iterable[Route]) -> APIGatewayHttpResolver:
    resolver = APIGatewayHttpResolver(debug=False)  # Debug mode would print each event, with its token.
    resolver.exception_handler(Exception)(lambda error: response_for(error, current_request()))
    resolver.not_found(lambda _: response_for(_no_route_error(current_request()), current_request()))
    for each in matching:
        each.register(resolver)
    return resolver


def _no_route_error(request: Request) -> Exception:
    allowed = _methods_at(request.path)
    if allowed and request.method not in allowed:
        return MethodNotAllowedError(request.method, sorted(allowed))
    return NotFoundError("There is nothing at this URL. Check it for a typo.")


def _methods_at(path: str) -> set[str]:
    return {method for each in routes_at(path) for method in each.methods}


def _import_routes_for(method: str, path: str) -> None:
    with _importing:
        for prefix, module in _MODULES:
            if path.startswith(prefix) and method not in _methods_at(path):
                _import_routes(module)


@cache
def _import_routes(name: str) -> None:
    with loading():
        module = import_module(f"roundsman.web.{name}")
        for child in pkgutil.iter_modules(getattr(module, "__path__", [])):
            import_module(f"{module.__name__}.{child.name}")
