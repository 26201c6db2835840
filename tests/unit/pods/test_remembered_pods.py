"""--remember-pods, with the whole agent on the in-memory runtime and API server."""

import asyncio
import base64
import os
import shutil
from pathlib import Path

import pytest

from podwright.app.agent import Agent, Outside
from podwright.app.cluster import Cluster
from podwright.config.load import load_settings
from podwright.host.machine import Machine
from podwright.model.errors import ConfigError
from podwright.model.node import NodeFacts
from podwright.model.pod import API
from podwright.rpc.direct import DirectChannel
from podwright.sources.remembered import WAIT_FOR_SERVER_S
from podwright.testing.virtual_time import run_on_virtual_time
from support.fakes import make_pod
from support.memory_api import MemoryApi
from support.node_rig import SERVER, Rig, app
from support.resources import topology

FIXTURE = Path(__file__).parents[2] / "fixtures/formats/remembered-pod-v1.json"
WORDS = {"envFrom": [{"secretRef": {"name": "words"}}]}
LONG_S = 60


class Node(Rig):
    def __init__(self, root):
        super().__init__(root, remember_pods=True, readmit_running_pods=True, node_ips=("127.0.0.1",))
        self.api = MemoryApi()
        self.say("one")

    async def start(self):
        facts, channel = NodeFacts("node"), DirectChannel(self.handlers)
        cluster = Cluster(self.settings, facts, channel, channel, self.api)
        outside = Outside(cluster.objects, self.events, cluster.reporter)
        machine = Machine(cpus=topology(cores=2), memory_bytes=2**33)
        agent = Agent(self.settings, self.layout, facts, (channel, channel), outside, [API], machine=machine)
        self.pods = agent.pods

        async def live():
            async with asyncio.TaskGroup() as group:
                await agent.start(group)
                await cluster.run(agent.pods, agent.pods, agent.pods.synced)

        self._task = asyncio.create_task(live())
        await asyncio.sleep(LONG_S)

    async def reboot(self, while_down=lambda: None, *, offline=True):
        await self.stop()
        self.runtime.reboot()
        self.runtime.calls.clear()
        self.api.set_down(offline)
        while_down()
        await self.start()

    async def reconnect(self):
        self.api.set_down(False)
        await asyncio.sleep(LONG_S)

    def say(self, word):
        data = {"WORD": base64.b64encode(word.encode()).decode()}
        self.api.put("secrets", {"metadata": {"namespace": "default", "name": "words"}, "data": data})

    async def create(self, name, script=SERVER, **spec):
        containers = [app(script, **WORDS)]
        self.api.put("pods", make_pod(name, nodeName="node", dnsPolicy="Default", containers=containers, **spec).raw)
        await asyncio.sleep(5)

    def started(self):
        """By pod, the variables of the containers that were made since the last reboot."""
        requests = self.requests("CreateContainer")
        return {each.sandbox_config.metadata.name: {e.key: e.value for e in each.config.envs} for each in requests}

    def files(self):
        return sorted(each.name for each in self.layout.remembered.iterdir())

    def reported(self, name):
        status = self.api.get("pods", name)["status"]
        return status["phase"], status["containerStatuses"][0]["restartCount"]


def on_node(test):
    async def run(root):
        node = Node(root)
        await node.start()
        try:
            await test(node)
        finally:
            await node.stop()

    def plain(tmp_path, caplog):
        run_on_virtual_time(run(tmp_path))
        assert [each for each in caplog.records if each.exc_info] == []

    return plain


def word(variables):
    return os.fsdecode(variables["WORD"])


@on_node
async def test_a_pod_starts_with_the_newest_secret_its_runtime_class_and_the_nodes_labels(node):
    node.api.patch("nodes", "node", {"metadata": {"labels": {"site": "shop"}}}, namespace="")
    node.api.put("runtimeclasses", {"metadata": {"name": "usual"}, "handler": "runc"})
    await node.create("web", nodeSelector={"site": "shop"}, runtimeClassName="usual")
    node.say("two")
    await asyncio.sleep(1)
    for restarts in (1, 2):
        await node.reboot()
        assert word(node.started()["web"]) == "two"
        assert [each.runtime_handler for each in node.requests("RunPodSandbox")] == ["runc"]
        assert node.pods.get("uid-web").status["containerStatuses"][0]["restartCount"] == restarts
    await node.reconnect()
    assert (node.reported("web"), len(node.requests("CreateContainer"))) == (("Running", 2), 1)


@on_node
async def test_the_api_server_has_the_last_word(node):
    await node.create("deleted")
    await node.create("job", "sleep 30", restartPolicy="OnFailure")
    await node.reboot(lambda: node.api.remove("pods", "deleted"))
    await node.create("new")
    assert node.started().keys() == {"deleted", "job"} and node.files() == ["uid-deleted.json"]
    await node.reconnect()
    assert (node.reported("job"), node.reported("new")) == (("Succeeded", 1), ("Running", 0))
    assert node.pods.get("uid-deleted") is None and node.files() == ["uid-new.json"]


@on_node
async def test_a_server_that_answers_in_time_is_the_only_source(node):
    await node.create("deleted")

    def come_back_late():
        node.api.remove("pods", "deleted")
        asyncio.get_running_loop().call_later(WAIT_FOR_SERVER_S / 5, node.api.set_down, False)

    await node.reboot(come_back_late)
    assert (node.started(), node.files()) == ({}, [])


@on_node
async def test_pods_that_have_ended_or_are_being_deleted_do_not_start(node):
    await node.create("done", "true", restartPolicy="Never")
    await node.create("once", restartPolicy="Never")
    await node.create("leaving", "sleep 999")
    marks = {"deletionTimestamp": "2999-01-01T00:00:00Z", "deletionGracePeriodSeconds": 500}
    node.api.patch("pods", "leaving", {"metadata": marks})
    await asyncio.sleep(1)
    assert node.files() == ["uid-once.json"]
    await node.reboot()
    assert (node.started(), node.files()) == ({}, [])


@on_node
async def test_a_pod_does_not_start_without_the_claim_behind_its_extended_resource(node):
    await node.create("web")
    node.api.patch("pods", "web", {"status": {"extendedResourceClaimStatus": {"resourceClaimName": "gpu"}}})
    await asyncio.sleep(1)
    await node.reboot()
    assert node.started() == {} and "dynamic resources" in node.pods.waits("uid-web")[0].message


@on_node
async def test_a_running_pod_whose_record_is_damaged_is_left_alone(node):
    await node.create("web")
    await node.create("other")
    await node.stop()
    (node.layout.remembered / "uid-web.json").write_text('{"version": 1, "pod"')
    (node.layout.remembered / ".uid-web.json.x.tmp").write_text("a secret")
    node.api.set_down(True)
    await node.start()
    assert (node.requests("StopContainer"), node.requests("StopPodSandbox")) == ([], [])
    assert node.files() == ["uid-other.json"]
    await node.reconnect()
    assert node.files() == ["uid-other.json", "uid-web.json"] and node.reported("web") == ("Running", 0)


@on_node
async def test_a_pod_that_another_kubelet_has_removed_does_not_start(node):
    await node.create("web")
    await node.reboot(lambda: shutil.rmtree(node.layout.pod_dir("uid-web")))
    assert (node.started(), node.files()) == ({}, [])


@on_node
async def test_a_new_status_costs_no_write_and_only_root_may_read(node):
    await node.create("crashing", "sleep 1; exit 1")
    before = (node.layout.remembered / "uid-crashing.json").stat()
    await asyncio.sleep(LONG_S)
    assert node.reported("crashing")[1] > 1
    assert (node.layout.remembered / "uid-crashing.json").stat().st_mtime_ns == before.st_mtime_ns
    assert (node.layout.remembered.stat().st_mode & 0o777, before.st_mode & 0o777) == (0o700, 0o600)


@on_node
async def test_the_pod_of_the_first_format_starts(node):
    for directory in (node.layout.remembered, node.layout.pod_dir("uid-web")):
        directory.mkdir(parents=True)
    await node.reboot(lambda: shutil.copy(FIXTURE, node.layout.remembered / "uid-web.json"))
    assert word(variables := node.started()["web"]) == "one" and "KUBERNETES_SERVICE_HOST" in variables


def test_settings_that_would_make_it_useless(tmp_path):
    with pytest.raises(ConfigError, match=r"--remember-pods.*add --kubeconfig"):
        load_settings(["--remember-pods"])
    (config := tmp_path / "config.yaml").write_text(
        "{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, shutdownGracePeriod: 30s}"
    )
    [warning] = load_settings(["--remember-pods", "--kubeconfig=/k", f"--config={config}"])[1]
    assert "Unset shutdownGracePeriod" in warning
