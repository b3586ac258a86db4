"""What Setup says of an entry: whether it works, what in it has no effect, and what became of it."""

import re
import socket

import pytest

from roundsman.catalog import stored
from tests.console.test_forms import TRIAGE, entry, form
from tests.support.receiver import Receiver
from tests.support.web import csrf_of, post

__all__ = ["form"]


def result_of(answer):
    [result] = re.findall(r'class="notice (?:green|red)" role="\w+">([^<]*)', answer.text)
    return result


def test_one_destination_is_tested_once_even_with_the_forms_locked(person, stack, monkeypatch):
    pager = {"name": "pager", "type": "pagerduty", "token": {"secret": "PD"}, "from_email": "a@example.com"}
    with Receiver(200) as chat:
        monkeypatch.setenv("CHAT_URL", chat.url)
        stored.apply({"destinations": [{"name": "chat", "type": "slack", "url": {"secret": "CHAT_URL"}}, pager]})
        monkeypatch.setenv("ROUNDSMAN_LOCK_CATALOG", "true")
        assert 'action="/setup/destinations/chat/test' in person.get("/setup").text
        sent = {"csrf": csrf_of(person), "idempotency_key": "once"}
        assert result_of(person.post("/setup/destinations/chat/test", data=sent)) == "It accepted a test message."
        assert person.post("/setup/destinations/chat/test", data=sent).status_code == 303
    assert (len(chat.requests), stack.published) == (1, [])
    assert "PD is not set" in result_of(post(person, "/setup/destinations/pager/test"))
    assert post(person, "/setup/destinations/gone/test").status_code == 404


def test_a_quiet_trial_sends_no_test_message(person, stack, monkeypatch):
    monkeypatch.setenv("ROUNDSMAN_QUIET_TRIAL", "true")
    assert "/email/test" not in person.get("/setup").text
    assert "quiet trial" in result_of(post(person, "/setup/destinations/email/test"))
    assert stack.published == []


def test_a_failed_test_says_why_in_words(person, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        monkeypatch.setenv("CHAT_URL", url)
        down = {
            "destinations": [{"name": "down", "type": "slack", "url": {"secret": "CHAT_URL"}}],
            "sources": [{"name": name, "type": "loki", "url": url} for name in ("down", "other")],
            "mcp_servers": [{"name": name, "url": url, "tools": ["*"]} for name in ("down", "other")],
        }
        stored.apply(down)
        for section in down:
            result = result_of(post(person, f"/setup/{section}/down/test"))
            assert ("refused" in result, "Error" in result) == (True, False), result


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"name": "root-cause", "enabled": False}, "Handoffs: root-cause is disabled"),
        ({"name": "triage", "concludes": False, "prompt": "Look."}, "Handoffs: This agent never concludes"),
    ],
)
def test_a_handoff_that_cannot_happen_is_flagged_and_not_promised(person, change, warning):
    assert "hands off to" in person.get("/agents/triage").text
    stored.apply({"agents": [change]})
    pages = [person.get(path).text for path in ("/agents/triage", "/setup", "/agents")]
    assert [warning in page for page in pages] == [True, True, False]
    assert not [page for page in pages if "hands off to" in page or "concludes: true" in page]


def test_a_list_that_was_stored_as_one_name_is_flagged(person):
    stored.apply({"triggers": [{"name": "t", "alarms": ['["*"]', "a-*, b-*", "[prod] * [eu]", "slow, again"]}]})
    assert person.get("/setup").text.count("Alarms: This looks like a list") == 2


def test_the_form_says_whether_later_destinations_are_notified(form):
    assert form(TRIAGE).values["notify"] == ["*"]
    assert "not both" in form(TRIAGE).send(notify=["*", "email"]).answer.text
    form(TRIAGE).send(notify=["email"])
    assert (entry()["notify"], form(TRIAGE).values["notify"]) == (["email"], ["email"])
    form(TRIAGE).send(notify=["*"])
    assert "notify" not in entry()


@pytest.mark.parametrize(
    ("section", "typed", "words"),
    [
        ("mutes", {}, "Fill in Until, or Cron and Duration"),
        ("mutes", {"until": "2999-01-01T00:00Z"}, "The year 2999 is out of range"),
        ("destinations", {"type": "webhook"}, "needs this. Give the name of its secret."),
        ("destinations", {"type": "pagerduty", "url": "URL"}, "Fill it in, such as oncall@example.com."),
        ("sources", {"type": "kubernetes", "eks_cluster": "a", "token": "T"}, "Leave this empty"),
        ("triggers", {"aws_events": "ecs", "every": "5m"}, "both AWS events and every"),
        ("mcp_servers", {}, "such as get_*"),
    ],
)
def test_errors_use_the_forms_terms(form, section, typed, words):
    page = form(f"/setup/{section}/new").send(name="a", **typed).answer.text
    errors = " ".join(re.findall(r'class="error written">([^<]*)', page))
    assert words in errors
    assert not re.search(r"null|[{\[]|[a-z]_[a-z]", errors)


def test_a_deleted_agents_runs_lead_to_a_page(person, system):
    run = system.run(model="builtin")
    stored.remove("agents", "looker")
    for path in ("/agents/looker", "/setup/agents/looker/edit"):
        answer = person.get(path, follow_redirects=True)
        assert (answer.status_code, 'href="/runs?agent=looker"' in answer.text) == (200, True)
    assert run.id in person.get("/runs?agent=looker").text
    assert person.get("/agents/never-was").status_code == 404


def test_an_entry_is_renamed_in_its_form_even_while_a_colleague_edits_it(form, person):
    theirs = form("/setup/agents/root-cause/edit")
    taken = form("/setup/agents/root-cause/edit").send(name="triage")
    assert "There is already a triage" in taken.answer.text.partition('id="name-notes"')[2][:100]
    assert taken.send(name="deep", max_rounds="9").answer.headers["location"] == "/agents/deep?done=saved"
    assert (entry("root-cause"), entry()["handoffs"][0]["agent"]) == (None, "deep")
    assert person.get("/agents/root-cause").headers["location"] == "/agents/deep"

    theirs.send(daily_cap="7").send("/setup/agents/deep/edit")
    assert [entry("deep")[key] for key in ("max_rounds", "daily_cap", "previous_names")] == [9, 7, ["root-cause"]]
