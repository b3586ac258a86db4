"""Questions, ratings, the report, replays, the audit log and the trial, each through every function that can do it.

The `stack` fixture fails a call that its function's role does not allow. It cannot judge a call that a test makes
itself, so this tour goes only through the API, Slack and the schedule, and checks what it reached in the store.
"""

import inspect
import os

from roundsman.store import audit, deliveries, feedback, firings, slack
from tests.support import recorder
from tests.support.scripted_model import say
from tests.support.slack_workspace import BOT, Workspace
from tests.support.system import agent, alarm, finding, logs, write_events

READS = """
    /api/audit /api/memories /api/report /api/findings?since=1d /api/runs?since=1d&agent=looker
    /api/runs?since=1d&entity=web
    /api/incidents?since=1d /api/incidents?since=1d&status=open /api/runs/{run}/snapshot /api/runs/{run}/questions
    /api/incidents/{incident}/postmortem /api/incidents/{incident}/questions /report /incidents /runs?rated=wrong
"""


def callers_of(monkeypatch, *modules):
    """For each of their public functions, the Lambda functions that go on to call it."""
    callers = {}

    def watched(function, seen):
        return lambda *arguments, **keywords: seen.add(recorder.current_function()) or function(*arguments, **keywords)

    for module in modules:
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__ and not name.startswith("_"):
                seen = callers[f"{module.__name__}.{name}"] = set()
                monkeypatch.setattr(module, name, watched(function, seen))
    return callers


def test_each_part_of_their_store_is_reached_with_a_functions_own_role(system, stack, model, api, later, monkeypatch):
    callers = callers_of(monkeypatch, audit, deliveries, feedback, firings, slack)

    def send(method, path, **request):
        answer = api.request(method, path, **request).raise_for_status()
        stack.wait_idle()
        return answer

    with Workspace(stack) as chat:
        chat.connect(monkeypatch)
        model.script(finding(), say("Only the disk."), finding(entity="db", headline="It is the database"))
        system.define(agent(), destinations=[BOT])
        send("POST", "/api/events", content=write_events([*logs(), *logs("db"), alarm()]))
        [run] = system.runs()
        for action in ("right", "wrong"):
            assert chat.replies_to(chat.press(action))
        for question in ("The network?", "The database?"):
            assert chat.replies_to(chat.mention(question))
        assert chat.replies_to(chat.mention("How is web?", thread_ts=None))

        send("POST", f"/api/runs/{run.id}/ask", json={"question": "Why?"})
        send("POST", "/api/runs", json={"agent": "looker", "question": "How is db?"})
        send("POST", f"/api/runs/{run.id}/feedback", json={"correct": False, "entity": "db"})
        for path in READS.format(run=run.id, incident=run.incident_id).split():
            send("GET", path)
        send("POST", f"/api/runs/{run.id}/rerun")
        send("DELETE", f"/api/memories/{run.id}")
        send("DELETE", f"/api/runs/{run.id}/feedback")

        os.environ["ROUNDSMAN_QUIET_TRIAL"] = "true"  # The stack restores it.
        send("POST", "/api/events", content=write_events([alarm("cart")]))
        os.environ["ROUNDSMAN_QUIET_TRIAL"] = ""
        later(minutes=1)

    assert not [name for name, functions in callers.items() if not functions - {None}]
    for name in ("audit.add", "feedback.put_memory", "feedback.put_retraction", "feedback.delete_retraction"):
        assert callers[f"roundsman.store.{name}"] >= {"ApiFunction", "DeliverFunction"}
