"""`since` and `until`, on every list."""

from datetime import UTC, datetime, timedelta

import pytest

from roundsman.domain.period import format_time, parse_period
from roundsman.domain.values import now
from roundsman.errors import UserError
from tests.flow.test_api_lists import store_runs
from tests.support.system import agent, alarm, finding


@pytest.mark.parametrize(
    ("text", "since", "until"),
    [
        ("2026-03-01", "2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z"),
        (" 2026-03-01 09:30 ", "2026-03-01T09:30:00Z", "2026-03-01T09:30:00Z"),
        ("2026-03-01t09:30:00.5z", "2026-03-01T09:30:00.500000Z", "2026-03-01T09:30:00.500000Z"),
        ("2026-03-01T09:30:00+02:00", "2026-03-01T07:30:00Z", "2026-03-01T07:30:00Z"),
        ("0001-01-01T00:00+09", "1970-01-01T00:00:00Z", "1970-01-01T00:00:00Z"),
        ("999999d", "1970-01-01T00:00:00Z", "1970-01-01T00:00:00Z"),
        ("9999-12-31", "3000-01-01T00:00:00Z", "3000-01-02T00:00:00Z"),
    ],
)
def test_a_time_is_in_utc_unless_it_says_otherwise_and_a_date_is_its_whole_day(text, since, until):
    assert format_time(parse_period(text, None).since) == since
    assert format_time(parse_period(None, text).until) == until


def test_a_duration_counts_back_from_now():
    since, until = parse_period("1d12h", "now")
    assert until - since == timedelta(hours=36)
    assert abs(until - datetime.now(UTC)) < timedelta(minutes=1)


@pytest.mark.parametrize(
    ("since", "until", "message"),
    [
        ("2026-03-01T09:30:00 02:00", None, "%2B"),
        ("30", None, "Write a duration"),
        (None, "03/01/2026", "`until` cannot be '03/01/2026'"),
        ("2026-02-30", None, "out of range|must be in range"),
        ("1d", "2d", "must be earlier than `until`"),
    ],
)
def test_what_cannot_be_read_is_explained(since, until, message):
    with pytest.raises(UserError, match=message):
        parse_period(since, until)


def test_pages_of_a_period_hold_each_of_its_runs_once(system, api):
    system.define(agent())
    newest = now().replace(microsecond=0)
    store_runs(range(30), newest)
    period = {"since": format_time(newest - timedelta(seconds=21)), "until": format_time(newest - timedelta(seconds=4))}

    def listed(path, key, **query):
        ids, cursor = [], ""
        while cursor is not None:
            page = api.get(path, params=period | query | {"limit": 3, "cursor": cursor}).json()
            ids, cursor = ids + [int(item[key][1:]) for item in page["items"]], page["next"]
        return ids

    assert listed("/api/runs", "id") == list(range(5, 22))
    assert listed("/api/runs", "id", status="failed", agent="looker") == [5, 10, 15, 20]
    assert listed("/api/findings", "run_id", entity="web") == [7, 9, 11, 13, 17, 19, 21]
    past_the_period = api.get("/api/runs?limit=28").json()["next"]
    assert api.get("/api/runs", params=period | {"cursor": past_the_period}).json() == {"items": [], "next": None}


def test_incidents_and_runs_are_listed_by_period_in_the_api_and_the_console(system, model, api, clock):
    system.define(agent())
    for name in ("older", "newer"):
        model.script(finding(headline=f"The {name} one"))
        clock.advance(days=2)
        system.send(alarm(name))
        system.runs()

    for path in ("/api/incidents", "/api/runs", "/incidents", "/runs", "/agents/looker/runs"):
        for query, shown, hidden in (("since=1d", "newer", "older"), ("until=1d", "older", "newer")):
            text = api.get(f"{path}?{query}").text
            assert f"The {shown} one" in text, path
            assert f"The {hidden} one" not in text, path
        refused = api.get(f"{path}?since=2026-03-01T09:30:00+02:00")
        assert (refused.status_code, "%2B" in refused.text) == (400, True)
