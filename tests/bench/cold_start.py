"""Each function's cold start: the CPU time of a new process, from Python's start to the end of its first invocation."""

import subprocess
import sys
from collections import defaultdict
from datetime import timedelta

from roundsman.catalog import stored
from roundsman.domain.events import Log
from roundsman.domain.values import now
from roundsman.sources.pushed import push
from tests.bench.figures import Figure
from tests.bench.ours import BEDROCK, InSandboxes
from tests.bench.products import SERVICES, Setup
from tests.support.alarm_payloads import StateChange
from tests.support.slack_workspace import listening_without_a_token, signed_mention

_REPEATS = 5  # The least counts, since other work on the machine only ever adds to it.
_BOTO3 = """
import os, boto3
key = {"pk": {"S": "-"}, "sk": {"S": "-"}}
boto3.client("dynamodb").get_item(TableName=os.environ["ROUNDSMAN_RUNS_TABLE"], Key=key)
"""
_PYDANTIC_AI = f"""
from pydantic_ai.direct import model_request_sync
from pydantic_ai.messages import ModelRequest
settings = {{"max_tokens": 2048, "request_timeout": 200}}
model_request_sync("{BEDROCK}", [ModelRequest.user_text_prompt("Hello.")], model_settings=settings)
"""
_CALL_A_MODEL = ("RoundFunction", "FinalCallFunction")


def cold_starts(model):
    seconds = defaultdict(list)
    with InSandboxes(model, Setup(rounds=2)) as product, listening_without_a_token():
        # One round and then the final call. The entities are unknown to AWS, so only the stack's own tables are read.
        stored.apply({"agents": [{"name": "looker", "max_rounds": 1}], "destinations": [{"name": "m", "type": "sns"}]})
        for repeat in range(_REPEATS):
            for function, took in _each_function_once(product, f"cold-{repeat}").items():
                seconds[function].append(took)
            seconds["boto3"].append(_seconds_of(_BOTO3, product))
            seconds["pydantic-ai"].append(_seconds_of(_BOTO3 + _PYDANTIC_AI, product))
    least = {name: min(taken) * 1000 for name, taken in seconds.items()}
    boto3, pydantic_ai = least.pop("boto3"), least.pop("pydantic-ai")
    for function, took in sorted(least.items()):
        measure = f"Cold start of {function}"
        if function in _CALL_A_MODEL:
            yield Figure(measure, "{:.0f} ms", took, pydantic_ai, at_most=1.25, remark="Against boto3 and pydantic-ai")
        else:
            yield Figure(measure, "{:.0f} ms", took, boto3, at_most=2, remark="Against boto3")


def _each_function_once(product, name):
    stack, sandboxes = product.stack, product.sandboxes
    sandboxes.cool()
    sandboxes.invocations.clear()
    # For the alarm's entity and the one that the model asks about, since a name with no data is looked up in AWS.
    push([Log(now() - timedelta(minutes=2), entity, "Started") for entity in (name, SERVICES[0])])
    stack.put_event(StateChange(name=name, metrics=[], time=now()).eventbridge())
    stack.wait_idle(timeout=300)
    [run] = product.get("/api/runs?limit=1")["items"]
    assert run["finding"], run
    sandboxes.cool()  # Beside six idle processes, a start on a virtual machine measured a third longer.
    stack.invoke("FailFunction", {"run_id": run["id"]})
    stack.tick()
    firsts = dict(reversed(sandboxes.invocations))
    incident = f"/incidents/{run['incident_id']}"
    return firsts | {
        "ApiFunction, for a finding's page": _first_request(product, "GET", f"/findings/{run['id']}"),
        "ApiFunction, for an incident's page": _first_request(product, "GET", incident),
        "ApiFunction, for Slack": _first_request(product, "POST", "/api/slack", **signed_mention(name)),
    }


def _first_request(product, method, path, **options):
    """The API's function loads only what its first request needs."""
    product.sandboxes.cool()
    product.http.request(method, path, **options).raise_for_status()
    product.stack.wait_idle()
    return dict(product.sandboxes.invocations)["ApiFunction"]


def _seconds_of(program, product):
    command = [sys.executable, "-c", f"{program}\nimport time\nprint(time.process_time())"]
    return float(subprocess.run(command, env=product.sandboxes.environment, capture_output=True, check=True).stdout)
