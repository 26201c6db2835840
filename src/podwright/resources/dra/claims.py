"""The allocator of ResourceClaims. The scheduler has chosen their devices, so the node only has them prepared.

A pod is put on disk as a claim's user before any driver is called, and is taken off only when the claim has other
users or has been unprepared. So no crash leaves a prepared claim that nobody will unprepare.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import cast

from podwright.aio import clock
from podwright.aio.loops import supervise
from podwright.aio.together import run_all
from podwright.kube.api import Api, path_of
from podwright.model.api_types.pod_status import ResourceHealth, ResourceStatus
from podwright.model.api_types.resource_claims import ResourceClaim
from podwright.model.errors import BlockedError, PodwrightError, UnavailableError
from podwright.model.objects import Obj
from podwright.model.observed import Observed
from podwright.model.pod import Container, Pod
from podwright.model.protocols import Events, PodDirectory
from podwright.model.reasons import Reason
from podwright.model.state import Rejection, Wait
from podwright.resources.allocator import Allocator
from podwright.resources.checkpoints import CheckpointFile
from podwright.resources.dra.checkpoint import Claim, Device, DeviceKey, decode_claims, encode_claims
from podwright.resources.dra.drivers import Drivers
from podwright.resources.dra.references import allocated_devices, claims_of, unprepared, uses_of
from podwright.wire import cri_pb2 as pb
from podwright.wire import podresources_pb2 as pr

_CHECK_DRIVER = "Check that the driver runs on this node, and read its log."


class Claims(Allocator):
    """It joins the allocators late, so `DormantClaims` calls `take_up` and `serve` in place of `restore` and `run`."""

    def __init__(self, path: Path, node: str, api: Api | None, events: Events, *, with_health: bool) -> None:
        self.drivers = Drivers(node, api, self._retry_blocked, self._health_changed if with_health else None)
        self._api = api
        self._checkpoint = CheckpointFile(path, self._checkpoint_content, events)
        self._claims: dict[tuple[str, str], Claim] = {}  # By namespace and name.
        self._directory: PodDirectory | None = None
        self._pods: dict[str, Pod] = {}  # By UID, those that have claims.
        self._blocked: dict[str, set[str]] = {}  # By pod UID, the drivers for whose sake its last try failed.
        self._calls: list[tuple[Claim, Wait]] = []  # Those under way.

    async def take_up(self, found: Mapping[str, Observed]) -> None:
        """A user that the runtime lacks keeps its claims: they may be prepared, and its owner will unprepare them."""
        running = {uid for uid, seen in found.items() if any(sandbox.ready for sandbox in seen.sandboxes)}
        for claim in await self._checkpoint.load(decode_claims) or ():
            claim.prepared = not claim.users.isdisjoint(running)  # No sandbox is made before that, or outlives a boot.
            if claim.users:
                self._claims[claim.namespace, claim.name] = claim
        if self._claims:
            self._changed()

    async def serve(self, pods: PodDirectory) -> None:
        self._directory = pods
        async with asyncio.TaskGroup() as group:
            group.create_task(self.drivers.run())
            group.create_task(supervise("saving the checkpoint of claims", self._checkpoint.keep_current))

    def grant(self, pod: Pod, *, adopted: bool) -> Rejection | None:
        if pod.has_claims:
            self._pods[pod.uid] = pod
        return None

    async def prepare(self, pod: Pod) -> None:
        if not pod.has_claims:
            return
        from podwright.resources.dra.metrics import timed

        self._pods[pod.uid] = pod
        with timed("PrepareResources"):
            wanted = [each for each in claims_of(pod).items() if not self._is_ready(pod, each[0])]
            checked = await run_all(self._read(pod, name, from_template) for name, from_template in wanted)
            await run_all(self._join(pod, *each) for each in checked)
            await self._checkpoint.save_or_block()
        self._blocked.pop(pod.uid, None)

    def in_progress(self, uid: str) -> list[Wait]:
        """With the calls made for other pods that share one of its claims, since it waits for those too."""
        named: set[tuple[str, str]] = set()
        if pod := self._pods.get(uid):
            named = {(pod.namespace, use.claim) for each in pod.all_containers for use in uses_of(pod, each)}
        return [wait for claim, wait in self._calls if uid in claim.users or (claim.namespace, claim.name) in named]

    async def configure(self, pod: Pod, container: Container, config: pb.ContainerConfig) -> None:
        for use in uses_of(pod, container):
            if not self._is_ready(pod, use.claim):
                raise unprepared(f"ResourceClaim {use.claim} is not prepared", _CHECK_DRIVER)
            for _, device in self._claims[pod.namespace, use.claim].devices_for(use.request):
                for name in device.cdi_ids:
                    if all(other.name != name for other in config.CDI_devices):
                        config.CDI_devices.add(name=name)

    def health(self, pod: Pod, container: Container) -> list[ResourceStatus]:
        statuses: list[ResourceStatus] = []
        for use in uses_of(pod, container) if pod.uid in self._pods else ():
            if not (use.label and self._is_ready(pod, use.claim)):
                continue
            by_id: dict[str, ResourceHealth] = {}
            for driver, device in self._claims[pod.namespace, use.claim].devices_for(use.request):
                id = device.cdi_ids[0] if device.cdi_ids else f"{driver}/{device.pool}/{device.name}"
                state, message = self.drivers.health(driver, device.pool, device.name) or ("Unknown", "")
                entry: ResourceHealth = {"resourceID": id, "health": state}
                by_id.setdefault(id, (entry | {"message": message}) if message else entry)
            if by_id:
                statuses.append({"name": use.label, "resources": list(by_id.values())})
        return statuses

    def must_unprepare(self, uid: str) -> bool:
        return any(uid in claim.users for claim in self._claims.values())

    async def unprepare(self, uid: str) -> None:
        from podwright.resources.dra.metrics import timed

        with timed("UnprepareResources"):
            await run_all([self._leave(uid, claim) for claim in self._claims.values() if uid in claim.users])

    def release(self, uid: str) -> None:
        """Its claims are not touched: only `unprepare` can give them up."""
        self._pods.pop(uid, None)
        self._blocked.pop(uid, None)

    def holders(self) -> set[str]:
        return {uid for claim in self._claims.values() for uid in claim.users}

    def describe(self, uid: str, container: pr.ContainerResources) -> None:
        pod = self._pods.get(uid)
        if pod is None or (spec := pod.container(container.name)) is None:
            return
        for name in dict.fromkeys(use.claim for use in uses_of(pod, spec) if self._is_ready(pod, use.claim)):
            entry = container.dynamic_resources.add(claim_name=name, claim_namespace=pod.namespace)
            for driver, device in self._claims[pod.namespace, name].devices_for():
                entry.claim_resources.add(
                    cdi_devices=[pr.CDIDevice(name=id) for id in device.cdi_ids],
                    driver_name=driver,
                    pool_name=device.pool,
                    device_name=device.name,
                    share_id=device.share_id,
                )

    # Preparing.

    def _is_ready(self, pod: Pod, name: str) -> bool:
        claim = self._claims.get((pod.namespace, name))
        return claim is not None and claim.prepared and pod.uid in claim.users

    async def _fetch(self, namespace: str, name: str) -> ResourceClaim:
        if self._api is None:
            raise UnavailableError("this node is in no cluster")
        return cast(ResourceClaim, await self._api.request("GET", path_of("ResourceClaim", namespace, name)))

    async def _read(self, pod: Pod, name: str, from_template: bool) -> tuple[Claim, set[DeviceKey]]:
        """The claim with the devices that the scheduler gave it, and those of them that it must have alone."""
        try:
            raw = await self._fetch(pod.namespace, name)
        except PodwrightError as error:
            raise unprepared(f"fetch ResourceClaim {name}: {error}", "Check the claim and the API server.") from error
        claim, exclusive = Claim(raw["metadata"]["uid"], pod.namespace, name, {}), set()
        for each in allocated_devices(pod, raw, from_template=from_template):
            claim.devices.setdefault(each["driver"], []).append(Device(each["pool"], each["device"]))
            if not (each.get("adminAccess") or each.get("shareID")):
                exclusive.add((each["driver"], each["pool"], each["device"]))
        return claim, exclusive

    async def _join(self, pod: Pod, fresh: Claim, exclusive: set[DeviceKey]) -> None:
        key = fresh.namespace, fresh.name
        while True:
            claim = self._claims.get(key, fresh)
            async with claim.lock:
                await self._require_no_predecessor(pod, fresh, exclusive)
                if (
                    self._claims.get(key, fresh) is not claim
                ):  # Its last user has left meanwhile, or its first has come.
                    continue
                try:
                    await self._prepare_for(pod, claim)
                except BlockedError:
                    raise
                except PodwrightError as error:
                    self._blocked.setdefault(pod.uid, set()).update(claim.devices)
                    raise unprepared(f"ResourceClaim {claim.name}: {error}", _CHECK_DRIVER) from error
                return

    async def _require_no_predecessor(self, pod: Pod, fresh: Claim, exclusive: set[DeviceKey]) -> None:
        """After a forced deletion, the scheduler gives away names and devices that a stopping pod still has."""
        for other in list(self._claims.values()):
            cause = f"a device is still prepared for ResourceClaim {other.namespace}/{other.name}"
            if (other.namespace, other.name) != (fresh.namespace, fresh.name):
                clashes = not other.device_keys.isdisjoint(exclusive)
            elif clashes := other.uid != fresh.uid:
                cause = f"old ResourceClaim with same name {other.name} and different UID {other.uid} still exists"
            else:
                clashes = other.device_keys != fresh.device_keys
            if clashes and not await self._is_still_reserved(other) and other.users:
                self._blocked.setdefault(pod.uid, set()).update(other.devices)
                raise unprepared(
                    f"ResourceClaim {fresh.name}: {cause}, which the pod with UID {min(other.users)} has not given up",
                    "Wait for that pod to stop, and check that the driver runs.",
                )

    async def _is_still_reserved(self, claim: Claim) -> bool:
        """For any of its users here. Then the scheduler means the overlap, as it does for admin access."""
        try:
            status = (await self._fetch(claim.namespace, claim.name)).get("status") or {}
        except PodwrightError:  # The node may not read a claim that none of its pods names.
            return False
        return any(consumer["uid"] in claim.users for consumer in status.get("reservedFor") or ())

    async def _prepare_for(self, pod: Pod, claim: Claim) -> None:
        # A pod whose driver was never there has nothing to unprepare, and so can be deleted without it.
        endpoints = {} if claim.prepared else {driver: self.drivers.serving(driver) for driver in claim.devices}
        self._claims[claim.namespace, claim.name] = claim
        claim.users.add(pod.uid)
        self._changed()
        await self._checkpoint.save_or_block()

        async def prepare(driver: str) -> None:
            claim.devices[driver] = await endpoints[driver].prepare(claim)

        await run_all(self._ask(claim, driver, "prepare", prepare) for driver in endpoints)
        claim.prepared = True
        self._changed()

    # Unpreparing.

    async def _leave(self, uid: str, claim: Claim) -> None:
        async def unprepare(driver: str) -> None:
            await self.drivers.serving(driver).unprepare(claim)

        async with claim.lock:
            if claim.users == {uid}:
                claim.prepared = False  # A call that fails may have taken effect.
                self._changed()
                try:
                    await run_all(self._ask(claim, driver, "unprepare", unprepare) for driver in claim.devices)
                except PodwrightError as error:
                    self._blocked.setdefault(uid, set()).update(claim.devices)
                    message = f"Failed to unprepare dynamic resources: ResourceClaim {claim.name}: {error}"
                    raise BlockedError(Reason.FAILED_UNPREPARE_DYNAMIC_RESOURCES, message, _CHECK_DRIVER) from error
                del self._claims[claim.namespace, claim.name]
                for driver in claim.devices:
                    self._retry_blocked(driver)
            claim.users.discard(uid)
            self._changed()

    # What both have in common.

    async def _ask(self, claim: Claim, driver: str, verb: str, call: Callable[[str], Awaitable[None]]) -> None:
        message = f"waiting for DRA driver {driver} to {verb} ResourceClaim {claim.name}"
        entry = claim, Wait(f"{verb} claim {claim.name}", Reason.IN_PROGRESS, message, clock.now(), _CHECK_DRIVER)
        self._calls.append(entry)
        try:
            await call(driver)
        finally:
            self._calls.remove(entry)

    def _retry_blocked(self, driver: str) -> None:
        for uid in [uid for uid, drivers in self._blocked.items() if driver in drivers]:
            del self._blocked[uid]
            if self._directory:
                self._directory.wake(uid, retry=True)

    def _health_changed(self, driver: str) -> None:
        for uid in {uid for claim in self._claims.values() if driver in claim.devices for uid in claim.users}:
            if self._directory:
                self._directory.wake(uid)

    def _changed(self) -> None:
        from podwright.resources.dra.metrics import count_in_use

        self._checkpoint.changed()
        count_in_use(self._claims.values())

    async def _checkpoint_content(self) -> Obj:
        return encode_claims(self._claims.values())
