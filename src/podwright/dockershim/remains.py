"""The last status and the log of legacy containers that Docker no longer has.

A kubelet knows that a container has run only while the runtime lists it. So each record is listed as an
exited container until the kubelet removes it: without that, a run-once pod would run again.
"""

import asyncio
import logging
from collections.abc import Iterable
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.dockershim import naming
from podwright.dockershim.log_copy import LogCopy
from podwright.dockershim.naming import Entry
from podwright.host.files import BadStateError, read_state, set_aside, write_state
from podwright.model.objects import Obj

log = logging.getLogger(__name__)

_VERSION = 1


class Remains:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._entries: dict[str, Entry] = {}
        self.changing = asyncio.Lock()  # Held to collect or remove, so that a removed one does not come back.

    def load(self) -> None:
        for path in self._directory.glob("*.json"):
            try:
                self._hold((read_state(path, _VERSION) or {})["container"])
            except (BadStateError, KeyError, TypeError, ValueError, AttributeError) as error:
                log.warning("cannot read %s (%s); kept as %s", path, error, set_aside(path))

    def get(self, docker_id: str) -> Entry | None:
        return self._entries.get(docker_id)

    def values(self) -> Iterable[Entry]:
        return self._entries.values()

    async def keep(self, entry: Entry) -> None:
        self._hold(await in_thread(self._write, entry))

    async def drop(self, docker_id: str) -> None:
        if docker_id in self._entries:
            for suffix in (".log", ".json"):
                await in_thread((self._directory / f"{docker_id}{suffix}").unlink, missing_ok=True)
            del self._entries[docker_id]

    def _hold(self, details: Obj) -> None:
        if entry := naming.from_details(details):
            entry.gone = True
            self._entries[entry.id] = entry

    def _write(self, entry: Entry) -> Obj:
        """Only what a status needs: the environment, which may hold secrets, is left out."""
        details, log_path = entry.details, self._directory / f"{entry.id}.log"
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if details["LogPath"]:
            copy = LogCopy(Path(details["LogPath"]), log_path)
            try:
                while copy.advance():
                    pass
            finally:
                copy.close()
        kept = {
            **{key: details[key] for key in ("Id", "Name", "Created", "State", "Image", "Mounts")},
            "Config": {"Image": entry.image, "Labels": dict(entry.raw_labels)},
            "HostConfig": {"NetworkMode": entry.network_mode},
            "LogPath": str(log_path),
        }
        write_state(self._directory / f"{entry.id}.json", _VERSION, {"container": kept})
        return kept
