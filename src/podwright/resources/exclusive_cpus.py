"""The static CPU policy: who has which CPUs to itself. All other containers share the rest."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from podwright.config.settings import Settings
from podwright.host.cpusets import format_cpus, parse_cpus
from podwright.host.machine import Cpu
from podwright.model.errors import ConfigError
from podwright.model.objects import Obj
from podwright.model.observed import Observed
from podwright.model.pod import Container, Kind, Pod, Qos
from podwright.model.protocols import Events
from podwright.model.state import Rejection
from podwright.resources.allocatable import total_reserved
from podwright.resources.checkpoints import CheckpointFile, CpusByPod, CpuState, decode_cpus, encode_cpus
from podwright.resources.cpu_choice import choose_cpus, threads_per_core, whole_cores
from podwright.resources.handing_out import reusable_by, unexpected
from podwright.resources.sizing import cpu_shares, pod_level

log = logging.getLogger(__name__)

_WHOLE_CORES = "full-pcpus-only"
_STRICT = "strict-cpu-reservation"
_PLACEMENT_OPTIONS = (
    "align-by-socket",
    "distribute-cpus-across-cores",
    "distribute-cpus-across-numa",
    "prefer-align-cpus-by-uncorecache",
)
_TRUTHS = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)
_SMT_ERROR = "SMTAlignmentError"


class ExclusiveCpus:
    """Under the `none` policy nobody has any, and the checkpoint says so."""

    def __init__(self, settings: Settings, topology: Sequence[Cpu], path: Path, events: Events) -> None:
        self.static = settings.cpu_manager_policy == "static"
        self.checkpoint = CheckpointFile(path, self._encoded, events)
        self.on_change: Callable[[], None] = lambda: None
        self._topology = topology
        self._events = events
        self._options = _enabled_options(settings.cpu_manager_policy_options)
        self._all = frozenset(cpu.id for cpu in topology) if self.static else frozenset()
        self._reserved = _reserved_cpus(settings, topology) if self.static else frozenset()
        self._held: CpusByPod = {}

    @property
    def assignable(self) -> frozenset[int]:
        return self._all - self._reserved

    @property
    def shared(self) -> frozenset[int]:
        return self._free() if _STRICT in self._options else self._free() | self._reserved

    def of(self, uid: str, container: str) -> frozenset[int]:
        """The container's exclusive CPUs, if it has any."""
        return self._held.get(uid, {}).get(container, frozenset())

    def pins(self, uid: str) -> bool:
        return uid in self._held

    def holders(self) -> set[str]:
        return set(self._held)

    async def recover(self, found: Mapping[str, Observed]) -> None:
        state = await self.checkpoint.load(self._decoded)
        held = self._seen_running(found) if state is None else state.exclusive
        self._held = {uid: containers for uid, containers in held.items() if uid in found and containers}
        self._changed()

    def reserve(self, pod: Pod, *, adopted: bool) -> Rejection | None:
        """All of the pod's containers get their CPUs, or none does."""
        wanted = {each.name: count for each in pod.all_containers if (count := self._wanted(pod, each))}
        before = self._held.get(pod.uid, {})
        held = {name: cpus for name, cpus in before.items() if len(cpus) == wanted.get(name)}
        free = self._free().union(*before.values()).difference(*held.values())
        for container in pod.all_containers:
            if container.name in held or container.name not in wanted:
                continue
            cpus = self._choose(wanted[container.name], reusable_by(container, pod, held), free)
            if not isinstance(cpus, Rejection):
                held[container.name] = cpus
                free -= cpus
            elif adopted:
                message = f"The container runs on the shared CPUs: {cpus.message}"
                self._events.pod(pod, "Warning", "NoExclusiveCPUs", message, container)
            else:
                return cpus
        if held != before:
            self._held[pod.uid] = held
            if not held:
                del self._held[pod.uid]
            self._changed()
        return None

    def release(self, uid: str) -> None:
        if self._held.pop(uid, None):
            self._changed()

    def _changed(self) -> None:
        self.checkpoint.changed()
        self.on_change()

    def _free(self) -> frozenset[int]:
        return self.assignable.difference(*(cpus for pod in self._held.values() for cpus in pod.values()))

    def _wanted(self, pod: Pod, container: Container) -> int:
        if not self.static or pod.qos is not Qos.GUARANTEED or container.kind is Kind.EPHEMERAL:
            return 0
        count, fraction = divmod(container.requests.get("cpu", 0), 1000)
        return 0 if fraction or pod_level(pod, "requests") or pod_level(pod, "limits") else count

    def _choose(self, count: int, reusable: frozenset[int], free: frozenset[int]) -> frozenset[int] | Rejection:
        """An init container's CPUs go first: the pod holds them anyway."""
        available = len(reusable | free)
        if _WHOLE_CORES in self._options:
            per_core = threads_per_core(self._topology)
            if count % per_core:
                cause = f"requested {count} cpus not multiple cpus per core = {per_core}"
                return Rejection(_SMT_ERROR, f"SMT Alignment Error: {cause}")
            reusable, free = (whole_cores(self._topology, cpus) for cpus in (reusable, free))
            if count > len(reusable | free):
                return Rejection(
                    _SMT_ERROR,
                    "SMT Alignment Error: not enough free physical CPUs: available physical CPUs = "
                    f"{len(reusable | free)}, requested CPUs = {count}, CPUs per core = {per_core}",
                )
        if count > available:
            cause = f"not enough cpus available to satisfy request: requested={count}, available={available}"
            return unexpected(cause)
        if count <= len(reusable):
            return choose_cpus(self._topology, reusable, count)
        return reusable | choose_cpus(self._topology, free, count - len(reusable))

    def _encoded(self) -> Obj:
        return encode_cpus(CpuState("static" if self.static else "none", self.shared, self._held))

    def _decoded(self, document: Obj) -> CpuState:
        state = decode_cpus(document)
        if state.policy != ("static" if self.static else "none"):
            raise ValueError(f"it was written under the policy {state.policy!r}")
        uses = Counter(cpu for pod in state.exclusive.values() for cpu in frozenset().union(*pod.values()))
        if wrong := {cpu for cpu, pods in uses.items() if pods > 1 or cpu not in self.assignable}:
            raise ValueError(f"it gives out CPUs {format_cpus(wrong)}, which are reserved, absent or given twice")
        return state

    def _seen_running(self, found: Mapping[str, Observed]) -> CpusByPod:
        """The containers that look pinned, by what the runtime says. `reserve` checks them against specs."""
        running = [
            (uid, attempt.name, parse_cpus(attempt.resources.cpuset_cpus), attempt.resources.cpu_shares)
            for uid, observed in found.items()
            for attempt in observed.attempts
            if attempt.may_run and attempt.resources is not None
        ]
        held: CpusByPod = {}
        free = self.assignable
        # Smallest first, since a shared pool that was not yet shrunk covers exclusive CPUs too.
        for uid, name, cpus, shares in sorted(running, key=lambda each: len(each[2])):
            if cpus and cpus <= free and shares == cpu_shares(len(cpus) * 1000):
                held.setdefault(uid, {})[name] = cpus
                free -= cpus
        return held


def _enabled_options(options: Mapping[str, str]) -> set[str]:
    known = (_WHOLE_CORES, _STRICT, *_PLACEMENT_OPTIONS)
    for name, value in options.items():
        if name not in known or value.lower() not in _TRUTHS:
            raise ConfigError(
                f"cpuManagerPolicyOptions has {name}={value}. Set {_WHOLE_CORES} or {_STRICT} to true or false."
            )
    enabled = {name for name, value in options.items() if _TRUTHS[value.lower()]}
    for name in enabled.intersection(_PLACEMENT_OPTIONS):
        log.warning("cpuManagerPolicyOptions: %s is not supported; exclusive CPUs are packed together", name)
    return enabled


def _reserved_cpus(settings: Settings, topology: Sequence[Cpu]) -> frozenset[int]:
    count = math.ceil(total_reserved(settings)["cpu"] / 1000)
    if not count:
        raise ConfigError(
            "cpuManagerPolicy static needs a CPU that is never given away. "
            "Set reservedSystemCPUs, or cpu in kubeReserved or systemReserved."
        )
    return settings.reserved_system_cpus or choose_cpus(topology, {cpu.id for cpu in topology}, count)
