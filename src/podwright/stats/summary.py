"""/stats/summary, in the shape of the kubelet's stats/v1alpha1."""

import time
from collections.abc import Sequence
from functools import lru_cache

from podwright.aio.threads import in_stats_thread
from podwright.model.objects import Obj
from podwright.model.times import format_time
from podwright.model.volume_usage import VolumeUsage
from podwright.stats.collector import Stats
from podwright.stats.from_cgroups import read_interfaces
from podwright.stats.samples import ContainerSample, Disk, Interface, PodSample, Pressure, Usage


async def read_summary(stats: Stats, *, brief: bool) -> Obj:
    """`brief` keeps to CPU and memory."""
    snapshot = await stats.with_rates(detail=not brief, disk=not brief)
    booted_at = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    node = {
        "nodeName": stats.settings.node_name,
        "systemContainers": [
            {
                "name": name,
                "startTime": _time(stats.started_at if name in ("kubelet", "pods") else booted_at),
                **_usage(usage),
            }
            for name, usage in snapshot.system.items()
        ],
        "startTime": _time(booted_at),
        **_usage(snapshot.node),
    }
    if not brief:
        filesystems, pids = await stats.filesystems(fresh_usage=True), stats.pids()
        node |= _known(
            network=_network(read_interfaces(), snapshot.node.at),
            fs=_disk(filesystems.node),
            runtime=_known(imageFs=_disk(filesystems.images), containerFs=_disk(filesystems.containers)),
            rlimit=pids and {"time": _time(pids.at), "maxpid": pids.limit, "curproc": pids.used},
        )
    return {"node": node, "pods": await in_stats_thread(lambda: [_pod(pod, brief) for pod in snapshot.pods])}


def _pod(sample: PodSample, brief: bool) -> Obj:
    pod, sandbox = sample.state.pod, sample.state.observed.sandbox
    summary = {
        "podRef": {"name": pod.name, "namespace": pod.namespace, "uid": pod.uid},
        "startTime": sample.state.status.get("startTime") or _time(sandbox.created_at if sandbox else 0),
        "containers": [_container(container, brief) for container in sample.containers],
        **_usage(sample.usage),
    }
    if brief:
        return summary
    return summary | _known(
        network=_network(sample.interfaces, sample.usage.at),
        volume=[_volume(volume, pod.namespace) for volume in sample.volumes] or None,
        process_stats=_known(process_count=sample.usage.processes) or None,
        **{"ephemeral-storage": _disk(sample.ephemeral)},
    )


def _container(sample: ContainerSample, brief: bool) -> Obj:
    attempt = sample.attempt
    disks = {} if brief else _known(rootfs=_disk(sample.rootfs), logs=_disk(sample.logs))
    return {
        "name": attempt.name,
        "startTime": _time(attempt.started_at or attempt.created_at),
        **_usage(sample.usage),
        **disks,
    }


def _usage(usage: Usage) -> Obj:
    psi = {resource: _psi(pressure) for resource, pressure in usage.pressure.items()}
    parts = {
        "cpu": _known(usageNanoCores=usage.nano_cores, usageCoreNanoSeconds=usage.cpu_ns, psi=psi.get("cpu")),
        "memory": _known(
            availableBytes=usage.available_bytes,
            usageBytes=usage.memory_bytes,
            workingSetBytes=usage.working_set_bytes,
            rssBytes=usage.rss_bytes,
            pageFaults=usage.page_faults,
            majorPageFaults=usage.major_page_faults,
            psi=psi.get("memory"),
        ),
        "io": _known(psi=psi.get("io")),
        "swap": _known(swapAvailableBytes=usage.swap_available_bytes, swapUsageBytes=usage.swap_bytes),
    }
    return {name: {"time": _time(usage.at), **figures} for name, figures in parts.items() if figures}


def _psi(pressure: Pressure) -> Obj:
    """The API's documentation calls `total` nanoseconds, but the Go kubelet passes on the kernel's microseconds."""
    return {
        kind: {"total": stall.total_us, "avg10": stall.avg10, "avg60": stall.avg60, "avg300": stall.avg300}
        for kind, stall in (("full", pressure.full), ("some", pressure.some))
    }


def _disk(disk: Disk | VolumeUsage | None) -> Obj | None:
    if disk is None:
        return None
    return _known(
        time=_time(disk.at if isinstance(disk, Disk) else disk.measured_at),
        availableBytes=disk.available_bytes,
        capacityBytes=disk.capacity_bytes,
        usedBytes=disk.used_bytes,
        inodesFree=disk.inodes_free,
        inodes=disk.inodes,
        inodesUsed=disk.inodes_used,
    )


def _volume(volume: VolumeUsage, namespace: str) -> Obj:
    claim = {"name": volume.claim, "namespace": namespace} if volume.claim else None
    return (_disk(volume) or {}) | _known(name=volume.name, pvcRef=claim)


def _network(interfaces: Sequence[Interface], at: float) -> Obj | None:
    listed = [
        _known(
            name=each.name,
            rxBytes=each.rx_bytes,
            rxErrors=each.rx_errors,
            txBytes=each.tx_bytes,
            txErrors=each.tx_errors,
        )
        for each in interfaces
    ]
    return {"time": _time(at), **listed[0], "interfaces": listed} if listed else None


def _known(**fields: object) -> Obj:
    return {name: value for name, value in fields.items() if value is not None}


def _time(unix_s: float) -> str:
    return _whole_second(int(unix_s))


_whole_second = lru_cache(maxsize=512)(format_time)
