"""A quiet trial is plain to see on a phone."""

from playwright.sync_api import expect

from tests.support.system import finding


def test_each_page_opens_with_the_notice(open_page, system, model, monkeypatch):
    model.script(finding(next_step="Grow it."))
    with monkeypatch.context() as trial:
        trial.setenv("ROUNDSMAN_QUIET_TRIAL", "true")
        run, page = system.run(), open_page()
        for path in ("/", f"/incidents/{run.incident_id}", f"/findings/{run.id}", "/setup"):
            page.goto(path)
            expect(page.get_by_text("nobody is sent anything")).to_be_in_viewport()
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
