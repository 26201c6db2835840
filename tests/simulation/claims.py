"""ResourceClaims: the scheduler that allocates them, and the driver that prepares them."""

import asyncio
import random

from simulation.host import LIFE

from podwright.model.objects import dig
from podwright.model.pod import TERMINAL_PHASES
from podwright.resources.dra import endpoint
from podwright.rpc.calls import Code, RpcError, rpc_error
from podwright.rpc.direct import DirectChannel
from podwright.wire import dra_pb2 as pb
from support.dra_driver import allocated_claim

SERVICE = "v1.DRAPlugin"
_NAMES, _DEVICES = ("c0", "c1"), ("g0", "g1", "g2")


def claimed_by(container):
    """By device, the UID of the claim through which the container has it."""
    return dict(each.name.partition("=")[2].split("@") for each in container.config.CDI_devices)


def _device_of(claim):
    return claim["status"]["allocation"]["devices"]["results"][0]["device"]


class Claims:
    def __init__(self, world, seed):
        self._world, self._rng = world, random.Random(f"claims {seed}")
        self._odds = self._rng.choice((0, 0, 0.3, 0.8))
        self.prepared = {}  # By a claim's UID, its device. A reboot clears it.
        self.users = {}  # By a claim's UID, those of all the pods that it was ever reserved for.
        self.driver_up = True

    def schedule(self, uid, spec):
        """Perhaps give the new pod a claim. One that no pod has any more is allocated anew, or made anew."""
        rng, api = self._rng, self._world.api
        if rng.random() >= self._odds:
            return
        living = {each["metadata"]["uid"] for each in api.pods() if dig(each, "status", "phase") not in TERMINAL_PHASES}
        name, reserved = rng.choice(_NAMES), {}
        for each in filter(None, (api.get("resourceclaims", each) for each in _NAMES)):
            each["status"]["reservedFor"] = [user for user in each["status"]["reservedFor"] if user["uid"] in living]
            if each["status"]["reservedFor"]:
                reserved[each["metadata"]["name"]] = each
            else:
                each["status"].pop("allocation", None)
            api.put("resourceclaims", each)
        if claim := reserved.get(name):
            claim["status"]["reservedFor"].append({"uid": uid})
        else:
            device = rng.choice([each for each in _DEVICES if each not in map(_device_of, reserved.values())])
            earlier = api.get("resourceclaims", name)
            claim_uid = earlier["metadata"]["uid"] if earlier and rng.random() < 0.5 else f"{name}-of-{uid}"
            claim = allocated_claim(name, {"r": device}, uid, uid=claim_uid)
        api.put("resourceclaims", claim)
        self.users.setdefault(claim["metadata"]["uid"], set()).add(uid)
        spec["resourceClaims"] = [{"name": "mine", "resourceClaimName": name}]
        spec["containers"][0].setdefault("resources", {})["claims"] = [{"name": "mine"}]

    def prepare(self, asked):
        claim = self._world.api.get("resourceclaims", asked.name)
        if claim["metadata"]["uid"] != asked.uid or "allocation" not in claim["status"]:
            return {"error": "the claim is not allocated"}
        device = self.prepared.setdefault(asked.uid, _device_of(claim))
        self._world.note(f"{device} is prepared for {asked.uid}", counted="claims prepared")
        self._world.invariants.claim_prepared(asked.uid)
        return {
            "devices": [{"pool_name": "node", "device_name": device, "cdi_device_ids": [f"a/b={device}@{asked.uid}"]}]
        }

    def unprepare(self, asked):
        self._world.note(f"{asked.uid} is unprepared", counted="claims unprepared")
        self.prepared.pop(asked.uid, None)
        self._world.invariants.claim_unprepared()
        return {}


class DriverChannel(DirectChannel):
    def __init__(self, socket, *, timeout_s):
        handlers = {
            endpoint.prepare_method(SERVICE): self._prepare,
            endpoint.unprepare_method(SERVICE): self._unprepare,
        }
        super().__init__(handlers, timeout_s=timeout_s)

    def close(self):
        pass

    async def presence(self):
        """It notices no absence, so each call must."""
        yield
        await asyncio.Future()

    async def _prepare(self, request):
        return pb.NodePrepareResourcesResponse(claims=await self._serve(Claims.prepare, request))

    async def _unprepare(self, request):
        return pb.NodeUnprepareResourcesResponse(claims=await self._serve(Claims.unprepare, request))

    async def _serve(self, work, request):
        life = LIFE.get()
        world = life.world
        life.effect(f"the call to {work.__name__} a claim")
        await asyncio.sleep(world.latency_s())
        life.check()
        if not world.claims.driver_up or world.unlucky():
            raise rpc_error(Code.UNAVAILABLE, "the driver is away")
        results = {each.uid: work(world.claims, each) for each in request.claims}
        life.effect("the driver's answer")
        await asyncio.sleep(60 if world.unlucky() else world.latency_s())
        life.check()
        if world.unlucky():
            raise RpcError(Code.UNKNOWN, "the answer is lost")
        return results
