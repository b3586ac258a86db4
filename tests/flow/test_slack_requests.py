"""Questions and ratings from Slack, from the signed request to the reply in the thread."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from slack_sdk.models.views import View

from roundsman import audit
from roundsman.catalog import stored
from roundsman.errors import UserError
from roundsman.runs import records
from tests.support.receiver import Answer
from tests.support.scripted_model import say
from tests.support.slack import refusal
from tests.support.slack_workspace import BOT, Workspace
from tests.support.system import agent, alarm, finding, logs

ANA = "Ana (Slack UANA)"


@pytest.fixture
def slack(monkeypatch, system, model, clock):
    """With one incident's thread."""
    with Workspace(system.stack) as slack:
        slack.connect(monkeypatch)
        model.script(finding(headline="The disk is full", next_step="Grow it."))
        system.define(agent(), destinations=[BOT])
        system.send(*logs(), alarm())
        [slack.run] = system.runs()
        model.respond = lambda seen: say("No, it is the disk [E1].")
        yield slack


def shown(reply):
    return json.dumps(reply["blocks"], ensure_ascii=False)


def test_a_mention_is_answered_once_in_its_thread_and_the_next_continues_it(slack, system):
    mention = slack.mention("was it <http://db.internal|db.internal> &amp; the SG?")
    with ThreadPoolExecutor() as pool:
        list(pool.map(slack.send, [mention] * 3))
    slack.stack.wait_idle()
    assert slack.replies_to(mention) == []

    [[_, answer]] = slack.threads()
    [_, asked] = system.runs()
    assert (asked.question, asked.requested_by) == ("was it db.internal & the SG?", ANA)
    assert all(part in answer for part in ("No, it is the disk [E1].", "[E1] ", f"/runs/{asked.id}|"))

    [reply] = slack.replies_to(slack.mention("and why?"))
    assert (reply["thread_ts"], system.runs()[-1].parent_id) == (slack.first, asked.id)


def test_a_mention_outside_an_incident_starts_a_conversation_of_its_own(slack, system):
    [reply] = slack.replies_to(slack.mention("how is web?", ts="1.1", thread_ts=None))
    [again] = slack.replies_to(slack.mention("and why?", thread_ts="1.1"))
    _, first, second = system.runs()
    assert (reply["thread_ts"], again["thread_ts"]) == ("1.1", "1.1")
    assert (first.entity, first.parent_id, second.parent_id) == ("web", None, first.id)


def test_a_long_answer_is_whole_and_stays_text(slack, model):
    hostile = "<!channel> <https://example.com|click> & " * 100
    model.respond = lambda seen: say(f"{hostile}\n\nThe end.")
    [reply] = slack.replies_to(slack.mention("what now?"))
    *text, link = (block["text"] for block in reply["blocks"])
    whole = " ".join(each["text"] for each in text)
    assert ({each["type"] for each in text}, link["type"]) == ({"plain_text"}, "mrkdwn")
    assert (whole.count("&lt;!channel&gt;"), whole.endswith("The end.")) == (100, True)
    assert not any(mark in whole + reply["text"] for mark in ("<", "://"))


def test_refusals_limits_and_failures_are_said_in_the_thread(slack, system, model, monkeypatch):
    def reply_to(*arguments, **fields):
        [reply] = slack.replies_to(slack.mention(*arguments, **fields))
        return reply["text"]

    assert "question is empty" in reply_to("")
    assert "Shorten it" in reply_to("why " * 1000)
    assert all("Only full members" in reply_to("why?", user=user) for user in ("UGUEST", "UVENDOR"))
    assert len(system.runs()) == 1
    assert "it is the disk" in reply_to("why?", user="UGRID")
    model.respond = lambda seen: 400
    assert "Not answered" in reply_to("why?")
    system.define(agent(daily_cap=1), destinations=[BOT])
    assert "daily cap" in reply_to("why?")
    system.define(agent(model="builtin"), destinations=[BOT])
    assert "need a language model" in reply_to("how is web?", thread_ts=None)
    monkeypatch.setattr("roundsman.runs.questions.follow_up", None)
    assert "could not handle that" in reply_to("why?")


def test_only_signed_requests_from_people_in_the_apps_own_channel_count(slack, system, monkeypatch):
    monkeypatch.setenv("SLACK_SIGNING_SECRET_2", "another")
    others = [
        BOT | {"name": name, "channel": "C0000000002", "signing_secret": {"secret": f"SLACK_SIGNING_SECRET_{name}"}}
        for name in ("2", "unset")
    ]
    system.define(agent(), destinations=[*others, BOT])
    challenge = {"type": "url_verification", "challenge": "abc"}
    assert slack.send(challenge).json() == {"challenge": "abc"}
    for payload in (challenge, slack.mention("why?")):
        assert [slack.send(payload, **wrong).status_code for wrong in ({"secret": "x"}, {"age": 400})] == [401, 401]
    assert httpx2.post(f"{slack.stack.url}/api/slack", json=challenge, trust_env=False).status_code == 401
    assert slack.send({"type": "event_callback"}).status_code == 400

    ignored = [{"channel": "C0000000002"}, {"bot_id": "B1"}, {"type": "message"}]
    assert slack.replies_to(*(slack.mention("why?", **fields) for fields in ignored)) == []
    assert slack.replies_to(slack.mention("why?"), secret="another") == []
    assert len(system.runs()) == 1


def test_nothing_is_lost_or_doubled_when_aws_or_slack_falters(slack, system, stack, model):
    def fail_to_start_once(service, operation, params, send):
        if operation == "StartExecution" and faults:
            raise faults.pop()
        return send()

    def answer_while_slack_is_down(seen):
        slack.refusals = [Answer(502)] * 3
        return say("The disk.")

    stack.around_aws, faults, mention = fail_to_start_once, [ConnectionError()], slack.mention("why?")
    model.respond, slack.refusals = answer_while_slack_is_down, [refusal("internal_error")]
    assert slack.send(mention).status_code == 500  # So Slack sends it again.
    assert [reply["text"] for reply in slack.replies_to(mention)] == ["The disk."]
    assert len(system.runs()) == 2


def test_a_button_rates_and_the_form_adds_the_cause_and_fix(slack):
    press = slack.press("wrong")
    [confirmation] = slack.replies_to(press, press)
    assert (confirmation["text"], confirmation["thread_ts"]) == (
        f"{ANA} marked this finding wrong: The disk is full",
        slack.first,
    )

    confirmed = list(slack.messages)[-1]
    assert slack.replies_to(slack.press("add_details", confirmed)) == []
    [reply] = slack.replies_to(slack.submit("wrong", note="A <!here> rule was deleted", fix="Restored it"))
    rating = records.load(slack.run.id).run.feedback
    assert (rating.correct, rating.by, rating.note, rating.fix) == (
        False,
        ANA,
        "A <!here> rule was deleted",
        "Restored it",
    )
    assert ("&lt;!here&gt;" in shown(reply), reply["thread_ts"]) == (True, slack.first)

    slack.replies_to(slack.press("add_details", confirmed))
    View(**slack.views[-1]).validate_json()
    assert '"initial_value": "Restored it"' in shown(slack.views[-1])
    slack.refusals = [refusal("expired_trigger_id")]
    assert "Press the button again" in slack.replies_to(slack.press("add_details", confirmed))[0]["text"]
    assert "Only full members" in slack.replies_to(slack.press("right", user="UVENDOR"))[0]["text"]
    assert records.load(slack.run.id).run.feedback == rating
    assert [(each.actor, each.action) for each in audit.list_entries(9)[0]] == [(ANA, "rate finding in Slack")] * 2


def test_a_button_rates_the_finding_that_was_on_the_screen(slack, system, model, api, later):
    on_the_old = slack.press("wrong")
    model.respond = lambda seen: finding(headline="The inodes ran out", next_step="Delete files.")
    api.post(f"/api/runs/{slack.run.id}/rerun").raise_for_status()
    later(minutes=1)
    slack.replies_to(on_the_old)
    slack.replies_to(slack.press("right"))
    assert [(run.finding.headline, run.feedback.correct) for run in system.runs()] == [
        ("The disk is full", False),
        ("The inodes ran out", True),
    ]


def test_there_are_no_buttons_without_a_signing_secret_and_no_replies_in_a_trial(slack, system, model, monkeypatch):
    with monkeypatch.context() as trial:
        trial.setenv("ROUNDSMAN_QUIET_TRIAL", "true")
        assert slack.replies_to(slack.mention("why?"), slack.press("right")) == []
    assert [run.feedback for run in system.runs()] == [None]

    system.define(agent(), destinations=[BOT | {"signing_secret": None}])
    model.respond = lambda seen: finding()
    system.send(alarm("db"))
    system.runs()
    assert ['"button"' in first for [first] in slack.threads()] == [True, False]


def test_a_question_is_marked_as_received_and_two_at_once_are_both_answered(slack, model):
    def answer_once_marked(seen):
        marked.wait(5)
        return say("The disk.")

    def note_reactions(request, take=slack.take):
        answer = take(request)
        if len(slack.reactions) == 2:
            marked.set()
        return answer

    marked, model.respond, slack.take = threading.Event(), answer_once_marked, note_reactions
    replies = slack.replies_to(slack.mention("why?", ts="1.1"), slack.mention("since when?", ts="1.2"))
    assert [reply["text"] for reply in replies] == ["The disk."] * 2
    assert sorted(each["timestamp"] for each in slack.reactions) == ["1.1", "1.2"]


def test_the_doctor_finds_a_signing_secret_that_is_not_set(slack, api, monkeypatch):
    monkeypatch.delenv("SLACK_SIGNING_SECRET")
    [check] = api.post("/api/checks/destinations").json()["items"]
    assert (check["ok"], "SLACK_SIGNING_SECRET is not set" in check["detail"]) == (False, True)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"channel": "#ops"}, "by its id"),
        ({"signing_secret": {"secret": "SIGNING"}}, "SLACK_SIGNING_SECRET"),
        ({"token": None, "channel": None, "url": {"secret": "HOOK"}}, "does not use this"),
    ],
)
def test_a_destination_that_could_not_receive_requests_is_refused(stack, keys, words):
    with pytest.raises(UserError, match=words):
        stored.apply({"destinations": [BOT | keys]})
