import json
import re
import threading
from datetime import timedelta

import pytest

from roundsman.domain.values import now
from tests.support.system import ANTHROPIC, BEDROCK, LOOK, alarm, finding, logs, write_events

RUN_KEYS = (
    "id agent entity status outcome reason rounds max_rounds finding partial_note advice error parent_id started_at "
    "duration_ms model usage cost_usd"
)


def test_the_demo_finds_the_bad_deploy_and_shows_the_other_endings(shell):
    shown = shell.ok("demo", "--exit")
    assert "rca · payments" in shown
    assert "Roll back" in shown
    for ending in ("triage concluded (no_op)", "triage concluded (investigate)", "root-cause concluded (rca)"):
        assert ending in shown
    assert "deep-dive exhausted" in shown
    assert "Joined an incident that already had its run, at no cost: storefront-5xx" in shown
    assert re.findall(r"· ([^·]+) · incident \w+", shown) == ["2 of 2 alarms firing"]
    assert re.search(r"Rated right +100% \(1 of 1 rated; 2 findings not rated\)", shown)
    assert re.search(r"cart-evictions +cart +4 +0", shown)


def test_investigate_hands_the_model_what_brief_prints(shell, model):
    model.script(LOOK, finding())
    brief = json.loads(shell.ok("brief", "incident.jsonl", "--json"))
    [run] = json.loads(shell.ok("investigate", "incident.jsonl", "--json", "--model", ANTHROPIC))["runs"]
    assert brief["suspects"][0]["entity"] == run["finding"]["entity"] == "web"
    assert brief["text"] in model.requests[0].first_text
    assert set(RUN_KEYS.split()) <= set(run)


def test_investigate_looks_at_the_closing_alarm_though_an_earlier_one_is_in_the_file(shell):
    closing = alarm()
    (shell.folder / "flap.jsonl").write_bytes(write_events([alarm(time=now() - timedelta(hours=1)), *logs(), closing]))
    (shell.folder / "mine.yaml").write_text("agents:\n- {name: mine, trigger: incident, prompt: Look.}")
    [run] = json.loads(shell.ok("investigate", "flap.jsonl", "--json", "--catalog", "mine.yaml"))["runs"]
    assert (run["agent"], run["held"]) == ("mine", 1)
    assert "disk is full" in run["finding"]["note"]


def test_log_files_need_no_alarm_and_the_window_reaches_an_early_fault(shell, model):
    minutes = [f"2026-03-01T{minute // 60:02}:{minute % 60:02}:00Z" for minute in range(600)]
    fine = [f"{time} INFO served a basket" for time in minutes]
    failing = [f"{time} ERROR price list is empty" for time in minutes[10:300]]
    (shell.folder / "api.log").write_text("\n".join(fine))
    (shell.folder / "prices.log").write_text("\n".join(sorted(fine + failing)))
    model.script(finding(entity="prices"))
    brief = json.loads(shell.ok("brief", "api.log", "prices.log", "--json"))
    [_] = json.loads(shell.ok("investigate", "api.log", "prices.log", "--json", "--model", BEDROCK))["runs"]
    assert brief["suspects"][0]["entity"] == "prices"
    assert "price list is empty" in brief["text"]
    assert brief["text"] in model.requests[0].first_text
    assert "Brief on shop," in shell.ok("brief", "api.log", "prices.log", "--entity", "shop")


def test_an_investigation_that_is_terminated_does_not_exit_0(shell, model):
    asked = threading.Event()
    model.respond = lambda seen: asked.set() or "hang"
    process = shell.start("investigate", "incident.jsonl", "--model", BEDROCK)
    assert asked.wait(60)
    process.terminate()
    assert process.wait(30) == 130


def test_investigate_waits_for_the_grouping_of_a_storm_and_its_runs(shell):
    (shell.folder / "storm.jsonl").write_bytes(write_events([alarm(entity=f"web-{n}") for n in range(9)]))
    shown = json.loads(shell.ok("investigate", "storm.jsonl", "--json"))
    ended = [(run["started_by"], run["status"]) for run in shown["runs"]]
    assert ended == [("alarm", "concluded")] * 5 + [("storm", "concluded")] * 4
    assert [len(incident["run_ids"]) for incident in shown["incidents"]] == [1] * 9


def test_investigate_names_the_incidents_that_a_limit_left_without_a_run(shell):
    (shell.folder / "two.jsonl").write_bytes(write_events([alarm("search"), *logs(), alarm(name="web-down")]))
    (shell.folder / "capped.yaml").write_text("agents:\n- {name: mine, trigger: incident, prompt: Look., daily_cap: 1}")
    left = shell.ok("investigate", "two.jsonl", "--catalog", "capped.yaml").partition("Not investigated:")[2]
    for words in ("web-down on web", "Waiting for the agent's daily cap", "Top suspects: web"):
        assert words in left


def test_a_models_words_stay_text_in_the_terminal_and_a_failed_run_exits_0(shell, model):
    model.script(finding(verdict="panic", note="\x1b[2J[bold]List<String>[/]"), 403)
    shown = shell.ok("investigate", "incident.jsonl", "--model", BEDROCK)
    assert "[bold]List<String>[/]" in shown
    assert "\x1b" not in shown
    assert "Top suspects: web" in shown


def test_catalog_check_warns_of_a_key_with_no_effect(shell):
    (shell.folder / "idle.yaml").write_text("triggers:\n- name: hourly\n  every: 1h\n  cooldown: 5m")
    assert "Warning: idle.yaml, line 4: triggers.hourly.cooldown" in shell.ok("catalog", "check", "idle.yaml")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["brief", "absent.jsonl"], "Cannot read absent.jsonl"),
        (["brief", "no-time.log"], "add --timestamps"),
        (["investigate", "broken.jsonl"], "ine 2"),
        (["investigate", "incident.jsonl", "--model", "gpt"], "unknown model 'gpt'"),
        (["investigate", "incident.jsonl", "--model", ANTHROPIC], "ANTHROPIC_API_KEY is not set"),
        (["catalog", "check", "typo.yaml"], "max_rounds"),
        (["runs", "--url", "127.0.0.1:8424"], "Start it with https://"),
        (["runs"], "roundsman up"),
    ],
)
def test_bad_input_gets_its_cause_and_no_traceback(shell, words, cause):
    line = '{"time": "2027-01-02T03:04:05Z", "entity": "web", "message": "hello"}\n'
    (shell.folder / "no-time.log").write_text("hello")
    (shell.folder / "broken.jsonl").write_text(line + "{nope\n")
    (shell.folder / "typo.yaml").write_text("agents:\n- {name: triage, max_round: 3}")
    assert cause in shell.refused(*words)


def test_a_brief_over_several_days_opens_with_both_dates(shell):
    (shell.folder / "api.log").write_text("2026-03-01T10:00:00Z started\n2026-03-03T11:00:00Z ERROR disk is full\n")
    assert " on 2026-03-01 to 11:00:00 UTC on 2026-03-03." in shell.ok("brief", "api.log")
