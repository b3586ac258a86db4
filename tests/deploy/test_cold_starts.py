"""What a cold start must not do. The benchmark times them."""

import pkgutil
import re
import subprocess
import sys
from importlib import import_module

import pytest
from botocore.loaders import Loader
from jinja2 import Environment

from roundsman import alarms, aws, logs, redaction, startup
from roundsman.web.console import pages, templating
from roundsman_cli.files import ROOT

FOR_FEW = {"boto3", "httpx2", "mcp", "pydantic_ai", "slack_sdk", "authlib", "yaml"}
FOR_PAGES = {"jinja2", "markdown_it"}
FOR_BRIEFS = {"roundsman.ranking.suspects", "roundsman.sources.collector"}
OTHER_PAGES = {f"roundsman.web.console.{name}" for name in ("editor", "explore", "overview", "report", "setup")}

ROUTE = """
import api
from roundsman.web import app
app._import_routes_for({!r}, {!r})
"""


@pytest.mark.parametrize(
    ("program", "needed", "unneeded"),
    [
        (ROUTE.format("GET", "/findings/1"), "roundsman.web.console.runs", FOR_BRIEFS | OTHER_PAGES),
        (ROUTE.format("GET", "/incidents/1"), "roundsman.web.console.incidents", FOR_BRIEFS | OTHER_PAGES),
        (ROUTE.format("POST", "/api/alerts"), "roundsman.web.api.ingest", FOR_BRIEFS | FOR_PAGES),
        ("import dispatch, deliver, fail, tick", "roundsman.runs.completion.deliver", FOR_BRIEFS | FOR_PAGES),
        ("import brief", "roundsman.ranking.suspects", FOR_PAGES),
    ],
    ids=["finding", "incident", "alert", "small functions", "brief"],
)
def test_a_start_imports_only_what_it_needs_and_leaves_the_garbage_collector_on(program, needed, unneeded):
    command = [sys.executable, "-c", f"{program}\nimport gc, sys\nassert gc.isenabled()\nprint(*sys.modules)"]
    ended = subprocess.run(command, cwd=ROOT / "functions", capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    loaded = set(ended.stdout.split())
    assert needed in loaded
    assert loaded & (FOR_FEW | unneeded) == set()


def test_after_the_build_no_template_is_compiled_and_filters_are_the_consoles_own(monkeypatch, tmp_path):
    (tmp_path / "price.html").write_text("{{ 0.3|dollars }} {{ name }}")
    monkeypatch.setattr(templating, "_TEMPLATES", tmp_path)
    monkeypatch.setattr(templating, "_BYTECODE", tmp_path / "bytecode")
    templating.compile_templates()

    with monkeypatch.context() as patch:
        patch.delattr(Environment, "compile")
        assert pages._templates.__wrapped__().get_template("price.html").render(name="<b>") == "$0.30 &lt;b&gt;"

    (tmp_path / "price.html").write_text("Edited")
    assert templating.environment().get_template("price.html").render() == "Edited"


def test_the_build_compiles_every_template_with_no_library_but_jinja(tmp_path):
    program = f"""
import pathlib, sys
sys.modules.update(pydantic_core=None, botocore=None, markdown_it=None)  # Importing any of these now fails.
from roundsman.web.console import templating
templating._BYTECODE = pathlib.Path({str(tmp_path)!r})
templating.compile_templates()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert len(list(tmp_path.iterdir())) == len(list(templating._TEMPLATES.rglob("*.html")))


def test_every_lazy_regular_expression_compiles():
    names = [
        module.name
        for package in (alarms, logs, redaction)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]
    lazy = [each for name in names for each in vars(import_module(name)).values() if type(each) is startup._LazyRegex]
    assert lazy
    for each in lazy:
        assert each.pattern == re.compile(*each._source).pattern


@pytest.mark.parametrize("kind", ["service-2", "endpoint-rule-set-1", "paginators-1"])
def test_a_services_model_is_what_botocore_itself_would_load(kind):
    assert aws._service_models.load_service_model("s3", kind) == Loader().load_service_model("s3", kind)
