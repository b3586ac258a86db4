import json
import threading

import pytest
import urllib3

from tests.support.scripted_model import say
from tests.support.system import BEDROCK, LOOK, finding

TOKEN = "a-token-for-tests"


def test_a_run_goes_on_from_its_last_stored_step_after_kill_9(shell, model):
    at_second_round = threading.Event()
    model.respond = lambda seen: (at_second_round.set() or "hang") if seen.position else LOOK
    shell.env["ROUNDSMAN_TOKEN"] = TOKEN
    process, url = shell.up("--data", "data", "--model", BEDROCK)
    body = (shell.folder / "incident.jsonl").read_bytes()
    sent = urllib3.request("POST", f"{url}/api/events", body=body, headers={"Authorization": f"Bearer {TOKEN}"})
    assert at_second_round.wait(60)
    process.kill()
    process.wait()

    model.script(LOOK, finding())
    shell.up("--data", "data", "--model", BEDROCK)
    run = json.loads(shell.ok("show", sent.json()["firings"][0]["run_id"], "--json"))
    assert (run["outcome"], run["rounds"]) == ("finding", 2)
    assert [seen.position for seen in model.requests] == [0, 1, 1]

    model.script(say("It was not [E1]."))
    answer = shell.ok("ask", run["id"], "Was it the network?")
    assert ("It was not [E1]." in answer, "[E1] web: " in answer, "round 2/" in answer) == (True, True, False)


def test_the_commands_find_the_local_stack_and_drive_it(shell):
    shell.up()
    (shell.folder / "more.yaml").write_text("agents:\n- {name: quick, prompt: Look., max_rounds: 2, daily_cap: 1}")
    assert "quick" in shell.ok("catalog", "apply", "more.yaml")
    assert "max_rounds: 2" in shell.ok("catalog", "export")
    assert "round 1/2" in shell.ok("run", "quick", "web")
    assert "daily cap" in shell.refused("run", "quick", "web")
    assert "quick" in shell.refused("run", "quik", "web")
    assert shell.refused("runs", "--status", "done").startswith("Error: status: Input should be 'running', ")
    assert "skipped (daily_cap)" in shell.ok("runs")
    [found] = json.loads(shell.ok("findings", "--json"))["items"]
    assert (found["agent"], found["entity"]) == ("quick", "web")
    assert "Questions need a language model" in shell.ok("ask", found["run_id"], "Why?")
    [incident] = json.loads(shell.ok("incidents", "--json"))["items"]
    assert f"open · web · incident {incident['id']}" in shell.ok("incidents")
    assert "quick started." in shell.ok("incidents", incident["id"])
    assert "No incidents." in shell.ok("incidents", "--status", "handled")
    assert "There is no incident gone" in shell.refused("incidents", "gone")


def test_a_token_works_until_it_is_revoked(shell):
    _, url = shell.up()
    headers = {"Authorization": f"Bearer {shell.ok('tokens', 'create', 'ci', '--scope', 'read').strip()}"}
    assert urllib3.request("GET", f"{url}/api/runs", headers=headers).status == 200
    assert " ci  read" in shell.ok("tokens", "list")
    shell.ok("tokens", "revoke", "ci")
    assert urllib3.request("GET", f"{url}/api/runs", headers=headers).status == 401


def test_a_stack_with_its_own_data_folder_needs_no_home(shell):
    shell.env |= {"HOME": "/dev/null", "XDG_CONFIG_HOME": "/dev/null", "ROUNDSMAN_TOKEN": TOKEN}
    process, url = shell.up("--data", "data")
    assert "No runs" in shell.ok("runs", "--url", url)
    process.terminate()
    assert process.wait(30) == 0


@pytest.mark.parametrize(("name", "value"), [("TARES_AGENT_DAILY_CAP", "ten"), ("ROUNDSMAN_AGENT_DAILY_CAP", "0")])
def test_a_bad_daily_cap_is_named_with_its_remedy(shell, name, value):
    shell.env[name] = value
    assert f"{name} cannot be '{value}'. Set it to a whole number from 1" in shell.refused("up", "--port", "0")


def test_piped_output_has_each_run_on_one_line(shell):
    shell.env["COLUMNS"] = "80"
    entity = "a-service-with-a-long-name-" * 4
    shell.up()
    shell.ok("run", "incident-first-look", entity)
    [_, row] = shell.ok("runs").splitlines()
    assert f"incident-first-look  {entity}  concluded (inconclusive)" in row
