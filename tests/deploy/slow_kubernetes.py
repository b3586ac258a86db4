"""The source against a real API server, under the shipped ClusterRole. A stand-in for the kubelet serves the logs."""

import json
import re
import ssl
import sys
from datetime import timedelta

import httpx2
import pytest

from roundsman.domain.values import now
from roundsman.runs.transcript import read_transcript
from tests.deploy.api_server import IS_INSTALLED, READER, STRANGER, api_server
from tests.deploy.tools import run
from tests.support.fixtures import api, model, stack, system
from tests.support.kubernetes import ENVIRONMENT_VALUE, deployment, make, oom_alert, pod
from tests.support.receiver import Answer, Receiver
from tests.support.scripted_model import call
from tests.support.system import agent, finding

__all__ = ["api", "model", "stack", "system"]

pytestmark = pytest.mark.skipif(not IS_INSTALLED, reason="Put etcd, kube-apiserver and openssl on PATH to run this.")

LAST_WORDS = "ERROR cannot allocate 64 MiB for the price cache"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    line = f"{now() - timedelta(seconds=121):%Y-%m-%dT%H:%M:%S.%f}000Z {LAST_WORDS}\n"
    with api_server(folder) as running:
        (both := folder / "kubelet.pem").write_text(running.ca + (folder / "server.key").read_text())
        with Receiver(Answer(body=line.encode()), certificate=both) as running.kubelet:
            status = {
                "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": httpx2.URL(running.kubelet.url).port}},
                "conditions": [{"type": "Ready", "status": "True"}],
            }
            node = make("Node", "node-1", status=status)
            running.create([node, deployment("checkout"), pod("checkout", oom_killed=True)])
            yield running


@pytest.fixture
def investigate(server, system, api, model, monkeypatch):
    def transcript(token, *calls, **labels):
        monkeypatch.setenv("KUBE_TOKEN", token)
        source = {"name": "prod", "type": "kubernetes", "url": server.url, "ca": server.ca}
        system.define(agent(), sources=[source | {"token": {"secret": "KUBE_TOKEN"}}])
        model.script(*calls, finding(entity="checkout"))
        api.post("/api/alerts", json=oom_alert(**labels)).raise_for_status()
        return read_transcript(system.runs()[0].id)

    return transcript


def test_an_oom_kill_gets_its_state_and_its_previous_containers_log(server, investigate):
    transcript = investigate(READER, call("describe", entity="checkout"))
    brief, described = transcript.setup.brief.text, repr(transcript.steps)
    assert all(text in brief for text in ("OOMKilled", LAST_WORDS)), brief
    assert "previous=true" in server.kubelet.requests[0].path
    assert "shop/checkout:1" in described
    assert not any(text in brief + described for text in ("could not be read", ENVIRONMENT_VALUE))


def test_a_user_without_the_role_gets_a_gap_that_names_it(investigate):
    assert "Bind the ClusterRole roundsman-reader" in investigate(STRANGER).setup.brief.text


@pytest.mark.parametrize(("method", "plural"), [("GET", "secrets"), ("GET", "configmaps"), ("DELETE", "pods")])
def test_the_role_allows_no_secrets_and_no_writes(server, method, plural):
    options = {"verify": ssl.create_default_context(cadata=server.ca), "trust_env": False}
    url = f"{server.url}/api/v1/namespaces/shop/{plural}"
    assert httpx2.request(method, url, headers={"Authorization": f"Bearer {READER}"}, **options).status_code == 403


def brief_with_client_certificate(server, entity):
    user = {"client-certificate": "client.crt", "client-key": "client.key"}
    config = {
        "contexts": [{"name": "real", "context": {"cluster": "real", "user": "ana"}}],
        "clusters": [{"name": "real", "cluster": {"server": server.url, "certificate-authority": "server.crt"}}],
        "users": [{"name": "ana", "user": user}],
    }
    (path := server.folder / "kubeconfig").write_text(json.dumps(config))
    # VmHWM is the peak memory. getrusage's would include that of the process that started it.
    script = (
        "import atexit, time; from roundsman_cli.main import main;"
        "atexit.register(lambda: print('CPU:', time.process_time(), open('/proc/self/status').read())); main()"
    )
    options = ("--kube-context", "real", "--entity", entity)
    brief, _, usage = run(sys.executable, "-c", script, "brief", *options, KUBECONFIG=str(path)).rpartition("CPU:")
    peak_mb = int(re.search(r"VmHWM:\s*(\d+)", usage)[1]) / 1024
    print(f"{entity}: {float(usage.split()[0]):.1f} s of CPU, {peak_mb:.0f} MB")
    return brief, peak_mb


def test_a_kubeconfig_signs_in_with_a_client_certificate(server):
    brief, _ = brief_with_client_certificate(server, "shop/checkout")
    assert LAST_WORDS in brief


def test_a_namespace_of_2000_pods_is_read_whole_within_the_functions_memory(server):
    """With -s it prints the CPU time and memory of a brief."""
    names = [f"app{number}" for number in range(200)]
    pods = [pod(name, f"n{number}", "large") for name in names for number in range(10)]
    pods[-1] = pod("worker", namespace="large", oom_killed=True)  # Last in the order of pages.
    for each in pods:
        each["spec"]["containers"][0]["env"] += [{"name": f"SETTING_{n}", "value": f"{n:040}"} for n in range(60)]
    server.create([*pods, *(deployment(name, "large") for name in (*names, "worker"))])
    brief, peak_mb = brief_with_client_certificate(server, "large/worker")
    assert all(text in brief for text in ("OOMKilled", LAST_WORDS)), brief
    assert "could not be read" not in brief
    assert peak_mb < 512  # Half of the smallest function that reads evidence.
