"""What must hold of all pages."""

import re

from axe_playwright_python.base import AXE_SCRIPT

from roundsman.web.app import all_routes
from tests.console.scenes import MARKUP, busy_night, hostile_night

# Only colours differ between the themes, so the dark one needs only the rule about them.
AXE_RULES = {"light": {}, "dark": {"runOnly": ["color-contrast", "link-in-text-block"]}}
SCROLLS_SIDEWAYS = "document.documentElement.scrollWidth > innerWidth"
BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), word = new Range(), broken = [];
  while (texts.nextNode()) {
    for (const found of texts.currentNode.data.matchAll(/(?<!\\S)[A-Za-z]{2,12}(?!\\S)/g)) {
      word.setStart(texts.currentNode, found.index);
      word.setEnd(texts.currentNode, found.index + found[0].length);
      if (new Set([...word.getClientRects()].map(box => box.top)).size > 1) broken.push(found[0]);
    }
  }
  return broken;
}"""


def test_axe_finds_nothing_serious_in_either_theme_and_every_page_fits_a_phone(open_page, system, model):
    page, faults, visited = open_page(), [], set()
    page.add_init_script(AXE_SCRIPT)

    def check(name):
        for theme, rules in AXE_RULES.items():
            page.emulate_media(color_scheme=theme)
            found = page.evaluate("rules => axe.run({...rules, resultTypes: []}).then(all => all.violations)", rules)
            faults.extend(
                (name, theme, each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] != "minor"
            )
        assert not page.evaluate(SCROLLS_SIDEWAYS), name
        faults.extend((name, "broken word", word) for word in page.evaluate(BROKEN_WORDS))

    page.goto("/")
    check("a new install")
    for name, path in busy_night(system, model).items():
        assert page.goto(path).status == {"not-found": 404, "sign-in": 401}.get(name, 200), name
        visited.add(path.partition("?")[0])
        check(name)
    page.goto("/setup/agents/new")
    page.get_by_role("button", name="Save agent").click()
    page.get_by_text("Nothing was saved.").wait_for()
    check("a form with errors")

    assert not faults
    pages = {each.path for each in all_routes() if each.method == "GET" and ".console." in each.view.__module__}
    unvisited = {path for path in pages if not any(re.fullmatch(re.sub("<.+?>", "[^/]+", path), at) for at in visited)}
    assert unvisited == {"/static/<name>", "/setup/export", "/incidents/<incident_id>/postmortem.md"}


def test_hostile_text_stays_text_on_every_page(open_page, system, model, stack):
    page, asked = open_page(), []
    page.on("request", lambda request: asked.append(request.url))

    def check(name):
        assert page.locator("#injected, main :is(img, script, iframe), [onerror], [style]").count() == 0, name
        assert page.locator("a:not([href^='/'], [href^='#'], [href=''])").count() == 0, name
        typed = page.locator("input:not([type=hidden])").evaluate_all("all => all.map(input => input.value)")
        assert MARKUP[:30] in page.locator("main").text_content() + "".join(typed), name
        assert not page.evaluate(SCROLLS_SIDEWAYS), name

    for name, path in hostile_night(system, model).items():
        page.goto(path)
        check(name)

    page.goto("/setup/import")
    page.get_by_label("Catalog, as YAML").fill(f"skills:\n  - name: s\n    body: |\n      </textarea>{MARKUP}")
    page.get_by_role("button", name="Preview changes").click()
    page.locator("ins").wait_for()
    check("a preview")
    assert [url for url in asked if not url.startswith(f"{stack.url}/")] == []
