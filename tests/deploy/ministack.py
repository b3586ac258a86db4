"""ministack on loopback, and Roundsman's stacks on it."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import boto3
import httpx2
import pytest
import yaml

from roundsman import aws
from roundsman.web.auth import tokens
from roundsman_cli.files import ROOT
from tests.deploy.tools import TOOLS, build, run, sam

ALARM_SOURCE = "test.cloudwatch"


def eventually(find, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, f"Nothing after {seconds} s."
        time.sleep(0.5)
    return found


@contextmanager
def running(folder):
    """While it runs, every AWS client of this process and its children talks to it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    on_loopback = {"BIND_HOST": "127.0.0.1", "GATEWAY_PORT": str(port), "IOT_MTLS_ENABLED": "0", "SFTP_ENABLED": "0"}

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with pytest.MonkeyPatch.context() as patch, (folder / "ministack.log").open("w") as log:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        server = subprocess.Popen(
            [TOOLS / "ministack" / "bin" / "ministack"],
            cwd=folder,
            env={**os.environ, **on_loopback, "TMPDIR": str(folder)},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            eventually(listens)
            aws.use(aws.real_client)
            yield
        finally:
            os.killpg(server.pid, signal.SIGKILL)  # Its functions' workers too.
            server.wait()
            aws.use(aws.real_client)


def build_for_ministack(folder, checkout=ROOT):
    """The built template, changed only where ministack differs from AWS."""
    built = build(folder, checkout, LAYER_WHEELS="")  # It runs functions on its own interpreter.
    template = yaml.safe_load((built / "template.yaml").read_text())
    resources = template["Resources"]
    # It mounts no layer at /opt.
    variables = template["Globals"]["Function"]["Environment"]["Variables"]
    variables["ROUNDSMAN_STARTER_CATALOG"] = variables["ROUNDSMAN_STARTER_CATALOG"].replace(
        "/opt", str(built / "CoreLayer")
    )
    # Its alarms send no events, and nobody else may send one as aws.cloudwatch.
    resources["DispatchFunction"]["Properties"]["Events"]["AlarmRule"]["Properties"]["Pattern"]["source"] += [
        ALARM_SOURCE
    ]
    # It fills no placeholders in a schedule's input. Its usual event has the time under the same key.
    del resources["TickFunction"]["Properties"]["Events"]["EveryMinute"]["Properties"]["Input"]
    # It reads a definition only as JSON.
    machine = resources["StateMachine"]["Properties"]
    (built / "definition.json").write_text(json.dumps(yaml.safe_load((built / machine["DefinitionUri"]).read_text())))
    machine["DefinitionUri"] = "definition.json"
    # The first passwords that it makes up are too short for the pool's own policy.
    del resources["UserPool"]["Properties"]["Policies"]
    # It lacks these two types.
    del resources["SignInPages"], resources["FirstUser"]
    (built / "template.yaml").write_text(yaml.safe_dump(template, sort_keys=False))
    return built / "template.yaml"


class Stack:
    def __init__(self, template, name, region="us-east-1"):
        self.template, self.name, self.region = template, name, region

    def deploy_guided(self, *answers):
        """As `make deploy` does: `answers` to the first parameters, and Enter to every other question."""
        typed = "\n".join([self.name, self.region, *answers]) + "\n" * 40
        sam("deploy", "--guided", "--template-file", self.template, cwd=self.template.parent, typed=typed)

    def deploy(self, succeeds=True, **parameters):
        where = ["--stack-name", self.name, "--region", self.region, "--resolve-s3", "--no-confirm-changeset"]
        how = ["--template-file", self.template, "--capabilities", "CAPABILITY_IAM", "--parameter-overrides"]
        given = [f"{name}={value}" for name, value in parameters.items()]
        return sam("deploy", *where, *how, *given, cwd=self.template.parent, succeeds=succeeds)

    def client(self, service):
        return boto3.client(service, region_name=self.region)

    def outputs(self):
        [described] = self.client("cloudformation").describe_stacks(StackName=self.name)["Stacks"]
        return {output["OutputKey"]: output["OutputValue"] for output in described["Outputs"]}

    def variables(self):
        function = self.client("lambda").get_function_configuration(FunctionName=self.outputs()["ApiFunctionName"])
        return function["Environment"]["Variables"]

    def url(self):
        api_id = self.outputs()["ConsoleUrl"].removeprefix("https://").partition(".")[0]
        return f"{os.environ['AWS_ENDPOINT_URL']}/_aws/execute-api/{api_id}/$default"

    def api(self, tokens_module=tokens.__name__):
        """A client of API Gateway, with a token from the deployed layer's own code."""
        layer = self.template.parent / "CoreLayer" / "python"
        issue = f"from {tokens_module} import issue; print(issue('deploy test', ['admin']))"
        token = run(sys.executable, "-c", issue, cwd=layer, **self.variables()).strip()
        headers = {"Authorization": f"Bearer {token}"}
        return httpx2.Client(base_url=self.url(), headers=headers, trust_env=False, timeout=60)
