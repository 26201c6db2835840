"""A runtime that hangs, restarts or is kept busy harms no other pod."""

import asyncio
import contextlib
import threading
from pathlib import Path

import pytest

from podwright.cri import methods
from podwright.rpc.calls import Method
from podwright.rpc.client import SocketChannel
from podwright.rpc.server import serving
from support import lab
from support.cluster import FOREVER, pod_spec
from support.kubelet_api import local_pods
from support.manifest_dir import ManifestDir, container_id, entry, in_runtime, leases, slow_network


@contextlib.contextmanager
def proxy(socket, hangs):
    """The runtime behind `socket`, but a call for which `hangs(method, request)` holds is never answered."""
    done = threading.Event()

    async def serve():
        real = SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"))

        def forward(method):
            async def handle(request):
                if hangs(method, request):
                    await asyncio.Event().wait()
                return await real.call(method, request)

            return handle

        unary = [each for each in vars(methods).values() if isinstance(each, Method) and not each.streams]
        async with serving(socket, {method: forward(method) for method in unary}):
            await asyncio.to_thread(done.wait)
        real.close()

    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    try:
        yield f"unix://{socket}"
    finally:
        done.set()
        thread.join()


def test_a_hung_status_call_a_restart_and_no_events(tmp_path):
    hung, asked = set(), []

    def hangs(method, request):
        asked.append(method)
        return method is methods.CONTAINER_STATUS and request.container_id in hung

    def end(pod):
        lab.run("ctr", "tasks", "kill", "--signal", "KILL", container_id(pod))

    with (
        proxy(tmp_path / "cri.sock", hangs) as endpoint,
        lab.agent_configured({"containerRuntimeEndpoint": endpoint}, ["--runtime-events=false"]),
        ManifestDir() as pods,
    ):
        pods.put("victim", pod_spec(restartPolicy="Never"))
        pods.put("other", pod_spec())
        victim, other = pods.ready("victim"), pods.ready("other")

        hung.add(container_id(victim))
        asked.clear()
        end(victim)
        lab.wait_for(lambda: methods.CONTAINER_STATUS in asked)
        pods.put("later", pod_spec())
        later = pods.ready("later")
        assert local_pods()["victim"]["status"]["phase"] == "Running"  # It alone is held up.
        assert "container runtime is down" not in lab.agent_log().rpartition("starting v1")[2]
        hung.clear()

        lab.run("lab-runtime", "stop")
        lab.run("runc", "--root", "/run/containerd/runc/k8s.io", "kill", container_id(other), "KILL")
        lab.run("lab-runtime", "start")
        pods.until("other", lambda pod: entry(pod)["restartCount"] == 1 and entry(pod)["ready"])
        assert len(in_runtime("other")) == 3  # The sandbox, the dead container and one new one.
        assert container_id(pods.ready("later")) == container_id(later)
        lab.run("lab-agent", "restart")  # Sooner than the hung call's deadline.
        assert entry(pods.finished("victim"))["state"]["terminated"]["exitCode"] == 137


@pytest.mark.parametrize("count", [12, pytest.param(300, marks=[pytest.mark.long, pytest.mark.timeout(1800)])])
def test_churn_returns_to_the_baseline_and_spares_a_sandbox_in_the_making(tmp_path, count):
    def held():
        directories = [*Path("/var/lib/kubelet/pods").glob("*"), *Path("/var/log/pods").glob("*")]
        return lab.run("ctr", "containers", "list", "--quiet").split(), leases(), directories

    baseline = held()
    with slow_network(tmp_path) as (entered, release), ManifestDir() as pods:
        pods.put("steady", pod_spec(FOREVER))
        lab.wait_for(entered.exists)
        [address] = leases() - baseline[1]
        for first in range(0, count, 30):
            names = [f"short{index}" for index in range(first, min(first + 30, count))]
            with ManifestDir() as batch:
                for name in names:
                    batch.put(name, pod_spec("true", restartPolicy="Never"))
                assert {batch.finished(name)["status"]["phase"] for name in names} == {"Succeeded"}
        release.touch()
        assert pods.ready("steady")["status"]["podIP"] == address
        assert len(in_runtime("steady")) == 2
    assert held() == baseline
