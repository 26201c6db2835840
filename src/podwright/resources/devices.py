"""Which container holds which device.

Admission cannot wait for a plugin, so it only counts. The devices themselves are chosen at set-up,
before the sandbox, since network plugins look them up while they wire it.

If the checkpoint is lost, the pods' own records stand in. A running container that has none could hold any
device of the resources that it asks for, so none of those is given out until it ends.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from podwright.model.errors import BlockedError
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj
from podwright.model.observed import Observed, State
from podwright.model.pod import Container, Pod
from podwright.model.protocols import Events
from podwright.model.state import Rejection
from podwright.resources import methods
from podwright.resources.checkpoints import (
    NO_NUMA_NODE,
    CheckpointFile,
    DeviceState,
    Grant,
    decode_devices,
    encode_devices,
)
from podwright.resources.device_plugins import DevicePlugins, Offer, Patience, Plugin
from podwright.resources.device_records import DeviceRecords, Holding
from podwright.resources.handing_out import reusable_by, unexpected
from podwright.rpc.calls import Method, Reply, Request, RpcError
from podwright.wire import cri_pb2 as pb
from podwright.wire import deviceplugin_pb2 as dp

CHECKPOINT_NAME = "kubelet_internal_checkpoint"
_FAILED = "FailedDeviceAllocation"
_ANY = frozenset("*")  # In place of the containers' names, for a pod that the runtime could not describe.


class Devices:
    def __init__(
        self, directory: Path, facts: NodeFacts, events: Events, patience: Patience, records: DeviceRecords
    ) -> None:
        self.plugins = DevicePlugins(directory, events, self._publish, patience)
        self.checkpoint = CheckpointFile(directory / CHECKPOINT_NAME, self._encoded, events)
        self._offers = self.plugins.offers
        self._facts = facts
        self._admitted: dict[str, Pod] = {}
        self._grants: dict[str, dict[tuple[str, str], Grant]] = {}  # By UID, then by container and resource.
        self._found_running: set[str] = set()
        self._records = records
        self._lost = False  # The checkpoint was damaged or absent.
        self._unknown: dict[str, frozenset[str]] = {}  # By UID: live containers whose devices are on no record.

    async def load(self) -> None:
        """Before the node first reports itself, and before any plugin registers."""
        state = await self.checkpoint.load(decode_devices)
        self._lost = state is None
        if state:
            self._restore(state.grants)
            self.plugins.expect(state.healthy)

    async def recover(self, found: Mapping[str, Observed]) -> None:
        for uid in self._grants.keys() - found.keys():
            self.release(uid)
        self._found_running = {uid for uid, seen in found.items() if any(each.may_run for each in seen.attempts)}
        records = await self._records.read(found)
        for uid, seen in found.items():
            record, live = records.get(uid), _live_containers(seen)
            if record and uid not in self._grants:
                if live or any(each.ready for each in seen.sandboxes):  # A network plugin may have used the device.
                    self._restore(record.grants)
                elif self._lost:  # As after a reboot: it gets any device, but must wait for the plugin.
                    self.plugins.expect({grant.resource for grant in record.grants})
            doubted = record.unknown if record else _ANY if self._lost else frozenset()
            if unknown := live if doubted == _ANY else doubted if live == _ANY else doubted & live:
                self._unknown[uid] = unknown
        if self.checkpoint.was_damaged:  # The next start will find a sound checkpoint, and must still doubt these.
            for uid in self._unknown:
                with contextlib.suppress(BlockedError):
                    await self._record(uid)

    def _restore(self, grants: Sequence[Grant]) -> None:
        for grant in grants:
            self._grants.setdefault(grant.uid, {})[grant.container, grant.resource] = grant
        self.plugins.expect({grant.resource for grant in grants})

    def holders(self) -> set[str]:
        return set(self._grants)

    def grants_of(self, uid: str, container: str) -> list[Grant]:
        return [grant for grant in self._grants.get(uid, {}).values() if grant.container == container]

    def awaited(self, pod: Pod) -> str | None:
        """A pod that holds devices waits without end, but only for a plugin's first word since a restart.

        A newcomer waits for any absent plugin, until its resource is taken off the node.
        """
        if pod.uid in self._found_running:
            return None
        for resource, offer in self._offers.items():
            if pod.limits.get(resource) and offer.plugin is None:
                newcomer = pod.uid not in self._admitted and pod.uid not in self._grants
                if (not offer.expired) if newcomer else (offer.last is None or self._owed(pod, resource)):
                    return resource
        return None

    def reserve(self, pod: Pod, *, adopted: bool) -> Rejection | None:
        for resource, offer in self._offers.items():
            wanted = self._owed(pod, resource)
            if adopted or not wanted:
                continue
            if offer.plugin is None:
                return unexpected(f"cannot allocate unregistered device {resource}")
            promised = sum(self._owed(other, resource) for other in self._admitted.values() if other.uid != pod.uid)
            available = max(len(self._free(resource)) - promised, 0)
            if wanted > available:
                return unexpected(_shortage(resource, wanted, available))
        self._admitted[pod.uid] = pod
        if doubted := self._unknown.get(pod.uid):
            asking = frozenset(each.name for each in pod.all_containers if _may_get_devices(each))
            self._unknown[pod.uid] = asking if doubted == _ANY else asking & doubted
        return None

    def release(self, uid: str) -> None:
        self._admitted.pop(uid, None)
        self._found_running.discard(uid)
        self._unknown.pop(uid, None)
        self._records.forget(uid)
        if self._grants.pop(uid, None):
            self.checkpoint.changed()

    async def set_up(self, pod: Pod) -> None:
        if not (self._records.has(pod.uid) or any(map(_may_get_devices, pod.all_containers))):
            return
        if pod.uid in self._found_running:  # It has what it needs. A container that restarts is seen to then.
            with contextlib.suppress(BlockedError):
                await self._record(pod.uid)
            return
        for container in pod.all_containers:
            for resource in self._resources_of(container):
                if container.name not in self._unknown.get(pod.uid, ()):  # Else it is created, with its devices.
                    await self._grant(pod, container, resource)
        await self._record(pod.uid)  # Even with no grant: that it has no device is worth knowing too.
        if pod.uid in self._grants:
            await self.checkpoint.save_or_block()

    async def fill(self, pod: Pod, container: Container, config: pb.ContainerConfig) -> None:
        if not _may_get_devices(container):
            return
        if pod.uid in self._unknown:
            self._unknown[pod.uid] -= {container.name}  # Its last attempt has ended.
        grants = [await self._grant(pod, container, resource) for resource in self._resources_of(container)]
        await self._record(pod.uid)
        if not grants:
            return
        await self.checkpoint.save_or_block()
        for grant in grants:
            plugin = self._offers[grant.resource].last
            if plugin is not None and plugin.options.pre_start_required:
                await _ask(plugin, methods.PRE_START, dp.PreStartContainerRequest(devices_ids=sorted(grant.ids)))
            _add_response(grant.response, config)

    async def _record(self, uid: str) -> None:
        holding = Holding(list(self._grants.get(uid, {}).values()), self._unknown.get(uid, frozenset()))
        await self._records.save(uid, holding)

    def _check_holders_known(self, resource: str) -> None:
        for uid, names in self._unknown.items():
            pod = self._admitted.get(uid)
            if pod is None:
                who, remedy = f"the pod with UID {uid}", "Wait until the API server or a manifest names that pod."
            elif any(each.name in names and each.limits.get(resource) for each in pod.all_containers):
                who, remedy = f"pod {pod.namespace}/{pod.name}", "Delete that pod, or wait for it to end."
            else:
                continue
            cause = f"the device checkpoint was lost, and {who} may be using any of them"
            raise BlockedError(_FAILED, f"the devices of {resource} are held back: {cause}", remedy)

    def _resources_of(self, container: Container) -> list[str]:
        """An extended resource that no plugin ever offered is only a number, and not ours to hand out."""
        return [name for name, amount in sorted(container.limits.items()) if amount and name in self._offers]

    def _granted(self, uid: str, resource: str) -> dict[str, frozenset[str]]:
        grants = self._grants.get(uid, {}).values()
        return {grant.container: grant.ids for grant in grants if grant.resource == resource}

    def _owed(self, pod: Pod, resource: str) -> int:
        has = frozenset().union(*self._granted(pod.uid, resource).values())
        return max(pod.limits.get(resource, 0) - len(has), 0)

    def _free(self, resource: str) -> frozenset[str]:
        taken = (grant.ids for grant in self._all_grants() if grant.resource == resource)
        return self._offers[resource].healthy.difference(*taken)

    def _all_grants(self) -> Iterator[Grant]:
        return (grant for grants in self._grants.values() for grant in grants.values())

    async def _grant(self, pod: Pod, container: Container, resource: str) -> Grant:
        """A container keeps its devices across restarts, unless their plugin no longer lists them."""
        offer = self._offers[resource]
        grant = self._grants.get(pod.uid, {}).get((container.name, resource))
        if grant is not None and grant.ids <= offer.devices.keys():
            return grant
        async with offer.lock:
            grant = await self._allocate(pod, container, resource, offer)
            if pod.uid in self._admitted:  # Else it was released while its plugin answered.
                self._grants.setdefault(pod.uid, {})[container.name, resource] = grant
                self.checkpoint.changed()
        return grant

    async def _allocate(self, pod: Pod, container: Container, resource: str, offer: Offer) -> Grant:
        plugin, listed = offer.plugin, offer.devices
        if plugin is None:
            raise BlockedError(_FAILED, f"no device plugin for {resource} is registered", "Start its plugin.")
        count = container.limits[resource]
        held = self._granted(pod.uid, resource)
        own = reusable_by(container, pod, held) | held.get(container.name, frozenset())
        ids = sorted(own & offer.healthy)[:count]
        free = self._free(resource)
        if len(ids) < count:
            self._check_holders_known(resource)
        if len(ids) + len(free) < count:
            raise BlockedError(_FAILED, _shortage(resource, count, len(ids) + len(free)), "Check the devices' health.")
        if len(ids) < count and plugin.options.get_preferred_allocation_available:
            ids += [device for device in await _preferred(plugin, free, ids, count) if device in free]
        ids = list(dict.fromkeys([*ids, *sorted(free)]))[:count]
        request = dp.AllocateRequest(container_requests=[dp.ContainerAllocateRequest(devices_ids=ids)])
        responses = (await _ask(plugin, methods.ALLOCATE, request)).container_responses
        if not responses:
            raise BlockedError(_FAILED, f"the device plugin for {resource} gave an empty answer to Allocate")
        by_numa_node: dict[int, list[str]] = {}
        for device in ids:
            for node in [node.ID for node in listed[device].topology.nodes] or [NO_NUMA_NODE]:
                by_numa_node.setdefault(node, []).append(device)
        return Grant(pod.uid, container.name, resource, by_numa_node, responses[0])

    def _publish(self, resource: str) -> None:
        offer = self._offers[resource]
        if offer.expired:
            self._facts.capacity.pop(resource, None)
            self._facts.allocatable.pop(resource, None)
        else:
            self._facts.capacity[resource] = len(offer.devices)
            self._facts.allocatable[resource] = len(offer.healthy)
        self.checkpoint.changed()
        self._facts.changed()

    def _encoded(self) -> Obj:
        healthy = {resource: sorted(offer.healthy) for resource, offer in self._offers.items() if not offer.expired}
        return encode_devices(DeviceState(list(self._all_grants()), healthy))


def _may_get_devices(container: Container) -> bool:
    return any(amount and "/" in name for name, amount in container.limits.items())


def _live_containers(seen: Observed) -> frozenset[str]:
    """A pod with nothing at all was listed, but could not be read."""
    live = frozenset(each.name for each in seen.attempts if each.state is not State.EXITED)
    return live if seen.sandboxes or seen.attempts else _ANY


def _shortage(resource: str, wanted: int, available: int) -> str:
    return f"requested number of devices unavailable for {resource}. Requested: {wanted}, Available: {available}"


async def _preferred(plugin: Plugin, free: frozenset[str], required: list[str], count: int) -> list[str]:
    request = dp.PreferredAllocationRequest()
    request.container_requests.add(
        available_deviceIDs=sorted(free.union(required)), must_include_deviceIDs=required, allocation_size=count
    )
    responses = (await _ask(plugin, methods.GET_PREFERRED, request)).container_responses
    return list(responses[0].deviceIDs) if responses else []


async def _ask(plugin: Plugin, method: Method[Request, Reply], request: Request) -> Reply:
    try:
        return await plugin.channel.call(method, request)
    except RpcError as error:
        message = f"the device plugin for {plugin.resource} failed in {method.name}: {error.message}"
        raise BlockedError(_FAILED, message, f"See the log of the plugin that serves {plugin.socket}.") from error


def _add_response(response: dp.ContainerAllocateResponse, config: pb.ContainerConfig) -> None:
    """Where a plugin and the pod set the same thing, the pod wins: of two entries, a runtime takes the later."""
    for name, value in sorted(response.envs.items(), reverse=True):
        config.envs.insert(0, pb.KeyValue(key=name, value=value.encode()))
    for mount in reversed(response.mounts):
        if all(other.container_path != mount.container_path for other in config.mounts):
            entry = pb.Mount(container_path=mount.container_path, host_path=mount.host_path, readonly=mount.read_only)
            config.mounts.insert(0, entry)
    for device in response.devices:
        if all(other.container_path != device.container_path for other in config.devices):
            config.devices.add(
                container_path=device.container_path, host_path=device.host_path, permissions=device.permissions
            )
    for name, value in response.annotations.items():
        if name not in config.annotations:
            config.annotations[name] = value
    for cdi in response.cdi_devices:
        if all(other.name != cdi.name for other in config.CDI_devices):
            config.CDI_devices.add(name=cdi.name)
