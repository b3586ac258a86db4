"""Rating a finding on a phone."""

import pytest
from playwright.sync_api import expect

from roundsman.runs import feedback, manual, records
from tests.console.test_every_page import SCROLLS_SIDEWAYS
from tests.support.system import finding


@pytest.fixture
def run(system, model):
    model.script(finding(headline="The disk of web is full", next_step="Grow the disk."))
    return system.run()


def test_one_tap_marks_it_wrong_and_the_cause_is_remembered_until_deleted(open_page, run):
    page = open_page(java_script_enabled=False)
    page.goto(f"/incidents/{run.incident_id}")
    page.get_by_role("button", name="Wrong").click()
    expect(page.locator("h1")).to_have_text("Marked wrong: The disk of web is full")
    expect(page.get_by_text("Grow the disk.")).to_have_count(0)

    feedback.rate(run.id, correct=False, by="ben", fix="Restarted the archiver")  # The open page does not show this.
    page.get_by_label("Entity at fault").fill("ledger-db")
    page.get_by_label("Cause", exact=True).fill("WAL archiving had stalled")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#rating")).to_contain_text("Fix Restarted the archiver")
    assert (f"/incidents/{run.incident_id}" in page.url, page.evaluate(SCROLLS_SIDEWAYS)) == (True, False)

    page.goto("/explore")
    page.get_by_role("link", name="Memories").click()
    expect(page.get_by_text("At fault: ledger-db. Cause: WAL archiving had stalled.")).to_be_visible()
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Nothing is remembered yet")).to_be_visible()

    page.goto(f"/findings/{run.id}")
    page.get_by_role("button", name="Take back the rating").click()
    page.get_by_role("button", name="Right").click()
    expect(page.locator("#rating")).to_contain_text("Marked right")
    assert records.load(run.id).run.feedback.note is None


def test_a_live_update_keeps_the_cause_that_is_being_typed(open_page, run):
    feedback.rate(run.id, correct=False, by="ana")
    page = open_page()
    page.goto(f"/incidents/{run.incident_id}")
    page.get_by_label("Cause", exact=True).fill("WAL archiv")
    manual.mark_handled(run.id)
    feedback.rate(run.id, correct=False, by="ben", fix="Restarted the archiver")

    page.evaluate("refresh()")
    expect(page.get_by_role("button", name="Reopen")).to_be_visible()
    expect(page.get_by_label("Cause", exact=True)).to_be_visible()
    expect(page.get_by_label("Cause", exact=True)).to_have_value("WAL archiv")
