"""Timing and counting pods' volumes, under the Go kubelet's metric names."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

from prometheus_client.metrics import Histogram

from podwright.model.api_types.volumes import Volume
from podwright.model.objects import dig
from podwright.model.pod import Pod
from podwright.volumes.kinds import KINDS
from podwright.volumes.plugin import MountedVolume

_UNKNOWN_PLUGIN = "N/A"
_SECONDS = Histogram(
    "storage_operation_duration_seconds",
    "How long it took to set up or tear down a volume.",
    ["migrated", "operation_name", "status", "volume_plugin"],
    buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 25, 50, 120, 300, 600),
)
_Mounted = Mapping[str, MountedVolume]  # By their names in the pod.


@contextlib.contextmanager
def timed_set_up(volume: Volume, mounted: _Mounted) -> Iterator[None]:
    """The block puts its result into `mounted`. If that is the volume as it was, there was nothing to do."""
    before = mounted.get(volume["name"])

    def operations(failed: bool) -> list[tuple[str, str]]:
        after = mounted.get(volume["name"])
        name = "map_volume" if after and after.spec.block else "volume_mount"
        return [(name, _plugin(volume, after))] if failed or after is not before else []

    with _timed(operations):
        yield


def timed_tear_down(mounted: Iterable[MountedVolume]) -> contextlib.AbstractContextManager[None]:
    """A pod's volumes go together, so each gets the time of all."""
    operations = [("unmap_volume" if each.spec.block else "volume_unmount", _plugin_of(each)) for each in mounted]
    return _timed(lambda _: operations)


def count_volumes(pods: Iterable[tuple[Pod, _Mounted]]) -> Counter[tuple[str, str]]:
    """By plugin and state, the volumes that containers use and those of them that are set up."""
    counts = Counter[tuple[str, str]]()
    for pod, mounted in pods:
        keys = ("volumeMounts", "volumeDevices")
        used = {use["name"] for each in pod.all_containers for key in keys for use in dig(each.raw, key) or ()}
        for volume in pod.volumes:
            if volume["name"] in used:
                plugin = _plugin(volume, mounted.get(volume["name"]))
                counts[plugin, "desired_state_of_world"] += 1
                counts[plugin, "actual_state_of_world"] += volume["name"] in mounted
    return counts


@contextlib.contextmanager
def _timed(operations: Callable[[bool], list[tuple[str, str]]]) -> Iterator[None]:
    """An interrupted block is not counted."""
    began = time.monotonic()

    def observe(failed: bool) -> None:
        for operation, plugin in operations(failed):
            series = _SECONDS.labels("false", operation, "fail-unknown" if failed else "success", plugin)
            series.observe(time.monotonic() - began)

    try:
        yield
    except Exception:
        observe(True)
        raise
    observe(False)


def _plugin(volume: Volume, mounted: MountedVolume | None) -> str:
    """That of a claim is known only once the claim has been set up."""
    if mounted:
        return _plugin_of(mounted)
    kind = next((KINDS[key] for key, source in volume.items() if key in KINDS and source is not None), None)
    return _with_driver(kind.plugin_name, dig(volume, "csi", "driver")) if kind else _UNKNOWN_PLUGIN


def _plugin_of(mounted: MountedVolume) -> str:
    return _with_driver(mounted.spec.kind.plugin_name, dig(mounted.spec.source, "driver"))


def _with_driver(plugin: str, driver: str | None) -> str:
    return f"{plugin}:{driver}" if driver else plugin
