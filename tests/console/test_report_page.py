"""The Report page, on a phone."""

from random import Random

from playwright.sync_api import expect

from tests.support.past import invent_past, store_past
from tests.support.system import agent


def test_the_report_fits_a_phone_and_its_figures_lead_to_their_runs(open_page, system):
    system.define(agent(project="shop"), agent("other", project="data"))
    past = invent_past(Random(1), incidents=30, days=4)
    store_past(past)
    wrong = [run for each in past for run in each.runs if run.feedback and not run.feedback.correct]
    page = open_page(java_script_enabled=False)

    page.goto("/")
    page.get_by_role("link", name="Report").click()
    page.get_by_role("link", name="7 days").click()

    last_tab = page.get_by_role("link", name="Setup").bounding_box()
    assert last_tab["x"] + last_tab["width"] <= page.viewport_size["width"] - 16
    expect(page.get_by_role("img", name="by day")).to_have_count(6)
    expect(page.get_by_role("link", name="Incidents: 30")).to_be_visible()

    page.get_by_text("Another period").click()
    page.get_by_label("Project").select_option("shop")
    page.get_by_role("button", name="Show").click()
    page.get_by_role("link", name="wrong").click()

    expect(page.locator("tbody tr")).to_have_count(sum(run.project == "shop" for run in wrong))
