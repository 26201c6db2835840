"""The last status and the log of legacy containers that Docker no longer has.

A kubelet knows that a container has run only while the runtime lists it. So each record is listed as an
exited container until the kubelet removes it: without that, a run-once pod would run again.

A static pod's UID is a hash that every kubelet version works out differently. A second copy of its records
therefore waits, unlisted, until the new kubelet reveals the pod's new UID, and is then listed under that.
"""

import asyncio
import contextlib
import hashlib
import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import cast

import msgspec

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.dockershim import naming
from podwright.dockershim.docker_types import ContainerDetails
from podwright.dockershim.log_copy import LogCopy
from podwright.dockershim.naming import Entry
from podwright.host.store import Format
from podwright.model import labels as keys
from podwright.model.objects import Obj
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

_UNCLAIMED_KEPT_S = 7 * 24 * 3600  # After this, a static pod of the same name is taken for a new pod.


def is_static_uid(uid: str) -> bool:
    """A kubelet gives a static pod an MD5 hash, where the API server gives a UUID with dashes."""
    return re.fullmatch("[0-9a-f]{32}", uid) is not None


def is_same_pod(one: pb.PodSandboxMetadata, other: pb.PodSandboxMetadata) -> bool:
    return (one.namespace, one.name) == (other.namespace, other.name)


class LegacyRecords:
    def __init__(self, state: Path) -> None:
        self._listed = _Directory(state / "legacy")
        self._unclaimed = _Directory(state / "legacy-static")
        self.lock = asyncio.Lock()  # Held for every change, so that a removed record does not come back.

    def load(self) -> None:
        """Blocks."""
        self._listed.load()
        self._unclaimed.load()
        for docker_id in self._unclaimed.older_than(_UNCLAIMED_KEPT_S):
            self._unclaimed.delete(docker_id)
            self._unclaimed.entries.pop(docker_id, None)

    def get(self, docker_id: str) -> Entry | None:
        return self._listed.entries.get(docker_id)

    def values(self) -> Iterable[Entry]:
        return self._listed.entries.values()

    async def keep(self, entry: Entry) -> None:
        """Record a stopped container that Docker is about to forget."""
        if entry.gone or entry.state == "created":  # One that never ran leaves nothing to remember.
            return
        if is_static_uid(entry.pod.uid):
            await self._unclaimed.add(entry)
        await self._listed.add(entry)

    async def drop(self, docker_id: str) -> None:
        await self._listed.remove(docker_id)

    async def claim(self, pod: pb.PodSandboxMetadata) -> bool:
        """List the records of the static pod of this name under its new UID. Returns whether there were any."""
        if not (found := [each for each in self._unclaimed.entries.values() if is_same_pod(each.pod, pod)]):
            return False
        expired = await in_thread(self._unclaimed.older_than, _UNCLAIMED_KEPT_S)
        # Earlier edits of the manifest may have left containers with other UIDs. Only the last pod counts.
        old_uid = max(found, key=lambda each: each.created_ns).pod.uid
        moved = [each for each in found if each.pod.uid == old_uid != pod.uid and each.id not in expired]
        # Sandboxes come last: if this is cut short, the kubelet finds none, asks for one, and so completes it.
        for entry in sorted(moved, key=lambda each: each.is_sandbox):
            await self._listed.add(_with_uid(entry, pod.uid))
        for entry in found:
            await self._unclaimed.remove(entry.id)
        return bool(moved)


def _with_uid(entry: Entry, uid: str) -> Entry:
    """It gets a new ID too, since the kubelet removes the old pod's containers, by ID, as orphans."""

    def new_id(docker_id: str) -> str:
        return hashlib.sha256(f"{docker_id}/{uid}".encode()).hexdigest()

    details = entry.details | {
        "Id": new_id(entry.id),
        "Name": entry.details["Name"].replace(f"_{entry.pod.uid}_", f"_{uid}_"),
        "Config": {"Image": entry.image, "Labels": {**entry.raw_labels, keys.POD_UID: uid}},
        "Mounts": [],  # They were in the old pod's directory.
    }
    if not entry.is_sandbox:
        details["HostConfig"] = {"NetworkMode": f"container:{new_id(entry.sandbox_id)}"}
    return _as_record(details)


def _as_record(details: ContainerDetails) -> Entry:
    entry = naming.from_details(details)
    if entry is None:
        raise ValueError("its name and labels are not a kubelet's")
    entry.gone = True
    return entry


class _Stored(msgspec.Struct):
    container: Obj  # As a TypedDict, it would lose the fields that the type does not list when it is read.

    def record(self) -> Entry:
        return _as_record(cast(ContainerDetails, self.container))


FORMAT = Format(_Stored, check=_Stored.record)


class _Directory:
    """Records as files: ID.json for the status, and ID.log for the log in CRI's format."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.entries: dict[str, Entry] = {}

    def load(self) -> None:
        for path in self._path.glob("*.json"):
            if stored := FORMAT.read_or_set_aside(path, "its container is not listed"):
                entry = stored.record()
                self.entries[entry.id] = entry

    def older_than(self, age_s: float) -> list[str]:
        return [path.stem for path in self._path.glob("*.json") if clock.now() - path.stat().st_mtime > age_s]

    async def add(self, entry: Entry) -> None:
        self.entries[entry.id] = (await in_thread(self._write, entry)).record()

    async def remove(self, docker_id: str) -> None:
        if docker_id in self.entries:
            await in_thread(self.delete, docker_id)
            del self.entries[docker_id]

    def delete(self, docker_id: str) -> None:
        for suffix in (".log", ".json"):
            (self._path / f"{docker_id}{suffix}").unlink(missing_ok=True)

    def _write(self, entry: Entry) -> _Stored:
        """Only what a status needs: the environment, which may hold secrets, is left out."""
        details, log_path = entry.details, self._path / f"{entry.id}.log"
        self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if entry.gone:  # It is another record, so its log is in CRI's format already.
            with contextlib.suppress(FileNotFoundError, FileExistsError):
                os.link(details["LogPath"], log_path)
        elif details["LogPath"]:
            with contextlib.closing(LogCopy(Path(details["LogPath"]), log_path)) as copy:
                while copy.advance():
                    pass
        kept = {
            **{key: details[key] for key in ("Id", "Name", "Created", "State", "Image", "Mounts")},
            "Config": {"Image": entry.image, "Labels": dict(entry.raw_labels)},
            "HostConfig": {"NetworkMode": entry.network_mode},
            "LogPath": str(log_path),
        }
        FORMAT.write(self._path / f"{entry.id}.json", stored := _Stored(kept))
        return stored
