"""An entity's timeline: its lines, its findings and its window."""

import html
import re
from datetime import timedelta
from random import Random

from playwright.sync_api import expect

from roundsman.domain.events import Log
from roundsman.domain.values import now
from roundsman.incidents import records as incidents
from roundsman.incidents.incident import IncidentAlarm
from roundsman.web.console.pages import url
from tests.support.system import finding, logs
from tests.support.web import words


def word(random):
    return "".join(random.choice("klmnprstvz") + random.choice("aiou") for _ in range(4))


NAMES = [word(Random(seed)) for seed in range(50)]


def errors(text, minutes_ago, count=5):
    return [Log(now() - timedelta(minutes=minutes_ago, seconds=n), "web", f"ERROR {text}") for n in range(count)]


def distinct_errors(names):
    return [log for name in names for log in errors(f"{name} {word(Random(name))} {word(Random(name * 2))}", 3, 3)]


def test_fifty_patterns_are_all_shown_and_too_many_go_on_in_further_parts(person, system, monkeypatch):
    system.send(*logs(broken=False), *distinct_errors(NAMES))
    page = words(person, "/explore/timeline?entity=web")
    assert [name for name in NAMES if name not in page] == []
    assert "Left out" not in page
    monkeypatch.setattr("roundsman.brief.timeline._LONG_LIMIT", 2000)
    parts = [person.get("/explore/timeline?entity=web").text]
    while link := re.search(r'href="([^"]+)">Next part', parts[-1]):
        parts.append(person.get(html.unescape(link[1])).text)
    assert re.search(r"Left out: \d+ ", parts[0])
    assert {sum(bool(re.search(rf"\b{name}\b", part)) for part in parts) for name in NAMES} == {1}


def test_a_burst_that_repeats_hours_later_has_its_own_line(person, system):
    system.send(*errors("disk is full", 300, 40), *errors("disk is full", 20, 30), *logs(broken=False))
    assert re.search(
        "again, 30 times .*disk is full.*disk is full", words(person, "/explore/timeline?entity=web&window=6h")
    )


def test_a_finding_is_in_its_own_window_for_each_entity_whose_alarm_it_explains(person, system, model):
    model.script(finding(headline="No room left"))
    run = system.run()
    storm = tuple(
        IncidentAlarm(id=name, name="5xx", entity=name, state="firing", fired_at=now()) for name in NAMES[:30]
    )
    incidents.update(run.incident_id, lambda it: it.but(alarms=it.alarms + storm, alarm_count=31))

    def cards(entity, until=None):
        return person.get(url("/explore/timeline", entity=entity, until=until and until.isoformat())).text.count(
            "<article"
        )

    earlier = now() - timedelta(hours=2)
    assert [cards("web"), cards("web", run.alarm_at), cards(NAMES[0]), cards(NAMES[29])] == [1, 1, 1, 1]
    assert [cards("other"), cards("web", earlier), cards(NAMES[0], earlier)] == [0, 0, 0]
    page = words(person, url("/explore/timeline", entity="web", until=earlier.isoformat()))
    assert re.search("No finding in this window. The latest was .*No room left", page)


def test_a_time_is_picked_in_the_readers_zone_and_later_moves_on_by_a_window(open_page):
    page = open_page(timezone_id="Asia/Tokyo")
    page.goto("/explore/timeline?entity=web&window=6h")
    page.get_by_label("Up to").fill("2026-03-02T07:30")
    page.get_by_role("button", name="Show", exact=True).click()
    page.wait_for_url("**until=2026-03-01T22*")
    page.get_by_role("link", name="Later").click()
    expect(page.get_by_label("Up to")).to_have_value("2026-03-02T13:30")
    page.get_by_role("button", name="Show UTC").first.click()
    expect(page.get_by_label("Up to")).to_have_value("2026-03-02T04:30")


def test_a_chart_on_a_phone_shows_each_rows_whole_name(open_page, system, model):
    model.script(finding())
    page = open_page()
    page.goto(f"/findings/{system.run().id}")
    name = page.locator(".signal .apart > span", has_text="write failed: disk is full")
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
