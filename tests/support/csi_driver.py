"""A CSI node plugin that really mounts, and refuses calls that break the specification's order.

    python csi_driver.py STATE_DIRECTORY KUBELET_ROOT NAME

A volume's data is STATE/data/HANDLE; a block volume is the device that its `device` attribute names.
Calls are appended to STATE/calls. A file STATE/hang-METHOD or STATE/fail-METHOD does that while it exists.
STATE/limit replaces the number of volumes that the node can take.
"""

import asyncio
import contextlib
import json
import os
import signal
import sys
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from podwright.host import mounts, plugin_registry
from podwright.host.commands import run_command
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.server import serving
from podwright.volumes.csi import drivers
from podwright.wire import csi_pb2 as pb
from podwright.wire import plugin_registration_pb2 as registration

Ability = pb.NodeServiceCapability.RPC
ABILITIES = (Ability.STAGE_UNSTAGE_VOLUME, Ability.GET_VOLUME_STATS, Ability.EXPAND_VOLUME)
TOPOLOGY = {"topology.lab.local/shelf": "top"}


class CsiDriver:
    def __init__(self, state, name="csi.lab.local", abilities=ABILITIES):
        self.state = Path(state)
        self.name = name
        self.abilities = abilities
        self.state.mkdir(parents=True, exist_ok=True)
        (self.state / "calls").touch()
        methods = {
            drivers.GET_INFO: self._info,
            drivers.GET_CAPABILITIES: self._capabilities,
            drivers.STAGE: self._stage,
            drivers.UNSTAGE: self._unstage,
            drivers.PUBLISH: self._publish,
            drivers.UNPUBLISH: self._unpublish,
            drivers.GET_STATS: self._stats,
            drivers.EXPAND: self._expand,
        }
        self.handlers = {method: self._recorded(method, answer) for method, answer in methods.items()}

    def data(self, handle):
        return self.state / "data" / handle.lstrip("/")

    def calls(self, method=None, handle=None):
        calls = [json.loads(line) for line in (self.state / "calls").read_text().split("\n")[:-1]]
        return [
            call
            for call in calls
            if method in (None, call["method"]) and "volume_id" in call and handle in (None, call["volume_id"])
        ]

    def history(self, handle=None):
        """Such as ["Stage", "Publish"]."""
        names = (call["method"].removeprefix("Node").removesuffix("Volume") for call in self.calls(None, handle))
        return [name for name in names if name != "GetVolumeStats"]

    @contextlib.contextmanager
    def fault(self, kind, method):
        switch = self.state / f"{kind}-{method}"
        switch.touch()
        try:
            yield
        finally:
            switch.unlink()

    @contextlib.asynccontextmanager
    async def registered(self, root):
        """Serve, with a socket in the kubelet's registry, while the block runs."""
        endpoint = Path(root, "plugins", self.name, "csi.sock")
        socket = Path(root, "plugins_registry", f"{self.name}-reg.sock")

        async def get_info(_):
            return registration.PluginInfo(
                type="CSIPlugin", name=self.name, endpoint=str(endpoint), supported_versions=["1.0.0"]
            )

        async def notified(status):
            (self.state / "registration").write_text(status.error or "registered")
            return registration.RegistrationStatusResponse()

        registrar = {plugin_registry.GET_INFO: get_info, plugin_registry.NOTIFY: notified}
        try:
            async with serving(endpoint, self.handlers), serving(socket, registrar):
                yield self
        finally:
            socket.unlink(missing_ok=True)

    def _recorded(self, method, answer):
        async def handle(request):
            fields = MessageToDict(request, preserving_proto_field_name=True)
            with (self.state / "calls").open("a") as calls:
                calls.write(json.dumps({"method": method.name, **fields}) + "\n")
            while (self.state / f"hang-{method.name}").exists():
                await asyncio.sleep(0.05)
            if (self.state / f"fail-{method.name}").exists():
                raise RpcError(Code.INTERNAL, "the shelf is on fire")
            return await answer(request) or method.reply()

        return handle

    async def _info(self, _):
        topology = pb.Topology(segments=TOPOLOGY)
        limit = int((self.state / "limit").read_text()) if (self.state / "limit").exists() else 16
        return pb.NodeGetInfoResponse(node_id="shelf-1", max_volumes_per_node=limit, accessible_topology=topology)

    async def _capabilities(self, _):
        offered = [pb.NodeServiceCapability(rpc=Ability(type=each)) for each in self.abilities]
        return pb.NodeGetCapabilitiesResponse(capabilities=offered)

    async def _stage(self, request):
        _require(os.path.isdir(request.staging_target_path), "the staging directory is missing")
        if request.volume_capability.HasField("mount"):
            self.data(request.volume_id).mkdir(parents=True, exist_ok=True)
            await _bind(self.data(request.volume_id), request.staging_target_path)

    async def _unstage(self, request):
        if staged := mounts.mount_at(request.staging_target_path):
            twins = [each for each in mounts.read_mounts() if (each.device, each.root) == staged[1:3]]
            _require(not any("/pods/" in each.point for each in twins), "the volume is still published")
            mounts.unmount(request.staging_target_path)

    async def _publish(self, request):
        target = Path(request.target_path)
        _require(target.parent.is_dir(), "the target's directory is missing")
        if request.volume_capability.HasField("block"):
            source = request.volume_context["device"]
            if not target.exists():
                target.touch()
        else:
            source = request.staging_target_path or self.data(request.volume_id)
            if request.staging_target_path:
                _require(mounts.mount_at(source), "the volume is not staged")
            else:
                source.mkdir(parents=True, exist_ok=True)
            target.mkdir(exist_ok=True)
        await _bind(source, target, read_only=request.readonly)

    async def _unpublish(self, request):
        mounts.unmount(request.target_path)
        with contextlib.suppress(FileNotFoundError):
            (os.rmdir if os.path.isdir(request.target_path) else os.unlink)(request.target_path)

    async def _stats(self, request):
        _require(mounts.mount_at(request.volume_path), "the volume is not published")
        files = list(self.data(request.volume_id).glob("*"))
        used = sum(file.stat().st_size for file in files)
        return pb.NodeGetVolumeStatsResponse(
            usage=[
                pb.VolumeUsage(unit=pb.VolumeUsage.BYTES, total=10**6, used=used, available=10**6 - used),
                pb.VolumeUsage(unit=pb.VolumeUsage.INODES, total=99, used=len(files), available=99 - len(files)),
            ]
        )

    async def _expand(self, request):
        _require(mounts.mount_at(request.volume_path), "the volume is not published")
        return pb.NodeExpandVolumeResponse(capacity_bytes=request.capacity_range.required_bytes)


def _require(condition, complaint):
    if not condition:
        raise RpcError(Code.FAILED_PRECONDITION, complaint)


async def _bind(source, target, read_only=False):
    if not mounts.mount_at(target):
        await run_command("mount", "-o", "bind,ro" if read_only else "bind", source, target)


async def _main(state, root, name):
    stopped = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    async with CsiDriver(state, name).registered(root):
        Path(state, "pid").write_text(str(os.getpid()))
        await stopped.wait()


if __name__ == "__main__":
    asyncio.run(_main(*sys.argv[1:]))
