import json
import signal
import threading

import pytest

from roundsman.errors import UserError
from roundsman_cli.evaluation.cases import read_cases
from tests.support.receiver import Receiver
from tests.support.system import BEDROCK, LOOK, alarm, finding, logs, write_events

CATALOG = """
triggers: [{name: incident, alarms: ["*"], cooldown: 1h}]
agents: [{name: mine, trigger: incident, concludes: true, prompt: Look., daily_cap: 1, notify: [hook]}]
destinations: [{name: hook, type: webhook, url: {secret: HOOK}, signing_key: {secret: HOOK}}]
"""


@pytest.fixture
def cases(shell):
    """Three incidents with one alarm. Only the first has errors, and the last is labelled with another entity."""
    folder = shell.folder / "cases"
    folder.mkdir()
    for name, broken in {"a": True, "b": False, "c": True}.items():
        (folder / f"{name}.jsonl").write_bytes(write_events([*logs(broken=broken), alarm()]))
    answers = {"a.jsonl": {"culprit": "web"}, "b.jsonl": {"culprit": "web"}}
    answers["c.jsonl"] = {"culprit": "unseen-db", "fault": "unseen-fault"}
    (folder / "answers.json").write_text(json.dumps(answers), encoding="utf-8-sig")
    return folder


def test_cases_share_nothing_deliver_nothing_and_never_see_the_answers(shell, cases, model):
    model.script(LOOK, finding(entity="web", verdict=None, note="An earlier conclusion."))
    (shell.folder / "mine.yaml").write_text(CATALOG)

    with Receiver(200) as hook:
        shell.env["HOOK"] = hook.url
        options = "--json", "--jobs", "1", "--model", BEDROCK, "--catalog", "mine.yaml"
        report = json.loads(shell.ok("eval", "cases", *options))

    assert hook.requests == []
    assert (report["cases"], report["correct"], report["rounds"], report["stopped"]) == (3, 2, 6, None)
    assert report["cost_usd"] == pytest.approx(sum(result["cost_usd"] for result in report["results"]))
    assert report["cost_usd"] > 0
    briefs = [request.first_text for request in model.requests[::2]]
    assert ["disk is full" in brief for brief in briefs] == [True, False, True]
    assert not [brief for brief in briefs if "unseen" in brief or "earlier conclusion" in brief]


def test_two_models_are_compared_and_an_unreadable_file_costs_only_its_own_case(shell, cases, model):
    model.script(finding(entity="web"))
    (cases / "c.jsonl").write_text('{"type": "log"}')

    done = shell.run("eval", "cases", "--jobs", "1", "--model", "builtin", "--model", BEDROCK)

    rows = [line.split() for line in done.stdout.partition("Where they differ")[2].splitlines()]
    assert [row[0] for row in rows if row and row[0].startswith("cases/")] == ["cases/b.jsonl"]
    assert ["Correct", "1", "of", "3", "(33%)", "2", "of", "3", "(67%)"] in rows
    assert done.returncode == 1
    assert "cases/c.jsonl" in done.stderr


def test_the_spending_limit_stops_it_within_a_case(shell, cases, model):
    model.script(LOOK)

    done = shell.run("eval", "cases", "--json", "--jobs", "1", "--model", BEDROCK, "--max-cost", "0.000001")

    report = json.loads(done.stdout)
    assert (done.returncode, report["stopped"], report["cases"], len(model.requests)) == (1, "spending_limit", 0, 1)
    assert report["cost_usd"] > 0


def test_an_interrupted_evaluation_reports_what_has_finished(shell, cases, model):
    stuck = threading.Event()
    model.respond = lambda seen: finding(entity="web") if "disk is full" in seen.first_text else stuck.set() or "hang"
    process = shell.start("eval", "cases", "--json", "--jobs", "1", "--model", BEDROCK)
    assert stuck.wait(60)

    process.send_signal(signal.SIGINT)

    report = json.loads(process.communicate(timeout=30)[0])
    assert (process.returncode, report["stopped"], report["cases"], report["correct"]) == (130, "interrupted", 1, 1)


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (None, "has no answers.json"),
        ("{", "Invalid JSON"),
        ("[]", "should be an object"),
        ("{}", "names no incident"),
        ('{"a.jsonl": {"fault": "cpu"}}', "a.jsonl: culprit: Field required"),
        ('{"gone.jsonl": {"culprit": "web"}}', "names 'gone.jsonl'"),
        ('{"answers.json": {"culprit": "web"}}', "no such incident file"),
    ],
)
def test_bad_answers_are_refused_with_the_cause(tmp_path, answers, message):
    if answers:
        (tmp_path / "answers.json").write_text(answers)
    with pytest.raises(UserError, match=message):
        read_cases([tmp_path])
