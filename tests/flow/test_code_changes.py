"""The recipe for GitHub in docs/connecting.md, run as it is written."""

import os
import shutil
import subprocess

import pytest
import yaml

from roundsman.catalog import stored
from roundsman.web.auth import tokens
from tests.support.mcp_server import LoopbackMcp, tool
from tests.support.scripted_model import call
from tests.support.system import BEDROCK, alarm, finding, logs
from tests.test_docs import ROOT, blocks

*_, [STEP], CATALOG = map(yaml.safe_load, blocks(ROOT / "docs/connecting.md", "yaml"))
SUBJECT = """Fix "it's" $(touch ran) `touch ran`; \\(env.ROUNDSMAN_TOKEN) %s ü", "entity": "other"""

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ["bash", "curl", "git", "jq"])), reason="needs a runner's tools"
)


@pytest.fixture
def deployed_commit(stack, tmp_path):
    env = STEP["env"] | {
        "PATH": os.environ["PATH"],
        "GITHUB_REPOSITORY": "acme/shop",
        "ROUNDSMAN_URL": stack.url,
        "ROUNDSMAN_TOKEN": tokens.issue("deploys", ["ingest"]),
    }

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, env=env, check=True, capture_output=True, text=True).stdout

    run("git", "init")
    run(
        "git",
        "-c",
        "user.name=a",
        "-c",
        "user.email=a@example.com",
        "commit",
        "--allow-empty",
        "-m",
        f"{SUBJECT}\n\nBody",
    )
    run("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEP["run"])  # As GitHub runs `shell: bash`.
    return run("git", "rev-parse", "HEAD").strip()


def test_a_deploy_reaches_the_brief_as_text_and_the_agent_reads_its_diff(
    deployed_commit, system, model, tmp_path, monkeypatch
):
    monkeypatch.setenv("GITHUB_MCP_TOKEN", "a-token")
    [agent], arguments = CATALOG["agents"], {"owner": "acme", "repo": "shop", "sha": deployed_commit}
    with LoopbackMcp("a-token") as github:
        github.tools = [tool("get_commit", owner="string", repo="string", sha="string"), tool("delete_file")]
        github.texts["get_commit"] = "-POOL_SIZE = 50\n+POOL_SIZE = 5"
        stored.apply(CATALOG)
        alone = [{"name": each.name, "enabled": False} for each in stored.load().agents if each.name != agent["name"]]
        stored.apply(
            {
                "mcp_servers": [{"name": "github", "url": github.url}],
                "triggers": [{"name": "all", "alarms": "*"}],
                "agents": [*alone, {"name": agent["name"], "model": BEDROCK, "trigger": "all"}],
            }
        )
        model.script(call("github__get_commit", **arguments), finding())
        system.send(*logs("checkout"), alarm("checkout"))
        [run] = system.runs()

    first, second = model.requests
    assert f"Deployed acme/shop commit {deployed_commit}: {SUBJECT}" in first.first_text
    assert not (tmp_path / "ran").exists()
    assert [name for name in first.tools if name.startswith("github")] == ["github__get_commit"]
    assert (run.outcome, github.calls) == ("finding", [("get_commit", arguments)])
    assert "+POOL_SIZE" in second.last_results[0].text
