"""The node's iSCSI sessions. They are read from sysfs, and changed through open-iscsi's iscsiadm."""

import asyncio
import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from podwright.aio.threads import in_thread
from podwright.host.commands import CommandError, run_command
from podwright.volumes.base import entries
from podwright.volumes.disks import scsi

_SESSIONS = Path("/sys/class/iscsi_session")
_CONNECTIONS = Path("/sys/class/iscsi_connection")
_NO_SESSION, _EXISTS, _NO_RECORD = 2, 15, 21  # Exit statuses of iscsiadm.
_CHAP_KEYS = ("username", "password", "username_in", "password_in")
DISCOVERY_CHAP, SESSION_CHAP = "discovery.sendtargets.auth", "node.session.auth"


class Session(msgspec.Struct, frozen=True):
    portal: str  # ADDRESS:PORT, with an IPv6 address in brackets.
    interface: str
    initiator: str
    device: Path  # In sysfs.

    @property
    def scan_control(self) -> Path:
        return scsi.HOSTS / self.device.parent.name / "scan"

    def disks(self, lun: str = "*") -> list[str]:
        """Blocks."""
        return [each.name for each in self.device.glob(f"target*/*:*:*:{lun}/block/*")]


async def sessions_to(portal: str, iqn: str) -> list[Session]:
    """The portal may have a host name, where a session has an address."""
    host, _, port = portal.rpartition(":")
    spellings = {portal}
    with contextlib.suppress(OSError, UnicodeError):
        found = await asyncio.get_running_loop().getaddrinfo(host.strip("[]"), None)
        spellings |= {_portal(str(each[4][0]), port) for each in found}
    return [each for each in await in_thread(_sessions, iqn) if each.portal in spellings]


def _sessions(iqn: str) -> list[Session]:
    found = []
    for session in entries(_SESSIONS):
        if scsi.attribute(session / "targetname") == iqn:
            connection = _CONNECTIONS / f"connection{session.name.removeprefix('session')}:0"
            portal = _portal(*(scsi.attribute(connection / f"persistent_{part}") for part in ("address", "port")))
            interface, initiator = (scsi.attribute(session / name) for name in ("ifacename", "initiatorname"))
            found.append(Session(portal, interface, initiator, Path(os.path.realpath(session / "device"))))
    return found


def _portal(address: str, port: str) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


async def copy_interface(original: str, copy: str, initiator: str) -> None:
    """An initiator's name belongs to an interface, so a volume that has its own name needs its own interface."""
    shown = (line.partition(" = ") for line in (await _iscsiadm("-m", "iface", "-I", original)).splitlines())
    settings = {key: value for key, _, value in shown if key.startswith("iface.") and value != "<empty>"}
    settings.pop("iface.iscsi_ifacename", None)
    await _iscsiadm("-m", "iface", "-I", copy, "-o", "new", allowed=(_EXISTS,))
    await _update(("-m", "iface", "-I", copy), settings | {"iface.initiatorname": initiator})


async def has_interface(name: str) -> bool:
    listed = await _iscsiadm("-m", "iface", allowed=(_NO_RECORD,))
    return any(line.partition(" ")[0] == name for line in listed.splitlines())


async def delete_interface(name: str) -> None:
    await _iscsiadm("-m", "iface", "-I", name, "-o", "delete")


def chap_settings(phase: str, secret: Mapping[str, str]) -> dict[str, str]:
    """`phase` is DISCOVERY_CHAP or SESSION_CHAP. The Secret's keys are the names of open-iscsi's settings."""
    keys = (f"{phase}.{key}" for key in _CHAP_KEYS)
    return {f"{phase}.authmethod": "CHAP"} | {key: secret[key] for key in keys if secret.get(key)}


async def log_in(portal: str, iqn: str, interface: str, discovery: dict[str, str], session: dict[str, str]) -> None:
    """`discovery` and `session` are settings for those two phases."""
    database = ("-m", "discoverydb", "-t", "sendtargets", "-p", portal, "-I", interface)
    await _iscsiadm(*database, "-o", "new", allowed=(_EXISTS,))
    await _update(database, discovery)
    # Only new records are written, or a session of the operator's to another target would lose its settings.
    await _iscsiadm(*database, "--discover", "-o", "new")
    node = _node(portal, iqn, interface)
    # The session must not come back at boot, when another node may have the volume.
    await _update(node, {"node.startup": "manual", "node.session.scan": "manual"} | session)
    await _iscsiadm(*node, "--login", allowed=(_EXISTS,))


async def log_out(portal: str, iqn: str, interface: str) -> None:
    """Also deletes the record of the session, which has its CHAP secrets."""
    await _iscsiadm(*_node(portal, iqn, interface), "--logout", allowed=(_NO_SESSION, _NO_RECORD))
    await _iscsiadm(*_node(portal, iqn, interface), "-o", "delete", allowed=(_NO_SESSION, _NO_RECORD))


def _node(portal: str, iqn: str, interface: str) -> tuple[str, ...]:
    return "-m", "node", "-p", portal, "-T", iqn, "-I", interface


async def _update(record: tuple[str, ...], settings: Mapping[str, str]) -> None:
    for key, value in settings.items():
        await _iscsiadm(*record, "-o", "update", "-n", key, "-v", value)


async def _iscsiadm(*arguments: str, allowed: tuple[int, ...] = ()) -> str:
    try:
        return (await run_command("iscsiadm", *arguments, timeout_s=180)).decode(errors="replace")
    except CommandError as error:
        if error.returncode not in allowed:
            raise
        return ""
