"""Volumes whose files come from the API: configMap, secret, downwardAPI and projected."""

import asyncio
import hashlib
import logging
import posixpath
from dataclasses import replace
from pathlib import Path

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.aio.together import both
from podwright.model.errors import UnavailableError
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj
from podwright.model.pod import Pod
from podwright.model.protocols import Events, Objects
from podwright.volumes.atomic_writer import MOST_PATH_BYTES, clean_path, is_populated, write_files
from podwright.volumes.base import RETRY_S, Ready, fs_group, make_directory
from podwright.volumes.content import Content, gather_content
from podwright.volumes.empty_dir import EmptyDirs
from podwright.volumes.failures import FAILURES, blocked

log = logging.getLogger(__name__)

PLUGINS = {
    "configMap": "kubernetes.io/configmap",
    "secret": "kubernetes.io/secret",
    "downwardAPI": "kubernetes.io/downward-api",
    "projected": "kubernetes.io/projected",
}
# How long a usable volume waits for fresh content: briefly where a container may be waiting for the pod.
_FIRST_PATIENCE_S = 2.0
_PATIENCE_S = 10.0


class ProjectedVolumes:
    def __init__(self, objects: Objects, facts: NodeFacts, events: Events, empty_dirs: EmptyDirs) -> None:
        self._objects = objects
        self._facts = facts
        self._events = events
        self._empty_dirs = empty_dirs

    async def set_up(self, pod: Pod, name: str, kind: str, source: Obj, last: Ready | None) -> Ready:
        """Write the volume if its content differs from `last`. Once populated, it keeps its files over any failure."""
        plugin = PLUGINS[kind]
        backing = {} if kind == "configMap" else {"medium": "Memory"}
        if last is None and not await in_thread(is_populated, self._empty_dirs.path_of(pod, name, plugin)):
            ready, content = await both(
                self._empty_dirs.set_up(pod, name, backing, plugin), self._gather(pod, kind, source)
            )
            return await self._write(pod, replace(ready, read_only=True), content)
        ready = last or replace(await self._empty_dirs.set_up(pod, name, backing, plugin), read_only=True)
        if last is None and not await in_thread(is_populated, ready.path):  # The files lay under its mount point.
            return await self._write(pod, ready, await self._gather(pod, kind, source))
        try:
            async with asyncio.timeout(_PATIENCE_S if last else _FIRST_PATIENCE_S):
                content = await self._gather(pod, kind, source)
            return await self._write(pod, ready, content)
        except (UnavailableError, TimeoutError) as error:
            log.debug("volume %s of %s keeps its files: %s", name, pod, error)
            return replace(ready, renew_at=clock.now() + RETRY_S)
        except FAILURES as error:
            failure = blocked(name, error)
            self._events.pod(pod, "Warning", failure.reason, failure.message)
            return replace(ready, renew_at=clock.now() + 6 * RETRY_S)

    async def _gather(self, pod: Pod, kind: str, source: Obj) -> Content:
        return await gather_content(pod, kind, source, self._objects, self._facts.allocatable)

    async def _write(self, pod: Pod, ready: Ready, content: Content) -> Ready:
        inner = inner_mount_points(pod, ready.name)
        digest = hashlib.sha256(repr(inner).encode())
        for path, file in sorted(content.files.items()):
            digest.update(f"{path}\0{len(file.data)}\0".encode())
            digest.update(file.data)
        if digest.digest() != ready.content:
            await in_thread(_fill, ready.path, inner, content, fs_group(pod))
        # A token that could not be replaced in time comes back already due.
        renew_at = content.renew_at and max(content.renew_at, clock.now() + RETRY_S)
        return replace(ready, content=digest.digest(), renew_at=renew_at)


def inner_mount_points(pod: Pod, name: str) -> list[str]:
    """Where other volumes are mounted inside this one. It is read-only, so the runtime cannot make them."""
    points: set[str] = set()
    for container in pod.all_containers:
        mounts = {
            posixpath.normpath("/" + mount["mountPath"].lstrip("/")[:MOST_PATH_BYTES]): mount
            for mount in container.raw.get("volumeMounts") or ()
        }
        whole = (path for path, each in mounts.items() if not (each.get("subPath") or each.get("subPathExpr")))
        ours = {path for path in whole if mounts[path]["name"] == name}
        for path in mounts if ours else ():
            outer = posixpath.dirname(path)
            while outer != "/" and outer not in mounts:
                outer = posixpath.dirname(outer)
            if outer in ours and outer != path:
                points.add(clean_path(path[len(outer) :].lstrip("/")))
    return sorted(points)


def _fill(volume: Path, inner: list[str], content: Content, group: int | None) -> None:
    for point in inner:
        make_directory(volume / point, 0o755 if group is None else 0o2755)
    write_files(volume, content.files, group)
