"""A runtime that hangs or restarts harms no other pod."""

import asyncio
import contextlib
import threading

from podwright.cri import methods
from podwright.rpc.calls import Method
from podwright.rpc.client import SocketChannel
from podwright.rpc.server import serving
from support import cluster, lab, runtime
from support.cluster import pod_spec
from support.kubelet_api import local_pods
from support.manifest_dir import ManifestDir, container_id, entry, in_runtime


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
        on_node = f"/run/{socket.name}" if lab.GUEST else socket
        if lab.GUEST:
            lab.forward_socket("-R", on_node, socket)
        yield f"unix://{on_node}"
    finally:
        done.set()
        thread.join()


def test_a_hung_status_call_a_restart_and_no_events(tmp_path):
    hung, asked = set(), []

    def hangs(method, request):
        asked.append(method)
        return method is methods.CONTAINER_STATUS and request.container_id in hung

    runtime.let_containers_outlive_it()
    with (
        proxy(tmp_path / "cri.sock", hangs) as endpoint,
        lab.agent_configured({"containerRuntimeEndpoint": endpoint}, ["--runtime-events=false"]),
        ManifestDir() as pods,
        cluster.Watch(cluster.path("nodes")) as nodes,
    ):
        pods.put("victim", pod_spec(restartPolicy="Never"))
        pods.put("other", pod_spec())
        victim, other = pods.ready("victim"), pods.ready("other")

        hung.add(container_id(victim))
        asked.clear()
        runtime.kill(container_id(victim))
        lab.wait_for(lambda: methods.CONTAINER_STATUS in asked)
        pods.put("later", pod_spec())
        later = pods.ready("later")
        assert local_pods()["victim"]["status"]["phase"] == "Running"  # It alone is held up.
        assert all(cluster.holds(node, "Ready") for node in (cluster.node(), *nodes.versions(lab.env("LAB_NODE"))))
        hung.clear()

        lab.run("lab-runtime", "stop")
        runtime.kill(container_id(other))
        lab.run("lab-runtime", "start")
        pods.until("other", lambda pod: entry(pod)["restartCount"] == 1 and entry(pod)["ready"])
        assert len(in_runtime("other")) == 3  # The sandbox, the dead container and one new one.
        assert container_id(pods.ready("later")) == container_id(later)
        lab.run("lab-agent", "restart")  # Sooner than the hung call's deadline.
        assert entry(pods.finished("victim"))["state"]["terminated"]["exitCode"] == 137
