"""Filesystems and log directories. These calls block, but walk no tree."""

import contextlib
import os
from pathlib import Path

from msgspec.structs import replace

from podwright.aio.clock import now
from podwright.stats.samples import Disk


def read_filesystem(path: Path) -> Disk:
    """The filesystem that holds `path`, or that will once it is made."""
    existing = next(each for each in (path, *path.parents) if each.exists())
    status = os.statvfs(existing)
    counts_inodes = status.f_files > 0  # btrfs does not, and "none free" would be taken for pressure.
    return Disk(
        at=now(),
        used_bytes=(status.f_blocks - status.f_bfree) * status.f_frsize,
        inodes_used=status.f_files - status.f_ffree if counts_inodes else None,
        capacity_bytes=status.f_blocks * status.f_frsize,
        available_bytes=status.f_bavail * status.f_frsize,
        inodes=status.f_files if counts_inodes else None,
        inodes_free=status.f_ffree if counts_inodes else None,
        device=existing.stat().st_dev,
        path=os.fspath(path),
    )


def on_filesystem(used: Disk, filesystem: Disk | None) -> Disk:
    if filesystem is None:
        return used
    return replace(filesystem, at=used.at, used_bytes=used.used_bytes, inodes_used=used.inodes_used)


def read_logs(pod_log_dir: Path) -> dict[str, Disk]:
    """The space that each container's logs take, by its name."""
    return {entry.name: _files(entry.path) for entry in _entries(pod_log_dir) if entry.is_dir(follow_symlinks=False)}


def _files(directory: str) -> Disk:
    blocks = count = 0
    for entry in _entries(directory):
        with contextlib.suppress(FileNotFoundError):
            blocks += entry.stat().st_blocks  # Through a link too: Docker keeps the file elsewhere.
            count += 1
    return Disk(now(), blocks * 512, count)


def _entries(directory: str | Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as entries:
            return list(entries)
    except FileNotFoundError:
        return []
