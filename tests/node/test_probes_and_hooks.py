"""Probes and hooks against real containers."""

import asyncio
import time
from pathlib import Path

import pytest
from grpclib.health.check import ServiceStatus
from grpclib.health.service import OVERALL, Health
from grpclib.server import Server

from support import lab
from support.cluster import FOREVER, container, holds, pod_spec
from support.kubelet_api import local_pods
from support.manifest_dir import ManifestDir, entry, in_runtime

WEB = f"echo ok > /tmp/ok; httpd -p 80 -h /tmp; {FOREVER}"
QUICK = {**lab.PROBE_TIMES, "failureThreshold": 1}


def noting(directory, script, **lifecycle):
    """A pod that can write to `directory` as /notes."""
    app = container(script, lifecycle=lifecycle, volumeMounts=[{"name": "notes", "mountPath": "/notes"}])
    return pod_spec(containers=[app], volumes=[{"name": "notes", "hostPath": {"path": str(directory)}}])


@pytest.fixture(scope="module")
def pods():
    web = container(
        WEB,
        ports=[{"name": "web", "containerPort": 80}],
        startupProbe={"tcpSocket": {"port": 80}, **QUICK, "failureThreshold": 60},
        readinessProbe={"httpGet": {"path": "/ok", "port": "web"}, **QUICK},
        livenessProbe={"exec": {"command": ["test", "!", "-e", "/tmp/die"]}, **QUICK},
    )
    broken = container(livenessProbe={"exec": {"command": ["no-such-program"]}, **QUICK})
    slow = container(livenessProbe={"exec": {"command": ["sleep", "60"]}, **QUICK, "timeoutSeconds": 1})
    with ManifestDir() as pods:
        pods.put("web", pod_spec(containers=[web]))
        pods.put("broken", pod_spec(containers=[broken]))
        pods.put("slow", pod_spec(containers=[slow]))
        yield pods


def test_http_tcp_and_exec_probes(pods):
    pods.ready("web")
    lab.run("podwright", "exec", "web", "--", "rm", "/tmp/ok")
    assert entry(pods.until("web", lambda pod: not holds(pod, "Ready")))["restartCount"] == 0
    assert "HTTP probe failed with statuscode: 404" in lab.run("podwright", "explain", "web")
    lab.run("podwright", "exec", "web", "--", "touch", "/tmp/die", check=False)
    pods.until("web", lambda pod: entry(pod)["restartCount"] == 1 and holds(pod, "Ready"))


@pytest.mark.parametrize("name", ["broken", "slow"])
def test_a_probe_that_cannot_run_or_finish_has_failed(pods, name):
    pods.until(name, lambda pod: entry(pod)["restartCount"] > 0)
    pods.remove(name)


async def test_a_grpc_probe(pods):
    status = ServiceStatus()
    status.set(True)
    server = Server([Health({OVERALL: [status]})])
    await server.start(lab.env("LAB_HOST_IP"), 18081)
    try:
        relay = (
            f"nc -ll -p 18081 -e nc {lab.env('LAB_HOST_IP')} 18081 & " if lab.GUEST else ""
        )  # The node is elsewhere.
        app = container(relay + FOREVER, readinessProbe={"grpc": {"port": 18081}, **QUICK})
        pods.put("grpc", pod_spec(containers=[app], hostNetwork=True))
        await asyncio.to_thread(pods.ready, "grpc")
        status.set(False)
        await lab.eventually(
            lambda: asyncio.to_thread(lambda: "NOT_SERVING" in lab.run("podwright", "explain", "grpc"))
        )
        assert not holds(local_pods()["grpc"], "Ready")
    finally:
        server.close()


def test_hooks_run_after_the_start_and_before_term(pods, tmp_path):
    cgi = "mkdir /tmp/cgi-bin; printf '#!/bin/sh\\necho pre >> /notes/log\\necho\\n' > /tmp/cgi-bin/bye"
    script = f"{cgi}; chmod +x /tmp/cgi-bin/bye; httpd -p 80 -h /tmp; trap 'echo term >> /notes/log; exit' TERM; "
    script += "touch /notes/up; sleep 999 & wait"
    post = {"exec": {"command": ["sh", "-c", "until [ -e /notes/up ]; do sleep 0.1; done; echo post >> /notes/log"]}}
    spec = noting(tmp_path, script, postStart=post, preStop={"httpGet": {"path": "/cgi-bin/bye", "port": 80}})
    pods.put("hooks", spec | {"terminationGracePeriodSeconds": 30})
    pods.ready("hooks")
    pods.remove("hooks")
    pods.gone("hooks")
    assert (tmp_path / "log").read_text().split() == ["post", "pre", "term"]


def test_removal_interrupts_a_post_start_hook_that_never_returns(pods, tmp_path):
    script = "trap 'touch /notes/term' TERM; touch /notes/up; while :; do sleep 999 & wait; done"
    spec = noting(tmp_path, script, postStart={"exec": {"command": ["sleep", "9999"]}})
    pods.put("stuck", spec | {"terminationGracePeriodSeconds": 5})
    lab.wait_for(Path(tmp_path, "up").exists)
    removed_at = time.monotonic()
    pods.remove("stuck")
    lab.wait_for(Path(tmp_path, "term").exists)
    pods.gone("stuck")
    assert time.monotonic() - removed_at >= 5  # It had all of its grace period.
    assert in_runtime("stuck") == []
