"""The release's cards, deferred alarms and unfinished runs become incidents. `format1_alarms.py` wrote the data."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from unittest.mock import Mock

import httpx2
import pytest

from roundsman.catalog import stored
from roundsman.domain.values import now
from roundsman.incidents import records as incidents
from roundsman.runs.migration import progress
from roundsman.runs.tick.sweep import sweep_run
from roundsman.store import format1, table
from roundsman_cli.client import Client
from tests.formats.data_set import TOKEN, WRITTEN_AT, opened
from tests.formats.format1_alarms import FIRED_AT, PATH, alert, cloudwatch
from tests.support.clock import clock_at
from tests.support.fixtures import model
from tests.support.recorder import enforcing_policies
from tests.support.system import System, alarm, finding, write_events

__all__ = ["model"]

STORM = ("storm-1", "storm-2", "storm-3")
# By each incident's alarms: its status, how many of them fire, its result, and how many runs it has.
MIGRATED = {
    ("shop-open",): ("open", 1, "finding", 1),
    ("shop-elsewhere",): ("open", 1, "finding", 1),
    ("shop-alert",): ("open", 1, "finding", 1),
    ("shop-deferred",): ("open", 1, None, 0),
    ("shop-handled",): ("handled", 1, "finding", 1),
    ("shop-recovered",): ("recovered", 0, "finding", 1),
    ("shop-pushed",): ("open", 1, "finding", 1),
    ("storm-0",): ("open", 1, "finding", 1),
    STORM: ("open", 2, "finding", 1),
    ("shop-chain",): ("open", 1, "finding", 2),
    ("shop-nothing",): ("open", 1, "no_op", 1),
    ("shop-under-way",): ("open", 1, None, 1),
}


class Upgraded(System):
    def __init__(self, stack, shown):
        super().__init__(stack)
        self.api, self.old_runs = Client(stack.url, TOKEN), {run["id"]: run for run in shown["runs"]["items"]}

    def incidents(self):
        self.stack.wait_idle()
        items = self.api.get("incidents")["items"]
        by_alarms = {tuple(sorted(each["name"] for each in incident["alarms"])): incident for incident in items}
        assert len(by_alarms) == len(items)
        return by_alarms

    def outline(self):
        return {
            names: (each["status"], each["firing_count"], (each["result"] or {}).get("kind"), len(each["run_ids"]))
            for names, each in self.incidents().items()
        }

    def post(self, payload):
        return [firing["result"] for firing in self.api.post("alerts", body=payload)["firings"]]

    def tick(self):
        self.stack.tick(now())
        self.stack.wait_idle()

    def new_runs(self):
        return [run for run in self.runs() if run.id not in self.old_runs]


@pytest.fixture
def upgraded(tmp_path, model, monkeypatch):
    monkeypatch.setattr(progress, "_REQUEST_SECONDS", 60)  # However slow the machine, one call does it all.
    model.script(finding())
    with enforcing_policies(), opened(PATH, tmp_path) as (stack, shown):
        yield Upgraded(stack, shown)


def recovery(name, **fields):
    return cloudwatch(name, "web", time=now(), new="OK", old="ALARM", **fields)


def test_the_first_listing_shows_each_card_as_an_incident_and_tells_nobody(upgraded):
    assert upgraded.outline() == MIGRATED
    found = upgraded.incidents()
    for incident in (each for each in found.values() if each["finding"]):
        last = upgraded.old_runs[incident["run_ids"][-1]]
        assert {key: incident["finding"][key] for key in last["finding"]} == last["finding"]
        assert incident["opened_at"] == upgraded.old_runs[incident["run_ids"][0]]["started_at"]
    assert found["shop-chain",]["finding"]["agent"] == "next"
    assert found["shop-under-way",]["running"]
    assert {run.incident_id for run in upgraded.runs()} == {each["id"] for each in found.values() if each["run_ids"]}
    assert not [each for each in found.values() if incidents.load(each["id"]).notify_at]
    assert not upgraded.stack.published


def test_each_migrated_incident_has_a_postmortem_draft(upgraded):
    for names, incident in upgraded.incidents().items():
        markdown = upgraded.api.get("incidents", incident["id"], "postmortem")["markdown"]
        assert all(f"| {name} |" in markdown for name in names)
        assert (incident["finding"] or {"headline": "Not established"})["headline"] in markdown


def test_the_overview_shows_the_cards_on_its_first_visit(upgraded):
    page = httpx2.get(upgraded.stack.url, headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False)
    assert "shop-open" in page.text


def test_it_resumes_after_every_step_and_a_second_pass_changes_nothing(upgraded):
    calls = 1
    while not progress.migrate(seconds=0).finished_at:
        calls += 1
    assert calls > len(upgraded.old_runs)
    assert upgraded.outline() == MIGRATED
    before = upgraded.incidents()
    format1.start_second_pass()
    assert upgraded.incidents() == before


def test_callers_that_migrate_at_once_make_each_incident_once(upgraded):
    with ThreadPoolExecutor(4) as pool:
        assert all(each.finished_at for each in pool.map(progress.migrate, [60] * 4))
    assert upgraded.outline() == MIGRATED


@pytest.mark.parametrize("nth", [2, 3])
def test_it_survives_a_crash_after_any_write(upgraded, monkeypatch, nth):
    commit, commits = incidents.commit, []

    def crash_after(*writes):
        commit(*writes)
        commits.append(writes)
        if len(commits) % nth == 0:
            raise ConnectionError

    monkeypatch.setattr(incidents, "commit", crash_after)
    for _ in range(60):
        with suppress(ConnectionError):
            progress.migrate()
    assert format1.read_progress().finished_at
    assert upgraded.outline() == MIGRATED


def test_afterwards_it_costs_one_read(upgraded, monkeypatch):
    progress.migrate()
    catalog, spy = stored.load(), Mock(wraps=table.client())
    monkeypatch.setattr(table, "client", lambda: spy)
    progress.migrate_on_tick()
    progress.migrate_before_receiving([alarm(name="shop-new"), alarm(name="shop-other")], catalog)
    assert [name for name, _, _ in spy.method_calls] == ["get_item"] * 2


def test_the_tick_finishes_the_run_under_way_and_gives_the_deferred_alarm_its_run(upgraded):
    upgraded.tick()
    assert upgraded.outline() == MIGRATED | {("shop-under-way",): ("open", 1, "finding", 1)}
    assert upgraded.incidents()["shop-deferred",]["waiting_for"] == "cooldown"
    with clock_at(WRITTEN_AT + timedelta(hours=1)):
        upgraded.tick()
        [run] = upgraded.new_runs()
        assert (run.alarm, run.outcome) == ("shop-deferred", "finding")
        assert upgraded.outline()["shop-deferred",] == ("open", 1, "finding", 1)
    assert len(upgraded.stack.published) == 2


def test_a_run_that_ends_before_anything_is_migrated_has_its_alarm(upgraded):
    [run] = upgraded.runs(status="running")
    sweep_run(run.id)
    upgraded.stack.wait_idle()
    [incident] = incidents.list_incidents().items
    assert ([each.name for each in incident.alarms], incident.finding.run_id) == (["shop-under-way"], run.id)


@pytest.mark.parametrize("route", ["eventbridge", "sns_record", "lambda_action", "api"])
def test_a_cloudwatch_alarm_recovers_its_migrated_incident_by_any_route(upgraded, route):
    if route == "api":
        upgraded.post(recovery("shop-open").eventbridge())
    else:
        upgraded.stack.invoke("DispatchFunction", getattr(recovery("shop-open"), route)())
    assert upgraded.outline()["shop-open",] == ("recovered", 0, "finding", 1)
    [run] = [run for run in upgraded.runs() if run.alarm == "shop-open"]
    assert run.recovered_at
    assert not upgraded.stack.published


def test_only_the_same_alarm_recovers_it(upgraded):
    upgraded.post(recovery("shop-elsewhere").eventbridge())
    upgraded.post(alert("shop-alert", "cart", now(), pod="cart-2"))
    upgraded.post(alert("shop-alert", "cart", now(), shard="2"))
    upgraded.api.post("events", body=write_events([alarm("web", "shop-pushed", state="recovered")]))
    assert upgraded.outline() == MIGRATED

    upgraded.post(recovery("shop-elsewhere", region="eu-west-1").eventbridge())
    upgraded.post(alert("shop-alert", "cart", now()))
    pushed = [alarm("queue", "shop-pushed"), alarm("node-2", "storm-2"), alarm("node-3", "storm-3")]
    upgraded.api.post("events", body=write_events([replace(each, state="recovered") for each in pushed]))
    recovered = [("shop-elsewhere",), ("shop-alert",), ("shop-pushed",), STORM]
    assert upgraded.outline() == MIGRATED | dict.fromkeys(recovered, ("recovered", 0, "finding", 1))


def test_a_repeat_of_an_investigated_firing_makes_no_run_and_no_card(upgraded):
    repeats = [alert("shop-alert", "cart"), alert("shop-handled", "mail"), alert("shop-nothing", "docs")]
    with clock_at(WRITTEN_AT + timedelta(hours=4)):
        for payload in [*repeats, *repeats, alert("shop-recovered", "search")]:
            assert upgraded.post(payload) == ["repeat"]
        upgraded.api.post("events", body=write_events([alarm("queue", "shop-pushed", time=FIRED_AT)]))
        assert upgraded.outline() == MIGRATED
        assert not upgraded.new_runs()


def test_a_migrated_alarm_that_fires_again_reopens_its_incident_and_gets_a_run(upgraded):
    with clock_at(WRITTEN_AT + timedelta(hours=1)):
        upgraded.post(recovery("shop-open").eventbridge())
        upgraded.stack.wait_idle()
        assert upgraded.post(cloudwatch("shop-open", "web", time=now()).eventbridge()) == ["started"]
        assert upgraded.outline()["shop-open",] == ("open", 1, "finding", 2)


def test_events_that_arrive_before_their_runs_are_migrated_still_count(upgraded, monkeypatch):
    monkeypatch.setattr(progress, "_REQUEST_SECONDS", 0)
    upgraded.post(recovery("shop-open").eventbridge())
    assert upgraded.post(alert("shop-alert", "cart")) == ["repeat"]
    assert not format1.read_progress().finished_at
    progress.migrate(seconds=60)
    assert upgraded.outline() == MIGRATED | {("shop-open",): ("recovered", 0, "finding", 1)}
