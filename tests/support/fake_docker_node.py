"""The shim on a fake Engine, with CNI plugins that only keep books. Nothing here touches the machine."""

import asyncio
import contextlib
import dataclasses
import json
import socket
import tempfile
from pathlib import Path

import pytest

from podwright.dockershim.engine import Engine
from podwright.dockershim.processes import Processes
from podwright.dockershim.service import Shim
from podwright.dockershim.settings import ShimSettings
from podwright.host.cgroups import CgroupTree
from podwright.rpc.direct import DirectChannel
from support.cri_contract import Cri
from support.fake_engine import FakeEngine

# Like the real ones, "ports" removes its rules only if it is given some mapping.
_PLUGIN = """#!/bin/sh
cd "${0%/*}/.."
me=${0##*/} id=$CNI_CONTAINERID config=$(cat)
echo "$me $CNI_COMMAND $id" >> calls
echo "$config" > "given-$me-$CNI_COMMAND"
while [ -e "hold-$me-$CNI_COMMAND" ]; do sleep 0.02; done
if [ -e "fail-$me-$CNI_COMMAND" ]; then
    cat "fail-$me-$CNI_COMMAND" | grep . || echo '{"code": 11, "msg": "told to fail"}'; exit 1
fi
case "$me $CNI_COMMAND $config" in
*" VERSION "*) echo '{"supportedVersions": ["0.1.0", "0.4.0", "1.0.0", "1.1.0"]}' ;;
*mistake*) echo '{"code": 7, "msg": "invalid configuration"}'; exit 1 ;;
"addresses ADD"*) echo '{"ips": [{"address": "fd00::2/64"}, {"address": "10.88.0.2/24"}]}' > "leases/$id" ;;
"addresses DEL"*) rm -f "leases/$id" ;;
"ports ADD"*portMappings*hostPort*) echo "$config" > "rules/$id" ;;
"ports DEL"*portMappings*hostPort*) rm -f "rules/$id" ;;
esac
[ "$CNI_COMMAND" != ADD ] || cat "leases/$id"
"""
NETWORK = {
    "cniVersion": "1.0.0",
    "name": "fake",
    "plugins": [{"type": "addresses"}, {"type": "ports", "capabilities": {"portMappings": True}}],
}


class _Namespaces(set):
    def pin(self, sandbox_id, pid):
        self.add(sandbox_id)
        return self.pinned(sandbox_id)

    def pinned(self, sandbox_id):
        return f"/netns/{sandbox_id}" if sandbox_id in self else ""

    def release(self, sandbox_id):
        self.discard(sandbox_id)

    def socket_in(self, pid, family):
        return socket.socket(family)


class FakeDockerNode:
    def __init__(self, root):
        self.root = root
        self.docker = FakeEngine(root)
        self.namespaces = _Namespaces()
        self.freed_legacy_ports = []
        self.cri = Cri(None, root)
        for name in ("bin", "conf", "leases", "rules"):
            (root / name).mkdir()
        for name in ("addresses", "ports"):
            (root / "bin" / name).write_text(_PLUGIN)
            (root / "bin" / name).chmod(0o755)
        (root / "calls").touch()
        (root / "conf/10-fake.conflist").write_text(json.dumps(NETWORK))
        self.settings = ShimSettings(
            docker_endpoint=self.docker.endpoint,
            root=root / "shim",
            sandbox_image="lab.local/pause:1",
            cni_conf_dir=root / "conf",
            cni_bin_dirs=(root / "bin",),
            cni_cache_dir=root / "cache",
        )
        self._running = contextlib.AsyncExitStack()

    async def start_shim(self, **changes):
        await self.stop_shim()
        settings = dataclasses.replace(self.settings, **changes)
        self.engine = Engine(settings.docker_endpoint, settings.request_timeout_s)
        self._running.push_async_callback(self.engine.aclose)
        docker = self.docker

        class PretendProcesses(Processes):
            def kill(self, container_id, pid):
                loop.call_soon_threadsafe(docker.processes[pid].end, 137)

        async def free(pod, ports):
            self.freed_legacy_ports.append((pod, [port["hostPort"] for port in ports]))

        loop = asyncio.get_running_loop()
        processes = PretendProcesses(CgroupTree(2, frozenset(), self.root / "cgroup"), self.root / "proc")
        shim = Shim(settings, self.engine, processes, self.namespaces, free)
        await self._running.enter_async_context(shim.running())
        self.handlers = shim.handlers
        self.cri.channel = DirectChannel(shim.handlers)

    async def stop_shim(self):
        await self._running.aclose()

    def checkpoint(self, sandbox_id):
        return self.settings.state / "sandboxes" / f"{sandbox_id}.json"

    def held(self):
        """Everything that a sandbox takes and must give back."""
        files = [path for name in ("leases", "rules", "cache/results") for path in (self.root / name).glob("*")]
        return [*files, *self.namespaces]

    def plugin_calls(self, plugin_and_command):
        return (self.root / "calls").read_text().count(plugin_and_command)


@pytest.fixture
async def node():
    with tempfile.TemporaryDirectory(prefix="shim") as root:  # Short, because a socket's path must be.
        node = FakeDockerNode(Path(root))
        await node.docker.start()
        await node.start_shim()
        yield node
        await node.stop_shim()
        await node.docker.stop()


@pytest.fixture
def cri(node):
    return node.cri
