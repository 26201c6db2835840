"""nfs: an export, mounted once for each pod. Only subprocesses touch it, so a dead server stalls only its own pods."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.aio.together import run_all
from podwright.host.commands import CommandError
from podwright.volumes.base import VolumeError, entries, make_directory, quoted
from podwright.volumes.mounter import StuckError
from podwright.volumes.plugin import MountedVolume, Plugin, VolumeSpec

_UNMOUNT_TIMEOUTS_S = (10.0, 50.0)
_HELPER = Path("/sbin/mount.nfs")


class NfsVolumes(Plugin):
    async def set_up(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume:
        if mounted := await self.resume(spec, last):
            return mounted
        volume, export = self._describe(spec), export_of(spec.source.get("server", ""), spec.source.get("path", ""))
        remedy = "Check that the server is up, that it exports that path to this node, and the mount options."
        await in_thread(make_directory, volume.path)
        try:
            with self.host.owners.waiting(spec.pod.uid, f"mounting {export} for volume {spec.name}", remedy):
                await self.host.mounter.mount(
                    export, volume.path, options_of(spec.mount_options, spec.read_only), "nfs"
                )
        except (CommandError, StuckError) as error:
            if not await in_thread(_HELPER.exists):
                remedy = f"The node has no {_HELPER}: install nfs-common or nfs-utils."
            raise VolumeError(f"cannot mount {export}: {error}", remedy) from error
        if not await self.host.mounter.is_mounted(volume.path):
            raise VolumeError(f"mount left {export} unmounted", "Remove the mount option nofail.")
        return volume

    async def resume(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume | None:
        volume = self._describe(spec)
        return volume if await self.host.mounter.is_mounted(volume.path) else None

    async def tear_down(self, uid: str) -> None:
        await run_all(map(self._unmount, await in_thread(entries, self.path_of(uid))))

    def _describe(self, spec: VolumeSpec) -> MountedVolume:
        """The server decides on owners and labels, so neither fsGroup nor relabelling applies."""
        path = self.path_of(spec.pod.uid, spec.name)
        return MountedVolume(spec, path, spec.read_only, may_hang=True, mount_point=path)

    async def _unmount(self, directory: Path) -> None:
        """A mount leaves the table before the client takes leave of its server, which need not be waited for.

        Force comes last, as it also fails the pending calls of other pods that have the same export.
        """
        mounter = self.host.mounter
        for timeout_s in _UNMOUNT_TIMEOUTS_S:
            with contextlib.suppress(StuckError):
                await mounter.unmount_below(directory, timeout_s=timeout_s)
            if not await mounter.is_mounted(directory):
                return
        await mounter.force_unmount(directory)


def export_of(server: str, path: str) -> str:
    """The export as mount(8) takes it."""
    if not re.fullmatch(r"\w[\w.-]*|\[?[0-9A-Fa-f.]*:[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*(%[\w.-]+)?]?", server, re.ASCII):
        raise VolumeError(f"nfs.server {quoted(server)} is not a host name or an address", "A port is a mount option.")
    if not path.startswith("/") or "\0" in path:
        raise VolumeError(f"nfs.path {quoted(path)} is not an absolute path", "Give the path that the server exports.")
    return f"[{server.strip('[]')}]:{path}" if ":" in server else f"{server}:{path}"


def options_of(mount_options: Iterable[str], read_only: bool) -> list[str]:
    """The owner does the retrying: mount.nfs would hide the cause for two minutes, or with `bg` report success."""
    options = [option for each in mount_options for option in each.split(",") if option != "bg"]
    retry = [] if any(option.startswith("retry=") for option in options) else ["retry=0"]
    return [*options, *retry, *(["ro"] if read_only else [])]
