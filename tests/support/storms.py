"""Storms of alarms, the evidence behind them, and an account of where each alarm went."""

from datetime import timedelta

from roundsman.domain.events import Call, Log
from roundsman.domain.values import now
from tests.support.system import callers_of_a_broken_database, failing

CALLERS = [f"shop-{n}" for n in range(8)]
OWN_FAULTS = {"mailer": "KeyError: 'SMTP'", "search": "index is corrupt"}


def thirty_alarms():
    """The service and name of each. Eight of the ten services call a broken database, and two have their own faults."""
    return [(name, f"{name}-{kind}") for name in [*CALLERS, *OWN_FAULTS] for kind in ("5xx", "slow", "slo")]


def evidence_of_thirty():
    return callers_of_a_broken_database(CALLERS) + [log for pair in OWN_FAULTS.items() for log in failing(*pair)]


def evidence(services, *, one_cause):
    """A few lines for each service. With one cause they all call a broken database, and otherwise each has its own."""
    errors = {name: "timeout calling orders-db" if one_cause else f"KeyError: '{name}'" for name in services}
    errors |= {"orders-db": "could not extend file: no space left on device"} if one_cause else {}
    events = [Call(now() - timedelta(hours=1), name, "orders-db") for name in services if one_cause]
    for name, error in errors.items():
        events += [Log(now() - timedelta(minutes=6 * n), name, "GET /cart 200") for n in range(5)]
        events += [Log(now() - timedelta(seconds=10 * n), name, f"ERROR {error}") for n in range(6)]
    return events


def alert(service, name="HighErrorRate"):
    labels = {"alertname": name, "service": service, "severity": "page"}
    return {"status": "firing", "labels": labels, "startsAt": now().isoformat()}


def resolved(alerts):
    return [each | {"status": "resolved", "endsAt": now().isoformat()} for each in alerts]


def all_incidents(api):
    page = api.get("/api/incidents", params={"limit": 200}).json()
    found = page["items"]
    while page["next"]:
        page = api.get("/api/incidents", params={"limit": 200, "cursor": page["next"]}).json()
        found += page["items"]
    return found


def accounted_for(incidents):
    """The ids of the firing alarms whose incident has had a run, or says which limit it waits for."""
    answered = (each for each in incidents if each["result"] or each["waiting_for"] in ("daily_cap", "budget"))
    return [alarm["id"] for each in answered for alarm in each["alarms"] if alarm["state"] == "firing"]
