from pathlib import Path

from playwright.sync_api import expect

from roundsman.runs.postmortem import draft_postmortem
from tests.support.system import finding


def test_the_draft_is_read_and_downloaded_on_a_phone_without_javascript(open_page, system, model):
    model.script(finding(headline="The <b>disk</b> filled up", note="See ![this](/x.png) [E2]."))
    run = system.run()
    page = open_page(java_script_enabled=False)
    page.goto(f"/incidents/{run.incident_id}")

    page.get_by_role("link", name="View the draft").click()

    expect(page.get_by_role("heading", name="Action items")).to_be_visible()
    expect(page.get_by_text("See ![this](/x.png) [E2].")).to_be_visible()
    assert page.locator("article img, article b").count() == 0
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the Markdown").click()
    assert download.value.suggested_filename == f"postmortem-{run.incident_id}.md"
    assert Path(download.value.path()).read_text() == draft_postmortem(run.incident_id).markdown
