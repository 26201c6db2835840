"""iscsi: a LUN of a target, reached through one portal or several.

The file iscsi.json, in the Go kubelet's format, says what to log out of. It is written before the first login, and
lies under the disk's mount.
"""

import asyncio
import logging
import re
import shutil
from pathlib import Path

import msgspec

from podwright.aio.threads import in_thread
from podwright.host.commands import CommandError
from podwright.host.files import write_atomic
from podwright.volumes.base import VolumeError, entries, quoted
from podwright.volumes.content import referenced_secret
from podwright.volumes.disks import initiator, scsi
from podwright.volumes.disks.initiator import DISCOVERY_CHAP, SESSION_CHAP, Session
from podwright.volumes.disks.volumes import Disk, DiskVolumes
from podwright.volumes.plugin import VolumeSpec

log = logging.getLogger(__name__)

_RECORD = "iscsi.json"
_DEFAULT_PORT = ":3260"
_STEP = "MountVolume.WaitForAttach"
_PAUSES_S = (0, 0.1, 0.2, 0.5, 1, 2, 2, 4)  # For a disk after its scan, and for multipathd.
_PORTAL = re.compile(r"(\w[\w.-]*|\[[0-9A-Fa-f:.]+])(:\d{1,5})?", re.ASCII)
_NAME = re.compile(r"(iqn|eui|naa)\.[^\s/\0]+")
_INTERFACE = re.compile(r"\w[\w.:-]*", re.ASCII)
_DIRECTORY = re.compile(r"(?P<portal>.*?:\d+)-(?P<iqn>(?:iqn|eui|naa)\..*)-lun-(?P<lun>\d+)")
_REMEDY = "Check that the target is up and admits this initiator, its CHAP secrets, and that iscsid runs on the node."


class Lun(msgspec.Struct, frozen=True):
    """The content of iscsi.json."""

    Portals: list[str]
    Iqn: str
    Lun: str
    Iface: str
    InitIface: str = ""  # The pod's iscsiInterface. `Iface` is a copy of it, if the pod names an initiator.
    InitiatorName: str = ""
    VolName: str = ""


class IscsiVolumes(DiskVolumes):
    directory_depth = 2

    def disk_of(self, spec: VolumeSpec) -> Disk:
        lun = lun_of(spec)
        directory = f"iface-{lun.Iface}/{lun.Portals[0]}-{lun.Iqn}-lun-{lun.Lun}"
        return Disk(directory, f"{spec.source['targetPortal']}:{lun.Iqn}:{lun.Lun}")

    def names_of(self, shared: Path) -> list[str]:
        """The directory does not tell whether the pod's spec left out the default port."""
        if (lun := _from_name(shared)) is None:
            return []
        portals = (lun.Portals[0], lun.Portals[0].removesuffix(_DEFAULT_PORT))
        return [f"{portal}:{lun.Iqn}:{lun.Lun}" for portal in portals]

    def lock_name(self, shared: Path) -> str:
        """A target's LUNs share its sessions."""
        return lun.Iqn if (lun := _from_name(shared)) else shared.name

    async def connect(self, spec: VolumeSpec, shared: Path) -> Path:
        lun, secret = lun_of(spec), await self._chap_secret(spec)
        if not await in_thread(shutil.which, "iscsiadm"):
            raise VolumeError("the node has no iscsiadm", "Install open-iscsi, and start iscsid.", step=_STEP)
        await in_thread(write_atomic, shared / _RECORD, msgspec.json.encode(lun) + b"\n", mode=0o644)
        disks, failures = [], []
        for portal in dict.fromkeys(lun.Portals):
            try:
                with self.host.owners.waiting(spec.pod.uid, f"logging in to {lun.Iqn} at {portal}", _REMEDY):
                    disks.append(await self._scan(await self._session(spec, lun, portal, secret), lun))
            except (CommandError, VolumeError) as error:
                failures.append(f"{portal}: {error}")
        if not disks:
            raise VolumeError(f"failed to get any path for iscsi disk: {'; '.join(failures)}", _REMEDY, step=_STEP)
        if failures:
            log.warning("volume %s of %s lacks some of its paths: %s", spec.name, spec.pod, "; ".join(failures))
        has_multipath = await in_thread(shutil.which, "multipath")
        for pause_s in _PAUSES_S if has_multipath and len(lun.Portals) > 1 else (0,):
            await asyncio.sleep(pause_s)
            if multipath := await in_thread(scsi.multipath_of, disks):
                return scsi.DEVICES / multipath
        return scsi.DEVICES / disks[0]

    async def disconnect(self, shared: Path) -> None:
        """A session ends with the last volume that may use it, unless the node has another use for it."""
        if (lun := await in_thread(_read, shared)) is None:
            return
        others = await in_thread(self._other_luns, shared, lun.Iqn)
        theirs = {each.Iface for each in others}
        sessions = [each for portal in lun.Portals for each in await initiator.sessions_to(portal, lun.Iqn)]
        # A volume without a session of its own has borrowed one. The Go kubelet borrows any.
        is_shared = lun.Iface in theirs or not theirs <= {each.interface for each in sessions}
        if not is_shared:
            sessions = [each for each in sessions if each.interface not in theirs]
        if not (is_shared and any(each.Lun == lun.Lun for each in others)):
            disks = await in_thread(lambda: [disk for session in sessions for disk in session.disks(lun.Lun)])
            await scsi.remove_disks(self.host.mounter, disks)
        if not (is_shared or await in_thread(lambda: any(scsi.is_held(d) for each in sessions for d in each.disks()))):
            await _log_out(lun, sessions)
        await in_thread(_erase, shared)

    def _other_luns(self, shared: Path, iqn: str) -> list[Lun]:
        found = (_from_name(each) for each in self.shared_directories() if each != shared)
        return [lun for lun in found if lun and lun.Iqn == iqn]

    async def _chap_secret(self, spec: VolumeSpec) -> dict[str, str]:
        if not (spec.source.get("chapAuthDiscovery") or spec.source.get("chapAuthSession")):
            return {}
        values = await referenced_secret(spec, self.host.objects)
        if not values:
            raise VolumeError("CHAP needs a Secret with the user and the password", "Name one in secretRef.")
        return {key: value.decode() for key, value in values.items()}

    async def _session(self, spec: VolumeSpec, lun: Lun, portal: str, secret: dict[str, str]) -> Session:
        """One that exists is shared if it has the volume's initiator name or, if there is none, its interface.

        So is that of another volume of the same LUN, which through a second session would look like another disk.
        """
        others = await in_thread(self._other_luns, self._shared(spec), lun.Iqn)
        interfaces = [each.Iface for each in others if each.Lun == lun.Lun and not _is_copy(each.Iface, each)]

        async def find() -> Session | None:
            sessions = await initiator.sessions_to(portal, lun.Iqn)
            if lun.InitiatorName:
                return next((each for each in sessions if each.initiator == lun.InitiatorName), None)
            return next(
                (each for name in (*interfaces, lun.Iface) for each in sessions if each.interface == name), None
            )

        if session := await find():
            return session
        if lun.InitiatorName:
            await initiator.copy_interface(lun.InitIface, lun.Iface, lun.InitiatorName)
        discovery = initiator.chap_settings(DISCOVERY_CHAP, secret) if spec.source.get("chapAuthDiscovery") else {}
        login = initiator.chap_settings(SESSION_CHAP, secret) if spec.source.get("chapAuthSession") else {}
        await initiator.log_in(portal, lun.Iqn, lun.Iface, discovery, login)
        if session := await find():
            return session
        raise VolumeError("the login left no session")

    async def _scan(self, session: Session, lun: Lun) -> str:
        await self.host.mounter.write_control(session.scan_control, f"0 0 {lun.Lun}")
        for pause_s in _PAUSES_S:
            await asyncio.sleep(pause_s)
            if disks := await in_thread(lambda: [d for d in session.disks(lun.Lun) if (scsi.DEVICES / d).exists()]):
                return disks[0]
        raise VolumeError(f"the target shows no disk at LUN {lun.Lun}")


def lun_of(spec: VolumeSpec) -> Lun:
    """These names go into paths and into iscsiadm's arguments, and the API server checks few of them."""
    source = spec.source
    portals = [source.get("targetPortal", ""), *(source.get("portals") or ())]
    iqn, interface = source.get("iqn", ""), source.get("iscsiInterface") or "default"
    own_name = source.get("initiatorName") or ""
    for name, values, pattern, example in (
        ("portal", portals, _PORTAL, "10.0.0.5:3260"),
        ("iqn", [iqn], _NAME, "iqn.2001-04.com.example:disk"),
        ("initiatorName", [own_name] if own_name else [], _NAME, "iqn.2001-04.com.example:node"),
        ("iscsiInterface", [interface], _INTERFACE, "default"),
    ):
        for value in values:
            if not pattern.fullmatch(value):
                raise VolumeError(f"{quoted(value)} is not a valid iSCSI {name}", f"Write it as in {example}.")
    portals = [each if re.search(r":\d+$", each) else each + _DEFAULT_PORT for each in portals]
    used = f"{portals[0]}:{spec.name}" if own_name else interface
    return Lun(portals, iqn, str(source.get("lun", 0)), used, interface, own_name, spec.name)


async def _log_out(lun: Lun, sessions: list[Session]) -> None:
    """A session may have been made for another volume, through that volume's copy of an interface."""
    interfaces = {lun.Iface, *(each.interface for each in sessions if _is_copy(each.interface, lun))}
    for interface in sorted(interfaces):
        is_copy = _is_copy(interface, lun)
        if is_copy and not await initiator.has_interface(interface):
            continue
        for portal in dict.fromkeys(lun.Portals):
            await initiator.log_out(portal, lun.Iqn, interface)
        if is_copy:
            await initiator.delete_interface(interface)


def _is_copy(interface: str, lun: Lun) -> bool:
    """Whether the interface was made for a volume of this portal that names its initiator."""
    return interface.startswith(f"{lun.Portals[0]}:")


def _from_name(shared: Path) -> Lun | None:
    found = _DIRECTORY.fullmatch(shared.name)
    return found and Lun([found["portal"]], found["iqn"], found["lun"], shared.parent.name.removeprefix("iface-"))


def _read(shared: Path) -> Lun | None:
    """None if there is no record, and so no login. The directory's name stands in for a damaged record."""
    try:
        lun = msgspec.json.decode((shared / _RECORD).read_bytes(), type=Lun)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except msgspec.DecodeError:
        return _from_name(shared)
    return lun if lun.Portals and lun.Lun.isdecimal() else _from_name(shared)


def _erase(shared: Path) -> None:
    """The record, and any unfinished copy of it."""
    for path in entries(shared):
        if path.name == _RECORD or path.name.startswith(f".{_RECORD}."):
            path.unlink()
