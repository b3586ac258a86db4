"""What people are told of costs and limits is true now."""

import pytest

from roundsman.catalog import stored
from roundsman.domain.money import dollars, dollars_in_all
from roundsman.domain.values import now
from roundsman.errors import ConflictError
from roundsman.runs import manual, questions
from roundsman.store import limits
from tests.support.scripted_model import conclude, say
from tests.support.system import LOOK, agent, alarm, finding
from tests.support.web import person, visitor, words

__all__ = ["person", "visitor"]

UNPRICED = "openai-chat:homemade"


def today():
    return limits.read_day(now().date(), "looker")


def test_an_unpriced_run_counts_against_the_budget_but_is_not_shown_as_money_spent(system, model, person, api):
    model.script(finding())
    run = system.run(model=UNPRICED, daily_budget_usd=0.15)
    assert manual.rerun(run.id).reason == "budget"
    [day] = api.get("/api/projects").json()["items"][0]["today"]
    assert (day["spent_usd"], day["unpriced_runs"], day["estimated_usd"]) == (0, 1, 0.10)
    for page in ("/", "/agents"):
        assert ("unpriced" in words(person, page), "$0.10" in words(person, page)) == (True, False)
    assert "1 unpriced run is counted as $0.10" in words(person, "/agents/looker")


def test_a_run_that_turns_out_to_be_unpriced_is_counted_once(stack):
    limits.reserve(now().date(), "looker", 0.10, cap=1, max_committed_usd=1).apply()
    for cost in (0.02, None, None):
        limits.settle("run", now().date(), "looker", 0.10, cost)
    assert today() == limits.Day(runs=1, unpriced_runs=1, estimated_usd=0.10)


@pytest.mark.parametrize(
    ("costs", "total"), [([0.5, None, 0.25], "$0.75 + 1 unpriced"), ([None, 0], "unpriced"), ([0.5], "$0.50")]
)
def test_an_unpriced_run_does_not_hide_what_the_others_cost(costs, total):
    assert dollars_in_all(costs) == total


def test_a_continued_run_shows_the_cost_of_all_its_rounds_and_none_is_counted_twice(system, model, person, api):
    model.script(LOOK)
    system.run(max_rounds=1)
    for cap in (2, 3):
        manual.continue_run(system.runs()[-1].id, cap)
    *earlier, last = runs = system.runs()
    assert (last.rounds, last.inherited_rounds) == (3, 2)
    assert last.inherited_cost_usd == pytest.approx(sum(run.cost_usd for run in earlier))
    shown = f"{dollars(last.cost_usd)} + {dollars(last.inherited_cost_usd)} earlier"
    for page in ("/runs", f"/runs/{last.id}", f"/incidents/{last.incident_id}"):
        assert shown in words(person, page)
    total = pytest.approx(sum(run.cost_usd for run in runs), abs=1e-5)
    assert (last.total_cost_usd, today().spent_usd, api.get("/api/report").json()["cost_usd"]) == (total,) * 3


def test_nothing_says_capped_once_the_cap_is_raised(system, later, person):
    system.define(agent(model="builtin", trigger="often", daily_cap=1), triggers=[{"name": "often", "every": "1m"}])
    manual.start_run("looker", "web")
    later(minutes=1)
    [skipped] = system.runs(status="skipped")
    pages = ["/agents", "/", f"/runs/{skipped.id}", f"/incidents/{skipped.incident_id}"]
    assert [page for page in pages if "Capped" in words(person, page)] == pages
    stored.apply({"agents": [{"name": "looker", "daily_cap": 2}]})
    assert [page for page in pages if "Capped" in words(person, page) or "at its limit" in words(person, page)] == []
    assert "can run again" in words(person, pages[2])


@pytest.mark.parametrize("first", [403, LOOK], ids=["failed", "exhausted"])
@pytest.mark.parametrize("second", [conclude(outcome="no_op"), finding(verdict="resolved")], ids=["no_op", "finding"])
def test_a_run_needs_no_action_after_a_good_rerun(system, model, person, api, first, second):
    model.script(first)
    run = system.run(max_rounds=1)
    assert "1 incident needs action" in words(person, "/")
    model.script(second)
    manual.rerun(run.id)
    system.runs()
    assert "Nothing needs action" in words(person, "/")
    assert api.get("/api/overview").json()["items"] == []


def test_a_continuation_that_loses_the_last_place_to_another_run_changes_nothing(system, stack, model):
    def take_the_last_place(service, operation, params, send):
        if operation == "TransactWriteItems" and not rivals:
            rivals.append(None)
            rivals[0] = manual.start_run("looker", "db")
        return send()

    model.script(LOOK)
    exhausted, rivals = system.run(max_rounds=1, daily_cap=2), []
    stack.around_aws = take_the_last_place
    with pytest.raises(ConflictError, match="reached its daily cap"):
        manual.continue_run(exhausted.id)
    parent, rival = system.runs()
    assert (parent, rival.id) == (exhausted, rivals[0].id)


@pytest.mark.parametrize("limit", [{"daily_cap": 3}, {"daily_budget_usd": 0.38}])
def test_questions_leave_a_run_for_an_alarm_however_low_the_limit(system, model, limit):
    model.script(finding(), say("Yes."))
    run = system.run(model=UNPRICED, **limit)
    for question in ("Why?", "Since when?"):
        questions.ask(run.id, question, by="ana")
        system.runs()
    system.send(alarm("db"))
    assert [each.status for each in system.runs()] == ["concluded", "concluded", "skipped", "concluded"]
