"""The cgroups above containers: one for all pods, one for each lower QoS class, one for each pod."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Mapping

from msgspec.structs import replace
from prometheus_client.metrics import Gauge

from podwright.aio.loops import supervise
from podwright.aio.threads import in_thread
from podwright.config.settings import Settings
from podwright.host.cgroup_drivers import CgroupDriver
from podwright.host.cgroup_limits import MIN_SHARES, Limits
from podwright.host.cgroup_names import CgroupNames
from podwright.host.cgroup_timing import TimedDriver
from podwright.host.cgroup_usage import memory_usage, read_table
from podwright.host.cgroups import CgroupTree
from podwright.model.errors import BlockedError, ConfigError, PodwrightError
from podwright.model.pod import Pod, Qos
from podwright.model.protocols import Events
from podwright.model.reasons import Reason
from podwright.resources.allocatable import PID, reservations, total_reserved
from podwright.resources.memory_qos import MemoryQos
from podwright.resources.sizing import Sizing, cpu_shares

log = logging.getLogger(__name__)

_UNBOUNDED_BYTES = 2**62
_MIN_BYTES = Gauge("kubelet_memory_qos_node_memory_min_bytes", "Memory that is protected for Guaranteed pods.")
_LOW_BYTES = Gauge("kubelet_memory_qos_node_memory_low_bytes", "Memory that is protected for Burstable pods.")


class PodCgroups:
    def __init__(
        self,
        tree: CgroupTree,
        names: CgroupNames,
        driver: Callable[[], CgroupDriver],
        sizing: Sizing,
        events: Events,
        taken_over: asyncio.Event | None = None,
    ) -> None:
        """Shared cgroups that are there already keep their limits until `taken_over` is set."""
        self.names = names
        self._tree = tree
        self._driver = TimedDriver(driver, tree)
        self._put_off_until = taken_over
        self._sizing = sizing
        self._settings: Settings = sizing.settings
        self._events = events
        self._for_all_pods = Limits()
        self._set_up: set[str] = set()
        self._burstable_millicores: dict[str, int] = {}
        self._protected_bytes: dict[Qos, dict[str, int]] = {Qos.GUARANTEED: {}, Qos.BURSTABLE: {}}  # By UID.
        self._classes_changed = asyncio.Event()

    async def start(self, capacity: Mapping[str, int]) -> None:
        """Make the shared cgroups, and cap those of the system's own daemons where that is asked for."""
        if self._sizing.memory_qos != MemoryQos.asked_by(self._settings):
            log.warning("memory QoS needs cgroup v2: no memory is protected or throttled on this node")
        enforced = "pods" in self._settings.enforce_node_allocatable
        reserved = total_reserved(self._settings)
        left = {name: amount - reserved[name] * enforced for name, amount in capacity.items()}
        unbounded = dict.fromkeys(self._sizing.machine.huge_pages, _UNBOUNDED_BYTES)
        self._for_all_pods = replace(_limits_of(left), huge_page_bytes=unbounded)
        if self._tree.version == 2 and self._settings.cpu_manager_policy == "none":
            # Unless some unit asks for the cpuset controller, systemd takes it away again.
            every_cpu = frozenset(cpu.id for cpu in self._sizing.machine.cpus)
            self._for_all_pods = replace(self._for_all_pods, cpus=every_cpu)
        shared = self.names.kubepods, self.names.qos(Qos.BURSTABLE), self.names.qos(Qos.BEST_EFFORT)
        if not (self._put_off_until and all(map(self._tree.exists, shared))):
            self._put_off_until = None
            await self._make_shared()
        await self._enforce_reservation("kube", self._settings.kube_reserved_cgroup)
        await self._enforce_reservation("system", self._settings.system_reserved_cgroup)

    async def _make_shared(self) -> None:
        unbounded = self._for_all_pods.huge_page_bytes
        try:
            # v1 refuses a memory limit below what running pods use. `run` keeps trying that one.
            first = self._for_all_pods
            if self._tree.exists(self.names.kubepods):
                first = replace(first, memory_bytes=None)
            await self._driver.apply(self.names.kubepods, first)
            await self._driver.apply(self.names.qos(Qos.BURSTABLE), Limits(huge_page_bytes=unbounded))
            lowest = Limits(cpu_shares=MIN_SHARES, huge_page_bytes=unbounded)
            await self._driver.apply(self.names.qos(Qos.BEST_EFFORT), lowest)
        except OSError as error:
            raise ConfigError(
                f"cannot make the cgroup {self.names.kubepods}: {error}. "
                f"Run as root with {self._tree.mount} writable, or set cgroupsPerQOS to false."
            ) from error

    async def run(self) -> None:
        if self._put_off_until:
            await self._put_off_until.wait()
            await supervise("the cgroups of all pods", self._make_shared)
        await asyncio.gather(
            supervise("limiting all pods", self._enforce_allocatable, first_s=5, most_s=60),
            supervise("sizing the QoS classes", self._size_classes),
        )

    def count(self, pod: Pod) -> None:
        """Add the pod's request, or its new one, to its class's share of the CPUs and of protected memory."""
        millicores = pod.requests.get("cpu", 0)
        if pod.qos is Qos.BURSTABLE and self._burstable_millicores.get(pod.uid, 0) != millicores:
            self._burstable_millicores[pod.uid] = millicores
            self._classes_changed.set()
        if self._sizing.memory_qos.reserves and pod.qos in self._protected_bytes:
            self._protected_bytes[pod.qos][pod.uid] = pod.requests.get("memory", 0)
            self._classes_changed.set()

    def discount(self, uid: str) -> None:
        for amounts in (self._burstable_millicores, *self._protected_bytes.values()):
            if amounts.pop(uid, 0):
                self._classes_changed.set()

    async def set_up(self, pod: Pod, limits: Limits) -> None:
        cgroup = self.names.pod(pod)
        if self._tree.exists(cgroup) and (pod.uid in self._set_up or self._tree.children(cgroup)):
            return  # One in use may be in the middle of a resize, which has its own order of steps.
        try:
            await self._driver.apply(cgroup, limits)
        except (OSError, PodwrightError) as error:
            message = f"unable to ensure pod container exists: {error}"
            raise BlockedError(Reason.FAILED_CREATE_POD_CONTAINER, message) from error
        self._set_up.add(pod.uid)

    async def limit(self, pod: Pod, limits: Limits) -> None:
        await self._driver.apply(self.names.pod(pod), limits)

    def memory_in_use(self, pod: Pod) -> int:
        usage = memory_usage(self._tree, self.names.pod(pod))
        return usage.working_set_bytes if usage else 0

    def oom_kills(self, pod: Pod) -> int:
        return read_table(self._tree, "memory", self.names.pod(pod), "memory.events").get("oom_kill", 0)

    async def remove(self, uid: str) -> None:
        self._set_up.discard(uid)
        for qos in Qos:
            cgroup = self.names.pod_by_uid(uid, qos)
            if any(directory.is_dir() for directory in self._tree.directories(cgroup)):
                try:
                    await self._driver.remove(cgroup)
                except (OSError, PodwrightError) as error:
                    raise BlockedError(Reason.FAILED_KILL_POD, f"cannot remove the pod's cgroup: {error}") from error

    async def known_pods(self) -> set[str]:
        names = [name for qos in Qos for name in await in_thread(self._tree.children, self.names.qos(qos))]
        return {uid for name in names if (uid := self.names.uid_in(name))}

    async def remove_all(self) -> None:
        """Remove every pod's cgroup with its processes, and the cgroup root if nothing else is in it."""
        await self._driver.remove(self.names.kubepods)
        root = self.names.path(self.names.root)
        if root == "/" or self._tree.children(root) or self._tree.read("memory", root, "cgroup.procs"):
            return
        if self.names.driver == "systemd":
            await self._driver.remove(root)
        for directory in self._tree.directories(root):
            with contextlib.suppress(OSError):  # In this hierarchy it holds someone else's process.
                directory.rmdir()

    def close(self) -> None:
        self._driver.close()

    async def _enforce_allocatable(self) -> None:
        try:
            await self._driver.apply(self.names.kubepods, self._for_all_pods)
        except (OSError, PodwrightError) as error:
            message = f'Failed to update Node Allocatable Limits "{self.names.kubepods}": {error}'
            self._events.node("Warning", Reason.FAILED_NODE_ALLOCATABLE_ENFORCEMENT, message)
            raise
        self._events.node("Normal", Reason.NODE_ALLOCATABLE_ENFORCED, "Updated Node Allocatable limit across pods")

    async def _enforce_reservation(self, whose: str, setting: str) -> None:
        reserved = reservations(self._settings)[f"{whose}Reserved"]
        if f"{whose}-reserved-compressible" in self._settings.enforce_node_allocatable:
            reserved = {name: amount for name, amount in reserved.items() if name == "cpu"}
        elif f"{whose}-reserved" not in self._settings.enforce_node_allocatable:
            return
        cgroup = self.names.path(setting)
        if cgroup == "/" or not self._tree.exists(cgroup):
            raise ConfigError(
                f"{whose}ReservedCgroup {setting!r} is not a cgroup below the root, so its reservation cannot "
                "be enforced. Make the cgroup first, or take it out of enforceNodeAllocatable."
            )
        limits = _limits_of(reserved)
        if self._sizing.memory_qos.reserves:
            limits = replace(limits, memory_min_bytes=limits.memory_bytes)
        try:
            await self._driver.apply(cgroup, limits)
        except OSError as error:
            raise ConfigError(f"cannot enforce {whose}Reserved: {error}. Reserve more.") from error
        self._events.node(
            "Normal", Reason.NODE_ALLOCATABLE_ENFORCED, f"Updated limits on {whose} reserved cgroup {setting}"
        )

    async def _size_classes(self) -> None:
        """Apart from `set_up`, so that no pod's start waits for it and a burst of pods costs few writes."""
        protected = None  # The first pass also clears what an earlier kubelet has protected.
        while True:
            self._classes_changed.clear()
            shares = cpu_shares(sum(self._burstable_millicores.values()))
            await self._driver.apply(self.names.qos(Qos.BURSTABLE), Limits(cpu_shares=shares))
            hard, soft = (min(sum(each.values()), _UNBOUNDED_BYTES) for each in self._protected_bytes.values())
            if self._tree.version == 2 and (hard, soft) != protected:
                await self._protect(hard, soft)
                protected = hard, soft
            await self._classes_changed.wait()

    async def _protect(self, guaranteed_bytes: int, burstable_bytes: int) -> None:
        """A cgroup's protection counts only as far as its parent has some of the same kind."""
        of_all = Limits(memory_min_bytes=guaranteed_bytes + burstable_bytes, memory_low_bytes=burstable_bytes)
        await self._driver.apply(self.names.kubepods, of_all)
        await self._driver.apply(self.names.qos(Qos.BURSTABLE), Limits(memory_low_bytes=burstable_bytes))
        _MIN_BYTES.set(guaranteed_bytes)
        _LOW_BYTES.set(burstable_bytes)


def _limits_of(resources: Mapping[str, int]) -> Limits:
    return Limits(
        cpu_shares=cpu_shares(resources["cpu"]) if "cpu" in resources else None,
        memory_bytes=resources.get("memory") or None,
        pids=resources.get(PID) or None,
    )
