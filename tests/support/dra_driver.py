"""A DRA driver with made-up devices, in the test's own loop or in a thread beside a lab's node.

A container learns each of its devices from a variable, DEVICE_<name>=<claim>, that the runtime takes from a CDI spec.
"""

import asyncio
import contextlib
import json
import threading
from pathlib import Path

from podwright.host import plugin_registry
from podwright.resources.dra import endpoint
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.server import serving
from podwright.wire import dra_pb2 as pb

DRIVER = "gadget.example.com"
CDI_KIND = "example.com/gadget"
NODE_REGISTRY = Path("/var/lib/kubelet/plugins_registry")
NODE_CDI_SPECS = Path("/var/run/cdi")


def allocated_claim(name, devices, *pods, driver=DRIVER, uid=None, owner=None, **result):
    """A ResourceClaim as the scheduler leaves it. `devices` has the name of a device for each request."""
    results = [
        {"request": request, "driver": driver, "pool": "node", "device": device, **result}
        for request, device in devices.items()
    ]
    metadata = {"name": name, "namespace": "default", "uid": uid or f"uid-{name}"}
    if owner:
        metadata["ownerReferences"] = [{"uid": owner, "controller": True}]
    status = {"allocation": {"devices": {"results": results}}, "reservedFor": [{"uid": each} for each in pods]}
    return {"metadata": metadata, "status": status}


class StubDriver:
    """`read_claim` takes a namespace and a name. A call whose name is in `hangs` waits until it is taken out."""

    def __init__(self, read_claim, *, name=DRIVER, service="v1.DRAPlugin", cdi_specs=None, reports_health=True):
        self.name, self.service = name, service
        self.calls = []  # ("prepare" or "unprepare", the claim's name)
        self.prepared = set()  # Names of claims.
        self.hangs = set()
        self.error = ""  # What it answers for every claim.
        self.health = {}  # By device: the fields of its report.
        self.registrations = []  # What the node said of each: "" or an error.
        self._read_claim, self._cdi_specs, self._reports_health = read_claim, cdi_specs, reports_health

    @property
    def handlers(self):
        handlers = {
            plugin_registry.GET_INFO: self._info,
            plugin_registry.NOTIFY: self._notified,
            endpoint.prepare_method(self.service): self._prepare,
            endpoint.unprepare_method(self.service): self._unprepare,
        }
        return handlers | ({endpoint.WATCH_HEALTH: self._watch} if self._reports_health else {})

    def serving(self, socket):
        return serving(socket, self.handlers)

    def on_node(self, socket="driver"):
        """Serve under the plugin registry of a confined host."""
        return self.in_thread(NODE_REGISTRY / f"{self.name}-{socket}.sock")

    @contextlib.contextmanager
    def in_thread(self, path):
        stop = threading.Event()

        async def serve():
            async with self.serving(path):
                await asyncio.to_thread(stop.wait)
            path.unlink(missing_ok=True)

        thread = threading.Thread(target=asyncio.run, args=[serve()])
        thread.start()
        try:
            yield self
        finally:
            self.hangs.clear()
            stop.set()
            thread.join()

    async def _info(self, _):
        return plugin_registry.GET_INFO.reply(type="DRAPlugin", name=self.name, supported_versions=[self.service])

    async def _notified(self, status):
        self.registrations.append(status.error)
        return plugin_registry.NOTIFY.reply()

    async def _enter(self, call, claim):
        self.calls.append((call, claim.name))
        while call in self.hangs:  # Another thread may change it.
            await asyncio.sleep(0.05)

    async def _prepare(self, request):
        reply = pb.NodePrepareResourcesResponse()
        for claim in request.claims:
            await self._enter("prepare", claim)
            reply.claims[claim.uid].error = self.error
            if self.error:
                continue
            if (found := self._read_claim(claim.namespace, claim.name)) is None:
                raise RpcError(Code.NOT_FOUND, "no such claim")
            results = found["status"]["allocation"]["devices"]["results"]
            specs = []
            for each in (each for each in results if each["driver"] == self.name):
                cdi_name = f"{claim.uid}-{each['device']}"
                specs.append({"name": cdi_name, "containerEdits": {"env": [f"DEVICE_{each['device']}={claim.name}"]}})
                reply.claims[claim.uid].devices.add(
                    request_names=[each["request"]],
                    pool_name=each["pool"],
                    device_name=each["device"],
                    cdi_device_ids=[f"{CDI_KIND}={cdi_name}"],
                )
            if self._cdi_specs:
                self._cdi_specs.mkdir(exist_ok=True)
                partial = self._cdi_specs / f"{claim.uid}.partial"
                partial.write_text(json.dumps({"cdiVersion": "0.5.0", "kind": CDI_KIND, "devices": specs}))
                partial.rename(partial.with_suffix(".json"))
            self.prepared.add(claim.name)
        return reply

    async def _unprepare(self, request):
        reply = pb.NodeUnprepareResourcesResponse()
        for claim in request.claims:
            await self._enter("unprepare", claim)
            reply.claims[claim.uid].error = self.error
            if not self.error:
                self.prepared.discard(claim.name)
                if self._cdi_specs:
                    (self._cdi_specs / f"{claim.uid}.json").unlink(missing_ok=True)
        return reply

    async def _watch(self, _):
        told = None
        while True:
            if told != self.health:
                told = dict(self.health)
                devices = [{"device": {"pool_name": "node", "device_name": name}, **told[name]} for name in told]
                yield pb.NodeWatchResourcesResponse(devices=devices)
            await asyncio.sleep(0.1)
