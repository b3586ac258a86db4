"""A renamed entry is the same entry: nothing is lost, reset or done twice."""

import pytest

from roundsman.catalog import stored
from roundsman.catalog.problems import CatalogError
from roundsman.runs.admission.budget import is_capped
from tests.flow.test_delivery_slack import BOT, slack
from tests.support.receiver import Receiver
from tests.support.scripted_model import Fault, conclude
from tests.support.system import agent, alarm, finding
from tests.support.web import error_of

__all__ = ["slack"]


@pytest.fixture
def rename(api):
    def rename(section, old, new):
        api.patch(f"/api/catalog/{section}/{old}", json={"name": new}).raise_for_status()

    return rename


def test_references_follow_in_one_change_and_the_old_name_is_not_reused(api, rename):
    stored.apply({"agents": [{"name": "triage", "notify": ["email"]}]})
    file = {
        "triggers": [{"name": "watch", "previous_names": ["watch-web"]}],
        "agents": [{"name": "deep", "previous_names": ["root-cause"]}],
        "destinations": [{"name": "mail", "previous_names": ["email"]}],
    }
    stored.apply(file)
    triage = stored.load().agent("triage")
    assert (triage.trigger, triage.handoffs[0].agent, triage.notify) == ("watch", "deep", ("mail",))
    assert (stored.load().agent("deep").preset, stored.current().revision, stored.apply(file)) == ("root-cause", 2, [])

    with pytest.raises(CatalogError, match="root-cause was renamed to deep"):
        stored.apply({"agents": [{"name": "root-cause", "prompt": "Look."}]})
    error_of(api.patch("/api/catalog/agents/deep", json={"name": "triage"}), 409)
    rename("agents", "deep", "root-cause")
    assert stored.load().agent("triage").handoffs[0].agent == "root-cause"


def test_an_agent_keeps_its_runs_its_cooldown_its_count_and_the_run_that_it_owes(api, system, rename, later, incidents):
    system.define(agent(model="builtin", daily_cap=2))
    system.send(alarm("web", "errors"))
    later(minutes=1)
    system.send(alarm("web", "errors", state="recovered"))
    system.send(alarm("web", "errors"))
    rename("agents", "looker", "seer")
    rename("triggers", "incident", "alarms")
    later(minutes=1)
    assert ([each["waiting_for"] for each in incidents()], len(system.runs())) == (["cooldown"], 1)

    later(minutes=5)
    first, second = system.runs(agent="seer")
    assert (first.agent, second.agent, incidents()[0]["running"]) == ("looker", "seer", False)
    [today] = api.get("/api/projects").json()["items"][0]["today"]
    assert (today["agent"], today["runs"], today["reserved_usd"]) == ("seer", 2, 0)
    again = api.post(f"/api/runs/{first.id}/rerun").json()
    assert (again["agent"], again["reason"]) == ("seer", "daily_cap")


def test_a_run_under_way_hands_off_and_reports_to_what_was_renamed_meanwhile(system, model, stack, incidents):
    def rename_everything(service, operation, params, call):
        if operation == "StartExecution" and not stored.load().agent("looker").previous_names:
            renames = {"agents": ["looker", "digger"], "destinations": ["mail"]}
            stored.apply(
                {
                    section: [{"name": f"new-{name}", "previous_names": [name]} for name in names]
                    for section, names in renames.items()
                }
            )
        return call()

    model.script(finding(verdict="rca", next_step="Grow it."))
    looker = agent(notify=["mail"], handoffs=[{"verdict": "rca", "agent": "digger"}])
    system.define(looker, agent("digger", trigger=None, notify=[]), destinations=[{"name": "mail", "type": "sns"}])
    stack.around_aws = rename_everything
    system.send(alarm())
    assert [run.agent for run in system.runs()] == ["looker", "new-digger"]
    assert (len(stack.published), incidents()[0]["running"]) == (1, False)


def test_a_destination_goes_on_in_its_open_thread(slack, system, rename, later):
    system.send(alarm())
    later(minutes=1)
    rename("destinations", BOT["name"], "ops")
    system.send(alarm(state="recovered"))
    later(minutes=1)
    [[first, reply]] = slack.threads()
    assert ("Incident recovered" in first, "recovered" in reply) == (True, True)


def test_a_delivery_that_is_being_retried_goes_on_under_the_new_name(system, model, stack, monkeypatch):
    def rename_and_fail(connection):
        stored.apply({"destinations": [{"name": f"new-{name}", "previous_names": [name]} for name in ("mail", "hook")]})
        connection.write(b"HTTP/1.1 503 Busy\r\n\r\n")

    with Receiver(rename_and_fail, 200) as hook:
        monkeypatch.setenv("HOOK", hook.url)
        monkeypatch.setenv("KEY", "whsec_" + "A" * 32)
        webhook = {"name": "hook", "type": "webhook", "url": {"secret": "HOOK"}, "signing_key": {"secret": "KEY"}}
        system.define(agent(), destinations=[{"name": "mail", "type": "sns"}, webhook])
        model.script(finding())
        system.send(alarm())
        [run] = system.runs()
    deliveries = [(each.destination, each.state, each.attempts) for each in run.deliveries]
    assert deliveries == [("mail", "sent", 1), ("hook", "sent", 2)]
    assert (len(stack.published), len(hook.requests)) == (1, 2)


def test_a_rename_is_listed_as_one_change(stack):
    [change] = stored.apply({"destinations": [{"name": "mail", "previous_names": ["email"]}]})
    assert str(change).startswith('changed destinations.mail\n  name: "email" → "mail"')


def test_the_report_has_one_row_for_a_renamed_agent(api, system, rename):
    system.define(agent(model="builtin"))
    system.send(alarm("web"))
    rename("agents", "looker", "seer")
    system.send(alarm("db"))
    assert [(row["agent"], row["investigations"]) for row in api.get("/api/report").json()["agents"]] == [("seer", 2)]


def test_a_renamed_agent_at_its_cap_is_still_capped_under_each_name(system, rename):
    system.define(agent(model="builtin", daily_cap=1))
    system.send(alarm())
    rename("agents", "looker", "seer")
    assert [is_capped(name) for name in ("looker", "seer", "gone")] == [True, True, False]


def test_a_good_rerun_clears_the_card_of_a_run_that_failed_before_the_rename(api, system, model, rename):
    model.script(Fault(401))
    run = system.run()
    assert len(api.get("/api/overview").json()["items"]) == 1
    rename("agents", "looker", "seer")
    model.script(conclude(outcome="no_op"))
    api.post(f"/api/runs/{run.id}/rerun").raise_for_status()
    system.runs()
    assert api.get("/api/overview").json()["items"] == []
