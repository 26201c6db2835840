"""The pages under /metrics. Other packages count into prometheus_client's default registry."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping

import prometheus_client

from podwright.aio.threads import in_thread
from podwright.rpc.calls import RpcError
from podwright.stats.cadvisor import cadvisor_page
from podwright.stats.collector import Stats
from podwright.stats.exposition import Page, labels, seconds
from podwright.stats.from_cgroups import read_interfaces
from podwright.stats.samples import Snapshot, Usage

log = logging.getLogger(__name__)
prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]  # Go has no *_created series.

_PROBE_PREFIX = "prober_"
_VOLUME_FIGURES = ("capacity_bytes", "available_bytes", "used_bytes", "inodes", "inodes_free", "inodes_used")


class _Registered:
    """The default registry's families for probes, or all the others."""

    def __init__(self, *, probes: bool) -> None:
        self._probes = probes

    def collect(self) -> Iterator[prometheus_client.Metric]:
        for family in prometheus_client.REGISTRY.collect():
            if family.name.startswith(_PROBE_PREFIX) == self._probes:
                yield family


async def _probes(_: Stats) -> bytes:
    return await in_thread(prometheus_client.generate_latest, _Registered(probes=True))


async def _kubelet(stats: Stats) -> bytes:
    page, states = Page(), stats.pods.states()
    page.add("kubelet_node_name", "The node's name.", 1, labels(node=stats.settings.node_name))
    version = stats.version()
    major, minor, *_ = version.removeprefix("v").split(".")
    page.add("kubernetes_build_info", "The version.", 1, labels(git_version=version, major=major, minor=minor))
    ready = sum(any(sandbox.ready for sandbox in state.observed.sandboxes) for state in states)
    page.add("kubelet_running_pods", "Pods with a ready sandbox.", ready)
    counts = Counter(attempt.state.name.lower() for state in states for attempt in state.observed.attempts)
    for name in {"running", *counts}:
        page.add("kubelet_running_containers", "Containers, by state.", counts[name], labels(container_state=name))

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
    return page.render() + await in_thread(prometheus_client.generate_latest, _Registered(probes=False))


async def _resource(stats: Stats) -> bytes:
    """What metrics-server reads. It needs the samples' timestamps."""
    page = Page()
    snapshot = await _sampled(stats, page, "resource_scrape_error", detail=False)
    return await in_thread(_resource_page, page, snapshot)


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
            add("container", each.usage, whose)
            page.add("container_start_time_seconds", "Unix time of the start.", each.attempt.started_at, whose)
    return page.render()


async def _cadvisor(stats: Stats) -> bytes:
    page = Page()
    snapshot = await _sampled(stats, page, "container_scrape_error", detail=True)
    return page.render() + await in_thread(cadvisor_page, snapshot, stats.machine, read_interfaces())


async def _sampled(stats: Stats, page: Page, error_name: str, *, detail: bool) -> Snapshot:
    """While the runtime cannot answer, the node's own figures, and the error series at 1."""
    try:
        snapshot, failed = await stats.snapshot(detail=detail, disk=detail, volumes=False), 0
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
