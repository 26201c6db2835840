"""The allocator of device plugins' devices.

Admission cannot wait for a plugin, so `grant` only counts. The devices themselves are chosen in `prepare`,
before the sandbox, since network plugins look them up while they wire it. Under a topology policy it matters where
they lie, so `place` earmarks some until then.

If the checkpoint is lost, the pods' own records stand in. A running container that has none could hold any
device of the resources that it asks for, so none of those is given out until it ends.
"""

import asyncio
import contextlib
import functools
import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path

from podwright.aio import clock
from podwright.aio.loops import supervise
from podwright.model.api_types.pod_status import ResourceHealth, ResourceStatus
from podwright.model.errors import BlockedError
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj
from podwright.model.observed import Observed
from podwright.model.pod import Container, Pod
from podwright.model.protocols import Events, PodDirectory
from podwright.model.reasons import Reason
from podwright.model.state import Rejection, Wait
from podwright.resources import device_calls as calls
from podwright.resources.allocator import Allocator, peak, reusable_by, unexpected
from podwright.resources.checkpoints import (
    NO_NUMA_NODE,
    CheckpointFile,
    DeviceState,
    Grant,
    decode_devices,
    encode_devices,
)
from podwright.resources.device_plugins import DevicePlugins, Offer, Patience
from podwright.resources.device_records import DeviceRecords, Record, in_both, live_containers, with_unknown_devices
from podwright.resources.numa_hints import Affinity, NumaHint, Supply, mask_of
from podwright.wire import cri_pb2 as pb
from podwright.wire import podresources_pb2 as pr

CHECKPOINT_NAME = "kubelet_internal_checkpoint"


class Devices(Allocator):
    def __init__(
        self,
        directory: Path,
        facts: NodeFacts,
        events: Events,
        patience: Patience,
        records: DeviceRecords,
        numa_nodes: Set[int],
    ) -> None:
        self.plugins = DevicePlugins(directory, events, self._publish, patience)
        self._known_nodes = numa_nodes  # A plugin may name others.
        self._directory: PodDirectory | None = None
        self._offers = self.plugins.offers
        self._facts = facts
        self._checkpoint = CheckpointFile(directory / CHECKPOINT_NAME, self._checkpoint_content, events)
        self._checkpoint_lost = False  # It was damaged or absent at the start.
        self._records = records
        # All by pod UID.
        self._admitted: dict[str, Pod] = {}
        self._affinity: dict[str, dict[str, Affinity]] = {}  # Then by container.
        self._earmarks: dict[str, dict[tuple[str, str], frozenset[str]]] = {}  # Then by container and resource.
        self._grants: dict[str, dict[tuple[str, str], Grant]] = {}  # Then by container and resource.
        self._found_running: set[str] = set()
        self._unknown: dict[str, frozenset[str]] = {}  # Live containers whose devices are on no record.

    async def load(self) -> None:
        state = await self._checkpoint.load(decode_devices)
        self._checkpoint_lost = state is None
        if state:
            self._take_up(state.grants)
            self.plugins.expect(state.healthy)

    async def restore(self, found: Mapping[str, Observed]) -> None:
        for uid in self._grants.keys() - found.keys():
            self.release(uid)
        self._found_running = {uid for uid, seen in found.items() if any(each.may_run for each in seen.attempts)}
        records = await self._records.read(found)
        for uid, seen in found.items():
            record = records.get(uid)
            if names := with_unknown_devices(seen, record, checkpoint_lost=self._checkpoint_lost):
                self._unknown[uid] = names
            if record is None or uid in self._grants:
                continue
            # A ready sandbox counts as a user, since a network plugin may have moved the device into it.
            if live_containers(seen) or any(each.ready for each in seen.sandboxes):
                self._take_up(record.grants)
            elif self._checkpoint_lost:  # As after a reboot: the pod gets any device, but must wait for the plugin.
                self.plugins.expect({grant.resource for grant in record.grants})

    async def run(self, pods: PodDirectory) -> None:
        self._directory = pods
        async with asyncio.TaskGroup() as group:
            group.create_task(supervise("serving device plugins", self.plugins.run))
            group.create_task(supervise("saving the device checkpoint", self._checkpoint.keep_current))

    def awaited(self, pod: Pod) -> Wait | None:
        for resource in self._offers:
            if self._waits_for_plugin(pod, resource):
                message = f"the device plugin for {resource} has not registered yet"
                return Wait(
                    "wait for a device plugin",
                    Reason.DEVICE_PLUGIN_NOT_READY,
                    message,
                    clock.now(),
                    "Start the plugin.",
                )
        return None

    def numa_hints(self, pod: Pod, container: Container | None) -> list[NumaHint]:
        asking = [container] if container else pod.init_containers + pod.containers
        resources = sorted({name for each in asking for name in self._resources_of(pod, each)})
        return [hint for name in resources if (hint := self._hint(pod, container, name))]

    def place(self, pod: Pod, container: Container, affinity: Affinity | None, *, adopted: bool) -> Rejection | None:
        if affinity is None:
            return None
        self._affinity.setdefault(pod.uid, {})[container.name] = affinity
        for resource in self._resources_of(pod, container):
            offer, held = self._offers[resource], self._held_or_earmarked(pod.uid, resource)
            if container.name not in held and self._hint(pod, container, resource):
                free = sorted(self._unclaimed(pod, container, resource))
                near = [id for id in free if any(map(affinity.has, _numa_nodes(offer, id)))]
                ids = list(dict.fromkeys([*sorted(reusable_by(container, pod, held)), *near, *free]))
                earmarks = self._earmarks.setdefault(pod.uid, {})
                earmarks[container.name, resource] = frozenset(ids[: container.limits[resource]])
        return None

    def grant(self, pod: Pod, *, adopted: bool) -> Rejection | None:
        for resource, offer in self._offers.items():
            wanted = self._still_needed(pod, resource)
            if adopted or not wanted:
                continue
            if offer.plugin is None:
                return unexpected(f"cannot allocate unregistered device {resource}")
            promised = sum(
                self._still_needed(other, resource) for other in self._admitted.values() if other.uid != pod.uid
            )
            available = max(len(self._free(resource)) - promised, 0)
            if wanted > available:
                return unexpected(_shortage(resource, wanted, available))
        self._admitted[pod.uid] = pod
        if pod.uid in self._unknown:  # Its spec tells which containers could have devices at all.
            asking = frozenset(each.name for each in pod.all_containers if _may_get_devices(each))
            self._unknown[pod.uid] = in_both(self._unknown[pod.uid], asking)
        return None

    async def prepare(self, pod: Pod) -> None:
        if not (self._records.has(pod.uid) or any(map(_may_get_devices, pod.all_containers))):
            return
        if pod.uid in self._found_running:  # It has its devices. `configure` serves a container that restarts.
            with contextlib.suppress(BlockedError):
                await self._save_record(pod.uid)
            return
        for container in pod.all_containers:
            if container.name not in self._unknown.get(pod.uid, ()):  # Else it was created already, with its devices.
                await self._assign_all(pod, container)
        await self._save_record(pod.uid)  # Even with no grant: that it has no device is worth knowing too.
        if pod.uid in self._grants:
            await self._checkpoint.save_or_block()

    async def configure(self, pod: Pod, container: Container, config: pb.ContainerConfig) -> None:
        if not _may_get_devices(container):
            return
        if pod.uid in self._unknown:
            self._unknown[pod.uid] -= {container.name}  # Its last attempt has ended.
        grants = await self._assign_all(pod, container)
        await self._save_record(pod.uid)
        if grants:
            await self._checkpoint.save_or_block()
        for grant in grants:
            await calls.pre_start(self._offers[grant.resource].last, grant.ids)
            calls.add_response(grant.response, config)

    def health(self, pod: Pod, container: Container) -> list[ResourceStatus]:
        """As upstream, a device that no plugin has listed counts as healthy, and one whose plugin has gone does not."""
        statuses: list[ResourceStatus] = []
        for grant in self._grants_of(pod.uid):
            if grant.container == container.name:
                offer = self._offers[grant.resource]
                sick = offer.devices.keys() - offer.healthy
                resources: list[ResourceHealth] = [
                    {"resourceID": id, "health": "Unhealthy" if id in sick else "Healthy"} for id in sorted(grant.ids)
                ]
                statuses.append({"name": grant.resource, "resources": resources})
        return statuses

    def release(self, uid: str) -> None:
        for by_uid in (self._admitted, self._affinity, self._earmarks, self._unknown):
            by_uid.pop(uid, None)
        self._found_running.discard(uid)
        self._records.forget(uid)
        if self._grants.pop(uid, None):
            self._checkpoint.changed()

    def holders(self) -> set[str]:
        return set(self._grants)

    def describe(self, uid: str, container: pr.ContainerResources) -> None:
        for grant in self._grants_of(uid):
            if grant.container == container.name:
                for node, ids in grant.by_numa_node.items():
                    container.devices.extend(_described(grant.resource, id, node) for id in ids)

    def describe_allocatable(self, reply: pr.AllocatableResourcesResponse) -> None:
        for resource, offer in sorted(self._offers.items()):
            for id in sorted(offer.healthy):
                reply.devices.extend(_described(resource, id, node) for node in _numa_nodes(offer, id))

    # Who holds what.

    def _take_up(self, grants: Sequence[Grant]) -> None:
        for grant in grants:
            self._grants.setdefault(grant.uid, {})[grant.container, grant.resource] = grant
        self.plugins.expect({grant.resource for grant in grants})

    def _grants_of(self, uid: str) -> Iterable[Grant]:
        return self._grants.get(uid, {}).values()

    def _all_grants(self) -> Iterator[Grant]:
        return (grant for grants in self._grants.values() for grant in grants.values())

    def _held(self, uid: str, resource: str) -> dict[str, frozenset[str]]:
        """Device IDs by container name."""
        return {grant.container: grant.ids for grant in self._grants_of(uid) if grant.resource == resource}

    def _still_needed(self, pod: Pod, resource: str) -> int:
        has = frozenset().union(*self._held(pod.uid, resource).values())
        return 0 if resource in pod.claimed_resources else max(pod.limits.get(resource, 0) - len(has), 0)

    def _free(self, resource: str) -> frozenset[str]:
        taken = (grant.ids for grant in self._all_grants() if grant.resource == resource)
        return self._offers[resource].healthy.difference(*taken)

    def _held_or_earmarked(self, uid: str, resource: str) -> dict[str, frozenset[str]]:
        earmarks = self._earmarks.get(uid, {})
        return {name: ids for (name, each), ids in earmarks.items() if each == resource} | self._held(uid, resource)

    def _unclaimed(self, pod: Pod, container: Container | None, resource: str) -> frozenset[str]:
        """The free devices that are earmarked for no other container."""
        earmarked = {
            id for own in self._earmarks.values() for (_, each), ids in own.items() if each == resource for id in ids
        }
        if container:
            earmarked -= self._earmarks.get(pod.uid, {}).get((container.name, resource), frozenset())
        return self._free(resource) - earmarked

    def _hint(self, pod: Pod, container: Container | None, resource: str) -> NumaHint | None:
        """None if the plugin does not say where its devices are."""
        offer, held = self._offers[resource], self._held_or_earmarked(pod.uid, resource)

        def by_nodes(ids: Iterable[str]) -> Counter[int]:
            masks = (mask_of(self._known_nodes & set(_numa_nodes(offer, id))) for id in ids if id in offer.devices)
            return Counter(filter(None, masks))

        if not (total := by_nodes(offer.devices)):
            return None
        if container:
            wanted, own = container.limits[resource], held.get(container.name) or reusable_by(container, pod, held)
        else:
            wanted, own = peak(pod, lambda each: each.limits.get(resource, 0)), frozenset().union(*held.values())
        free = by_nodes(self._unclaimed(pod, container, resource) - own)
        return NumaHint([Supply(resource, wanted, free, total, by_nodes(own))], functools.reduce(operator.or_, total))

    def _resources_of(self, pod: Pod, container: Container) -> list[str]:
        """An extended resource that no plugin ever offered, or that a claim provides, has no devices here."""
        offered = (name for name, amount in sorted(container.limits.items()) if amount and name in self._offers)
        return [name for name in offered if name not in pod.claimed_resources]

    def _waits_for_plugin(self, pod: Pod, resource: str) -> bool:
        offer = self._offers[resource]
        asks = pod.limits.get(resource) and resource not in pod.claimed_resources
        if offer.plugin is not None or not asks or pod.uid in self._found_running:
            return False
        if pod.uid not in self._admitted and pod.uid not in self._grants:
            return not offer.expired  # A new pod is rejected once the resource has been taken off the node.
        never_registered = offer.last is None  # Since the agent started.
        return never_registered or self._still_needed(pod, resource) > 0

    # Choosing devices.

    async def _assign_all(self, pod: Pod, container: Container) -> list[Grant]:
        return [await self._assign(pod, container, resource) for resource in self._resources_of(pod, container)]

    async def _assign(self, pod: Pod, container: Container, resource: str) -> Grant:
        """A container keeps its devices across restarts, unless their plugin no longer lists them."""
        offer = self._offers[resource]
        grant = self._grants.get(pod.uid, {}).get((container.name, resource))
        if grant is not None and grant.ids <= offer.devices.keys():
            return grant
        async with offer.lock:
            grant = await self._allocate(pod, container, resource)
            if pod.uid in self._admitted:  # Else it was released while its plugin answered.
                self._grants.setdefault(pod.uid, {})[container.name, resource] = grant
                self._earmarks.get(pod.uid, {}).pop((container.name, resource), None)
                self._checkpoint.changed()
        return grant

    async def _allocate(self, pod: Pod, container: Container, resource: str) -> Grant:
        """The pod's own devices go first, then those on the container's NUMA nodes, then the plugin's choice."""
        offer, count = self._offers[resource], container.limits[resource]
        if (plugin := offer.plugin) is None:
            raise BlockedError(
                Reason.FAILED_DEVICE_ALLOCATION, f"no device plugin for {resource} is registered", "Start its plugin."
            )
        nodes_of = {id: _numa_nodes(offer, id) for id in offer.healthy}  # The list may change while the plugin answers.
        held, free = self._held(pod.uid, resource), self._unclaimed(pod, container, resource)
        own = reusable_by(container, pod, held) | held.get(container.name, frozenset())
        ids = sorted(own & offer.healthy)[:count]
        if len(ids) < count:
            self._require_known_holders(resource)
        if (available := len(ids) + len(free)) < count:
            raise BlockedError(
                Reason.FAILED_DEVICE_ALLOCATION, _shortage(resource, count, available), "Check the devices' health."
            )
        affinity = self._affinity.get(pod.uid, {}).get(container.name)
        aligned = frozenset(id for id in free if affinity and any(map(affinity.has, nodes_of[id])))
        if len(ids) + len(aligned) >= count:
            free = aligned
        else:
            ids += sorted(aligned)
        ids += await calls.preferred(plugin, free, ids, count)
        ids = list(dict.fromkeys([*ids, *sorted(free)]))[:count]
        by_numa_node: dict[int, list[str]] = {}
        for id in ids:
            for node in nodes_of[id]:
                by_numa_node.setdefault(node, []).append(id)
        return Grant(pod.uid, container.name, resource, by_numa_node, await calls.allocate(plugin, ids))

    def _require_known_holders(self, resource: str) -> None:
        for uid, names in self._unknown.items():
            pod = self._admitted.get(uid)
            if pod is None:
                who, remedy = f"the pod with UID {uid}", "Wait until the API server or a manifest names that pod."
            elif any(each.name in names and each.limits.get(resource) for each in pod.all_containers):
                who, remedy = f"pod {pod.namespace}/{pod.name}", "Delete that pod, or wait for it to end."
            else:
                continue
            cause = f"the device checkpoint was lost, and {who} may be using any of them"
            raise BlockedError(
                Reason.FAILED_DEVICE_ALLOCATION, f"the devices of {resource} are held back: {cause}", remedy
            )

    # What the Node and the disk are told.

    def _publish(self, resource: str) -> None:
        offer = self._offers[resource]
        if offer.expired:
            self._facts.device_capacity.pop(resource, None)
            self._facts.device_allocatable.pop(resource, None)
        else:
            self._facts.device_capacity[resource] = len(offer.devices)
            self._facts.device_allocatable[resource] = len(offer.healthy)
        self._checkpoint.changed()
        self._facts.changed()
        for uid in {grant.uid for grant in self._all_grants() if grant.resource == resource}:
            if self._directory:
                self._directory.wake(uid)  # For the health in its status.

    async def _save_record(self, uid: str) -> None:
        await self._records.save(uid, Record(list(self._grants_of(uid)), self._unknown.get(uid, frozenset())))

    async def _checkpoint_content(self) -> Obj:
        """The next agent takes a sound checkpoint for complete, so the pods that it lacks are put on record first."""
        for uid in list(self._unknown):
            if self._unknown.get(uid):
                await self._save_record(uid)
        healthy = {resource: sorted(offer.healthy) for resource, offer in self._offers.items() if not offer.expired}
        return encode_devices(DeviceState(list(self._all_grants()), healthy))


def _may_get_devices(container: Container) -> bool:
    return any(amount and "/" in name for name, amount in container.limits.items())


def _numa_nodes(offer: Offer, id: str) -> list[int]:
    return [node.ID for node in offer.devices[id].topology.nodes] or [NO_NUMA_NODE]


def _described(resource: str, id: str, node: int) -> pr.ContainerDevices:
    """Upstream gives one entry for each device on each of its NUMA nodes."""
    topology = None if node == NO_NUMA_NODE else pr.TopologyInfo(nodes=[pr.NUMANode(ID=node)])
    return pr.ContainerDevices(resource_name=resource, device_ids=[id], topology=topology)


def _shortage(resource: str, wanted: int, available: int) -> str:
    return f"requested number of devices unavailable for {resource}. Requested: {wanted}, Available: {available}"
