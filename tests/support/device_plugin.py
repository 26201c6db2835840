"""A device plugin with made-up devices: in the test's own loop, or as a program on a lab node.

A container learns its devices from $DEVICES, and gets /dev/null as /dev/widget-ID for each.
"""

import asyncio
import contextlib
import subprocess
import sys
from pathlib import Path

from podwright.host import plugin_registry
from podwright.resources import methods
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.client import SocketChannel
from podwright.rpc.server import serving
from podwright.wire import deviceplugin_pb2 as dp

WIDGET = "example.com/widget"
NODE_DIRECTORY = Path("/var/lib/kubelet/device-plugins")


class StubPlugin:
    """A call whose name is in `hangs` never returns, and one in `fails` gives an error."""

    def __init__(self, ids, *, resource=WIDGET, prefers=None, pre_start=False, hangs=(), numa=None):
        self.resource = resource
        self.health = dict.fromkeys(ids, "Healthy")
        self.prefers = prefers
        self.pre_start = pre_start
        self.hangs = set(hangs)
        self.fails = set()
        self.numa = numa or {}
        self.calls = []  # (name, request)
        self._changed = asyncio.Event()

    def set_health(self, device, health):
        self.health[device] = health
        self._changed.set()

    def requests(self, name):
        return [request for called, request in self.calls if called == name]

    def serving(self, socket):
        replies = {
            methods.GET_OPTIONS: self._options,
            methods.GET_PREFERRED: lambda _: {"container_responses": [{"deviceIDs": self.prefers}]},
            methods.ALLOCATE: self._allocate,
            methods.PRE_START: lambda _: {},
            plugin_registry.GET_INFO: self._info,
            plugin_registry.NOTIFY: lambda _: {},
        }
        handlers = {method: self._handler(method, reply) for method, reply in replies.items()}
        return serving(socket, {**handlers, methods.LIST_AND_WATCH: self._list_and_watch})

    @contextlib.asynccontextmanager
    async def registered(self, directory, name="widget.sock"):
        async with self.serving(directory / name):
            await register(directory, version="v1beta1", endpoint=name, resource_name=self.resource)
            yield self

    def _handler(self, method, reply):
        async def handle(request):
            await self._enter(method.name, request)
            return method.reply(**reply(request))

        return handle

    async def _enter(self, name, request):
        self.calls.append((name, request))
        if name in self.hangs:
            await asyncio.Event().wait()
        if name in self.fails:
            raise RpcError(Code.INTERNAL, "out of order")

    def _info(self, _):
        return {"type": "DevicePlugin", "name": self.resource, "supported_versions": ["v1beta1"]}

    def _options(self, _):
        return {"pre_start_required": self.pre_start, "get_preferred_allocation_available": bool(self.prefers)}

    def _allocate(self, request):
        ids = sorted(request.container_requests[0].devices_ids)
        nodes = [{"host_path": "/dev/null", "container_path": f"/dev/widget-{id}", "permissions": "rw"} for id in ids]
        response = {
            "envs": {"DEVICES": ",".join(ids)},
            "devices": nodes,
            "mounts": [{"host_path": "/usr/share", "container_path": "/widget-driver", "read_only": True}],
            "annotations": {"example.com/widgets": str(len(ids))},
            "cdi_devices": [{"name": f"example.com/cdi={id}"} for id in ids if id.startswith("cdi")],
        }
        return {"container_responses": [response]}

    async def _list_and_watch(self, request):
        await self._enter("ListAndWatch", request)
        while True:
            self._changed.clear()
            listing = dp.ListAndWatchResponse()
            for id, health in self.health.items():
                device = listing.devices.add(ID=id, health=health)
                if id in self.numa:
                    device.topology.nodes.add(ID=self.numa[id])
            yield listing
            await self._changed.wait()


async def register(directory, **request):
    with contextlib.closing(SocketChannel(str(directory / "kubelet.sock"))) as channel:
        await channel.call(methods.REGISTER, dp.RegisterRequest(**request))


@contextlib.contextmanager
def plugin_on_node(ids, *, resource=WIDGET, socket="widget.sock", hangs=""):
    """Run the plugin on the lab's node. It registers once, and the block begins when it has. ID@N is on NUMA node N."""
    argv = ["lab-node", "python3", __file__, resource, socket, ",".join(ids), hangs]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "registered\n"
        yield


async def _serve_until_stdin_ends(resource, socket, ids, hangs=""):
    devices = dict(each.partition("@")[::2] for each in ids.split(","))
    numa = {id: int(node) for id, node in devices.items() if node}
    plugin = StubPlugin(devices, resource=resource, hangs=hangs.split(","), pre_start=True, numa=numa)
    for tries_left in reversed(range(600)):  # An agent is healthy a moment before its socket is there.
        try:
            async with plugin.registered(NODE_DIRECTORY, socket):
                print("registered", flush=True)
                await asyncio.to_thread(sys.stdin.read)
                return
        except RpcError:
            if not tries_left:
                raise
            await asyncio.sleep(0.1)


if __name__ == "__main__":
    asyncio.run(_serve_until_stdin_ends(*sys.argv[1:]))
