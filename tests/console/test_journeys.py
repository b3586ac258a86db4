"""What people do in the console, in a browser the size of a phone."""

import re
import threading
from datetime import UTC, datetime

from playwright.sync_api import expect

from roundsman.catalog import stored
from roundsman.runs import manual
from tests.support.openid import ANA, STRANGER
from tests.support.scripted_model import turn
from tests.support.system import BEDROCK, LOOK, agent, alarm, finding, logs


def press(page, name):
    page.get_by_role("button", name=name).click()


def test_an_agent_made_in_the_form_concludes_with_its_own_verdict_and_gets_a_card(open_page, system, model):
    system.define()
    page = open_page()
    page.goto("/setup/agents/new")
    page.get_by_label("Name").fill("deploy-watch")
    page.get_by_label("Trigger").select_option("incident")
    page.get_by_label("Prompt").fill("Say whether the last deploy must go.")
    page.get_by_label("Model").fill(BEDROCK)
    ending = page.locator("section", has=page.get_by_role("heading", name="How it ends"))
    ending.get_by_label("Ends every run with a conclusion").check()
    verdicts = ending.get_by_role("group", name="Verdicts it can give")
    for word in ("keep", "mistake", "rollback"):
        verdicts.get_by_label("Verdict", exact=True).last.fill(word)
        verdicts.get_by_role("textbox", name="When").last.fill(f"it is time to {word}")
        press(page, "Add a verdict")
    verdicts.get_by_role("button", name="Remove").nth(1).click()
    page.locator("section", has=page.get_by_role("heading", name="Advanced")).get_by_label("Max rounds").fill("4")
    page.keyboard.press("Enter")
    expect(page.get_by_text("It has 4 rounds")).to_be_visible()

    model.script(finding(verdict="rollback", headline="web fills its disk", next_step="Roll web back."))
    system.send(*logs(), alarm())
    system.runs()
    assert model.requests[0].tools["conclude"]["properties"]["verdict"]["enum"] == ["keep", "rollback"]

    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("article")).to_contain_text(re.compile("rollback.*web fills.*Roll web back", re.DOTALL))
    press(page, "Mark as handled")
    expect(page.get_by_role("heading", name="Nothing needs action")).to_be_visible()
    press(page, "Undo")
    expect(page.get_by_role("article")).to_have_count(1)


def test_an_exhausted_run_continues_under_a_raised_cap_and_is_seen_to_conclude(open_page, system, model):
    model.script(turn("The disk looks full.", LOOK))
    system.run(max_rounds=2)
    page = open_page()
    page.goto("/agents/looker/runs")
    expect(page.get_by_role("row").last).to_contain_text(re.compile("Exhausted.*disk looks full.*2/2", re.DOTALL))
    page.get_by_role("link", name="looker ran out of rounds").click()
    expect(page.locator("section", has_text="Partial note")).to_contain_text("The disk looks full.")
    expect(page.get_by_text("Raise max rounds from 2 to 12")).to_be_visible()

    may_answer = threading.Event()
    model.respond = lambda seen: may_answer.wait(30) and finding(headline="web has filled its disk")
    press(page, "Raise max rounds to 12 and continue")
    expect(page.get_by_text("Running", exact=True)).to_be_visible()
    page.get_by_text("What it was given").click()
    may_answer.set()

    expect(page.get_by_role("heading", level=1)).to_have_text("web has filled its disk")
    expect(page.get_by_text("3/12")).to_be_visible()
    expect(page.locator("#brief pre")).to_be_visible()
    expect(page.locator("#brief summary")).to_be_focused()
    assert stored.load().agent("looker").max_rounds == 12


def test_a_keyboard_reaches_a_finding_and_opens_its_evidence(open_page, system, model):
    model.script(finding(headline="web has filled its disk", note="The alarm says so [E1]."))
    run = system.run()
    page = open_page()
    page.goto("/")

    def tab_to(text):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                expect(page.locator(":focus")).to_have_css("outline-style", "solid")
                return page.keyboard.press("Enter")
        raise AssertionError(f"Tab never reaches {text}")

    tab_to("Skip to the content")
    tab_to("web has filled its disk")
    page.wait_for_url(f"**/incidents/{run.incident_id}")
    tab_to("E1")
    expect(page.locator(".prose")).to_contain_text(run.finding.evidence[0].text)
    page.keyboard.press("Enter")
    expect(page.locator(".prose")).not_to_contain_text(run.finding.evidence[0].text)


def test_times_are_in_the_readers_zone_with_utc_one_tap_away(open_page, system, model):
    model.script(finding(evidence=["E1"]))
    system.define(agent())
    system.send(alarm(time=datetime(2025, 3, 1, 22, 30, tzinfo=UTC)))
    page = open_page(timezone_id="Asia/Tokyo")
    page.goto(f"/findings/{system.runs()[0].id}")
    expect(page.locator("#E1")).to_contain_text(re.compile("Mar 2, 2025, 07:30:00.*22:30 UTC", re.DOTALL))
    page.get_by_role("button", name="Show UTC").first.click()
    expect(page.locator("#E1 time")).to_have_text("Mar 1, 2025, 22:30:00 UTC")


def test_without_javascript_an_agent_is_made_from_a_preset_and_a_run_is_cancelled(open_page, system, model):
    page = open_page(java_script_enabled=False)
    page.goto("/setup/agents/new")
    page.get_by_label("Name").fill("second")
    page.get_by_label("Model").fill(BEDROCK)
    press(page, "Root cause after a handoff")
    expect(page.get_by_label("Prompt")).to_have_value(re.compile("Another agent flagged"))
    press(page, "Add a verdict")
    press(page, "Save agent")
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert stored.current().entry("agents", "second") == {"name": "second", "preset": "root-cause", "model": BEDROCK}

    may_answer = threading.Event()
    model.respond = lambda seen: may_answer.wait(30) and LOOK
    page.goto(f"/runs/{manual.start_run('second', 'web').id}")
    expect(page.locator("meta[http-equiv=refresh]")).to_have_count(1)
    press(page, "Cancel run")
    expect(page.get_by_role("heading", level=1)).to_have_text("Stopped by a person")
    may_answer.set()


def test_a_chosen_file_is_previewed_and_then_imported(open_page):
    page = open_page()
    page.goto("/setup/import")
    text = "agents:\n  - {name: triage, max_rounds: 9}\n"
    page.get_by_label("Or choose a file").set_input_files({"name": "a.yaml", "mimeType": "", "buffer": text.encode()})
    expect(page.get_by_label("Catalog, as YAML")).to_have_value(text)
    press(page, "Preview changes")
    expect(page.locator("ins")).to_have_text("9")
    assert stored.load().agent("triage").max_rounds == 6
    press(page, "Apply 1 change")
    expect(page.get_by_text("The catalog was imported.")).to_be_visible()
    assert stored.load().agent("triage").max_rounds == 9


def test_a_link_leads_through_the_issuer_to_its_page_for_those_who_are_let_in(open_page, issuer):
    page = open_page(signed_in=False)

    def sign_in(address):
        page.goto("/agents/triage")
        page.locator("input[name=sub]").fill(address)
        press(page, "Authorize")

    sign_in(STRANGER)
    expect(page.get_by_text("is not on the allow list")).to_be_visible()
    sign_in(ANA)
    expect(page.get_by_role("heading", level=1)).to_have_text("triage")
    expect(page.get_by_role("contentinfo")).to_contain_text(ANA)
    press(page, "Sign out")
    expect(page.get_by_text("You have signed out.")).to_be_visible()
    assert page.request.get("/agents/triage", max_redirects=0).status == 303
