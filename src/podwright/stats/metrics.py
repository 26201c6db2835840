"""The pages under /metrics. Other packages count into prometheus_client's default registry."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence

import prometheus_client

from podwright.aio.threads import in_stats_thread
from podwright.rpc.calls import RpcError
from podwright.stats.cadvisor import cadvisor_page
from podwright.stats.collector import Stats
from podwright.stats.disks import read_filesystem
from podwright.stats.exposition import Page, labels, seconds
from podwright.stats.from_cgroups import read_interfaces
from podwright.stats.pod_counts import add_pod_counts
from podwright.stats.samples import Snapshot, Usage

log = logging.getLogger(__name__)
prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]  # Go has no *_created series.

_PROBE_PREFIX = "prober_"
_VOLUME_FIGURES = ("capacity_bytes", "available_bytes", "used_bytes", "inodes", "inodes_free", "inodes_used")
# Counters that the Go kubelet names without the _total that prometheus-client adds.
_UNSUFFIXED = ("kubelet_certificate_manager_client_expiration_renew_errors", "kubelet_server_expiration_renew_errors")
# This one is served under both names. Some parsers add _total to any counter, so Go's name goes as untyped.
_EVICTIONS = "kubelet_evictions"


class _Families:
    def __init__(self, families: Sequence[prometheus_client.Metric]) -> None:
        self._families = families

    def collect(self) -> Iterator[prometheus_client.Metric]:
        return iter(self._families)


def _registered_page(*, probes: bool) -> bytes:
    """The default registry's families for probes, or all the others."""
    page, as_they_are = Page(), []
    for family in prometheus_client.REGISTRY.collect():
        if family.name.startswith(_PROBE_PREFIX) != probes:
            continue
        kind = "untyped" if family.name == _EVICTIONS else "counter" if family.name in _UNSUFFIXED else ""
        for sample in family.samples if kind else ():
            page.add(family.name, family.documentation, int(sample.value), labels(**sample.labels), kind=kind)
        if family.name not in _UNSUFFIXED:
            as_they_are.append(family)
    return page.render() + prometheus_client.generate_latest(_Families(as_they_are))


async def _probes(_: Stats) -> bytes:
    return await in_stats_thread(_registered_page, probes=True)


async def _kubelet(stats: Stats) -> bytes:
    page, states = Page(), stats.pods.states()
    page.add("kubelet_node_name", "The node's name.", 1, labels(node=stats.settings.node_name))
    version = stats.version()
    major, minor, *_ = version.removeprefix("v").split(".")
    page.add("kubernetes_build_info", "The version.", 1, labels(git_version=version, major=major, minor=minor))
    tasks = len(asyncio.all_tasks())
    page.add("go_goroutines", "The agent's asyncio tasks, which it has in place of goroutines.", tasks)
    if stats.tree:
        page.add("kubelet_cgroup_version", "The version of the node's cgroups.", stats.tree.version)
    add_pod_counts(page, states, in_cluster=stats.settings.kubeconfig is not None)
    for (plugin, state), count in stats.volume_counts().items():
        page.add("volume_manager_total_volumes", "Pods' volumes.", count, labels(plugin_name=plugin, state=state))

    pods = [state.pod for state in states]
    for pod, logs in zip(pods, await stats.log_usage(pods), strict=True):
        for name, disk in logs.items():
            whose = labels(container=name, namespace=pod.namespace, pod=pod.name, uid=pod.uid)
            page.add("kubelet_container_log_filesystem_used_bytes", "The size of the logs.", disk.used_bytes, whose)
    claimants = [pod for pod in pods if any("persistentVolumeClaim" in v or "ephemeral" in v for v in pod.volumes)]
    for pod, volumes in zip(claimants, await asyncio.gather(*map(stats.volume_usage, claimants)), strict=True):
        for volume in volumes:
            whose = labels(namespace=pod.namespace, persistentvolumeclaim=volume.claim)
            for figure in _VOLUME_FIGURES if volume.claim else ():
                meaning = f"The volume's {figure.replace('_', ' ')}."
                page.add(f"kubelet_volume_stats_{figure}", meaning, getattr(volume, figure), whose)
    return page.render() + await in_stats_thread(_registered_page, probes=False)


async def _resource(stats: Stats) -> bytes:
    """What metrics-server reads. It needs the samples' timestamps."""
    page = Page()
    snapshot = await _sampled(stats, page, "resource_scrape_error", detail=False)
    return await in_stats_thread(_resource_page, page, snapshot)


def _resource_page(page: Page, snapshot: Snapshot) -> bytes:
    def add(kind: str, usage: Usage, whose: str = "") -> None:
        page.add(f"{kind}_cpu_usage_seconds_total", "CPU time.", seconds(usage.cpu_ns), whose, usage.at)
        page.add(f"{kind}_memory_working_set_bytes", "The working set.", usage.working_set_bytes, whose, usage.at)
        page.add(f"{kind}_swap_usage_bytes", "Swap in use.", usage.swap_bytes, whose, usage.at)

    add("node", snapshot.node)
    for sample in snapshot.pods:
        pod = sample.state.pod
        add("pod", sample.usage, labels(namespace=pod.namespace, pod=pod.name))
        for each in sample.containers:
            whose = labels(container=each.attempt.name, namespace=pod.namespace, pod=pod.name)
            add("container", usage := each.usage, whose)
            if usage.swap_available_bytes is not None:
                limit_bytes = usage.swap_available_bytes + (usage.swap_bytes or 0)
                page.add("container_swap_limit_bytes", "The swap limit.", limit_bytes, whose, usage.at)
            page.add("container_start_time_seconds", "Unix time of the start.", each.attempt.started_at, whose)
    return page.render()


async def _cadvisor(stats: Stats) -> bytes:
    page = Page()
    snapshot = await _sampled(stats, page, "container_scrape_error", detail=True)
    disk = await in_stats_thread(read_filesystem, stats.settings.root_dir)
    return page.render() + await in_stats_thread(
        cadvisor_page,
        snapshot,
        stats.machine,
        stats.tree,
        read_interfaces(),
        disk,
        stats.settings.container_inodes_metric,
    )


async def _sampled(stats: Stats, page: Page, error_name: str, *, detail: bool) -> Snapshot:
    """While the runtime cannot answer, the node's own figures, and the error series at 1."""
    try:
        snapshot, failed = await stats.recent(detail=detail), 0
    except RpcError as error:
        log.warning("cannot read containers' stats: %s", error)
        snapshot, failed = Snapshot(stats.node_usage(), []), 1
    page.add(error_name, "1 if containers' figures could not be read.", failed)
    return snapshot


PAGES: Mapping[str, Callable[[Stats], Awaitable[bytes]]] = {
    "": _kubelet,
    "resource": _resource,
    "probes": _probes,
    "cadvisor": _cadvisor,
}
