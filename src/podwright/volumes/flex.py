"""flexVolume: a driver is a program on the node, which is run for each step and answers in JSON."""

import base64
import json
import os
from pathlib import Path

import msgspec

from podwright.aio.threads import in_thread
from podwright.aio.together import run_all
from podwright.host import mounts
from podwright.host.commands import CommandError, run_command
from podwright.kube.api import path_of
from podwright.model.objects import Obj, dig
from podwright.model.volume_usage import VolumeUsage
from podwright.volumes.base import Locks, VolumeError, entries, file_name, fs_group, make_directory, quoted
from podwright.volumes.content import referenced_secret
from podwright.volumes.filesystems import mount_device
from podwright.volumes.in_use import VolumesInUse
from podwright.volumes.plugin import Kind, MountedVolume, Plugin, VolumeHost, VolumeSpec

_TIMEOUT_S = 600.0  # What the Go kubelet allows for `waitforattach`.
_DEFAULT_CAPABILITIES = {"attach": True, "selinuxRelabel": True, "fsGroup": True, "supportsMetrics": False}
_PREFIX = "kubernetes.io/"


class _Driver(msgspec.Struct, frozen=True):
    name: str  # VENDOR/DRIVER.
    program: Path

    @property
    def escaped(self) -> str:
        return self.program.parent.name

    async def capabilities(self) -> dict[str, bool]:
        return _DEFAULT_CAPABILITIES | (dig(await self.call("init"), "capabilities") or {})

    async def call(self, step: str, *arguments: str | Path) -> Obj | None:
        """The driver's answer, or None if it leaves this step to the node."""
        remedy = f"Check the FlexVolume driver {self.program}."
        failure = None
        try:
            output = await run_command(self.program, step, *arguments, timeout_s=_TIMEOUT_S)
        except CommandError as error:
            failure, output = error, error.stdout or error.stderr  # Many drivers print a failure's JSON there.
        try:
            answer = dict(json.loads(output))
        except (ValueError, TypeError, RecursionError):
            said = failure or f"its answer {quoted(output[:200].decode(errors='replace'))} is not a JSON object"
            raise VolumeError(f"{step} command of driver {self.name} failed: {said}", remedy) from None
        if answer.get("status") == "Not supported":
            return None
        if failure or answer.get("status") != "Success":
            outcome = f"status: {answer.get('status')}, reason: {answer.get('message', '')}"
            raise VolumeError(f"{step} command failed, {outcome[:1000]}", remedy)
        return answer


class FlexVolumes(Plugin):
    """A pod's directory for a volume is named after the driver, and not after this plugin."""

    def __init__(self, kind: Kind, host: VolumeHost) -> None:
        super().__init__(kind, host)
        self._locks = Locks()  # By unique name.
        self._in_use = VolumesInUse(host.facts)
        self._attached: set[tuple[str, str]] = set()  # (pod UID, unique name)
        self._measured: dict[str, bool] = {}  # By driver.

    async def recover(self) -> None:
        def find() -> list[tuple[str, str]]:
            pods = (each.name for each in entries(self.host.layout.pods)) if entries(self.host.flex_drivers) else ()
            volumes = ((uid, driver, path.name) for uid in pods for driver, path in self._volumes_of(uid))
            return [(uid, f"{driver.name}/{name}") for uid, driver, name in volumes if self._is_staged(driver, name)]

        self._report(set(await in_thread(find)))

    async def set_up(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume:
        driver = self._driver(spec.source.get("driver", ""))
        path, mounter = self.host.layout.volume_dir(spec.pod.uid, driver.name, spec.name), self.host.mounter
        if not await in_thread(os.access, driver.program, os.X_OK):
            if await mounter.is_mounted(path):  # Its containers can restart while the driver is being replaced.
                return MountedVolume(spec, path, spec.read_only, may_hang=True, mount_point=path)
            raise VolumeError(f"the FlexVolume driver {driver.name} is not installed", f"Put it at {driver.program}.")
        doing = f"waiting for the FlexVolume driver {driver.name} to mount volume {spec.name}"
        with self.host.owners.waiting(spec.pod.uid, doing, f"Check {driver.program}."):
            capabilities = await driver.capabilities()
            if capabilities["attach"]:
                self._report(self._attached | {(spec.pod.uid, f"{driver.name}/{spec.name}")})
            if not (was_mounted := await mounter.is_mounted(path)):
                await self._mount(driver, spec, path, attach=capabilities["attach"])
        if capabilities["fsGroup"] and not spec.read_only:
            await self.apply_fs_group(spec, path, was_mounted=was_mounted)
        self._measured[driver.name] = capabilities["supportsMetrics"]
        relabel = capabilities["selinuxRelabel"] and not spec.read_only
        point = path if await mounter.is_mounted(path) else None  # A driver may only write files.
        return MountedVolume(spec, path, spec.read_only, relabel=relabel, may_hang=True, mount_point=point)

    async def measure(self, name: str, volume: MountedVolume) -> VolumeUsage | None:
        measured = volume.mount_point and self._measured.get(volume.spec.source.get("driver", ""))
        return await super().measure(name, volume) if measured else None

    async def is_in_pod(self, uid: str, name: str) -> bool:
        return any(path.name == name for _, path in await in_thread(self._volumes_of, uid))

    async def tear_down(self, uid: str) -> None:
        await run_all(self._unmount(*each) for each in await in_thread(self._volumes_of, uid))
        self._report({use for use in self._attached if use[0] != uid})

    def _driver(self, name: str) -> _Driver:
        if name.replace("~", "/").startswith(_PREFIX):  # Its directory in a pod would be that of a built-in kind.
            raise VolumeError(f"{quoted(name)} cannot be the name of a FlexVolume driver", "Use VENDOR/DRIVER.")
        directory = self.host.flex_drivers / file_name(name.replace("/", "~"))
        return _Driver(name, directory / file_name(name.rpartition("/")[2]))

    def _volumes_of(self, uid: str) -> list[tuple[_Driver, Path]]:
        """Those of installed drivers. Any other is only unmounted. Blocks."""
        found = []
        for directory in entries(self.host.layout.pod_dir(uid) / "volumes"):
            name = directory.name.replace("~", "/")
            if not name.startswith(_PREFIX) and (self.host.flex_drivers / directory.name).is_dir():
                found += [(self._driver(name), path) for path in entries(directory)]
        return found

    def _staging(self, driver: _Driver, name: str) -> Path:
        return self.host.layout.root / "plugins" / self.kind.plugin_name / driver.name / "mounts" / name

    def _is_staged(self, driver: _Driver, name: str) -> bool:
        staging = self._staging(driver, name)
        return staging in entries(staging.parent)

    def _report(self, attached: set[tuple[str, str]]) -> None:
        self._attached = attached
        self._in_use.report(name for _, name in attached)

    async def _mount(self, driver: _Driver, spec: VolumeSpec, path: Path, *, attach: bool) -> None:
        unique_name, staging = f"{driver.name}/{spec.name}", self._staging(driver, spec.name)
        options = await self._pod_options(spec)
        device = await self._attached_device(driver, spec, unique_name) if attach else ""
        async with self._locks.hold(unique_name):
            await in_thread(make_directory, path)  # First, since it tells a teardown to call the driver.
            if attach and not await self.host.mounter.is_mounted(staging):
                await self._stage(driver, spec, device, staging)
            if await driver.call("mount", path, _options(spec, options)) is None:
                if not await self.host.mounter.is_mounted(staging):
                    raise VolumeError(f"driver {driver.name} supports no mount command", f"Check {driver.program}.")
                await self.host.mounter.mount(staging, path, ["bind"])

    async def _attached_device(self, driver: _Driver, spec: VolumeSpec, unique_name: str) -> str:
        """The controller manager runs the driver's `attach`. Without one, the node does."""
        if self.host.api is None or spec.pod.static:
            return str(dig(await driver.call("attach", _options(spec), self.host.facts.name), "device") or "")
        await self._in_use.wait_until_attached(unique_name)
        node = await self.host.api.request("GET", path_of("Node", "", self.host.facts.name))
        attached = dig(node, "status", "volumesAttached") or ()
        return next((str(each.get("devicePath", "")) for each in attached if each["name"] == unique_name), "")

    async def _stage(self, driver: _Driver, spec: VolumeSpec, device: str, staging: Path) -> None:
        device = dig(await driver.call("waitforattach", device, _options(spec)), "device") or device
        await in_thread(make_directory, staging)
        if await driver.call("mountdevice", staging, device, _options(spec)) is None and device:
            mode = "ro" if spec.read_only else "rw"
            await mount_device(self.host.mounter, Path(device), staging, spec.source.get("fsType", ""), [mode])

    async def _pod_options(self, spec: VolumeSpec) -> dict[str, str]:
        pod, secret = spec.pod, await referenced_secret(spec, self.host.objects, of_type=spec.source.get("driver"))
        options = {f"secret/{key}": base64.b64encode(value).decode() for key, value in secret.items()}
        options |= {"pod.name": pod.name, "pod.namespace": pod.namespace, "pod.uid": pod.uid}
        options["serviceAccount.name"] = pod.spec.get("serviceAccountName", "")
        if (group := fs_group(pod)) is not None:
            options["mounterArgs.FsGroup"] = str(group)
        return options

    async def _unmount(self, driver: _Driver, path: Path) -> None:
        mounter, staging = self.host.mounter, self._staging(driver, path.name)
        unique_name = f"{driver.name}/{path.name}"
        async with self._locks.hold(unique_name):
            # Not every driver can undo a mount that it has refused.
            if await in_thread(lambda: bool(mounts.mount_at(path) or entries(path))):
                await driver.call("unmount", path)
            await mounter.unmount_below(path)
            if await in_thread(lambda: self._is_staged(driver, path.name) and not self._is_shared(path)):
                await driver.call("unmountdevice", staging)
                await mounter.unmount_below(staging)
                if unique_name not in self.host.facts.volumes_attached:
                    await driver.call("detach", path.name, self.host.facts.name)  # No controller manager will.
                self.host.report_kept(await mounter.remove_mount_points(staging))

    def _is_shared(self, path: Path) -> bool:
        """Whether another pod has the same volume mounted."""
        twins = (pod_dir / "volumes" / path.parent.name / path.name for pod_dir in entries(self.host.layout.pods))
        return any(mounts.mount_at(each) for each in twins if each != path)


def _options(spec: VolumeSpec, of_pod: dict[str, str] | None = None) -> str:
    """The JSON that the driver gets."""
    mode = "ro" if spec.read_only else "rw"
    own = {"fsType": spec.source.get("fsType", ""), "readwrite": mode, "pvOrVolumeName": spec.name, **(of_pod or {})}
    options = {_PREFIX + key: value for key, value in own.items()} | (spec.source.get("options") or {})
    return json.dumps(options, sort_keys=True, separators=(",", ":"))
