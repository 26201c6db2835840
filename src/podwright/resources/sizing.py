"""From a pod's requests and limits to the numbers for the kernel. Pure, and equal to the Go kubelet's."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from podwright.config.settings import Settings
from podwright.host.cgroup_limits import MAX_QUOTA_US, MAX_SHARES, MIN_SHARES, NO_QUOTA, Limits, page_size_name
from podwright.host.machine import Machine
from podwright.model.api_types.containers import ResourcePart
from podwright.model.pod import Container, Kind, Pod, Qos, amounts
from podwright.model.quantity import INT64_MAX
from podwright.policy.pod_size import is_capped
from podwright.resources.allocatable import allocatable_of, capacity_of, huge_page_resource
from podwright.resources.memory_qos import MemoryQos
from podwright.wire import cri_pb2 as pb

_MIN_QUOTA_US = 1000
_OOM_GUARANTEED = -997
_OOM_BEST_EFFORT = 1000


def cpu_shares(millicores: int) -> int:
    return min(max(millicores * 1024 // 1000, MIN_SHARES), MAX_SHARES)


def pod_level(pod: Pod, which: ResourcePart) -> dict[str, int]:
    """The "requests" or "limits" that are set on the pod as a whole."""
    return amounts(pod.resources.get(which))


@dataclass(frozen=True)
class Sizing:
    settings: Settings
    machine: Machine
    cgroup_version: int
    swap_accounted: bool

    @cached_property
    def memory_qos(self) -> MemoryQos:
        return MemoryQos.asked_by(self.settings) if self.cgroup_version == 2 else MemoryQos()

    @cached_property
    def _allocatable_bytes(self) -> int:
        capacity = capacity_of(self.settings, self.machine, INT64_MAX)  # The disk plays no part.
        return allocatable_of(self.settings, self.machine, capacity)["memory"]

    def pod_cgroup(self, pod: Pod, *, pinned: bool) -> Limits:
        """A `pinned` pod has exclusive CPUs, on which a quota could only throttle it for nothing."""
        quota_us = None
        if is_capped(pod, "cpu"):
            quota_us = self._quota_us(pod.limits["cpu"]) if self.settings.cpu_cfs_quota else NO_QUOTA
        best_effort = pod.qos is Qos.BEST_EFFORT
        return replace(
            self.memory_qos.protection(pod.qos, pod.requests.get("memory", 0)),
            cpu_shares=MIN_SHARES if best_effort else cpu_shares(pod.requests.get("cpu", 0)),
            cpu_quota_us=NO_QUOTA if pinned else quota_us,
            cpu_period_us=self._period_us,
            memory_bytes=min(pod.limits["memory"], INT64_MAX) if is_capped(pod, "memory") else None,
            pids=self.settings.pod_pids_limit if self.settings.pod_pids_limit > 0 else None,
            huge_page_bytes=self.huge_pages(pod.requests),
        )

    def huge_pages(self, resources: Mapping[str, int]) -> dict[int, int]:
        """Bytes by page size. A size that is not asked for may not be used."""
        return {size: resources.get(huge_page_resource(size), 0) for size in sorted(self.machine.huge_pages)}

    def overhead(self, pod: Pod) -> pb.LinuxContainerResources:
        overhead = amounts(pod.spec.get("overhead"))
        return self._basic(overhead, overhead, pinned=False) if overhead else pb.LinuxContainerResources()

    def sandbox(self, pod: Pod, *, pinned: bool) -> pb.LinuxContainerResources:
        """The sum over the containers, for runtimes that size a virtual machine by it."""
        bare = Pod({"metadata": pod.metadata, "spec": {**pod.spec, "overhead": {}}})
        return self._basic(bare.requests, bare.limits, pinned=pinned)

    def container(self, pod: Pod, container: Container, *, pinned: bool) -> pb.LinuxContainerResources:
        own = {name: limit for name, limit in container.limits.items() if limit or "hugepages-" in name}
        limits = pod_level(pod, "limits") | own
        resources = self._basic(container.requests, limits, pinned=pinned)
        resources.oom_score_adj = self._oom_score(pod, container)
        for size, limit in self.huge_pages(limits).items():
            resources.hugepage_limits.add(page_size=page_size_name(size), limit=limit)
        if self.memory_qos != MemoryQos():
            resources.unified.update(self.memory_qos.container_files(pod, container, self._allocatable_bytes))
        if self.swap_accounted and self.cgroup_version == 1:
            resources.memory_swap_limit_in_bytes = resources.memory_limit_in_bytes  # It counts memory too.
        elif self.swap_accounted:
            share = container.requests.get("memory", 0) / self.machine.memory_bytes
            allowed = self.may_swap(pod, container) and share <= 1
            resources.unified["memory.swap.max"] = str(int(share * self.machine.swap_bytes) if allowed else 0)
        return resources

    def may_swap(self, pod: Pod, container: Container) -> bool:
        return (
            self.settings.swap_behavior == "LimitedSwap"
            and self.cgroup_version == 2
            and self.swap_accounted
            and pod.qos is Qos.BURSTABLE
            and not pod.critical
            and container.requests.get("memory", 0) != container.limits.get("memory", 0)
        )

    @property
    def _period_us(self) -> int:
        return round(self.settings.cpu_cfs_quota_period_s * 1e6)

    def _quota_us(self, millicores: int) -> int:
        return millicores and min(max(millicores * self._period_us // 1000, _MIN_QUOTA_US), MAX_QUOTA_US)

    def _basic(
        self, requests: Mapping[str, int], limits: Mapping[str, int], *, pinned: bool
    ) -> pb.LinuxContainerResources:
        resources = pb.LinuxContainerResources(
            cpu_shares=cpu_shares(requests.get("cpu", limits.get("cpu", 0))),
            memory_limit_in_bytes=min(limits.get("memory", 0), INT64_MAX),
        )
        if self.settings.cpu_cfs_quota:
            resources.cpu_period = self._period_us
            resources.cpu_quota = NO_QUOTA if pinned else self._quota_us(limits.get("cpu", 0))
        if self.cgroup_version == 2 and not self.settings.single_process_oom_kill:
            resources.unified["memory.oom.group"] = "1"
        return resources

    def _oom_score(self, pod: Pod, container: Container) -> int:
        node_critical = pod.critical and pod.spec.get("priorityClassName") == "system-node-critical"
        if node_critical or pod.qos is Qos.GUARANTEED:
            return _OOM_GUARANTEED
        if pod.qos is Qos.BEST_EFFORT:
            return _OOM_BEST_EFFORT
        request = container.requests.get("memory", 0)
        if container.kind is Kind.SIDECAR:  # It should not be killed before the containers that it serves.
            request = max(request, min(each.requests.get("memory", 0) for each in pod.containers))
        score = 1000 - 1000 * (request + _unclaimed_memory_each(pod)) // self.machine.memory_bytes
        # Strictly between the other two classes, even for a Guaranteed container that uses all memory.
        return min(max(score, 1000 + _OOM_GUARANTEED), _OOM_BEST_EFFORT - 1)


def _unclaimed_memory_each(pod: Pod) -> int:
    """Each container's equal part of the pod's own memory request that no container asks for."""
    whole = pod_level(pod, "requests").get("memory")
    if not whole:
        return 0
    bare = Pod({"metadata": pod.metadata, "spec": {**pod.spec, "overhead": {}, "resources": {}}})
    return (whole - bare.requests.get("memory", 0)) // len(pod.init_containers + pod.containers)
