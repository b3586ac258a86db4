"""The current HTTP request."""

import base64
from contextvars import ContextVar
from functools import cached_property
from urllib.parse import parse_qs

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2

from roundsman.errors import TooLargeError
from roundsman.web.auth import sessions, tokens
from roundsman.web.auth.grants import Grant
from roundsman.web.auth.sessions import cookie_name

MAX_FIELDS = 1000

_JSON_AREAS = ("api", "mcp", "health")


class Fields(dict[str, str]):
    """A query or a form. A name that is given twice has its last value here, and all of them in `getlist`."""

    def __init__(self, encoded: str) -> None:
        try:
            self._lists = parse_qs(encoded, keep_blank_values=True, max_num_fields=MAX_FIELDS)
        except ValueError:
            raise TooLargeError(f"The request has more than {MAX_FIELDS:,} fields. Send fewer.") from None
        super().__init__({name: values[-1] for name, values in self._lists.items()})

    def getlist(self, name: str) -> list[str]:
        return self._lists.get(name, [])


class Request:
    def __init__(self, event: APIGatewayProxyEventV2) -> None:
        self.event = event
        self.method = event.http_method
        self.path = event.path
        self.headers = event.headers
        self.caller: Grant | None = None
        """Whose token or session it carries. None until it has been authorized, and on public routes."""

    @property
    def actor(self) -> str:
        """Who makes an authorized request, for the record."""
        assert self.caller, "only a route with a scope has an actor"
        return self.caller.name if self.bearer is not None else sessions.actor_of(self.caller)

    @property
    def credential(self) -> str:
        """Which token or session an authorized request carries. Names are not unique, and ids are."""
        assert self.caller, "only a route with a scope has a credential"
        return f"{'session' if self.bearer is None else 'token'} {self.caller.id}"

    @property
    def area(self) -> str:
        """The first segment of the path."""
        return self.path.removeprefix("/").partition("/")[0]

    @property
    def is_for_page(self) -> bool:
        return self.area not in _JSON_AREAS

    @property
    def target(self) -> str:
        """The path with its query."""
        return "?".join(filter(None, [self.path, self.event.raw_query_string]))

    @property
    def query(self) -> Fields:
        return Fields(self.event.raw_query_string)

    @cached_property
    def body(self) -> bytes:
        body = self.event.body or ""
        return base64.b64decode(body) if self.event.is_base64_encoded else body.encode(errors="replace")

    @cached_property
    def form(self) -> Fields:
        """The fields of a URL-encoded form."""
        return Fields(self.body.decode(errors="replace"))

    def cookie(self, purpose: str) -> str:
        return self.event.resolved_cookies_field.get(cookie_name(purpose), "")

    @property
    def bearer(self) -> str | None:
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else None

    @property
    def csrf_token(self) -> str:
        """What a form sends back as the field `csrf`, and a script as the header `X-CSRF-Token`."""
        return sessions.csrf_token(secret) if (secret := self.cookie("session")) else ""

    def identify(self) -> Grant | None:
        """A bearer token takes precedence: an invalid one does not fall back to the cookie."""
        if self.bearer is not None:
            return tokens.use(self.bearer)
        return sessions.find(secret) if (secret := self.cookie("session")) else None


active_request: ContextVar[Request] = ContextVar("request")


def current_request() -> Request:
    return active_request.get()
