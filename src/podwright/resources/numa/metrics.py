"""The Go kubelet's metrics of its CPU, memory and topology managers. They appear once one of those has a policy."""

from collections.abc import Sequence

from prometheus_client.metrics import Counter, Gauge, Histogram

from podwright.host.machine import Cpu

_ADMISSIONS = Counter("kubelet_topology_manager_admission_requests", "Pods that the topology policy has judged.")
_REJECTIONS = Counter("kubelet_topology_manager_admission_errors", "Pods that could not be placed on NUMA nodes.")
_ADMISSION_MS = Histogram(
    "kubelet_topology_manager_admission_duration_ms",
    "How long it took to place a pod on NUMA nodes.",
    buckets=[0.05 * 2**step for step in range(15)],
)
_CPU_REQUESTS = Counter("kubelet_cpu_manager_pinning_requests", "Containers that asked for exclusive CPUs.")
_CPU_ERRORS = Counter("kubelet_cpu_manager_pinning_errors", "Containers that could not have exclusive CPUs.")
_SHARED_MILLICORES = Gauge(
    "kubelet_cpu_manager_shared_pool_size_millicores", "CPUs that are neither held nor reserved."
)
_EXCLUSIVE = Gauge("kubelet_cpu_manager_exclusive_cpu_allocation_count", "CPUs that containers have to themselves.")
_EXCLUSIVE_BY_NODE = Gauge("kubelet_cpu_manager_allocation_per_numa", "Exclusive CPUs by NUMA node.", ["numa_node"])
_MEMORY_REQUESTS = Counter("kubelet_memory_manager_pinning_requests", "Containers that asked for pinned memory.")
_MEMORY_ERRORS = Counter("kubelet_memory_manager_pinning_errors", "Containers that could not have pinned memory.")
# These two only rise. They are gauges because the name of a counter would get the suffix _total.
_ALIGNED, _MISALIGNED = (
    Gauge(f"kubelet_container_aligned_compute_resources_{name}", help, ["scope", "boundary"])
    for name, help in (("count", "Alignments that succeeded."), ("failure_count", "Alignments that failed."))
)
for _labels in (("container", "physical_cpu"), ("container", "numa_node"), ("pod", "numa_node")):
    _ALIGNED.labels(*_labels)
    _MISALIGNED.labels(*_labels)
_ALIGNED.labels("container", "uncore_cache")


def count_admission(took_s: float, *, admitted: bool) -> None:
    _ADMISSIONS.inc()
    _REJECTIONS.inc(not admitted)
    _ADMISSION_MS.observe(took_s * 1000)


def count_alignment(scope: str, boundary: str, *, aligned: bool) -> None:
    (_ALIGNED if aligned else _MISALIGNED).labels(scope, boundary).inc()


def count_cpu_request(chosen: Sequence[Cpu], *, whole_cores: bool) -> None:
    """Nothing is `chosen` for a request that failed."""
    _CPU_REQUESTS.inc()
    _CPU_ERRORS.inc(not chosen)
    if whole_cores:
        count_alignment("container", "physical_cpu", aligned=bool(chosen))
    if len({cpu.cache for cpu in chosen}) == 1:
        count_alignment("container", "uncore_cache", aligned=True)


def count_cpus(free: int, nodes_of_held: Sequence[int]) -> None:
    _SHARED_MILLICORES.set(free * 1000)
    _EXCLUSIVE.set(len(nodes_of_held))
    _EXCLUSIVE_BY_NODE.clear()
    for node in nodes_of_held:
        _EXCLUSIVE_BY_NODE.labels(node).inc()


def count_memory_request(*, granted: bool) -> None:
    _MEMORY_REQUESTS.inc()
    _MEMORY_ERRORS.inc(not granted)
