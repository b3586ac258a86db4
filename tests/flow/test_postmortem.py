import re
from datetime import timedelta
from random import Random

from roundsman.domain.entities import Scope
from roundsman.domain.events import Change, Log
from roundsman.domain.values import now
from roundsman.incidents import records as incident_records
from roundsman.incidents import rules
from roundsman.incidents.incident import IncidentAlarm
from roundsman.incidents.merging import merge
from roundsman.runs import manual, questions
from roundsman.runs.feedback import rate
from roundsman.settings import settings
from tests.support.markdown import PIECES, awkward_text, structure
from tests.support.scripted_model import say
from tests.support.system import LOOK, agent, alarm, finding, logs

HEADINGS = ["Summary", "Cause", "Timeline", "Evidence", "Questions", "Corrections", "Impact", "Contributing factors"]
HEADINGS += ["What went well, and what did not", "Action items", "Alarms"]
FOUND = finding(entity="web", headline="The disk filled up", note="Writes fail [E2].", next_step="Free space.")


def draft(api, incident_id):
    """By heading. The title is under the empty one."""
    response = api.get(f"/api/incidents/{incident_id}/postmortem")
    assert response.status_code == 200, response.text
    title, *parts = re.split(r"^## (.*)$", response.json()["markdown"], flags=re.MULTILINE)
    return {"": title, **dict(zip(parts[::2], parts[1::2], strict=True))}


def test_it_tells_the_incident_from_the_change_to_the_recovery_with_no_model_call(api, system, model):
    model.script(FOUND, say("No, only the disk [E1]."))
    system.define(agent())
    scope = Scope(account="222233334444", region="eu-west-1")
    system.send(*logs(), Change(now() - timedelta(minutes=4), "web", "deployed v2"), alarm(scope=scope))
    [run] = system.runs()
    questions.ask(run.id, "Was it the network?", by="ana")
    system.runs()
    rate(run.id, correct=True, by="bo", fix="Rolled back.")
    api.post(f"/api/incidents/{run.incident_id}/handled", json={})
    system.send(alarm(scope=scope, state="recovered", time=run.alarm_at + timedelta(seconds=90)))
    calls = len(model.requests)

    parts = draft(api, run.incident_id)

    assert list(parts)[1:] == [heading for heading in HEADINGS if heading != "Corrections"]
    assert parts[""].startswith("# Post-mortem: The disk filled up\n")
    assert re.search(r"\| Recovered \| .* \(1m30s after the first alarm\)", parts["Summary"])
    assert all(words in parts["Cause"] for words in ("Confirmed by bo", "Writes fail [E2].", "Rolled back."))
    events = [row.split(" | ")[1] for row in parts["Timeline"].strip().splitlines()[2:]]
    assert events == ["Change", "First symptom", "Alarm", "Run", "Run", "Question", "Rating", "Status", "Recovery"]
    assert "Marked as handled by tests." in parts["Timeline"]
    assert run.finding.evidence[0].text in parts["Evidence"]
    assert re.search(
        r"ana asked: Was it the network\?.*only the disk \[E1\].*\*\*E1\*\*", parts["Questions"], re.DOTALL
    )
    assert "| errors | web | 222233334444 | eu-west-1 |" in parts["Alarms"]
    assert len(model.requests) == calls


def test_a_wrong_finding_is_never_the_cause_even_if_repeated_or_expired(api, system, model, clock):
    model.script(FOUND)
    run = system.run()
    assert "Nobody has confirmed" in draft(api, run.incident_id)["Cause"]

    rate(run.id, correct=False, by="ana")
    again = manual.rerun(run.id)
    system.runs()
    parts = draft(api, run.incident_id)
    assert "Not established" in parts["Cause"]
    assert [heading for heading, part in parts.items() if "disk filled" in part] == ["Timeline", "Corrections"]
    assert re.findall(r"\| Run \| (.*)The disk", parts["Timeline"]) == [
        "looker: Marked wrong: ",
        "Repeats a finding that was marked wrong. looker: ",
    ]

    rate(run.id, correct=False, by="bo", entity="orders-db", note="Its pool ran out.")
    clock.advance(days=settings().run_retention_days * 0.6)
    api.post(f"/api/incidents/{run.incident_id}/handled", json={})  # The incident now outlasts its runs.
    clock.advance(days=settings().run_retention_days * 0.6)
    assert api.get(f"/api/runs/{again.id}").status_code == 404
    parts = draft(api, run.incident_id)
    assert "2, of which 2 expired" in parts["Summary"]
    assert "Its pool ran out." in parts["Cause"]
    assert "disk" not in parts["Cause"] + parts[""]
    assert run.finding.evidence[0].text in parts["Evidence"]


def test_a_finding_that_agrees_with_the_correction_is_shown_and_its_answers_are_not_doubted(api, system, model):
    revised = finding(entity="db", headline="The pool ran out", note="See [E1].")
    model.script(FOUND, say("Only the disk."), revised, say("Quite sure."))
    system.define(agent())
    system.send(*logs(), *logs("db"), alarm())
    [run] = system.runs()
    latest = run
    for question in ("The network?", "The pool?", "Sure?"):
        latest = questions.ask(latest.id, question, by="ana")
        system.runs()
    rate(run.id, correct=False, by="ana", entity="db")

    parts = draft(api, run.incident_id)

    assert re.search(r"At fault:\*\* db.*The pool ran out.*Nobody has confirmed", parts["Cause"], re.DOTALL)
    assert "does not stand" not in parts["Evidence"]
    assert re.findall("Answer of looker(.*):", parts["Questions"]) == [
        ", about a finding that was marked wrong",
        "",
        "",
    ]
    assert f"On looker's finding of {run.finding.time:%H:%M:%S}: ana marked" in parts["Timeline"]
    assert parts["Timeline"].count("looker started") == 1

    rate(run.id, correct=False, by="ana", entity="cache")
    assert "pool" not in draft(api, run.incident_id)["Cause"]


def test_an_exhausted_run_names_its_agent_once(api, system, model):
    model.respond = lambda seen: LOOK
    assert "| Run | looker ran out of rounds" in draft(api, system.run(max_rounds=1).incident_id)["Timeline"]


def test_a_muted_incident_a_waiting_one_and_one_merged_into_a_storm_of_1000_alarms(api, system, model, incidents):
    model.script(FOUND)
    mute = {"name": "night", "match": {"entities": ["db"]}, "until": str(now() + timedelta(hours=1))}
    system.define(agent(daily_cap=1), mutes=[mute])
    for entity in ("web", "db", "cart"):
        system.send(alarm(entity))
        system.runs()
    _, muted, waiting = incidents()
    assert "| Muted by | night |" in draft(api, muted["id"])["Summary"]
    assert "daily cap" in draft(api, waiting["id"])["Summary"]
    assert "no run made a finding" in draft(api, waiting["id"])["Cause"]

    fired = {"state": "firing", "fired_at": now()}
    alarms = tuple(IncidentAlarm(id=str(n), name=f"slow-{n}", entity=f"web-{n}", **fired) for n in range(999))
    storm = rules.opened("storm", now()).but(alarms=alarms)
    incident_records.commit(*incident_records.saved(storm, None)[1])
    merge(["storm", waiting["id"]])

    parts = draft(api, waiting["id"])
    assert "/incidents/storm)" in parts["Summary"]
    assert len(parts["Alarms"].strip().splitlines()) == 1002
    assert parts["Timeline"].count("| Alarm |") == 10
    assert "991 more" in parts["Timeline"]
    assert api.get("/api/incidents/unknown/postmortem").status_code == 404


def test_text_from_logs_people_and_models_adds_nothing_to_the_document(api, system, model):
    random = Random(0)

    def awkward():
        return f"{awkward_text(random)} {' '.join(random.sample(PIECES, 12))} x"

    system.define(agent())
    for number in range(3):
        entity = f"web{number}|<b>*a*"
        found = finding(headline=awkward(), note="\n".join([*PIECES, "[E1] [E2] [E3]"]), next_step=awkward())
        model.script(found, say(f"{awkward()} [E1]"))
        errors = [Log(now(), entity, f"ERROR {awkward()}\n```\n# Cause")] * 20
        system.send(*errors, Change(now(), entity, awkward()), alarm(entity, awkward()))
        run = system.runs()[-1]
        questions.ask(run.id, awkward(), by=awkward())
        system.runs()
        rate(run.id, correct=number == 0, by=awkward(), entity=awkward(), note=awkward(), fix=awkward())

        markdown = api.get(f"/api/incidents/{run.incident_id}/postmortem").json()["markdown"]

        elements = structure(markdown)
        counts = [elements.count(tag) for tag in ("h1", "h2", "h3", "table", "a", "em")]
        assert counts == [1, len(HEADINGS) - (number == 0), 1, 3, 1, 4], markdown
        assert not {"img", "html_block", "html_inline", "definition", "hr", "s"} & set(elements)
