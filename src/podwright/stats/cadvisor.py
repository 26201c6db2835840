"""/metrics/cadvisor: the series that common dashboards and alerts use, with cAdvisor's names and labels."""

from collections.abc import Sequence

from podwright.host.machine import Machine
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
_WAYS = {"rx": "receive", "tx": "transmit"}
_TRAFFIC = {"bytes": "bytes", "packets": "packets", "errors": "errors", "dropped": "packets_dropped"}


def cadvisor_page(snapshot: Snapshot, machine: Machine, node_interfaces: Sequence[Interface]) -> bytes:
    page = Page()
    page.add("machine_cpu_cores", "Logical CPUs.", len(machine.cpus))
    page.add("machine_cpu_physical_cores", "Physical cores.", len({cpu.core for cpu in machine.cpus}))
    page.add("machine_cpu_sockets", "CPU sockets.", len({cpu.socket for cpu in machine.cpus}))
    page.add("machine_memory_bytes", "Memory.", machine.memory_bytes)
    page.add("machine_swap_bytes", "Swap.", machine.swap_bytes)
    root = labels(**_NOBODY | {"id": "/"})
    _usage(page, root, snapshot.node)
    _traffic(page, root, node_interfaces, snapshot.node.at)
    for usage in snapshot.system.values():
        _usage(page, labels(**_NOBODY | {"id": usage.cgroup}), usage)
    for pod in snapshot.pods:
        _pod(page, pod)
    return page.render()


def _pod(page: Page, sample: PodSample) -> None:
    pod, sandbox = sample.state.pod, sample.state.observed.sandbox
    whose = _NOBODY | {"namespace": pod.namespace, "pod": pod.name, "id": sample.usage.cgroup}
    _usage(page, labels(**whose), sample.usage)
    if sandbox:  # Queries tell a sandbox's series by a name and an image, with no container.
        _traffic(page, labels(**whose | {"name": sandbox.id, "image": "sandbox"}), sample.interfaces, sample.usage.at)
    for container in sample.containers:
        attempt = container.attempt
        own = {"container": attempt.name, "id": container.usage.cgroup, "image": attempt.image, "name": attempt.id}
        _container(page, labels(**whose | own), container)


def _container(page: Page, whose: str, sample: ContainerSample) -> None:
    _usage(page, whose, sample.usage)
    page.add("container_start_time_seconds", "Unix time of the start.", int(sample.attempt.started_at), whose)
    if given := sample.attempt.resources:
        quota = given.cpu_quota if given.cpu_quota > 0 else None
        page.add("container_spec_cpu_shares", "CPU shares.", given.cpu_shares, whose)
        page.add("container_spec_cpu_period", "The quota's period, in microseconds.", given.cpu_period, whose)
        page.add("container_spec_cpu_quota", "CPU time for each period, in microseconds.", quota, whose)
    if sample.rootfs:
        _disk(page, f"{whose},{labels(device=sample.rootfs.path)}", sample.rootfs)


def _usage(page: Page, whose: str, usage: Usage) -> None:
    at = usage.at
    page.add("container_last_seen", "Unix time of the sample.", int(at), whose, at)
    page.add("container_cpu_usage_seconds_total", "CPU time.", seconds(usage.cpu_ns), f'{whose},cpu="total"', at)
    for name, meaning, figure in _TIMES:
        page.add(name, meaning, seconds(getattr(usage, figure)), whose, at)
    for name, meaning, figure in _COUNTS:
        page.add(name, meaning, getattr(usage, figure), whose, at)
    for kind, faults in (("pgfault", usage.page_faults), ("pgmajfault", usage.major_page_faults)):
        label_set = f'{whose},failure_type="{kind}",scope="hierarchy"'
        page.add("container_memory_failures_total", "Page faults.", faults, label_set, at)
    if usage.cgroup and usage.memory_bytes is not None:
        page.add("container_spec_memory_limit_bytes", "The memory limit; 0 for none.", usage.limit_bytes or 0, whose)


def _disk(page: Page, whose: str, disk: Disk) -> None:
    page.add("container_fs_usage_bytes", "The size of the writable layer.", disk.used_bytes, whose, disk.at)
    page.add("container_fs_limit_bytes", "The size of its filesystem.", disk.capacity_bytes, whose, disk.at)
    page.add("container_fs_inodes_free", "Free inodes of its filesystem.", disk.inodes_free, whose, disk.at)


def _traffic(page: Page, whose: str, interfaces: Sequence[Interface], at: float) -> None:
    for interface in interfaces:
        label_set = f"{whose},{labels(interface=interface.name)}"
        for prefix, way in _WAYS.items():
            for figure, word in _TRAFFIC.items():
                value = getattr(interface, f"{prefix}_{figure}")
                page.add(f"container_network_{way}_{word}_total", f"Network {way}: {figure}.", value, label_set, at)
