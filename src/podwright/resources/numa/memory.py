"""The allocator of the Static memory policy: each container of a Guaranteed pod gets its memory on set NUMA nodes."""

import functools
import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from podwright.aio.loops import supervise
from podwright.config.settings import Settings
from podwright.host.cpusets import parse_cpus
from podwright.host.machine import Machine
from podwright.model.objects import Obj
from podwright.model.observed import Observed, State
from podwright.model.pod import Container, Kind, Pod, Qos
from podwright.model.protocols import Events, PodDirectory
from podwright.model.quantity import format_amount
from podwright.model.reasons import Reason
from podwright.model.state import Rejection
from podwright.policy.resize import resized
from podwright.resources.allocator import Allocator, peak, unexpected
from podwright.resources.checkpoints import CheckpointFile
from podwright.resources.numa import metrics
from podwright.resources.numa.memory_blocks import Block, BlocksByPod, Usage, banks_of
from podwright.resources.numa.memory_checkpoint import FILE_NAME, decode_memory, encode_memory
from podwright.resources.numa.merge import narrowest_set
from podwright.resources.numa_hints import Affinity, NumaHint, Supply, mask_of, nodes_of
from podwright.resources.sizing import pod_level
from podwright.wire import cri_pb2 as pb
from podwright.wire import podresources_pb2 as pr


class PinnedMemory(Allocator):
    """A later container takes over an init container's blocks on the same nodes. The rest go when it is created."""

    def __init__(self, settings: Settings, machine: Machine, root: Path, events: Events) -> None:
        """Raises ConfigError."""
        self._banks = banks_of(settings, machine)
        self._checkpoint = CheckpointFile(root / FILE_NAME, self._checkpoint_content, events)
        self._events = events
        self._held: BlocksByPod = {}

    async def restore(self, found: Mapping[str, Observed]) -> None:
        held = await self._checkpoint.load(functools.partial(decode_memory, self._banks))
        if held is None:
            held = {uid: self._seen_in_runtime(seen) for uid, seen in found.items()}
        self._held = {uid: containers for uid, containers in held.items() if uid in found and containers}
        self._checkpoint.changed()

    async def run(self, pods: PodDirectory) -> None:
        await supervise("saving the memory checkpoint", self._checkpoint.keep_current)

    def numa_hints(self, pod: Pod, container: Container | None) -> list[NumaHint]:
        """None if no set of nodes will do. As upstream, `place` then rejects the pod, and not the topology policy."""
        wanted = _wanted(pod, container) if container else _wanted_at_most(pod)
        if not wanted:
            return []
        hint, held = self._hint(pod, container, wanted), self._held.get(pod.uid, {})
        if blocks := held.get(container.name) if container else next(iter(held.values()), None):
            return [structs.replace(hint, bound=hint.nodes, groups=[blocks[0].nodes])]
        return [hint] if narrowest_set(hint) else []

    def place(self, pod: Pod, container: Container, affinity: Affinity | None, *, adopted: bool) -> Rejection | None:
        wanted, held = _wanted(pod, container), self._held.get(pod.uid, {})
        if blocks := held.get(container.name):
            if container.kind is not Kind.INIT or not wanted:  # The runtime, unlike a checkpoint, tells no huge pages.
                self._hold(pod.uid, container.name, [Block(blocks[0].nodes, *each) for each in wanted.items()])
            return None
        if not wanted or any(
            container in _earlier_inits(pod, each) for each in pod.all_containers if each.name in held
        ):
            return None
        nodes = self._choose(pod, container, wanted, affinity)
        metrics.count_memory_request(granted=not isinstance(nodes, Rejection))
        if not isinstance(nodes, Rejection):
            self._take(pod, container, [Block(nodes, *each) for each in wanted.items()])
        elif adopted:
            message = f"The container's memory is not tied to NUMA nodes: {nodes.message}"
            self._events.pod(pod, "Warning", Reason.NO_PINNED_MEMORY, message, container)
        else:
            return nodes
        return None

    async def prepare(self, pod: Pod) -> None:
        if pod.uid in self._held:
            await self._checkpoint.save_or_block()

    async def configure(self, pod: Pod, container: Container, config: pb.ContainerConfig) -> None:
        if blocks := self._held.get(pod.uid, {}).get(container.name):
            for earlier in _earlier_inits(pod, container):
                self._hold(pod.uid, earlier.name, [])
            config.linux.resources.cpuset_mems = ",".join(map(str, nodes_of(blocks[0].nodes)))

    def refuses_resize(self, old: Pod, new: Pod) -> str | None:
        if new.qos is Qos.GUARANTEED and "memory" in resized(old, new):
            return 'Resize is infeasible for Guaranteed Pods alongside Memory Manager policy "Static"'
        return None

    def release(self, uid: str) -> None:
        if self._held.pop(uid, None):
            self._checkpoint.changed()

    def holders(self) -> set[str]:
        return set(self._held)

    def describe(self, uid: str, container: pr.ContainerResources) -> None:
        container.memory.extend(map(_described, self._held.get(uid, {}).get(container.name, ())))

    def describe_allocatable(self, reply: pr.AllocatableResourcesResponse) -> None:
        for node, own in self._banks.items():
            blocks = (Block(1 << node, name, bank.allocatable_bytes) for name, bank in sorted(own.items()))
            reply.memory.extend(_described(block) for block in blocks if block.size_bytes)

    def _hint(self, pod: Pod, container: Container | None, wanted: Mapping[str, int]) -> NumaHint:
        usage, held = Usage(self._banks, self._held), self._held.get(pod.uid, {})
        reusable: Counter[tuple[int, str]] = Counter()
        for earlier in _earlier_inits(pod, container) if container else ():
            reusable.update({(block.nodes, block.resource): block.size_bytes for block in held.get(earlier.name, ())})
        groups = [
            group
            for group in sorted(set(usage.group.values()))
            if usage.may_combine(group)
            and all(usage.free_on(group, name) + reusable[group, name] >= size for name, size in wanted.items())
        ]
        supplies = [
            Supply(
                name,
                size,
                {1 << node: free[name] for node, free in usage.free.items()},
                {1 << node: own[name].allocatable_bytes for node, own in self._banks.items() if name in own},
            )
            for name, size in wanted.items()
        ]
        return NumaHint(supplies, mask_of(self._banks), mask_of(usage.group), groups)

    def _choose(
        self, pod: Pod, container: Container, wanted: Mapping[str, int], affinity: Affinity | None
    ) -> int | Rejection:
        """The nodes of `affinity`, or more if those have too little. A preferred affinity must stay preferred."""
        usage, nodes = Usage(self._banks, self._held), affinity.nodes if affinity else 0
        cause = "preferred hint violates NUMA node allocation"
        if not nodes or any(usage.free_on(nodes, name) < size for name, size in wanted.items()):
            wider = narrowest_set(self._hint(pod, container, wanted), containing=nodes)
            if wider and (wider.preferred or not (affinity and affinity.preferred)):
                return wider.nodes
            cause = "failed to get the default NUMA affinity, no NUMA nodes with enough memory is available"
            if affinity:
                cause = "failed to find NUMA nodes to extend the current topology hint"
        elif nodes.bit_count() == 1 or usage.may_combine(nodes):
            return nodes
        return unexpected(f"[memorymanager] {cause} ({_shortage(container, wanted, usage)})")

    def _take(self, pod: Pod, container: Container, blocks: list[Block]) -> None:
        missing = {(block.nodes, block.resource): block.size_bytes for block in blocks}
        for earlier in _earlier_inits(pod, container):
            rest = []
            for block in self._held.get(pod.uid, {}).get(earlier.name, ()):
                key = block.nodes, block.resource
                reused = min(block.size_bytes, missing.get(key, 0))
                missing[key] = missing.get(key, 0) - reused
                rest.append(replace(block, size_bytes=block.size_bytes - reused))
            self._hold(pod.uid, earlier.name, rest)
        self._hold(pod.uid, container.name, blocks)

    def _hold(self, uid: str, container: str, blocks: list[Block]) -> None:
        held = self._held.get(uid, {})
        if set(blocks) != set(held.get(container, ())):
            self._held[uid] = {name: each for name, each in (held | {container: blocks}).items() if each}
            if not self._held[uid]:
                del self._held[uid]
            self._checkpoint.changed()

    def _seen_in_runtime(self, seen: Observed) -> dict[str, list[Block]]:
        """In place of a checkpoint. `place` corrects the amounts by the pod's spec."""
        held = {}
        for attempt in seen.attempts:
            if attempt.state is not State.EXITED and (size := attempt.resources):
                nodes = parse_cpus(size.cpuset_mems)
                if nodes and nodes <= self._banks.keys():
                    held[attempt.name] = [Block(mask_of(nodes), "memory", size.memory_limit_in_bytes)]
        return held

    async def _checkpoint_content(self) -> Obj:
        return encode_memory(self._banks, self._held)


def _wanted(pod: Pod, container: Container) -> dict[str, int]:
    if pod.qos is not Qos.GUARANTEED or pod_level(pod, "requests") or pod_level(pod, "limits"):
        return {}
    requests = sorted(container.requests.items())
    return {name: size for name, size in requests if name == "memory" or name.startswith("hugepages-")}


def _wanted_at_most(pod: Pod) -> dict[str, int]:
    """As upstream, a size of huge page that only init containers ask for is left out."""
    names = sorted({name for container in pod.containers for name in _wanted(pod, container)})
    return {name: peak(pod, functools.partial(_request, name)) for name in names}


def _request(resource: str, container: Container) -> int:
    return container.requests.get(resource, 0)


def _earlier_inits(pod: Pod, container: Container) -> list[Container]:
    """Those that have ended before this container starts."""
    earlier = itertools.takewhile(lambda each: each.name != container.name, pod.init_containers)
    return [each for each in earlier if each.kind is Kind.INIT]


def _shortage(container: Container, wanted: Mapping[str, int], usage: Usage) -> str:
    def shown(amounts: Mapping[str, int]) -> str:
        return ", ".join(f"{name} {format_amount(name, amounts[name])}" for name in wanted)

    def tie(node: int) -> str:
        return f" and serves only the set {nodes_of(usage.group[node])}" if node in usage.group else ""

    nodes = "; ".join(f"node {node} has {shown(free)}{tie(node)}" for node, free in usage.free.items())
    return f"container {container.name} asks for {shown(wanted)}. Free: {nodes}"


def _described(block: Block) -> pr.ContainerMemory:
    topology = pr.TopologyInfo(nodes=[pr.NUMANode(ID=node) for node in nodes_of(block.nodes)])
    return pr.ContainerMemory(memory_type=block.resource, size=block.size_bytes, topology=topology)
