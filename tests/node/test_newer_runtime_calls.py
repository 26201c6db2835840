"""The event stream and RuntimeConfig, which containerd 2 and the Docker shim have and containerd 1.6 lacks."""

import asyncio
import contextlib

from podwright.model.node import NodeFacts
from podwright.rpc.client import SocketChannel
from podwright.runtime.monitor import Monitor
from support import lab, runtime
from support.cluster import pod_spec
from support.manifest_dir import ManifestDir, container_id


class Hints(set):
    hint = set.add

    def relisted(self, pods, *, after_outage):
        pass

    def watches_every_exit(self):
        return True


async def test_the_runtimes_cgroup_driver_prevails_and_an_exit_is_heard_as_an_event():
    assert lab.env("LAB_CONTAINERD") != "1", "this test needs a newer runtime than containerd 1.6"
    with lab.agent_configured({"cgroupDriver": "cgroupfs" if lab.GUEST else "systemd"}), ManifestDir() as pods:
        pods.put("heard", pod_spec(restartPolicy="Never"))
        pod, hints = pods.ready("heard"), Hints()
        assert "using the runtime's cgroup driver" in lab.agent_log()
        with contextlib.closing(SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"))) as channel:
            monitor = Monitor(channel, NodeFacts("node"), use_events=True)
            listening = asyncio.create_task(monitor.run(hints))
            await asyncio.sleep(0.1)
            await monitor.connect()  # On the same connection, so the runtime has the request for the stream by now.
            runtime.kill(container_id(pod))
            await lab.eventually(lambda: pod["metadata"]["uid"] in hints, "the runtime's event")
            listening.cancel()
            await asyncio.wait([listening])
