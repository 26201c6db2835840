"""A second copy of each pod's devices, in the pod's directory, from which a lost checkpoint is rebuilt.

The runtime cannot say which devices a container has: it sees what a plugin made of them, and never their IDs.
"""

import asyncio
from collections.abc import Collection, Sequence

import msgspec

from podwright.aio.threads import in_thread
from podwright.host.store import Format
from podwright.model.errors import BlockedError, describe
from podwright.model.layout import Layout
from podwright.model.objects import Obj
from podwright.model.observed import Observed, State
from podwright.model.reasons import Reason
from podwright.resources.checkpoints import DeviceState, Grant, decode_devices, encode_devices

FILE_NAME = "podwright-devices.json"
EVERY_CONTAINER = frozenset({"*"})  # In place of the names, where they are not known.


class Record(msgspec.Struct, frozen=True):
    grants: Sequence[Grant] = ()
    unknown: frozenset[str] = frozenset()  # Containers that may have other devices than `grants` says.


class _Stored(msgspec.Struct):
    checkpoint: Obj
    unknown: list[str]


FORMAT = Format(_Stored, directory_mode=0o750, check=lambda stored: decode_devices(stored.checkpoint))


def live_containers(seen: Observed) -> frozenset[str]:
    """The names of those that have been created and have not exited."""
    if not (seen.sandboxes or seen.attempts):  # The pod was listed, but could not be read.
        return EVERY_CONTAINER
    return frozenset(each.name for each in seen.attempts if each.state is not State.EXITED)


def in_both(one: frozenset[str], other: frozenset[str]) -> frozenset[str]:
    """The intersection of two sets of containers, either of which may be EVERY_CONTAINER."""
    if one == EVERY_CONTAINER:
        return other
    return one if other == EVERY_CONTAINER else one & other


def with_unknown_devices(seen: Observed, record: Record | None, *, checkpoint_lost: bool) -> frozenset[str]:
    """The containers of a pod found at the start that may be using devices which no file names."""
    if record is not None:
        return in_both(record.unknown, live_containers(seen))
    return live_containers(seen) if checkpoint_lost else frozenset()


class DeviceRecords:
    """No write is forced to disk: a power cut also ends the containers that a record speaks of."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._on_disk: dict[str, Record | None] = {}  # None: there may be a file, and its content is not known.
        self._writing = asyncio.Lock()

    async def read(self, uids: Collection[str]) -> dict[str, Record]:
        """Those of the pods that have a usable record."""
        found = await in_thread(lambda: {uid: record for uid in uids if (record := self._read(uid))})
        self._on_disk.update(found)
        return found

    def has(self, uid: str) -> bool:
        return uid in self._on_disk

    def forget(self, uid: str) -> None:
        """The file goes with the pod's directory."""
        self._on_disk.pop(uid, None)

    async def save(self, uid: str, record: Record) -> None:
        """Raises BlockedError."""
        async with self._writing:
            if self._on_disk.get(uid) == record:
                return
            self._on_disk[uid] = None  # A cancelled write may still land.
            path = self._layout.pod_dir(uid) / FILE_NAME
            stored = _Stored(encode_devices(DeviceState(record.grants, {})), sorted(record.unknown))
            try:
                await in_thread(FORMAT.write, path, stored, sync=False)
            except OSError as error:
                raise BlockedError(Reason.FAILED_CHECKPOINT, f"cannot write {describe(error)}") from error
            if uid in self._on_disk:
                self._on_disk[uid] = record

    def _read(self, uid: str) -> Record | None:
        stored = FORMAT.read_or_warn(self._layout.pod_dir(uid) / FILE_NAME, "it will be written anew")
        if stored is None:
            return None
        grants = decode_devices(stored.checkpoint).grants
        return Record(grants, frozenset(stored.unknown)) if all(grant.uid == uid for grant in grants) else None
