"""The node's cgroups, CPUs, memory and devices behind the `Resources` protocol."""

import asyncio
import functools
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from podwright.aio.loops import supervise
from podwright.aio.threads import in_thread
from podwright.config.settings import Settings
from podwright.config.version import is_on
from podwright.cri import methods
from podwright.host.cgroup_drivers import CgroupDriver, FileDriver
from podwright.host.cgroup_names import CgroupNames
from podwright.host.cgroups import CgroupTree, write_kernel_file
from podwright.host.machine import Machine, read_machine
from podwright.host.plugin_registry import PluginHandler
from podwright.kube.api import Api
from podwright.model.api_types.pod_status import ResourceStatus
from podwright.model.errors import BlockedError, ConfigError
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj
from podwright.model.observed import Attempt, Observed
from podwright.model.pod import Container, Pod
from podwright.model.protocols import Events, PodDirectory
from podwright.model.reasons import Reason
from podwright.model.state import Rejection, Wait
from podwright.resources.allocatable import PID, allocatable_of, capacity_of
from podwright.resources.allocator import Allocator
from podwright.resources.device_plugins import Patience
from podwright.resources.device_records import DeviceRecords
from podwright.resources.devices import Devices
from podwright.resources.dra.dormant import DormantClaims
from podwright.resources.exclusive_cpus import ExclusiveCpus
from podwright.resources.pod_cgroups import PodCgroups
from podwright.resources.pod_resources_api import PodResourcesApi
from podwright.resources.resizing import Resizing, changes_swap
from podwright.resources.sizing import Sizing
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.rpc.server import serving
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

# Plugins have this path built in, and the Go kubelet uses it whatever its --root-dir.
STANDARD_DEVICE_DIR = Path("/var/lib/kubelet/device-plugins")


class NodeResources:
    """Call `start`, then `recover`, then `run` beside the pods."""

    names: CgroupNames | None  # After `start`. None where pods get no cgroups of their own.

    def __init__(
        self,
        settings: Settings,
        layout: Layout,
        facts: NodeFacts,
        runtime: Channel,
        events: Events,
        *,
        device_dir: Path | None = None,
        tree: CgroupTree | None = None,
        machine: Machine | None = None,
        patience: Patience | None = None,
        api: Api | None = None,
    ) -> None:
        """`device_dir` is below the root directory unless given; `tree` and `machine` are this host's."""
        self.tree = tree or CgroupTree.find()
        self.machine = machine or read_machine(self.tree)
        self._settings = settings
        self._root = layout.root
        self._device_dir = device_dir or layout.root / "device-plugins"
        self._facts = facts
        self._runtime = runtime
        self._events = events
        self._capacity = capacity_of(settings, self.machine, _disk_bytes(layout.root))
        self._allocatable = allocatable_of(settings, self.machine, self._capacity)
        self._sizing = Sizing(settings, self.machine, self.tree.version, self.tree.accounts_for_swap())
        self._cpus = ExclusiveCpus(settings, self.machine.cpus, layout.root / "cpu_manager_state", runtime, events)
        numa_nodes = {node.id for node in self.machine.numa_nodes}
        devices = Devices(self._device_dir, facts, events, patience or Patience(), DeviceRecords(layout), numa_nodes)
        self._with_health = is_on("ResourceHealthStatus", settings.feature_gates)
        self.allocators: list[Allocator] = [devices, self._cpus]
        claims = DormantClaims(self.allocators, layout.root, facts.name, api, events, with_health=self._with_health)
        self.allocators.append(claims)
        self.device_plugins: PluginHandler = devices.plugins  # For the registry's type DevicePlugin.
        self.dra_drivers: PluginHandler = claims  # And for DRAPlugin.
        if settings.memory_manager_policy == "Static":
            from podwright.resources.numa.memory import PinnedMemory

            self.allocators.append(PinnedMemory(settings, self.machine, layout.root, events))
        self._place = _place_anywhere
        if settings.topology_manager_policy != "none":
            from podwright.resources.numa.topology import Topology

            self._place = Topology(settings, self.machine.numa_nodes).place
        self._cgroups: PodCgroups | None = None
        self._resizing = Resizing(self._sizing, None, runtime)
        self._recovered = asyncio.Event()

    async def start(self, taken_over: asyncio.Event | None = None) -> None:
        """Raises ConfigError, or UnavailableError while the runtime or systemd is down: then call it again."""
        _check_host(self._settings, self.tree, self.machine)
        self.names = None
        if self._settings.cgroups_per_qos:
            self.names = CgroupNames(await self._driver_name(), self._settings.cgroup_root)
            driver = functools.partial(self._driver, self.names.driver)
            cgroups = PodCgroups(self.tree, self.names, driver, self._sizing, self._events, taken_over)
            await cgroups.start(self._capacity)
            self._cgroups = cgroups
            self._resizing = Resizing(self._sizing, cgroups, self._runtime)
        _adjust_own_oom_score(self._settings.oom_score_adj)
        for directory in (self._root, self._device_dir):
            await in_thread(directory.mkdir, mode=0o750, parents=True, exist_ok=True)
        self._facts.capacity.update((name, amount) for name, amount in self._capacity.items() if name != PID)
        self._facts.allocatable.update((name, amount) for name, amount in self._allocatable.items() if name != PID)
        for allocator in self.allocators:
            await allocator.load()
        self._facts.changed()

    async def run(self, pods: PodDirectory) -> None:
        await self._recovered.wait()
        try:
            async with asyncio.TaskGroup() as group:
                for allocator in self.allocators:
                    group.create_task(allocator.run(pods))
                group.create_task(supervise("serving PodResources", lambda: self._serve_pod_resources(pods)))
                if self._cgroups:
                    group.create_task(self._cgroups.run())
        finally:
            if self._cgroups:
                self._cgroups.close()

    async def remove_tree(self) -> None:
        """Kill what is left of every pod and remove all our cgroups. Only for a node that ends with its pods."""
        if self._cgroups:
            try:
                await self._cgroups.remove_all()
            finally:
                self._cgroups.close()

    async def recover(self, found: Mapping[str, Observed]) -> None:
        for allocator in self.allocators:
            await allocator.restore(found)
        self._recovered.set()

    def reserve(self, pod: Pod, *, adopted: bool) -> Rejection | None:
        grants = (allocator.grant(pod, adopted=adopted) for allocator in self.allocators)
        if rejection := self._place(pod, self.allocators, adopted=adopted) or next(filter(None, grants), None):
            self.release(pod.uid)
            return rejection
        if self._cgroups:
            self._cgroups.count(pod)
        return None

    def awaited(self, pod: Pod) -> Wait | None:
        return next(filter(None, (allocator.awaited(pod) for allocator in self.allocators)), None)

    async def set_up(self, pod: Pod) -> None:
        if self._cgroups:
            await self._cgroups.set_up(pod, self._sizing.pod_cgroup(pod, pinned=bool(self._cpus.pinned(pod.uid))))
        for allocator in self.allocators:
            await allocator.prepare(pod)

    def in_progress(self, uid: str) -> list[Wait]:
        return [wait for allocator in self.allocators for wait in allocator.in_progress(uid)]

    def health(self, pod: Pod, container: Container) -> list[ResourceStatus]:
        allocators = self.allocators if self._with_health else ()
        return [status for allocator in allocators for status in allocator.health(pod, container)]

    def fill_sandbox(self, pod: Pod, config: pb.PodSandboxConfig) -> None:
        config.linux.cgroup_parent = self.names.pod(pod) if self.names else ""
        config.linux.overhead.CopyFrom(self._sizing.overhead(pod))
        config.linux.resources.CopyFrom(self._sizing.sandbox(pod, pinned=bool(self._cpus.pinned(pod.uid))))

    async def fill_container(self, pod: Pod, container: Container, config: pb.ContainerConfig) -> None:
        pinned = container.name in self._cpus.pinned(pod.uid)
        config.linux.resources.CopyFrom(self._sizing.container(pod, container, pinned=pinned))
        try:
            for allocator in self.allocators:
                await allocator.configure(pod, container, config)
        except BlockedError as error:
            raise BlockedError(Reason.CREATE_CONTAINER_CONFIG_ERROR, error.message, error.remedy) from error

    async def resize(self, old: Pod, new: Pod, running: Sequence[Attempt], updated: Callable[[Attempt], None]) -> None:
        await self._resizing.resize(old, new, running, updated, self._cpus.pinned(new.uid))
        if self._cgroups:
            self._cgroups.count(new)

    def is_missized(self, pod: Pod, attempt: Attempt) -> bool:
        return self._resizing.is_missized(pod, attempt, pinned=attempt.name in self._cpus.pinned(pod.uid))

    def oom_kills(self, pod: Pod) -> int:
        return self._cgroups.oom_kills(pod) if self._cgroups else 0

    def refuses_resize(self, old: Pod, new: Pod) -> str | None:
        for allocator in self.allocators:
            if refusal := allocator.refuses_resize(old, new):
                return refusal
        if changes_swap(self._sizing, old, new):
            return "In-place resize of containers with swap is not supported."
        return None

    def must_unprepare(self, uid: str) -> bool:
        return any(allocator.must_unprepare(uid) for allocator in self.allocators)

    async def unprepare(self, uid: str) -> None:
        for allocator in reversed(self.allocators):
            if allocator.must_unprepare(uid):
                await allocator.unprepare(uid)

    def release(self, uid: str) -> None:
        for allocator in self.allocators:
            allocator.release(uid)
        self._resizing.forget(uid)
        if self._cgroups:
            self._cgroups.discount(uid)

    async def remove(self, uid: str) -> None:
        self.release(uid)
        if self._cgroups:
            await self._cgroups.remove(uid)

    async def known_pods(self) -> Iterable[str]:
        in_cgroups = await self._cgroups.known_pods() if self._cgroups else set()
        return in_cgroups.union(*(allocator.holders() for allocator in self.allocators))

    async def holdings(self, pods: PodDirectory, query: Mapping[str, str]) -> Obj:
        """The local route behind `podwright resources`."""
        from podwright.resources.holdings import holdings

        return holdings(pods.states(), self.allocators, self.machine.cpus)

    async def _driver_name(self) -> str:
        """The runtime's word counts where it has one: with two drivers at odds, no sandbox starts."""
        configured = self._settings.cgroup_driver
        try:
            reply = await self._runtime.call(methods.RUNTIME_CONFIG, pb.RuntimeConfigRequest())
        except RpcError as error:
            if error.code is not Code.UNIMPLEMENTED:
                raise
            return configured
        if not reply.HasField("linux"):
            return configured
        name = "systemd" if reply.linux.cgroup_driver == pb.SYSTEMD else "cgroupfs"
        if name != configured:
            log.info("using the runtime's cgroup driver %s in place of cgroupDriver %s", name, configured)
        return name

    def _driver(self, name: str) -> CgroupDriver:
        if name != "systemd":
            return FileDriver(self.tree)
        from podwright.host.cgroup_systemd import SystemdDriver

        return SystemdDriver(self.tree)

    async def _serve_pod_resources(self, pods: PodDirectory) -> None:
        api = PodResourcesApi(pods, self.allocators)
        async with serving(self._root / "pod-resources" / "kubelet.sock", api.handlers):
            await asyncio.Event().wait()


def _place_anywhere(pod: Pod, allocators: Sequence[Allocator], *, adopted: bool) -> Rejection | None:
    """The topology policy `none`."""
    for container in pod.init_containers + pod.containers:
        for allocator in allocators:
            if rejection := allocator.place(pod, container, None, adopted=adopted):
                return rejection
    return None


def _disk_bytes(root: Path) -> int:
    status = os.statvfs(next(path for path in (root, *root.absolute().parents) if path.exists()))
    return status.f_blocks * status.f_frsize


def _check_host(settings: Settings, tree: CgroupTree, machine: Machine) -> None:
    if machine.swap_bytes and settings.fail_swap_on:
        raise ConfigError("this node has swap, and failSwapOn is true. Run `swapoff -a`, or set failSwapOn to false.")
    if tree.version == 1 and settings.fail_cgroup_v1:
        raise ConfigError("this node has cgroup v1, and failCgroupV1 is true. Boot with cgroup v2, or set it to false.")
    if tree.version == 1 and settings.single_process_oom_kill is False:
        raise ConfigError("singleProcessOOMKill can be false only under cgroup v2. Leave it out on this node.")
    if tree.version == 1 and settings.swap_behavior == "LimitedSwap":
        log.warning("memorySwap.swapBehavior LimitedSwap needs cgroup v2: no container here will swap")
    needs = {
        "cpu": "cgroupsPerQOS" if settings.cgroups_per_qos else "",
        "memory": "cgroupsPerQOS" if settings.cgroups_per_qos else "",
        "pids": "podPidsLimit" if settings.pod_pids_limit > 0 else "",
        "cpuset": "cpuManagerPolicy" if settings.cpu_manager_policy == "static" else "",
    }
    if settings.memory_manager_policy == "Static":
        needs["cpuset"] = "memoryManagerPolicy"
    for controller, setting in needs.items():
        if setting and controller not in tree.controllers:
            raise ConfigError(
                f"{setting} needs the {controller} cgroup controller, which {tree.mount} lacks. "
                "Enable it in the kernel or on its command line."
            )


def _adjust_own_oom_score(score: int) -> None:
    try:
        write_kernel_file(Path("/proc/self/oom_score_adj"), score)
    except OSError as error:
        log.warning("oomScoreAdj is not in effect, so the OOM killer may choose this process: %s", error.strerror)
