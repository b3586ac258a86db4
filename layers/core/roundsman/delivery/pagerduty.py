"""A note on each PagerDuty incident that the message's alarms opened. Nothing here creates an incident or pages.

The `pagerduty` library is not used, because it retries a 429 without end, which a Lambda function cannot afford.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import httpx2

from roundsman.delivery.errors import NO_PAGERDUTY_INCIDENT, DeliveryError, reveal_token
from roundsman.delivery.message import Message, MessageAlarm, alarm_lines, byline, defang, state, title
from roundsman.delivery.pagerduty_alerts import CLOCK_SKEW, Alert
from roundsman.domain.network_errors import network_failure
from roundsman.domain.values import now
from roundsman.secrets import Secret

API_URLS = {"us": "https://api.pagerduty.com", "eu": "https://api.eu.pagerduty.com"}
_TIMEOUT_SECONDS = 7
_WORKING_SECONDS = 25
_PAGE_SIZE = 100  # The most that PagerDuty allows.
_MAX_LISTED = 500
# Each incident's alerts take a request. Of those whose title names none of the alarms, only the newest are read.
_MAX_UNTITLED = 25
_OPENS_WITHIN = timedelta(minutes=10)  # Alertmanager may hold an alert for its group_interval, 5 minutes by default.
_ALARMS_IN_NOTE = 5
_REMEDIES = {
    400: "Check that from_email is the login of a PagerDuty user.",
    401: "Store a REST API key, not an integration key, and check service_region.",
    403: "Store a REST API key that is not read-only.",
}


class _Api:
    def __init__(self, client: httpx2.Client, token: Secret) -> None:
        self._client, self._token = client, token
        self._deadline = time.monotonic() + _WORKING_SECONDS

    def request(self, method: str, path: str, **options: Any) -> Any:
        while time.monotonic() < self._deadline:
            response = self._client.request(method, path, **options)
            status, wait = response.status_code, response.headers.get("ratelimit-reset", "")
            if response.is_success:
                return response.json()
            if status == 429 and wait.isdecimal() and time.monotonic() + int(wait) < self._deadline:
                time.sleep(max(int(wait), 1))
            elif status in (408, 429) or status >= 500:
                raise DeliveryError(f"PagerDuty is busy or unavailable ({status}).", retryable=True)
            else:
                answered = f"PagerDuty answered {status} to the key in {self._token.secret}."
                raise DeliveryError(f"{answered} {_REMEDIES.get(status, '')}".strip(), retryable=status == 404)
        raise DeliveryError("PagerDuty's incidents could not all be read in time.", retryable=True)

    def list(self, path: str, query: dict[str, Any]) -> Iterator[Any]:
        offset = 0
        while offset < _MAX_LISTED:
            page = self.request("GET", path, params=query | {"limit": _PAGE_SIZE, "offset": offset})
            items = page[path.rpartition("/")[2]]
            yield from items
            if not (items and page.get("more")):
                return
            offset += len(items)


def send(message: Message, token: Secret, from_email: str, service_region: str) -> None:
    if len(_add_notes(message, token, from_email, service_region)) == len(message.alarms):
        raise DeliveryError(NO_PAGERDUTY_INCIDENT, retryable=True)


def follow_up(message: Message, token: Secret, from_email: str, service_region: str) -> None:
    """Note the incidents that have opened since. It asks to be retried for as long as one may still open."""
    if any(now() - alarm.fired_at < _OPENS_WITHIN for alarm in _add_notes(message, token, from_email, service_region)):
        raise DeliveryError(NO_PAGERDUTY_INCIDENT, retryable=True)


def check(token: Secret, from_email: str, service_region: str) -> None:
    """Only reads, so it cannot tell whether the key may write."""
    with _connected(token, from_email, service_region) as api:
        api.request("GET", "/incidents", params={"limit": 1})
        if not any(user["email"].lower() == from_email.lower() for user in api.list("/users", {"query": from_email})):
            raise DeliveryError(f"PagerDuty has no user {from_email}. {_REMEDIES[400]}", retryable=False)


def note(message: Message) -> str:
    lines = [
        f"Roundsman: {title(message)}",
        defang(message.headline),
        message.next_step and f"Next step: {defang(message.next_step)}",
        state(message),
        *alarm_lines(message, _ALARMS_IN_NOTE),
        byline(message),
        message.link,
    ]
    return "\n".join(filter(None, lines))


def _add_notes(message: Message, token: Secret, from_email: str, service_region: str) -> list[MessageAlarm]:
    """Returns the alarms that have no PagerDuty incident. One that already has the note does not get it again."""
    alarms = {alarm.id: alarm for alarm in message.alarms}
    unmatched = set(alarms)
    with _connected(token, from_email, service_region) as api:
        for incident, is_titled in _candidates(api, message):
            if not (is_titled or unmatched):
                break
            alerts = map(Alert.model_validate, api.list(f"/incidents/{incident}/alerts", {}))
            if matched := {each for alert in alerts for each in alert.opened_by(alarms)}:
                _add_note(api, incident, message)
                unmatched -= matched
    return [alarms[each] for each in unmatched]


def _candidates(api: _Api, message: Message) -> list[tuple[str, bool]]:
    """Open incidents, and those resolved since the alarms fired. First come those whose title names an alarm."""
    since = min(alarm.fired_at for alarm in message.alarms) - CLOCK_SKEW
    newest = {"sort_by": "created_at:desc"}
    listed = [
        *api.list("/incidents", newest | {"statuses[]": ["triggered", "acknowledged"], "date_range": "all"}),
        *api.list("/incidents", newest | {"statuses[]": ["resolved"], "since": since.isoformat(timespec="seconds")}),
    ]
    names = {alarm.name for alarm in message.alarms}
    listed.sort(key=lambda incident: incident["created_at"], reverse=True)
    titled = {each["id"]: any(name in (each.get("title") or "") for name in names) for each in listed}
    others = [(incident, False) for incident, is_titled in titled.items() if not is_titled]
    return [*((incident, True) for incident, is_titled in titled.items() if is_titled), *others[:_MAX_UNTITLED]]


def _add_note(api: _Api, incident: str, message: Message) -> None:
    path = f"/incidents/{incident}/notes"
    if not any(message.link in each["content"] for each in api.request("GET", path)["notes"]):
        api.request("POST", path, json={"note": {"content": note(message)}})


@contextmanager
def _connected(token: Secret, from_email: str, service_region: str) -> Iterator[_Api]:
    headers = {
        "Authorization": f"Token token={reveal_token(token)}",
        "Accept": "application/vnd.pagerduty+json;version=2",
        "From": from_email,
    }
    try:
        with httpx2.Client(base_url=API_URLS[service_region], headers=headers, timeout=_TIMEOUT_SECONDS) as client:
            yield _Api(client, token)
    except (httpx2.HTTPError, ValueError, KeyError) as error:
        raise DeliveryError(
            f"No usable answer came from PagerDuty ({network_failure(error)}).", retryable=True
        ) from None
