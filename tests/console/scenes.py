"""Stacks with something to show. Every run in them goes through the state machine, on the scripted model."""

import re
from datetime import timedelta

from roundsman import audit
from roundsman.domain.events import Call
from roundsman.domain.values import now
from roundsman.incidents import records as incidents
from roundsman.runs import feedback, manual
from roundsman.web.auth import tokens
from roundsman.web.console.pages import url
from roundsman_cli.demo import crash_loop
from tests.support.scripted_model import Fault, call, conclude, turn
from tests.support.system import agent, alarm, finding, logs

MARKUP = "\"'><img src=x onerror=alert(1)><script>alert(1)</script><i id=injected>{{7*7}}"
MARKDOWN = (
    f"# {MARKUP}\n\n![pixel](http://127.0.0.1:9/pixel.png) [click](javascript:alert(1)) <http://127.0.0.1:9/>\n\n"
    f"| a | b |\n|--:|:-:|\n| {MARKUP} | [E1] |\n\n```{MARKUP}\n{MARKUP}\n```\n\n{'W' * 300}"
)


def busy_night(system, model):
    """A finding, a chain, a failed run, an exhausted one and a capped agent. Gives the address of every page."""
    verdicts = [{"verdict": "investigate", "when": "one service deserves a closer look"}]
    system.define(
        agent("first-look", prompt="An alarm fired. Say what is failing, since when, why, and what to do."),
        agent("queue-watch", trigger="queues", max_rounds=3, daily_cap=2),
        agent("triage", trigger=None, verdicts=verdicts, handoffs=[{"verdict": "investigate", "agent": "first-look"}]),
        agent("etl-watch", trigger="nightly", project="Data", mcp_servers=["github"], enabled=False),
        trigger={"alarms": ["checkout-*", "storefront-*"]},
        triggers=[{"name": "queues", "alarms": ["*-backlog"]}, {"name": "nightly", "cron": "0 6 * * *"}],
        mcp_servers=[{"name": "github", "url": "http://127.0.0.1:9/mcp", "tools": ["get_*", "list_commits"]}],
        skills=[{"name": "rollback", "description": "How to roll back an ECS service", "body": "Update it."}],
        destinations=[{"name": "email", "type": "sns"}],
    )
    tokens.issue("alertmanager", ["ingest"], lifetime=timedelta(days=90))

    model.respond = _passed
    system.send(*logs("search", broken=False))
    manual.start_run("triage", "search")
    system.runs()

    model.script(Fault(403, "You don't have access to the model with the specified model ID."))
    earlier = now() - timedelta(hours=2)
    system.send(*logs("mailer", until=earlier), alarm("mailer", "mailer-backlog", time=earlier))
    failed = system.runs()[-1]

    words = "Writes from **thumbnailer** have failed for three minutes [E2]. I have not yet found what filled the disk."
    model.script(
        call("timeline", entity="thumbnailer"), call("metrics", entity="thumbnailer"), turn(words, call("changes"))
    )
    system.send(*logs("thumbnailer"), alarm("thumbnailer", "thumbnailer-backlog"))
    exhausted = system.runs()[-1]
    system.send(alarm("invoices", "invoices-backlog"))
    capped = system.runs()[-1]

    model.respond = _crash_loop
    system.send(*crash_loop(now()))
    found = system.runs()[-1]
    system.send(alarm("checkout", "checkout-latency"), alarm("storefront", "storefront-5xx"))
    joined = system.runs()[-1]
    system.send(alarm("checkout", "checkout-latency", state="recovered"))
    system.runs()
    wrong = system.runs(agent="first-look")[0]
    feedback.rate(wrong.id, correct=False, by="ana@example.com", note="A shard had moved", fix="Pinned the shards")
    return _pages("first-look", "payments", found, failed, exhausted) | {
        "wrong-finding": f"/findings/{wrong.id}",
        "capped": f"/runs/{capped.id}",
        "waiting-incident": f"/incidents/{capped.incident_id}",
        "failed-incident": f"/incidents/{failed.incident_id}",
        "joined": f"/runs/{joined.id}",
        "agent-that-ran-out": "/agents/queue-watch",
        "mcp-form": "/setup/mcp_servers/github/edit",
        "destination-form": "/setup/destinations/email/edit",
        "new-agent": "/setup/agents/new",
        "import": "/setup/import",
        "not-found": "/runs/unknown",
        "sign-in": "/sign-out/done",
    }


def hostile_night(system, model):
    """Markup in everything that a log, a model or a name can carry."""
    system.define(
        agent(project=MARKUP[:64], prompt=MARKUP, verdicts=[{"verdict": "rca", "when": MARKUP}], max_rounds=2),
        trigger={"alarms": ["*", MARKUP], "cooldown": "0s"},
        skills=[{"name": "rollback", "description": MARKUP, "body": f"</textarea>{MARKUP}"}],
        entities=[{"name": MARKUP + "!", "calls": [MARKUP]}],
    )
    with audit.recording(MARKUP, "issue token", MARKUP):
        tokens.issue(MARKUP[:64], ["read"])
    events = logs(MARKUP)
    events[-1].message = f"ERROR {MARKUP}"
    system.send(*events)

    look = turn(MARKDOWN, call("search_logs", text=MARKUP), call("timeline", **{MARKUP: MARKUP}))
    ending = finding(note=MARKDOWN, headline=MARKUP, next_step=f"`{MARKUP}` {MARKUP}", evidence=["E1", "E2"])
    for script in ([look, ending], [look, Fault(400, MARKUP)], [look]):
        model.script(*script)
        system.send(alarm(MARKUP, MARKUP))
        runs = system.runs()
    assert [run.status for run in runs] == ["concluded", "failed", "exhausted"]

    model.script(ending)
    caller = f"{MARKUP}?"
    system.send(*logs(caller), Call(now() - timedelta(hours=1), caller, MARKUP), alarm(caller, labels={MARKUP: MARKUP}))
    system.runs()
    assert incidents.load(runs[0].incident_id).calls, "so that its page has a map"
    feedback.rate(runs[0].id, correct=True, by=MARKUP, entity=MARKUP, note=MARKDOWN, fix=MARKUP)
    return _pages("looker", MARKUP, *runs)


def _pages(agent_name, entity, found, failed, exhausted):
    return {
        "overview": "/",
        "incident": f"/incidents/{found.incident_id}",
        "postmortem": f"/incidents/{found.incident_id}/postmortem",
        "finding": f"/findings/{found.id}",
        "run": f"/runs/{found.id}",
        "failed": f"/runs/{failed.id}",
        "exhausted": f"/runs/{exhausted.id}",
        "explore": "/explore",
        "memories": "/explore/memories",
        "timeline": url("/explore/timeline", entity=entity),
        "agents": "/agents",
        "agent": f"/agents/{agent_name}",
        "agent-runs": f"/agents/{agent_name}/runs",
        "runs": "/runs",
        "incidents": "/incidents?since=30d",
        "report": "/report",
        "setup": "/setup",
        "agent-form": f"/setup/agents/{agent_name}/edit",
        "trigger-form": "/setup/triggers/incident/edit",
        "skill-form": "/setup/skills/rollback/edit",
        "tokens": "/setup/tokens",
        "audit": "/setup/audit",
    }


def _passed(seen):
    if "investigate" in seen.system + str(seen.tools):
        return finding(verdict="investigate", note="Latency on search rose for a minute. Next: look for the cause.")
    headline = "The latency blip on search was a cache refill, and has passed"
    return finding(verdict="resolved", headline=headline, next_step="", note="Requests are back at their usual 23 ms.")


def _crash_loop(seen):
    if seen.position == 0:
        words = "checkout is only being refused. `payments` was deployed just before, so I will read its logs."
        return turn(words, call("search_logs", entity="payments", text="KeyError"), call("changes"))
    deploy, crash, refused = (
        re.search(rf"^\[(E\d+)\].*{text}", seen.first_text, re.MULTILINE)[1]
        for text in ("payments:42", "failed to boot", "connection refused")
    )
    return conclude(
        outcome="finding",
        verdict="rca",
        entity="payments",
        headline="payments crashes at start since deploy 42: PAYMENT_GATEWAY_URL is not set",
        next_step="Roll payments back to `payments:41`, then add the variable to the task definition and deploy again.",
        note=(
            f"**No order has succeeded for five minutes.** checkout is a victim: payments refuses it [{refused}].\n\n"
            f"- `payments:42` was deployed two minutes before the outage [{deploy}].\n"
            f"- Every new task exits at boot with a `KeyError` [{crash}].\n\n"
            "I infer that the new task definition lacks the variable. I have not seen the definition itself."
        ),
    )
