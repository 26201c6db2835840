"""/metrics/cadvisor: the series that dashboards and alerts use, with cAdvisor's names and labels.

Prometheus drops a sample that differs from an earlier one with the same timestamp. So a series bears the time at
which we read it, and never that of a measurement which the runtime may repeat.
"""

import functools
import os
from collections.abc import Sequence

from msgspec.structs import replace

from podwright.host.cgroups import CgroupTree
from podwright.host.machine import Machine
from podwright.stats.block_io import device_name, read_block_io, read_device_counters
from podwright.stats.cgroup_details import read_details, read_open_files
from podwright.stats.exposition import Page, labels, seconds
from podwright.stats.samples import ContainerSample, Disk, Interface, PodSample, Snapshot, Usage

_NOBODY = {"container": "", "id": "", "image": "", "name": "", "namespace": "", "pod": ""}
_TIMES = (
    ("container_cpu_user_seconds_total", "CPU time in user mode.", "user_ns"),
    ("container_cpu_system_seconds_total", "CPU time in the kernel.", "system_ns"),
    ("container_cpu_cfs_throttled_seconds_total", "Time spent held back by the CPU quota.", "throttled_ns"),
)
_COUNTS = (
    ("container_cpu_cfs_periods_total", "Quota periods that have passed.", "periods"),
    ("container_cpu_cfs_throttled_periods_total", "Periods in which the quota ran out.", "throttled_periods"),
    ("container_memory_usage_bytes", "Memory in use, page cache included.", "memory_bytes"),
    ("container_memory_working_set_bytes", "Memory in use, less inactive page cache.", "working_set_bytes"),
    ("container_memory_rss", "Anonymous memory, in bytes.", "rss_bytes"),
    ("container_memory_cache", "Page cache, in bytes.", "cache_bytes"),
    ("container_memory_mapped_file", "Mapped files, in bytes.", "mapped_file_bytes"),
    ("container_memory_swap", "Swap in use, in bytes.", "swap_bytes"),
    ("container_processes", "Processes.", "processes"),
    ("container_threads", "Threads.", "threads"),
)
_DISK = (
    ("container_fs_usage_bytes", "The size of a container's writable layer, or all that is used.", "used_bytes"),
    ("container_fs_limit_bytes", "The size of the filesystem.", "capacity_bytes"),
    ("container_fs_inodes_free", "Free inodes of the filesystem.", "inodes_free"),
)
_DEVICE = (  # In the order of the kernel's columns, each with what it is divided by.
    ("container_fs_reads_total", "Block reads.", 1),
    ("container_fs_reads_merged_total", "Reads merged with others.", 1),
    ("container_fs_sector_reads_total", "Sectors read.", 1),
    ("container_fs_read_seconds_total", "Time spent reading.", 1000),
    ("container_fs_writes_total", "Block writes.", 1),
    ("container_fs_writes_merged_total", "Writes merged with others.", 1),
    ("container_fs_sector_writes_total", "Sectors written.", 1),
    ("container_fs_write_seconds_total", "Time spent writing.", 1000),
    ("container_fs_io_current", "Requests in progress.", 1),
    ("container_fs_io_time_seconds_total", "Time in which the device was busy.", 1000),
    ("container_fs_io_time_weighted_seconds_total", "Time of all requests, summed.", 1000),
)
_WAYS = {"rx": "receive", "tx": "transmit"}
_TRAFFIC = {"bytes": "bytes", "packets": "packets", "errors": "errors", "dropped": "packets_dropped"}


def cadvisor_page(
    snapshot: Snapshot,
    machine: Machine,
    tree: CgroupTree | None,
    interfaces: Sequence[Interface],
    disk: Disk,
    container_inodes: bool,
) -> bytes:
    """`interfaces` and `disk` are the node's own. It reads cgroup files and /proc, so it blocks."""
    series = _Series(tree, read_at=disk.at, container_inodes=container_inodes)
    page = series.page
    page.add("machine_cpu_cores", "Logical CPUs.", len(machine.cpus))
    page.add("machine_cpu_physical_cores", "Physical cores.", len({cpu.core for cpu in machine.cpus}))
    page.add("machine_cpu_sockets", "CPU sockets.", len({cpu.socket for cpu in machine.cpus}))
    page.add("machine_memory_bytes", "Memory.", machine.memory_bytes)
    page.add("machine_swap_bytes", "Swap.", machine.swap_bytes)
    root = labels(**_NOBODY | {"id": "/"})
    series.usage(root, snapshot.node)
    series.traffic(root, interfaces)
    series.disk(root, disk)
    series.device(root, disk)
    for usage in snapshot.system.values():
        series.usage(labels(**_NOBODY | {"id": usage.cgroup}), usage)
    for pod in snapshot.pods:
        series.pod(pod)
    return page.render()


def _number(device: int) -> str:
    return f"{os.major(device)}:{os.minor(device)}"


class _Series:
    def __init__(self, tree: CgroupTree | None, read_at: float, container_inodes: bool) -> None:
        self.page = Page()
        self._tree, self._read_at, self._container_inodes = tree, read_at, container_inodes
        self._device_name = functools.cache(device_name)

    def pod(self, sample: PodSample) -> None:
        pod, sandbox = sample.state.pod, sample.state.observed.sandbox
        whose = _NOBODY | {"namespace": pod.namespace, "pod": pod.name, "id": sample.usage.cgroup}
        self.usage(labels(**whose), sample.usage)
        if sandbox:  # Queries tell a sandbox's series by a name and an image, with no container.
            self.traffic(labels(**whose | {"name": sandbox.id, "image": "sandbox"}), sample.interfaces)
        for container in sample.containers:
            attempt = container.attempt
            own = {"container": attempt.name, "id": container.usage.cgroup, "image": attempt.image, "name": attempt.id}
            self._container(labels(**whose | own), container)

    def usage(self, whose: str, usage: Usage) -> None:
        add, at = self.page.add, usage.at if usage.cgroup else self._read_at
        add("container_last_seen", "Unix time of the sample.", int(at), whose, at)
        add("container_cpu_usage_seconds_total", "CPU time.", seconds(usage.cpu_ns), f'{whose},cpu="total"', at)
        for name, meaning, figure in _TIMES:
            add(name, meaning, seconds(getattr(usage, figure)), whose, at)
        for name, meaning, figure in _COUNTS:
            add(name, meaning, getattr(usage, figure), whose, at)
        for kind, faults in (("pgfault", usage.page_faults), ("pgmajfault", usage.major_page_faults)):
            label_set = f'{whose},failure_type="{kind}",scope="hierarchy"'
            add("container_memory_failures_total", "Page faults.", faults, label_set, at)
        for resource, pressure in usage.pressure.items():
            for word, who, stall in (("waiting", "some", pressure.some), ("stalled", "all", pressure.full)):
                name = f"container_pressure_{resource}_{word}_seconds_total"
                add(name, f"Time in which {who} tasks waited for {resource}.", stall.total_us / 1e6, whose, at)
        if self._tree and usage.cgroup and usage.memory_bytes is not None:
            add("container_spec_memory_limit_bytes", "The memory limit; 0 for none.", usage.limit_bytes or 0, whose)
            self._details(whose, self._tree, usage.cgroup)
            self._block_io(whose, self._tree, usage.cgroup)

    def traffic(self, whose: str, interfaces: Sequence[Interface]) -> None:
        for interface in interfaces:
            label_set = f"{whose},{labels(interface=interface.name)}"
            for prefix, way in _WAYS.items():
                for figure, word in _TRAFFIC.items():
                    name, value = f"container_network_{way}_{word}_total", getattr(interface, f"{prefix}_{figure}")
                    self.page.add(name, f"Network {way}: {figure}.", value, label_set, self._read_at)

    def disk(self, whose: str, disk: Disk) -> None:
        label_set = self._on_device(whose, disk)
        for name, meaning, figure in _DISK:
            self.page.add(name, meaning, getattr(disk, figure), label_set, self._read_at)

    def device(self, whose: str, disk: Disk) -> None:
        """The figures of a whole filesystem, which only the root's series have."""
        add, label_set = self.page.add, self._on_device(whose, disk)
        add(
            "container_fs_inodes_total",
            "Inodes of the filesystem.",
            disk.inodes,
            label_set,
            self._read_at,
            kind="gauge",
        )
        counters = read_device_counters(_number(disk.device)) if disk.device else []
        for (name, meaning, per_unit), count in zip(_DEVICE, counters, strict=False):
            add(name, meaning, count / per_unit, label_set, self._read_at)

    def _on_device(self, whose: str, disk: Disk) -> str:
        name = disk.device and self._device_name(_number(disk.device))
        return f"{whose},{labels(device=name or disk.path)}"

    def _container(self, whose: str, sample: ContainerSample) -> None:
        add, at = self.page.add, self._read_at
        self.usage(whose, sample.usage)
        add("container_start_time_seconds", "Unix time of the start.", int(sample.attempt.started_at), whose)
        if given := sample.attempt.resources:
            quota = given.cpu_quota if given.cpu_quota > 0 else None
            add("container_spec_cpu_shares", "CPU shares.", given.cpu_shares, whose)
            add("container_spec_cpu_period", "The quota's period, in microseconds.", given.cpu_period, whose)
            add("container_spec_cpu_quota", "CPU time for each period, in microseconds.", quota, whose)
        if sample.rootfs:
            self.disk(whose, sample.rootfs if self._container_inodes else replace(sample.rootfs, inodes_free=None))
        if sample.pids:
            files = read_open_files(sample.pids)
            add("container_file_descriptors", "Open file descriptors.", files.descriptors, whose, at)
            add("container_sockets", "Open sockets.", files.sockets, whose, at)
            label_set = f'{whose},ulimit="max_open_files"'
            add("container_ulimits_soft", "The first process's soft limit.", files.soft_limit, label_set, at)

    def _details(self, whose: str, tree: CgroupTree, cgroup: str) -> None:
        add, at, details = self.page.add, self._read_at, read_details(tree, cgroup)
        add("container_memory_max_usage_bytes", "The most memory used.", details.peak_bytes, whose, at)
        add("container_memory_failcnt", "Hits of the memory limit.", details.limit_hits, whose, at, kind="counter")
        add("container_oom_events_total", "Processes killed for lack of memory.", details.oom_kills, whose, at)
        add("container_threads_max", "The limit on threads; 0 for none.", details.thread_limit, whose, at)
        add("container_spec_memory_reservation_limit_bytes", "Reserved memory.", details.reservation_bytes, whose)
        add("container_spec_memory_swap_limit_bytes", "The swap limit; 0 for none.", details.swap_limit_bytes, whose)

    def _block_io(self, whose: str, tree: CgroupTree, cgroup: str) -> None:
        add, at = self.page.add, self._read_at
        for number, io in read_block_io(tree, cgroup).items():
            device = f"{whose},{labels(device=self._device_name(number) or number)}"
            for operation, word in (("Read", "reads"), ("Write", "writes")):
                add(f"container_fs_{word}_total", f"Block {word}.", io.requests.get(operation), device, at)
                add(f"container_fs_{word}_bytes_total", f"Bytes of block {word}.", io.bytes.get(operation), device, at)
            major, _, minor = number.partition(":")
            for operation, count in io.bytes.items():
                label_set = f'{device},major="{major}",minor="{minor}",operation="{operation}"'
                add("container_blkio_device_usage_total", "Bytes, by operation.", count, label_set, at)
