"""The JSON API of a stack, local or deployed."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from roundsman.errors import NotFoundError, UserError

_http = urllib3.PoolManager(timeout=urllib3.Timeout(connect=5, read=35), retries=False)


@dataclass(frozen=True)
class Client:
    url: str
    token: str = field(repr=False)

    def get(self, *path: str, **query: object) -> Any:
        return self._request("GET", path, query, None)

    def get_all(self, *path: str, **query: object) -> list[Any]:
        """The items of every page of a list."""
        pages = [self.get(*path, **query, limit=200)]
        while pages[-1]["next"]:
            pages.append(self.get(*path, **query, limit=200, cursor=pages[-1]["next"]))
        return [item for page in pages for item in page["items"]]

    def post(self, *path: str, body: bytes | dict[str, Any] | None = None, **query: object) -> Any:
        return self._request("POST", path, query, body if isinstance(body, bytes) else json.dumps(body or {}).encode())

    def delete(self, *path: str) -> Any:
        return self._request("DELETE", path, {}, None)

    def _request(self, method: str, path: tuple[str, ...], query: dict[str, object], body: bytes | None) -> Any:
        given = urlencode({name: value for name, value in query.items() if value is not None})
        address = f"{self.url.rstrip('/')}/api/{'/'.join(quote(part, safe='') for part in path)}?{given}"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            response = _http.request(method, address, body=body, headers=headers)
        except urllib3.exceptions.HTTPError:
            raise UserError(
                f"No stack answers at {self.url}. Start one with `roundsman up`, or name one with --url or --stack."
            ) from None
        with suppress(ValueError, LookupError, TypeError):
            if response.status >= 300:
                raise (NotFoundError if response.status == 404 else UserError)(response.json()["error"]["message"])
            return response.json()
        if response.status == 429 or response.status >= 500:  # API Gateway's own answers, as when it throttles.
            raise UserError(
                f"The stack at {self.url} is busy or timed out ({response.status}). "
                "Try again; if it lasts, read the stack's log."
            )
        raise UserError(f"{self.url} answered {response.status}, but not with Roundsman's API. Check the URL.")
