"""A second copy of each pod's devices, in the pod's directory, from which a lost checkpoint is rebuilt.

The runtime cannot say which devices a container has: it sees what a plugin made of them, and never their IDs.
"""

import asyncio
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from podwright.aio.threads import in_thread
from podwright.host.files import BadStateError, read_state, write_state
from podwright.model.errors import BlockedError, describe
from podwright.model.layout import Layout
from podwright.resources.checkpoints import MALFORMED, DeviceState, Grant, decode_devices, encode_devices

log = logging.getLogger(__name__)

VERSION = 1
FILE_NAME = "podwright-devices.json"


@dataclass(frozen=True)
class Holding:
    grants: Sequence[Grant] = ()
    unknown: frozenset[str] = frozenset()  # Containers that may have other devices than `grants` says.


class DeviceRecords:
    """No write is forced to disk: a power cut also ends the containers that a record speaks of."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._stored: dict[str, Holding | None] = {}  # None: there may be a file, with who knows what.
        self._writing = asyncio.Lock()

    async def read(self, uids: Collection[str]) -> dict[str, Holding]:
        """Those of the pods that have a usable record."""
        found = await in_thread(lambda: {uid: holding for uid in uids if (holding := self._read(uid))})
        self._stored.update(found)
        return found

    def has(self, uid: str) -> bool:
        return uid in self._stored

    def forget(self, uid: str) -> None:
        """The file goes with the pod's directory."""
        self._stored.pop(uid, None)

    async def save(self, uid: str, holding: Holding) -> None:
        """Raises BlockedError."""
        async with self._writing:
            if self._stored.get(uid) != holding:
                self._stored[uid] = None  # A cancelled write may still land.
                await in_thread(self._write, uid, holding)
                if uid in self._stored:
                    self._stored[uid] = holding

    def _read(self, uid: str) -> Holding | None:
        path = self._layout.pod_dir(uid) / FILE_NAME
        try:
            if (stored := read_state(path, VERSION)) is None:
                return None
            grants = decode_devices(stored["checkpoint"]).grants
            if not isinstance(stored["unknown"], list) or any(grant.uid != uid for grant in grants):
                raise ValueError("it is not this pod's record")
            return Holding(grants, frozenset(map(str, stored["unknown"])))
        except (BadStateError, OSError, *MALFORMED) as error:
            log.warning("%s cannot be used, and will be written anew: %r", path, error)
            return None

    def _write(self, uid: str, holding: Holding) -> None:
        path = self._layout.pod_dir(uid) / FILE_NAME
        content = {"checkpoint": encode_devices(DeviceState(holding.grants, {})), "unknown": sorted(holding.unknown)}
        try:
            path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
            write_state(path, VERSION, content, sync=False)
        except OSError as error:
            raise BlockedError("FailedCheckpoint", f"cannot write {describe(error)}") from error
