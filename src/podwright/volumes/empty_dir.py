"""emptyDir, which also holds the files of configMap, secret, downwardAPI and projected volumes."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.host import mounts
from podwright.host.trees import give_to_group
from podwright.model.api_types.volumes import EmptyDirVolumeSource
from podwright.model.objects import dig
from podwright.model.pod import Pod
from podwright.model.quantity import saturated, whole
from podwright.volumes.base import VolumeError, entries, fs_group, make_directory, mounts_on_the_node, quoted
from podwright.volumes.plugin import MountedVolume, Plugin, VolumeSpec

log = logging.getLogger(__name__)


class EmptyDirs(Plugin):
    async def set_up(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume:
        return await self.make_empty_dir(spec, spec.source, spec.name)

    async def make_empty_dir(self, spec: VolumeSpec, source: EmptyDirVolumeSource, marker_name: str) -> MountedVolume:
        pod, path = spec.pod, self.path_of(spec.pod.uid, spec.name)
        # Both kubelets take this file to mean that modes and group are set, and now belong to the pod.
        marker = self.host.layout.pod_dir(pod.uid) / "plugins/kubernetes.io~empty-dir" / marker_name / "ready"
        mode = source.get("mode")
        if medium := source.get("medium"):
            filesystem = partial(self._filesystem, pod, medium, source.get("sizeLimit"))
            await in_thread(_make_in_memory, pod, path, marker, filesystem, mode)
        else:
            await in_thread(_make_on_disk, path, marker, mode, fs_group(pod))
        return MountedVolume(spec, path, relabel=True, mount_point=path if medium else None)

    def _filesystem(self, pod: Pod, medium: str, size_limit: str | None) -> tuple[str, list[str]]:
        if medium == "Memory":
            bounds = (
                self.host.facts.allocatable.get("memory", 0),
                _memory_limit(pod),
                whole(saturated(size_limit or 0)),
            )
            size = min((bound for bound in bounds if bound > 0), default=0)
            return "tmpfs", [f"size={size}"] if size else []
        if medium.partition("-")[0] == "HugePages":
            return "hugetlbfs", [f"pagesize={page_size_bytes(pod, medium)}"]
        raise VolumeError(f"unknown storage medium {quoted(medium)}", "Use Memory, HugePages or none.")


def page_size_bytes(pod: Pod, medium: str) -> int:
    sizes = {whole(name.partition("-")[2]) for name in pod.requests if name.startswith("hugepages-")}
    if named := medium.partition("-")[2]:
        sizes &= {whole(named)}
    if not sizes:
        raise VolumeError(
            f"medium {medium} needs a container that requests huge pages of that size",
            "Add a hugepages-SIZE request and limit.",
        )
    if len(sizes) > 1:
        raise VolumeError(
            "medium HugePages is ambiguous, as the pod requests several page sizes",
            "Name one, as in HugePages-2Mi.",
        )
    return sizes.pop()


def _memory_limit(pod: Pod) -> int:
    each_limited = all(each.limits.get("memory") for each in pod.init_containers + pod.containers)
    bounded = each_limited or dig(pod.spec, "resources", "limits", "memory")
    return pod.limits.get("memory", 0) if bounded else 0


def _begin(path: Path, marker: Path) -> None:
    marker.unlink(missing_ok=True)
    make_directory(path.parent, 0o755)
    make_directory(path, 0o777)
    path.chmod(0o777)


def _finish(path: Path, marker: Path, mode: int | None, group: int | None) -> None:
    if not marker.exists():
        if mode is not None:
            path.chmod(mode & 0o1777)
        if group is not None and (refusals := give_to_group(path, group)):
            log.warning("fsGroup was applied to only a part of %s: %s", path, refusals)
        make_directory(marker.parent)
        marker.touch()
        marker.chmod(0o644)


def _make_in_memory(
    pod: Pod, path: Path, marker: Path, filesystem: Callable[[], tuple[str, list[str]]], mode: int | None
) -> None:
    if not mounts.is_mounted(path, may_hang=mounts_on_the_node(pod)):
        fs_type, options = filesystem()
        _begin(path, marker)
        mounts.mount_memory(path, fs_type, options)
    _finish(path, marker, mode, fs_group(pod))


def _make_on_disk(path: Path, marker: Path, mode: int | None, group: int | None) -> None:
    if not (marker.exists() and path in entries(path.parent)):
        _begin(path, marker)
        _finish(path, marker, mode, group)
