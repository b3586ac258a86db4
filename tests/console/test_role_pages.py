"""Roles on a phone."""

import re

from playwright.sync_api import expect

from roundsman.web.sign_in import sign_in_link
from tests.support.system import finding


def test_responder_mutes_a_viewer_only_reads_and_an_admin_sees_who_did_it(open_page, system, model):
    model.script(finding(next_step="Free some space."))
    incident = f"/incidents/{system.run().incident_id}"
    page = open_page(signed_in=False, java_script_enabled=False)

    page.goto(sign_in_link(incident, "responder"))
    page.get_by_text("Mute its alarms").click()
    page.get_by_role("button", name="Mute for 1 hour").click()
    expect(page.get_by_role("button", name="Unmute")).to_be_visible()

    page.goto(sign_in_link(incident, "viewer"))
    expect(page.get_by_text(re.compile(r"Muted by sign-in link \w{6} until"))).to_be_visible()
    expect(page.locator("main form[method=post]")).to_have_count(0)
    page.get_by_role("link", name="See the mute").click()
    expect(page.get_by_text("needs the admin role")).to_be_visible()
    expect(page.locator("main :is(input, textarea, select, button):enabled")).to_have_count(0)

    page.goto(sign_in_link(incident, "responder"))
    page.get_by_role("button", name="Unmute").click()
    page.goto(sign_in_link("/setup"))
    page.get_by_role("link", name="Audit").click()
    expect(page.get_by_role("listitem").filter(has_text="Unmute incident")).to_contain_text("removed mutes.incident-")
