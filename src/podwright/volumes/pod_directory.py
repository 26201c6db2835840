"""Emptying a pod's directory without losing data.

Only what a kubelet wrote is deleted with its content. Anything else is unmounted, and then removed only if it is
empty: files in a volume's mount point may be the only copy of what a pod wrote while the mount was missing.
"""

from fnmatch import fnmatchcase
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.aio.together import run_all
from podwright.host.trees import remove_if_empty, remove_tree
from podwright.volumes.base import entries
from podwright.volumes.kinds import KINDS
from podwright.volumes.mounter import Mounter

# The Go kubelet also writes gitRepo volumes, and the file `userns`.
_OWN_PLUGINS = {kind.plugin_name.replace("/", "~") for kind in KINDS.values() if kind.node_owns_files}
_OWN_PLUGINS.add("kubernetes.io~git-repo")
_OWN_FILES = ("containers", "etc-hosts", "userns", "podwright-*", ".podwright-*")
_PLUGIN_PARENTS = ("volumes", "volumeDevices", "plugins")


async def remove_sub_paths(mounter: Mounter, pod_dir: Path) -> list[Path]:
    """Each is a mount point at volume-subpaths/VOLUME/CONTAINER/INDEX. Returns those that were kept."""
    return await mounter.remove_mount_points(pod_dir / "volume-subpaths", depth=3)


async def remove_own_volumes(mounter: Mounter, pod_dir: Path) -> None:
    """Delete the volumes whose files the node owns."""
    directories = await in_thread(_plugin_directories, pod_dir)
    await run_all(mounter.remove_tree(each) for each in directories if each.name in _OWN_PLUGINS)


async def remove_other_volumes(mounter: Mounter, pod_dir: Path) -> list[Path]:
    """Unmount all volumes that are left, of whatever kind. Returns the mount points that were kept."""
    parents = sorted({each.parent for each in await in_thread(_plugin_directories, pod_dir)})
    kept = await run_all(mounter.remove_mount_points(each, depth=2) for each in parents)
    return [path for paths in kept for path in paths]


async def remove_pod_directory(mounter: Mounter, pod_dir: Path) -> list[Path]:
    """Call this once its volumes are gone. Returns the entries that were kept."""

    def remove() -> list[Path]:
        for entry in entries(pod_dir):
            if any(fnmatchcase(entry.name, pattern) for pattern in _OWN_FILES):
                remove_tree(entry)
        kept = [entry for entry in entries(pod_dir) if not remove_if_empty(entry)]
        return kept if kept or remove_if_empty(pod_dir) else [pod_dir]

    await mounter.unmount_below(pod_dir)
    return await in_thread(remove)


def _plugin_directories(pod_dir: Path) -> list[Path]:
    return [each for parent in _PLUGIN_PARENTS for each in entries(pod_dir / parent)]
