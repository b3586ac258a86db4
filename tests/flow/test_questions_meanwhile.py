"""Questions that meet ratings, relapses, merges, limits and each other."""

import threading
from dataclasses import replace

import pytest

from roundsman.domain.entities import Scope
from roundsman.incidents import records as incidents
from roundsman.runs import feedback, manual, questions, records
from tests.support.scripted_model import say
from tests.support.slack_workspace import BOT, Workspace
from tests.support.system import agent, alarm, callers_of_a_broken_database, finding, logs

MAIL = {"name": "mail", "type": "sns"}


@pytest.fixture
def run(system, model, clock):
    model.script(finding(headline="Disk full", next_step="Grow it.", evidence=["E1"]))
    system.define(agent(), destinations=[MAIL])
    system.send(*logs(), alarm())
    return system.runs()[0]


def ended(system, question):
    system.stack.wait_idle()
    return records.load(question.id).run


def headline(run):
    return incidents.load(run.incident_id).finding.shown_headline


def test_a_repeated_conclusion_is_an_answer_and_keeps_the_rating(system, stack, model, run):
    feedback.rate(run.id, correct=True, by="ana")
    model.script(finding(headline="Not the security group", note="See [E2].", next_step="Add 10 GB."))
    asked = ended(system, questions.ask(run.id, "Was it the security group?", by="ana"))
    assert (asked.outcome, asked.answer) == ("answer", "Not the security group\n\nSee [E2].\n\nNext step: Add 10 GB.")
    assert [line.id for line in asked.answer_evidence] == ["E2"]
    assert (headline(run), len(stack.published)) == ("Disk full", 1)
    assert incidents.load(run.incident_id).feedback.correct


@pytest.mark.parametrize(("cited", "shown", "sent"), [("E1", "Marked wrong: Disk full", 1), ("E2", "Other words", 2)])
def test_a_finding_marked_wrong_meanwhile_is_replaced_only_on_other_evidence(
    system, stack, model, run, cited, shown, sent
):
    def rated_meanwhile(seen):
        feedback.rate(run.id, correct=False, by="ana")
        return finding(headline="Other words", evidence=[cited])

    model.respond = rated_meanwhile
    assert ended(system, questions.ask(run.id, "Sure?", by="ana")).answer
    assert (headline(run), len(stack.published)) == (shown, sent)


def test_a_second_question_that_makes_the_same_correction_notifies_nobody(system, stack, model, run):
    for words in ("It has passed", "It is over"):
        model.script(finding(verdict="resolved", headline=words))
        ended(system, questions.ask(run.id, "Still?", by="ana"))
    assert (headline(run), len(stack.published)) == ("It has passed", 2)


def test_a_question_without_an_alarm_does_not_announce_an_open_incident_again(system, stack, model, run):
    model.script(finding(headline="No space left"))
    asked = ended(system, manual.start_run("looker", "", question="How is web?"))
    assert (asked.outcome, headline(run), len(stack.published)) == ("answer", "Disk full", 1)


def test_old_evidence_does_not_dismiss_a_relapse(system, stack, model, later, run):
    later(minutes=5)
    system.send(alarm(state="recovered"))
    later(minutes=40)
    model.script(finding(headline="Full again", next_step="Grow it."))
    system.send(*logs(), alarm())
    later(minutes=1)
    sent = len(stack.published)
    assert headline(run) == "Full again"
    model.script(finding(verdict="resolved", headline="It has passed", next_step=""))
    asked = ended(system, questions.ask(run.id, "Did it pass?", by="ana"))
    assert (asked.outcome, headline(run), len(stack.published)) == ("answer", "Full again", sent)


def test_old_evidence_does_not_dismiss_an_alarm_that_joined_later(system, model, later, run):
    later(minutes=3)
    system.send(alarm(name="latency"))
    later(minutes=1)
    assert incidents.load(run.incident_id).firing_count == 2
    model.script(finding(verdict="resolved", headline="It has passed", next_step=""))
    asked = ended(system, questions.ask(run.id, "Did it pass?", by="ana"))
    assert (asked.outcome, headline(run)) == ("answer", "Disk full")


def test_a_name_that_is_in_two_scopes_is_not_announced_again_without_one(system, stack, model, clock):
    model.script(finding(next_step="Grow it."))
    system.define(agent(), destinations=[MAIL])
    for scope in (Scope(environment="production"), Scope(environment="staging")):
        system.send(*(replace(line, scope=scope) for line in logs()), alarm(scope=scope))
    system.runs()
    asked = ended(system, manual.start_run("looker", "", question="How is web?"))
    assert (asked.outcome, len(stack.published)) == ("answer", 2)


@pytest.mark.parametrize("limit", [{"daily_cap": 5}, {"daily_budget_usd": 0.5}])
def test_a_flood_of_mentions_gets_a_reply_each_and_leaves_room_for_an_alarm(system, model, monkeypatch, limit):
    with Workspace(system.stack) as slack:
        slack.connect(monkeypatch)
        model.script(finding())
        system.define(agent(model="openai:unpriced", **limit), destinations=[BOT])
        system.send(*logs(), alarm())
        system.runs()
        model.respond = lambda seen: say("It is the disk.") if "<question>" in seen.last_text else finding()
        replies = [each["text"] for each in slack.replies_to(*(slack.mention(f"why {n}?") for n in range(6)))]
        assert (replies.count("It is the disk."), sum("kept for alarms" in each for each in replies)) == (3, 3)
        system.send(*logs("cart"), alarm("cart"))
        assert [each.outcome for each in system.runs(entity="cart")] == ["finding"]


def test_a_question_is_answered_on_the_incident_that_its_own_has_merged_into(system, stack, model, clock, api):
    model.script(finding(entity="orders-db", next_step="Grow it."))
    system.define(agent(), destinations=[MAIL])
    system.send(*callers_of_a_broken_database(["web", "cart"]), alarm())
    [run] = system.runs()
    joined = threading.Event()
    model.respond = lambda seen: joined.wait(30) and finding(entity="orders-db", headline="Reworded")
    asked = questions.ask(run.id, "Why?", by="ana")
    system.send(alarm("cart"))
    joined.set()
    assert ended(system, asked).outcome == "answer"
    [incident] = api.get("/api/incidents").json()["items"]
    listed = api.get(f"/api/incidents/{incident['id']}/questions").json()["items"]
    assert (incident["firing_count"], [each["id"] for each in listed], len(stack.published)) == (2, [asked.id], 1)
