"""Volumes whose files come from the API: configMap, secret, downwardAPI and projected."""

import asyncio
import hashlib
import logging
import posixpath
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from podwright.aio import clock
from podwright.aio.backoff import Backoff
from podwright.aio.threads import in_thread
from podwright.aio.together import both
from podwright.model.api_types.volumes import EmptyDirVolumeSource
from podwright.model.errors import UnavailableError
from podwright.model.pod import Pod
from podwright.volumes.atomic_writer import MOST_PATH_BYTES, clean_path, is_populated, write_files
from podwright.volumes.base import RETRY_S, fs_group, make_directory
from podwright.volumes.certificates.sources import Certificates
from podwright.volumes.content import Content, gather_content
from podwright.volumes.empty_dir import EmptyDirs
from podwright.volumes.failures import FAILURES
from podwright.volumes.plugin import Kind, MountedVolume, VolumeHost, VolumeSpec

log = logging.getLogger(__name__)

# How long a volume that has files waits for newer ones. After the agent's start, a container may be held up by it.
_FIRST_READ_TIMEOUT_S = 2.0
_READ_TIMEOUT_S = 10.0
_UPDATE_BACKOFF = Backoff(1, RETRY_S)


class ProjectedVolumes(EmptyDirs):
    def __init__(self, kind: Kind, host: VolumeHost) -> None:
        super().__init__(kind, host)
        self._certificates = Certificates(host, host.api) if host.api and kind.field == "projected" else None

    async def run(self) -> None:
        if self._certificates:
            await self._certificates.run()

    async def tear_down(self, uid: str) -> None:
        if self._certificates:
            await self._certificates.release(uid)

    async def set_up(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume:
        """Write the volume if its content differs from `last`. Once populated, it keeps its files over any failure."""
        if last is None and not await in_thread(is_populated, self.path_of(spec.pod.uid, spec.name)):
            return await self._write(*await both(self._make_directory(spec), self._gather(spec)))
        volume = replace(last, spec=spec) if last else await self._make_directory(spec)
        if last is None and not await in_thread(is_populated, volume.path):  # The files lay under its mount point.
            return await self._write(volume, await self._gather(spec))
        try:
            async with asyncio.timeout(_READ_TIMEOUT_S if last else _FIRST_READ_TIMEOUT_S):
                content = await self._gather(spec)
            return await self._write(volume, content)
        except (UnavailableError, TimeoutError) as error:
            log.debug("volume %s of %s keeps its files: %s", spec.name, spec.pod, error)
            return replace(volume, renew_at=clock.now() + RETRY_S)
        except FAILURES as error:
            # The write may have got half way, so the digest does not describe the files any more.
            return self.retry_update(replace(volume, content=b""), error, _UPDATE_BACKOFF)

    async def _make_directory(self, spec: VolumeSpec) -> MountedVolume:
        source: EmptyDirVolumeSource = {} if self.kind.field == "configMap" else {"medium": "Memory"}
        return replace(await self.make_empty_dir(spec, source, f"wrapped_{spec.name}"), read_only=True)

    async def _gather(self, spec: VolumeSpec) -> Content:
        pod, host, certificates = spec.pod, self.host, None
        if self._certificates and not pod.origin.reads_local_objects:
            certificates = partial(self._certificates.files, spec, self.path_of(pod.uid, spec.name))
        return await gather_content(
            pod, spec.kind.field, spec.source, host.objects, host.facts.allocatable, certificates
        )

    async def _write(self, volume: MountedVolume, content: Content) -> MountedVolume:
        inner = inner_mount_points(volume.spec.pod, volume.spec.name)
        digest = hashlib.sha256(repr(inner).encode())
        for path, file in sorted(content.files.items()):
            digest.update(f"{path}\0{len(file.data)}\0".encode())
            digest.update(file.data)
        if digest.digest() != volume.content:
            await in_thread(_fill, volume.path, inner, content, fs_group(volume.spec.pod))
        # A token that could not be replaced in time comes back already due.
        renew_at = content.renew_at and max(content.renew_at, clock.now() + RETRY_S)
        return replace(volume, content=digest.digest(), renew_at=renew_at, failed_updates=0)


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
