"""The manual's examples work, its commands and routes exist, and its links lead somewhere."""

import re

import typer.main

from roundsman.web.app import all_routes
from roundsman_cli.main import app
from tests.unit.catalog.examples import ROOT, checked

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [text for marked, text in BLOCK.findall(page.read_text()) if marked == language]


def prose(page):
    return BLOCK.sub("", page.read_text())


def catalogs(page):
    others = ("receivers:", "- name:")  # Alertmanager's configuration, and a step of a GitHub workflow.
    return [text for text in blocks(page, "yaml") if not text.startswith(others)]


def commands(page):
    code = [*re.findall(r"`([^`]+)`", prose(page)), *(text.replace("\\\n", " ") for text in blocks(page, "sh"))]
    found = re.findall(r"(?:^|\s|bin/)roundsman ([a-z][^#|\n]*)", "\n".join(code))
    if page.name == "cli.md":  # Its tables leave out the program's name.
        cells = re.findall(r"^\| (`[a-z].*?) \|", prose(page), re.MULTILINE)
        found += re.findall(r"`([^`]+)`", " ".join(cells))
    return found


def links(page):
    return [target for target in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in target]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def in_the_manual(find):
    found = [(page, each) for page in PAGES for each in find(page)]
    assert found
    return found


def test_every_catalog_applies_to_the_starter():
    for page, example in in_the_manual(catalogs):
        assert checked(example).changes, page


def test_every_command_exists_with_its_options():
    program = typer.main.get_command(app)
    for page, line in in_the_manual(commands):
        command, words = program, line.split()
        while words and hasattr(command, "commands"):
            assert words[0] in command.commands, (page, line)
            command = command.commands[words.pop(0)]
        options = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert set(re.findall(r"--[\w-]+", line)) <= {"--help", *options}, (page, line)


def test_every_link_leads_to_a_file_and_its_heading():
    for page, link in in_the_manual(links):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), (page, link)
        assert not anchor or anchor in anchors(target), (page, link)


def test_every_page_that_the_code_mentions_exists():
    folders = ("functions", "infra", "layers", "tests")
    files = [ROOT / "template.yaml", *(file for folder in folders for file in (ROOT / folder).rglob("*"))]
    texts = {file: file.read_text() for file in files if file.suffix in {".py", ".yaml", ".html", ".js"}}
    mentions = [(file, page) for file, text in texts.items() for page in re.findall(r"\bdocs/[\w-]+\.md", text)]
    assert mentions
    assert not [(file, page) for file, page in mentions if not (ROOT / page).exists()]


def test_the_readme_leads_to_every_page_and_every_image_is_shown():
    def targets(pages):
        return {(page.parent / link.partition("#")[0]).resolve() for page in pages for link in links(page)}

    assert set((ROOT / "docs").glob("*.md")) <= targets([ROOT / "README.md"])
    assert set((ROOT / "docs/images").iterdir()) <= targets(PAGES)


def test_the_api_page_has_every_kind_of_route():
    kinds = {"/".join(route.path.split("/")[:3]) for route in all_routes() if route.path.startswith("/api/")}
    assert not [kind for kind in kinds if kind not in (ROOT / "docs" / "api.md").read_text()]
