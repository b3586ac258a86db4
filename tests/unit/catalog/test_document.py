import random
import re

import pytest

from roundsman.catalog.document import stand_in, without
from roundsman.catalog.problems import CatalogError
from roundsman.catalog.schema import SECTIONS, Catalog, by_name
from roundsman.errors import NotFoundError
from tests.unit.catalog.examples import ROOT, STARTER, an_agent, checked, patch, problem, problems

OWN_TRIAGE = """
    agents:
      - name: triage
        trigger: watch-web
        concludes: true
        verdicts: [{verdict: investigate, when: something is off}]
        handoffs: [{verdict: investigate, agent: root-cause, cooldown: 30m}]
        prompt: Flag what is off.
"""
OWN_FIRST_LOOK = """
    agents:
      - {name: incident-first-look, project: Default, trigger: incident, enabled: true, max_rounds: 12, prompt: Why?}
"""


def names(document):
    return {section: list(by_name(document, section)) for section in document}


def test_starter_looks_at_every_alarm_and_keeps_triage_off():
    catalog = Catalog.model_validate(STARTER)
    incident, first_look, triage = (
        catalog.trigger("incident"),
        catalog.agent("incident-first-look"),
        catalog.agent("triage"),
    )
    assert (incident.matches("anything"), incident.storm_after) == (True, 5)
    assert (first_look.trigger, first_look.enabled, first_look.concludes) == ("incident", True, True)
    assert [item.verdict for item in first_look.verdicts] == ["rca", "resolved", "inconclusive"]
    assert (triage.trigger, triage.enabled, triage.handoffs[0].agent) == ("watch-web", False, "root-cause")
    assert [(to.name, to.type, to.topic_arn) for to in catalog.destinations] == [("email", "sns", None)]


@pytest.mark.parametrize("text", [OWN_TRIAGE, OWN_FIRST_LOOK])
def test_file_may_hold_one_agent_that_refers_to_what_is_stored(text):
    assert [change.action for change in checked(text).changes] == ["changed"]


def test_applying_changes_only_the_keys_given():
    after = checked("agents: [{name: triage, max_rounds: 3}]")
    before = Catalog.model_validate(STARTER)
    assert after.catalog.agent("triage") == before.agent("triage").model_copy(update={"max_rounds": 3})
    assert [str(change) for change in after.changes] == ["changed agents.triage\n  max_rounds: (default) → 3"]


@pytest.mark.parametrize("null", ["null", "~", "", "''"])
def test_null_resets_a_key(null):
    after = checked(f"agents:\n- name: triage\n  enabled: {null}")
    assert after.catalog.agent("triage").enabled
    assert "enabled" not in by_name(after.document, "agents")["triage"]


def test_null_falls_back_to_the_preset_and_is_refused_without_one():
    own = checked(OWN_TRIAGE).document
    assert checked("agents: [{name: triage, prompt: null}]", own).catalog.agent("triage").prompt.startswith("You are")
    assert problem("agents: [{name: incident-first-look, prompt: null}]").field == "prompt"


def test_replace_makes_the_catalog_equal_to_the_file():
    after = checked(an_agent(), replace=True)
    assert after.document == an_agent()
    assert {str(change) for change in after.changes} > {"added agents.scout", "removed triggers.incident"}


def test_replace_cannot_refer_to_what_it_would_remove():
    assert problem(an_agent(trigger="incident"), replace=True).field == "trigger"


def test_another_spelling_of_the_same_value_is_no_change():
    same = "{triggers: [{name: watch-web, every: 600s, entities: web-*}], agents: [{name: triage, enabled: No}]}"
    assert checked(same).changes == []


def test_form_and_file_store_the_same():
    form = an_agent(max_rounds="12", concludes="on", prompt="One\r\nTwo", model="", daily_budget_usd="2")
    file = 'agents: [{name: scout, max_rounds: 12, concludes: true, prompt: "One\\nTwo", daily_budget_usd: 2.0}]'
    assert checked(form).document == checked(file).document


def test_change_at_the_end_of_a_long_prompt_is_shown():
    before = checked(an_agent(prompt="Look closely. " * 50 + "Be brief.")).document
    [change] = checked(an_agent(prompt="Look closely. " * 50 + "Be thorough."), before).changes
    assert re.search(r"….*Be brief.* → ….*Be thorough", str(change))


def test_change_that_breaks_a_stored_key_is_refused_at_its_entry():
    found = problem("agents:\n- name: triage\n  verdicts: [{verdict: odd, when: it is odd}]")
    assert (found.path, found.line) == (("agents", "triage", "handoffs", 0, "verdict"), 2)


def test_every_problem_is_reported_at_once_with_file_line_key_and_remedy():
    text = """
        agents:
          - name: scout
            max_round: 3
            trigger: incidnet
            handoffs:
              - verdict: bad
                agent: triage
                cooldwn: 5m
            daily_cap: lots
            daily_cap: 3
          - name: scout
          - prompt: Look.
        trigers: []
    """
    assert list(map(str, problems(text))) == [
        "team.yaml, line 2: agents.scout.prompt: This is required. Say what the agent is to do, or choose a preset.",
        "team.yaml, line 3: agents.scout.max_round: Unknown key. Did you mean max_rounds?",
        "team.yaml, line 4: agents.scout.trigger: There is no incidnet in triggers. Did you mean incident?",
        "team.yaml, line 8: agents.scout.handoffs[0].cooldwn: Unknown key. Did you mean cooldown?",
        "team.yaml, line 9: agents.scout.daily_cap: Write a whole number.",
        "team.yaml, line 10: agents.scout.daily_cap: This key is given twice, first on line 9. "
        "Keep one, or start a new entry with a dash.",
        "team.yaml, line 11: agents[1].name: scout is given twice. Join the two, or rename one.",
        "team.yaml, line 12: agents[2].name: This is required. Add it.",
        "team.yaml, line 13: trigers: Unknown key. Did you mean triggers?",
    ]


def test_flood_of_problems_is_cut_short():
    assert len(problems({"agents": [{"nam": "x"}] * 5000})) == 50


@pytest.mark.parametrize(("count", "body"), [(21, "x" * 50_000), (15, None)], ids=["long", "incompressible"])
def test_catalog_that_would_not_fit_its_item_is_refused(count, body):
    skills = [{"name": f"s{at}", "body": body or random.Random(at).randbytes(25_000).hex()} for at in range(count)]
    assert "Shorten" in problem({"skills": skills}).message


def test_stand_in_borrows_only_what_it_refers_to():
    document = stand_in(patch(OWN_TRIAGE), STARTER)
    assert names(document) == {"triggers": ["watch-web"], "agents": ["triage", "root-cause"]}
    assert Catalog.model_validate(document).agent("triage").enabled


def test_stand_in_borrows_what_a_borrowed_agent_needs_and_keeps_its_own():
    own = an_agent(handoffs=[{"verdict": "x", "agent": "triage"}]) | {
        "triggers": [{"name": "watch-web", "every": "1h"}]
    }
    document = stand_in(own, STARTER)
    assert names(document)["agents"] == ["scout", "triage", "root-cause"]
    assert document["triggers"] == own["triggers"]


def test_stand_in_is_validated():
    with pytest.raises(CatalogError, match=r"line 1: agents\.a\.trigger"):
        stand_in(patch("agents: [{name: a, prompt: b, trigger: nightly}]"), STARTER)


def test_entry_is_removed_only_once_nothing_refers_to_it():
    with pytest.raises(CatalogError, match=r"agents\.triage\.handoffs\[0\]\.agent: This still refers to root-cause"):
        without(STARTER, "agents", "root-cause")
    rest = without(without(STARTER, "agents", "triage"), "agents", "root-cause")
    assert names(rest)["agents"] == ["incident-first-look"]


@pytest.mark.parametrize(("section", "name"), [("agents", "traige"), ("agent", "triage")])
def test_removing_what_is_not_there_suggests_a_near_name(section, name):
    with pytest.raises(NotFoundError, match="Did you mean"):
        without(STARTER, section, name)


def test_docs_describe_every_key():
    page = (ROOT / "docs/catalog.md").read_text()
    assert "`previous_names`" in page
    for section, model in SECTIONS.items():
        part = page.split(f"\n## `{section}`\n")[1].split("\n## ")[0]
        first_column = " ".join(re.findall(r"^\| (.+?) \|", part, re.MULTILINE))
        assert {"name", "previous_names", *re.findall(r"`(\w+)`", first_column)} >= set(model.model_fields), section
