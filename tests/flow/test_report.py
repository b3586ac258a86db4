"""The report's figures, from real runs and against an independent count."""

from collections import Counter
from datetime import timedelta
from random import Random

import pytest

from roundsman.domain.period import format_time
from roundsman.domain.values import now
from roundsman.runs import feedback, manual, questions
from roundsman.runs.report import history
from tests.support.alarm_payloads import StateChange
from tests.support.past import invent_past, store_past
from tests.support.scripted_model import say
from tests.support.system import LOOK, agent, alarm, callers_of_a_broken_database, finding, logs


@pytest.fixture
def report(api, stack):
    def read(**query):
        stack.wait_idle()
        response = api.get("/api/report", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    return read


def noise(report):
    return [(each["name"], each["firings"], each["investigations"]) for each in report["noisiest_alarms"]]


def test_an_empty_stack_has_zeros_and_no_averages(report, api):
    empty = report()
    assert (empty["incidents"], empty["cost_usd"], empty["share_right"], empty["notes"]) == (0, 0, None, [])
    assert empty["time_to_finding"] == {"incidents": 0, "median_seconds": None, "p90_seconds": None}
    assert "Nothing happened in this period" in api.get("/report").text
    assert report(project="Default")["notes"] == []
    assert "The projects are: Default" in report(project="default")["notes"][0]


def test_merged_incidents_count_once_and_are_timed_from_their_first_alarm(system, model, report):
    system.define(agent())
    model.script(finding(entity="orders-db", next_step="Free the disk."))
    first = alarm("cart", "cart-errors", time=now() - timedelta(seconds=5))
    system.send(*callers_of_a_broken_database(["cart", "web"]), first)
    system.runs()
    system.send(alarm("web", "web-errors"))
    found, joined = system.runs()

    figures = report()

    assert joined.reason == "joined"
    assert (figures["incidents"], figures["investigations"], figures["findings"]) == (1, 1, 1)
    waited = (found.finding.time - first.time).total_seconds()
    assert figures["time_to_finding"]["median_seconds"] == pytest.approx(waited, abs=0.001)
    assert noise(figures) == [("cart-errors", 1, 1), ("web-errors", 1, 0)]


def test_every_firing_is_noise_however_old_its_incident_but_a_repeated_event_is_not(system, model, report, api, clock):
    system.define(agent(), trigger={"cooldown": "1d"})
    model.script(finding())
    for number in range(4):
        if number == 3:
            [incident] = api.get("/api/incidents").json()["items"]
            assert api.post(f"/api/incidents/{incident['id']}/mute", json={"duration": "1d"}).status_code == 200
        clock.advance(hours=1)
        firing = alarm()
        system.send(firing)
        system.runs()
        system.send(firing)
        system.send(alarm(state="recovered"))

    assert noise(report()) == [("errors", 4, 1)]
    recent = report(since="90m")
    assert (recent["incidents"], noise(recent)) == (0, [("errors", 2, 0)])


def test_alarms_of_one_name_in_two_accounts_are_apart(system, model, report, api):
    system.define(agent(daily_cap=1))
    model.script(finding())
    for seconds, account in enumerate(["111111111111", "222222222222", "222222222222"]):
        change = StateChange(account=account, time=now() + timedelta(seconds=seconds - 5))
        assert api.post("/api/alerts", json=change.eventbridge()).status_code < 300

    alarms = report()["noisiest_alarms"]

    assert [(each["scope"]["account"], each["firings"]) for each in alarms] == [
        ("222222222222", 2),
        ("111111111111", 1),
    ]
    assert "222222222222" in api.get("/report").text


def test_a_continued_run_is_one_investigation_that_costs_both_parts(system, model, report):
    model.script(LOOK)
    exhausted = system.run(max_rounds=1)
    model.script(finding())
    manual.continue_run(exhausted.id)
    runs = system.runs()

    figures = report()

    assert [run.status for run in runs] == ["exhausted", "concluded"]
    assert (figures["investigations"], figures["exhausted"], figures["findings"]) == (1, 1, 1)
    assert figures["cost_usd"] == pytest.approx(sum(run.cost_usd for run in runs), abs=1e-6)
    assert figures["cost_usd"] > 0


def test_a_question_adds_only_its_cost_and_a_finding_counts_by_its_latest_rating(system, model, report):
    model.script(finding())
    found = system.run()
    before = report()
    model.script(say("It was the disk."))
    questions.ask(found.id, "Why?", by="ada")
    assert system.runs()[-1].answer == "It was the disk."
    for correct in (True, False):
        feedback.rate(found.id, correct=correct, by="ada")

    after = report()

    assert (after["questions"], after["rated"], after["share_right"]) == (1, 1, 0)
    assert after["cost_usd"] > before["cost_usd"]
    for name in ("incidents", "investigations", "findings", "firings", "time_to_finding"):
        assert after[name] == before[name]


def test_a_model_with_no_known_price_is_unpriced_and_not_money(system, model, report, api):
    system.define(agent(model="openai:home-made"))
    model.script(finding())
    system.send(*logs(), alarm())

    [figures] = report()["agents"]

    assert (figures["findings"], figures["cost_usd"], figures["unpriced_runs"]) == (1, None, 1)
    assert "1 run with no known price" in api.get("/report").text


def test_a_period_beyond_the_retention_says_so(report, api):
    assert report(since="90d")["notes"] == []
    assert "kept for 90 days" in report(since="91d")["notes"][0]
    for query, message in (("until=91d", "nothing is left"), ("since=2999-01-01", "has not begun")):
        for path in ("/api/report", "/report"):
            refused = api.get(f"{path}?{query}")
            assert (refused.status_code, message in refused.text) == (400, True)


def test_a_period_that_cannot_be_read_in_time_is_refused_and_not_cut_short(system, api, monkeypatch):
    system.define(agent())
    store_past(invent_past(Random(0), incidents=3, days=5))
    monkeypatch.setattr(history, "READ_SECONDS", -1)

    assert "Choose a shorter one" in api.get("/api/report").json()["error"]["message"]


@pytest.mark.parametrize("seed", range(2))
def test_the_figures_equal_an_independent_count_and_the_lists_behind_them(system, report, api, seed):
    system.define(agent())
    random = Random(seed)
    past = invent_past(random, incidents=40, days=12)
    store_past(past)

    for project in (None, "shop", "data", None):
        since = now() - timedelta(days=random.uniform(4, 12))
        until = since + timedelta(days=random.uniform(1, 8))
        query = {"since": format_time(since), "until": format_time(until), "project": project or ""}
        figures = report(**query)

        ours = [each for each in past if project in (None, each.project)]
        opened = [each for each in ours if since <= each.record.opened_at < until]
        runs = [run for each in ours for run in each.runs if since <= run.started_at < until]
        waits = sorted(each.wait for each in opened if each.wait is not None)
        fired = Counter((each.alarm.name, each.account) for each in ours for at in each.fired if since <= at < until)
        first = [run for run in runs if run.started_by == "alarm" and run.status != "skipped"]
        expected = {
            "incidents": len(opened),
            "firings": fired.total(),
            "investigations": len(first),
            "exhausted": sum(run.status == "exhausted" for run in first),
            "rated": sum(run.feedback is not None for run in runs),
            "rated_right": sum(run.feedback.correct for run in runs if run.feedback),
            "unpriced_runs": sum(run.cost_usd is None for run in runs),
        }
        assert {name: figures[name] for name in expected} == expected
        assert {name: sum(each[name] for each in figures["series"]) for name in expected} == expected
        timing = figures["time_to_finding"]
        assert timing["incidents"] == len(waits)
        if waits:
            assert timing["median_seconds"] == (waits[len(waits) // 2] + waits[(len(waits) - 1) // 2]) / 2
            assert timing["p90_seconds"] == next(w for n, w in enumerate(waits, 1) if n * 10 >= len(waits) * 9)
        for each in figures["agents"]:
            spent = sum(run.cost_usd or 0 for run in runs if run.agent == each["agent"])
            assert (each["cost_usd"] or 0) == pytest.approx(spent, abs=1e-6)
        noisiest = {(each["name"], each["scope"]["account"]): each["firings"] for each in figures["noisiest_alarms"]}
        assert noisiest.items() <= fired.items()
        assert list(noisiest.values()) == [count for _, count in fired.most_common(10)]
        for name, path, filters in (
            ("incidents", "incidents", {"summary": True}),
            ("exhausted", "runs", {"kind": "investigation", "status": "exhausted"}),
            ("rated_right", "runs", {"rated": "right"}),
        ):
            listed = api.get(f"/api/{path}", params=query | filters | {"limit": 200}).json()["items"]
            assert len(listed) == figures[name], name
