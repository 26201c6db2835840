"""The allocator of the static CPU policy: who has which CPUs to itself. All other containers share the rest."""

import asyncio
import math
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from pathlib import Path

from podwright.aio import clock
from podwright.aio.loops import supervise
from podwright.config.settings import Settings
from podwright.host.cpusets import format_cpus, parse_cpus
from podwright.host.machine import Cpu
from podwright.model.errors import ConfigError
from podwright.model.objects import Obj
from podwright.model.observed import Observed, State
from podwright.model.pod import Container, Kind, Pod, Qos
from podwright.model.protocols import Events, PodDirectory
from podwright.model.reasons import Reason
from podwright.model.state import Rejection, Wait
from podwright.policy.resize import resized
from podwright.resources.allocatable import total_reserved
from podwright.resources.allocator import Allocator, peak, reusable_by, unexpected
from podwright.resources.checkpoints import CheckpointFile, CpusByPod, CpuState, decode_cpus, encode_cpus
from podwright.resources.cpu_choice import choose_cpus, threads_per_core, whole_cores
from podwright.resources.cpu_options import BY_SOCKET, STRICT_RESERVATION, WHOLE_CORES, enabled_options
from podwright.resources.cpu_pinning import CpuPinning
from podwright.resources.numa_hints import Affinity, NumaHint, Supply, mask_of
from podwright.resources.sizing import cpu_shares, pod_level
from podwright.rpc.calls import Channel
from podwright.wire import cri_pb2 as pb
from podwright.wire import podresources_pb2 as pr


class ExclusiveCpus(Allocator):
    """Under the `none` policy nobody has any, and the checkpoint says so."""

    def __init__(
        self, settings: Settings, topology: Sequence[Cpu], path: Path, runtime: Channel, events: Events
    ) -> None:
        self._static = settings.cpu_manager_policy == "static"
        self._checkpoint = CheckpointFile(path, self._checkpoint_content, events)
        self._pinning = CpuPinning(self._cpuset, runtime, events)
        self._topology = topology
        self._events = events
        self._options = enabled_options(settings, topology)
        self._reserved = _reserved_cpus(settings, topology, self._options) if self._static else frozenset()
        self.assignable = frozenset(cpu.id for cpu in topology if self._static) - self._reserved
        self._held: CpusByPod = {}
        self._shared = ""  # The CPUs of all other containers.
        self._unknown: set[str] = set()  # UIDs of live pods whose CPUs neither a checkpoint nor the runtime told.

    def pinned(self, uid: str) -> set[str]:
        """The names of the pod's containers that have exclusive CPUs."""
        return set(self._held.get(uid, ()))

    async def restore(self, found: Mapping[str, Observed]) -> None:
        state = await self._checkpoint.load(self._decoded)
        held = self._seen_in_runtime(found) if state is None else state.exclusive
        self._held = {uid: containers for uid, containers in held.items() if uid in found and containers}
        if state is None and self._static:
            self._unknown = {uid for uid, seen in found.items() if _hides_its_cpus(seen)}
        self._changed()

    async def run(self, pods: PodDirectory) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(supervise("saving the CPU checkpoint", self._checkpoint.keep_current))
            if self._static:
                group.create_task(supervise("moving containers between CPUs", lambda: self._pinning.run(pods)))

    def awaited(self, pod: Pod) -> Wait | None:
        if (
            not self._unknown
            or pod.uid in self._held
            or not any(self._wanted(pod, each) for each in pod.all_containers)
        ):
            return None
        message = f"the CPU checkpoint was lost, and the pod with UID {min(self._unknown)} may be using any CPU"
        remedy = "Wait until the API server or a manifest names that pod."
        return Wait("wait for exclusive CPUs", Reason.WAITING_FOR_CPUS, message, clock.now(), remedy)

    def numa_hints(self, pod: Pod, container: Container | None) -> list[NumaHint]:
        wanted = self._wanted(pod, container) if container else peak(pod, lambda each: self._wanted(pod, each))
        if not wanted:
            return []
        held = self._held.get(pod.uid, {})
        if container is None:
            own = frozenset[int]().union(*held.values())
        else:
            own = held.get(container.name) or reusable_by(container, pod, held)

        def by_node(cpus: Set[int]) -> Counter[int]:
            return Counter(1 << cpu.numa_node for cpu in self._topology if cpu.id in cpus)

        total = Counter(1 << cpu.numa_node for cpu in self._topology)
        supply = Supply("cpu", wanted, by_node(self._usable(self._free())), total, by_node(own))
        sockets = {cpu.socket for cpu in self._topology if BY_SOCKET in self._options}
        by_socket = [mask_of(cpu.numa_node for cpu in self._topology if cpu.socket == each) for each in sockets]
        return [NumaHint([supply], sum(total), sockets=tuple(by_socket))]

    def place(self, pod: Pod, container: Container, affinity: Affinity | None, *, adopted: bool) -> Rejection | None:
        wanted, held = self._wanted(pod, container), dict(self._held.get(pod.uid, {}))
        if wanted == len(held.pop(container.name, ())):
            return None
        self._hold(pod.uid, held)
        if not wanted:
            return None
        from podwright.resources.numa.metrics import count_cpu_request

        cpus = self._choose(wanted, reusable_by(container, pod, held), affinity)
        chosen = [] if isinstance(cpus, Rejection) else [cpu for cpu in self._topology if cpu.id in cpus]
        count_cpu_request(chosen, whole_cores=WHOLE_CORES in self._options)
        if not isinstance(cpus, Rejection):
            self._hold(pod.uid, held | {container.name: cpus})
        elif adopted:
            message = f"The container runs on the shared CPUs: {cpus.message}"
            self._events.pod(pod, "Warning", Reason.NO_EXCLUSIVE_CPUS, message, container)
        else:
            return cpus
        return None

    def grant(self, pod: Pod, *, adopted: bool) -> Rejection | None:
        held = self._held.get(pod.uid, {})
        self._hold(pod.uid, {name: cpus for name, cpus in held.items() if pod.container(name)})
        return None

    async def prepare(self, pod: Pod) -> None:
        if pod.uid in self._held:
            await self._checkpoint.save_or_block()

    async def configure(self, pod: Pod, container: Container, config: pb.ContainerConfig) -> None:
        config.linux.resources.cpuset_cpus = self._cpuset(pod.uid, container.name)

    def refuses_resize(self, old: Pod, new: Pod) -> str | None:
        if self._static and new.qos is Qos.GUARANTEED and "cpu" in resized(old, new):
            return 'Resize is infeasible for Guaranteed Pods alongside CPU Manager policy "static"'
        return None

    def release(self, uid: str) -> None:
        self._hold(uid, {})

    def holders(self) -> set[str]:
        return set(self._held)

    def describe(self, uid: str, container: pr.ContainerResources) -> None:
        container.cpu_ids.extend(sorted(self._held.get(uid, {}).get(container.name, ())))

    def describe_allocatable(self, reply: pr.AllocatableResourcesResponse) -> None:
        reply.cpu_ids.extend(sorted(self.assignable))

    def _hold(self, uid: str, cpus: dict[str, frozenset[int]]) -> None:
        if cpus != self._held.get(uid, {}) or uid in self._unknown:
            self._unknown.discard(uid)
            self._held[uid] = cpus
            if not cpus:
                del self._held[uid]
            self._changed()

    def _changed(self) -> None:
        strict = STRICT_RESERVATION in self._options
        self._shared = format_cpus(self._free() if strict else self._free() | self._reserved)
        self._checkpoint.changed()
        self._pinning.wake.set()
        if self._static:
            from podwright.resources.numa.metrics import count_cpus

            free = self._free()
            count_cpus(len(free), [cpu.numa_node for cpu in self._topology if cpu.id in self.assignable - free])

    def _cpuset(self, uid: str, container: str) -> str:
        return format_cpus(self._held.get(uid, {}).get(container, ())) or self._shared

    def _free(self) -> frozenset[int]:
        return self.assignable.difference(*(cpus for pod in self._held.values() for cpus in pod.values()))

    def _wanted(self, pod: Pod, container: Container) -> int:
        if not self._static or pod.qos is not Qos.GUARANTEED or container.kind is Kind.EPHEMERAL:
            return 0
        count, fraction = divmod(container.requests.get("cpu", 0), 1000)
        return 0 if fraction or pod_level(pod, "requests") or pod_level(pod, "limits") else count

    def _usable(self, cpus: frozenset[int]) -> frozenset[int]:
        return whole_cores(self._topology, cpus) if WHOLE_CORES in self._options else cpus

    def _choose(self, count: int, reusable: frozenset[int], affinity: Affinity | None) -> frozenset[int] | Rejection:
        """With no `affinity`, an init container's CPUs go first, since the pod holds them anyway."""
        reusable, free = self._usable(reusable), self._usable(self._free())
        available = reusable | free
        if WHOLE_CORES in self._options:
            per_core, physical = threads_per_core(self._topology), len(free if affinity else available)
            if count % per_core:
                cause = f"requested {count} cpus not multiple cpus per core = {per_core}"
                return Rejection(Reason.SMT_ALIGNMENT_ERROR, f"SMT Alignment Error: {cause}")
            if count > physical:
                return Rejection(
                    Reason.SMT_ALIGNMENT_ERROR,
                    "SMT Alignment Error: not enough free physical CPUs: available physical CPUs = "
                    f"{physical}, requested CPUs = {count}, CPUs per core = {per_core}",
                )
        if count > len(available):
            cause = f"not enough cpus available to satisfy request: requested={count}, available={len(available)}"
            return unexpected(cause)
        first = available & self._near(affinity) if affinity else reusable
        chosen = choose_cpus(self._topology, first, min(count, len(first)), self._options)
        return chosen | choose_cpus(self._topology, available - chosen, count - len(chosen), self._options)

    def _near(self, affinity: Affinity) -> set[int]:
        near = [cpu for cpu in self._topology if affinity.has(cpu.numa_node)]
        sockets = {cpu.socket for cpu in near if BY_SOCKET in self._options}
        return {cpu.id for cpu in near} | {cpu.id for cpu in self._topology if cpu.socket in sockets}

    async def _checkpoint_content(self) -> Obj | None:
        """The next agent takes a sound checkpoint for complete, so there is none while a pod's CPUs are unknown."""
        if self._unknown:
            return None
        return encode_cpus(CpuState("static" if self._static else "none", parse_cpus(self._shared), self._held))

    def _decoded(self, document: Obj) -> CpuState:
        state = decode_cpus(document)
        if state.policy != ("static" if self._static else "none"):
            raise ValueError(f"it was written under the policy {state.policy!r}")
        uses = Counter(cpu for pod in state.exclusive.values() for cpu in frozenset().union(*pod.values()))
        if wrong := {cpu for cpu, pods in uses.items() if pods > 1 or cpu not in self.assignable}:
            raise ValueError(f"it gives out CPUs {format_cpus(wrong)}, which are reserved, absent or given twice")
        return state

    def _seen_in_runtime(self, found: Mapping[str, Observed]) -> CpusByPod:
        """The containers that look pinned, by what the runtime says. `grant` checks them against specs."""
        live = [
            (uid, attempt.name, parse_cpus(attempt.resources.cpuset_cpus), attempt.resources.cpu_shares)
            for uid, observed in found.items()
            for attempt in observed.attempts
            if attempt.state is not State.EXITED and attempt.resources is not None
        ]
        held: CpusByPod = {}
        free = self.assignable
        # Smallest first, since a shared pool that was not yet shrunk covers exclusive CPUs too.
        for uid, name, cpus, shares in sorted(live, key=lambda each: len(each[2])):
            if cpus and cpus <= free and shares == cpu_shares(len(cpus) * 1000):
                held.setdefault(uid, {})[name] = cpus
                free -= cpus
        return held


def _hides_its_cpus(seen: Observed) -> bool:
    """Whether the pod could not be read, or has a live container of which the runtime gives no resources."""
    live = (each for each in seen.attempts if each.state is not State.EXITED)
    return not (seen.sandboxes or seen.attempts) or any(each.resources is None for each in live)


def _reserved_cpus(settings: Settings, topology: Sequence[Cpu], options: Set[str]) -> frozenset[int]:
    count = math.ceil(total_reserved(settings)["cpu"] / 1000)
    if not count:
        raise ConfigError(
            "cpuManagerPolicy static needs a CPU that is never given away. "
            "Set reservedSystemCPUs, or cpu in kubeReserved or systemReserved."
        )
    return settings.reserved_system_cpus or choose_cpus(topology, {cpu.id for cpu in topology}, count, options)
