"""One CSI volume in one pod: its paths, and the vol_data.json files from which either kubelet can undo it.

The records are written before a driver is called and removed after its last call. These calls block.
"""

import hashlib
import json
import logging
from pathlib import Path

import msgspec

from podwright.host.files import write_atomic
from podwright.host.mounts import mounts_below, mounts_of_the_same
from podwright.host.trees import remove_if_empty, remove_mount_point
from podwright.model.layout import Layout
from podwright.volumes.base import entries, make_directory
from podwright.volumes.devices import link_device, pod_devices

log = logging.getLogger(__name__)

PLUGIN = "kubernetes.io/csi"
_RECORD = "vol_data.json"
_LABEL = "seLinuxMountContext"


def _sha256(*parts: str) -> str:
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def inline_handle(uid: str, name: str) -> str:
    return f"csi-{_sha256(uid, name)}"


class Publication(msgspec.Struct, frozen=True):
    layout: Layout
    uid: str  # Empty for a volume that is staged, but in no pod.
    name: str  # The PersistentVolume's, or an inline volume's own.
    driver: str
    handle: str
    block: bool = False
    inline: bool = False

    @property
    def unique_name(self) -> str:
        """As in the Node's volumesInUse."""
        return f"{PLUGIN}/{self.driver}^{self.handle}"

    def attachment_name(self, node: str) -> str:
        return f"csi-{_sha256(self.handle, self.driver, node)}"

    @property
    def in_pod(self) -> Path:
        """The pod's own entry: a directory, or for a block volume a link to `target`."""
        if self.block:
            return pod_devices(self.layout, self.uid, PLUGIN) / self.name
        return self.layout.volume_dir(self.uid, PLUGIN, self.name)

    @property
    def publish_directory(self) -> Path:
        return _devices(self.layout) / "publish" / self.name

    @property
    def target(self) -> Path:
        return self.publish_directory / self.uid if self.block else self.in_pod / "mount"

    @property
    def shared(self) -> Path:
        """The directory of the record and the mounts that all of the volume's pods share."""
        if self.block:
            return _devices(self.layout) / self.name
        return _plugin(self.layout) / self.driver / _sha256(self.handle)

    @property
    def staging(self) -> Path:
        return _devices(self.layout) / "staging" / self.name if self.block else self.shared / "globalmount"

    @property
    def map_file(self) -> Path:
        return self.shared / "dev" / self.uid

    def selinux_label(self) -> str:
        """The one that it was published with, if any."""
        return (_read(self.in_pod) or {}).get(_LABEL, "")

    def record(self, node: str, selinux_label: str = "") -> None:
        volume = {"driverName": self.driver, "volumeHandle": self.handle}
        if selinux_label:
            volume[_LABEL] = selinux_label
        full = volume | {"specVolID": self.name, "nodeName": node, "attachmentID": self.attachment_name(node)}
        if self.block:
            _write(self.shared / "data", full)
            link_device(self.in_pod, self.target)
            make_directory(self.publish_directory)
        else:
            _write(self.in_pod, full | {"volumeLifecycleMode": "Ephemeral" if self.inline else "Persistent"})
            if not self.inline:
                _write(self.shared, volume)
        if not self.inline:
            make_directory(self.staging)

    def other_mounts(self) -> list[str]:
        """Where the staged volume is mounted, other than at its staging path."""
        if self.block:
            return [mount.point for mount in mounts_below(self.shared / "dev")]
        # No staging mount counts. This one shows twice if the root directory is a bind mount, and two volumes of
        # one network share would wait for each other.
        return [mount.point for mount in mounts_of_the_same(self.staging) if f"/plugins/{PLUGIN}/" not in mount.point]

    def erase_from_pod(self) -> None:
        if self.block:
            remove_mount_point(self.in_pod)
        else:
            erase_record(self.in_pod)

    def erase_shared(self) -> None:
        """Only what is empty goes: a block volume named staging or publish shares its directory with all others."""
        if self.block:
            erase_record(self.shared / "data")
            for directory in (self.shared / "dev", self.publish_directory, self.shared):
                remove_if_empty(directory)
        else:
            erase_record(self.shared)


def erase_record(directory: Path) -> None:
    """Remove the record and any unfinished copy of it, and then the directory if that leaves it empty."""
    for path in entries(directory):
        if path.name == _RECORD or path.name.startswith(f".{_RECORD}."):
            path.unlink()
    remove_if_empty(directory)


def publications_of(layout: Layout, uid: str) -> list[Publication]:
    """An entry with no usable record is left out: no driver can be asked about it."""
    found = []
    for directory in entries(layout.volume_dir(uid, PLUGIN, "")):
        if data := _read(directory):
            inline = data.get("volumeLifecycleMode") == "Ephemeral"
            found.append(Publication(layout, uid, directory.name, *_identity(data), inline=inline))
    for link in entries(pod_devices(layout, uid, PLUGIN)):
        if data := _read(_devices(layout) / link.name / "data"):
            found.append(Publication(layout, uid, link.name, *_identity(data), block=True))
    return found


def all_publications(layout: Layout) -> list[Publication]:
    return [each for pod_dir in entries(layout.pods) for each in publications_of(layout, pod_dir.name)]


def staged_volumes(layout: Layout) -> list[Publication]:
    found = []
    for group in entries(_plugin(layout)):
        block = group == _devices(layout)
        for shared in entries(group):
            if data := _read(shared / "data" if block else shared):
                volume = Publication(layout, "", shared.name, *_identity(data), block=block)
                if volume.shared == shared:  # Not so in the layout before Kubernetes 1.24.
                    found.append(volume)
    return found


def _plugin(layout: Layout) -> Path:
    return layout.root / "plugins" / PLUGIN


def _devices(layout: Layout) -> Path:
    return _plugin(layout) / "volumeDevices"


def _identity(data: dict[str, str]) -> tuple[str, str]:
    return data["driverName"], data["volumeHandle"]


def _write(directory: Path, data: dict[str, str]) -> None:
    make_directory(directory)
    if _read(directory) != data:
        text = json.dumps(data, sort_keys=True, separators=(",", ":")) + "\n"
        write_atomic(directory / _RECORD, text.encode(), mode=0o644)


def _read(directory: Path) -> dict[str, str] | None:
    try:
        data: dict[str, str] = json.loads((directory / _RECORD).read_bytes())
        if all(isinstance(part, str) and part for part in _identity(data)):
            return data
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    log.warning("%s is damaged, so its volume will be unmounted without its driver", directory / _RECORD)
    return None
