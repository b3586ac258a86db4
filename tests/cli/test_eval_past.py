"""`eval --past` against a stack in this process. Its replays run in processes of their own."""

import json
import re
from dataclasses import replace
from datetime import timedelta
from random import Random

import pytest

from roundsman.domain.entities import Scope
from roundsman.domain.events import AlarmOrigin, Call
from roundsman.domain.values import now
from roundsman.runs.feedback import rate
from roundsman.settings import settings
from roundsman.store import snapshots
from roundsman.web.auth import tokens
from roundsman_cli.client import Client
from roundsman_cli.evaluation.past import download
from roundsman_cli.evaluation.past.comparison import compare
from roundsman_cli.evaluation.past.plan import plan_replays
from roundsman_cli.evaluation.results import Scorecard
from roundsman_cli.evaluation.runner import evaluate
from roundsman_cli.evaluation.trial import Trial
from tests.support.fixtures import clock, stack, system
from tests.support.receiver import Receiver
from tests.support.scripted_model import call
from tests.support.system import BEDROCK, agent, alarm, failing, finding

__all__ = ["clock", "stack", "system"]

HOOK = {"name": "hook", "type": "webhook", "url": {"secret": "HOOK"}, "signing_key": {"secret": "HOOK"}}


@pytest.fixture
def client(stack, shell):
    token = tokens.issue("reader", ["read"])
    shell.env |= {"ROUNDSMAN_URL": stack.url, "ROUNDSMAN_TOKEN": token}
    return Client(stack.url, token)


def investigated(system, model, alarmed, *events, scope=None, **found):
    model.script(finding(**found))
    system.send(*events, alarm(alarmed, scope=scope))
    return system.runs()[-1]


def test_a_new_prompt_is_compared_with_the_ratings_and_the_stack_is_only_read(
    shell, client, system, model, clock, monkeypatch
):
    with Receiver(200) as hook:
        monkeypatch.setenv("HOOK", hook.url)
        system.define(agent(model=BEDROCK, daily_cap=4), destinations=[HOOK])
        runs = {}
        for name in ("cart", "shop", "mail"):
            events = *failing(name, f"timeout calling {name}-db"), *failing(f"{name}-db", "disk is full")
            runs[name] = investigated(
                system, model, name, *events, Call(now(), name, f"{name}-db"), headline="Old words"
            )
        clock.advance(minutes=6)  # The second run on cart is shown the first one's finding.
        runs["cart"] = investigated(system, model, "cart", headline="Old words")
        assert "Old words" in model.requests[-1].first_text
        rate(runs["cart"].id, correct=False, by="ana", entity="Cart-DB", note="Secret cause")
        rate(runs["shop"].id, correct=True, by="ana", fix="Secret fix")
        rate(runs["mail"].id, correct=False, by="ana")
        (shell.folder / "new.yaml").write_text("agents: [{name: looker, prompt: Blame the database.}]")
        blamed = {"cart": "cart-db", "shop": "shop-db", "mail": "mail"}
        model.respond = lambda seen: finding(entity=blamed[seen.first_text.partition("Brief on ")[2][:4]])
        asked, told, operations = len(model.requests), len(hook.requests), set()
        client.get("incidents")  # The first listing records that there is nothing to migrate.
        system.stack.around_aws = lambda _, operation, params, call: operations.add(operation) or call()

        done = shell.run("eval", "--past", "30d", "--catalog", "new.yaml", "--jobs", "1", "--json", "--yes")

    report = json.loads(done.stdout)
    changes = {each["run_id"]: each["change"] for each in report["results"]}
    assert changes == {runs["cart"].id: "fixed", runs["shop"].id: "regressed", runs["mail"].id: "repeated"}
    assert (done.returncode, report["cases"], report["correct_before"], report["correct"]) == (0, 2, 1, 1)
    assert report["estimate_usd"] == pytest.approx(report["cost_usd"], rel=0.5)
    assert "Estimated cost: $0.0" in done.stderr
    assert operations <= {"GetItem", "Query", "GetObject"}
    assert len(hook.requests) == told
    assert len(model.requests) == asked + 3
    for request in model.requests[asked:]:
        assert "Blame the database." in request.system
        assert not [leak for leak in ("Old words", "Secret") if leak in json.dumps(request.body)]


def test_a_chain_is_replayed_from_its_start_on_the_same_evidence(client, system, model, tmp_path):
    first = agent("first", model=BEDROCK, handoffs=[{"verdict": "rca", "agent": "second"}])
    system.define(first, agent("second", trigger=None, model=BEDROCK, prompt="Go deeper."))
    model.script(finding(headline="Old words"))
    system.send(
        *failing("web", "disk is full"), alarm(origin=AlarmOrigin(account_id="123456789012", region="us-east-1"))
    )
    rate(system.runs()[-1].id, correct=True, by="ana")
    plan = plan_replays(client, "1d", None, None, tmp_path)
    model.script(call("search_logs", entity="web", text="disk", window="6h"), finding(headline="New words"))

    [scorecard] = evaluate([plan.cases[0].case], [plan.candidate], limit_usd=1, jobs=1).scorecards

    [result] = compare(plan, scorecard).results
    assert (result.change, result.before.rounds, result.after.rounds) == ("still_right", 2, 4)
    original, _, replayed, searched, handed, _ = model.requests
    assert (replayed.system, replayed.first_text) == (original.system, original.first_text)
    assert "disk is full" in searched.last_results[0].text
    assert "Go deeper." in handed.system
    assert [words in handed.first_text for words in ("New words", "disk is full", "Old words")] == [True, True, False]


def test_one_conclusion_is_not_scored_against_two_right_answers(client, system, model, tmp_path):
    system.define(agent("first", handoffs=[{"verdict": "rca", "agent": "second"}]), agent("second", trigger=None))
    investigated(system, model, "web", *failing("db", "disk is full"))
    first, second = system.runs()
    rate(first.id, correct=True, by="ana")
    rate(second.id, correct=False, by="ana", entity="db")

    plan = plan_replays(client, "1d", None, None, tmp_path)

    assert [(each.agent, each.culprit) for each in plan.cases] == [("second", "db")]
    assert [each.run_id for each in plan.left_out] == [first.id]


def test_an_unpriced_model_hides_neither_the_known_cost_nor_the_limit(shell, client, system, model):
    system.define(agent(model=BEDROCK), agent("own", model="openai-chat:home-made"))
    investigated(system, model, "web")
    for run in system.runs():
        rate(run.id, correct=True, by="ana")

    said = shell.run("eval", "--past", "1d", "--max-cost", "0.05", input="\n").stderr

    assert re.search(r"Estimated cost: \$0\.0\d+, and unknown for 1 .*may not cover them all", said, re.DOTALL)


def test_nothing_is_spent_without_a_yes(shell, client, system, model):
    system.define(agent(model=BEDROCK))
    rate(investigated(system, model, "web").id, correct=True, by="ana")

    done = shell.run("eval", "--past", "30d", "--json", input="\n")

    assert (done.returncode, done.stdout, len(model.requests)) == (1, "", 1)
    assert done.stderr.index("Estimated cost") < done.stderr.index("Go on?") < done.stderr.index("--yes")


def test_incidents_that_cannot_be_replayed_are_named_and_a_large_one_arrives_whole(
    client, system, model, clock, tmp_path, monkeypatch
):
    system.define(agent())
    expired = investigated(system, model, "expired")
    clock.advance(days=settings().run_retention_days * 0.6)
    rate(expired.id, correct=True, by="ana")
    clock.advance(days=settings().run_retention_days * 0.6)
    runs = {name: investigated(system, model, name) for name in ("lost", "damaged", "huge", "large", "unrated")}
    for name in ("lost", "damaged", "huge", "large"):
        rate(runs[name].id, correct=True, by="ana")
    large = snapshots.load(runs["large"].id) + Random(0).randbytes(6_500_000)
    stored = {"lost": None, "damaged": b"\0\0\0\1x", "huge": bytes(7_000_001), "large": large}
    monkeypatch.setattr(snapshots, "load", {runs[name].id: data for name, data in stored.items()}.get)
    monkeypatch.setattr(download, "MAX_SNAPSHOT_BYTES", 7_000_000)

    plan = plan_replays(client, "1000d", None, None, tmp_path)

    reasons = {each.run_id: each.reason for each in plan.left_out}
    assert reasons.pop(expired.id) == "Its run has expired."
    for name, words in {"lost": "no snapshot", "damaged": "damaged", "huge": "too large"}.items():
        assert words in reasons.pop(runs[name].id)
    assert not reasons
    [past] = plan.cases
    assert past.case.replay.args[0].read_bytes() == large


def test_the_agent_is_the_one_that_made_the_finding_unless_the_file_replaces_it(client, system, model, tmp_path):
    system.define(agent(prompt="Then."))
    run = investigated(system, model, "web")
    rate(run.id, correct=True, by="ana")
    system.define(agent(prompt="Now.", model="builtin"), agent("other", trigger=None))

    def replayed_by(model_name=None, catalog=None):
        (path := tmp_path / "try.yaml").write_text(catalog or "")
        plan = plan_replays(client, "1d", model_name, catalog and path, tmp_path)
        return [(each.agent, each.case.replay.args[1].agent.prompt, each.model) for each in plan.cases]

    assert replayed_by() == [("looker", "Then.", run.model)]
    assert replayed_by(BEDROCK) == [("looker", "Then.", BEDROCK)]
    assert replayed_by(catalog="agents: [{name: new, trigger: incident, prompt: New.}]") == [("new", "New.", run.model)]
    assert replayed_by(catalog="agents: [{name: other, prompt: Another job.}]") == []

    renamed = "agents: [{name: seer, previous_names: [looker], prompt: Renamed.}, {name: other, prompt: Another.}]"
    system.define(agent("seer", previous_names=["looker"]), agent("other", trigger=None))
    assert replayed_by(catalog=renamed) == [("seer", "Renamed.", run.model)]
    assert replayed_by() == [("seer", "Then.", run.model)]


def test_scores_follow_the_rating_and_tell_namesakes_apart(client, system, model, tmp_path):
    system.define(agent())
    eu, us = Scope(namespace="eu"), Scope(namespace="us")
    events = [replace(log, scope=scope) for scope in (eu, us) for log in failing("db", "disk is full")]
    run = investigated(system, model, "web", *events, Call(now() - timedelta(hours=1), "web", "db"), entity="db@eu")
    assert (run.finding.entity, run.finding.scope) == ("db", eu)

    def change(replayed, *, was="rca", **rating):
        rate(run.id, by="ana", **rating)
        plan = plan_replays(client, "1d", None, None, tmp_path)
        [past] = plan.cases
        plan.cases = [replace(past, rated=replace(past.rated, finding=run.finding.model_copy(update={"verdict": was})))]
        scorecard = Scorecard(plan.candidate)
        scorecard.add(past.case, Trial((run.model_copy(update={"finding": run.finding.model_copy(update=replayed)}),)))
        return compare(plan, scorecard).results[0].change

    assert change({}, correct=True) == "still_right"
    assert change({"scope": us}, correct=True) == "regressed"
    assert change({"verdict": "inconclusive"}, correct=True) == "regressed"
    assert change({"verdict": "resolved"}, correct=True, was="resolved") == "still_right"
    assert change({}, correct=True, was="resolved") == "regressed"
    assert change({}, correct=False) == "repeated"
    assert change({"scope": us}, correct=False) == "not_repeated"
    for typed in ("db@us", "DB (us)", "db"):
        assert change({"scope": us}, correct=False, entity=typed) == "fixed"
        assert change({}, correct=False, entity=typed) == "still_wrong"
    assert change({}, correct=False, entity="db@eu") == "repeated"
