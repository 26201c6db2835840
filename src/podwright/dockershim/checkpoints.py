"""What is needed to undo a sandbox's network, written before the network is made."""

import enum
import json
import logging
from pathlib import Path
from typing import Annotated

import msgspec

from podwright.aio.threads import in_thread
from podwright.dockershim import ports
from podwright.dockershim.inventory import is_id
from podwright.host.files import BadStateError, read_state, set_aside, write_state
from podwright.model.objects import Obj

log = logging.getLogger(__name__)

_VERSION = 1


class Stage(enum.Enum):
    PENDING = "pending"  # Plugins may have run, in part: the sandbox is unusable and needs teardown.
    UP = "up"
    DOWN = "down"


class Checkpoint(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    namespace: str
    stage: Stage
    uid: str = ""
    attempt: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0
    created_ns: Annotated[int, msgspec.Meta(ge=0)] = 0
    labels: dict[str, str] = {}
    network_mode: str = "none"  # Docker's word. Only "none" has a CNI network.
    ports: list[Obj] = []
    addresses: list[str] = []


class Checkpoints:
    """All are held in memory. cri-dockerd's are read too, and removed with their sandboxes."""

    def __init__(self, directory: Path, inherited: Path) -> None:
        self._directory = directory
        self._inherited = inherited
        self.by_id: dict[str, Checkpoint] = {}
        self.damaged: set[str] = set()

    def load(self) -> None:
        for path in (*self._inherited.glob("*"), *self._directory.glob("*.json"), *self._directory.glob("*.bad")):
            sandbox_id = path.name.partition(".")[0]
            if not is_id(sandbox_id):
                continue
            if path.suffix == ".bad":
                self.damaged.add(sandbox_id)
                continue
            try:
                checkpoint = _read(path) if path.suffix else _read_inherited(path)
                msgspec.json.encode(checkpoint)  # Refuses text that no reply could carry.
                self.by_id[sandbox_id] = checkpoint
            except (BadStateError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
                log.warning("checkpoint %s is unusable (%s); its sandbox's other records stand in", path, error)
                self.damaged.add(sandbox_id)
                if path.suffix:
                    set_aside(path)

    async def write(self, sandbox_id: str, checkpoint: Checkpoint) -> None:
        path = self._directory / f"{sandbox_id}.json"
        await in_thread(write_state, path, _VERSION, msgspec.to_builtins(checkpoint))
        self.by_id[sandbox_id] = checkpoint

    async def remove(self, sandbox_id: str) -> None:
        own = self._directory / f"{sandbox_id}.json"
        for path in (self._inherited / sandbox_id, own.with_suffix(".json.bad"), own):
            await in_thread(path.unlink, missing_ok=True)
        self.by_id.pop(sandbox_id, None)
        self.damaged.discard(sandbox_id)


def _read(path: Path) -> Checkpoint:
    return msgspec.convert(read_state(path, _VERSION), Checkpoint)


def _read_inherited(path: Path) -> Checkpoint:
    content = json.loads(path.read_bytes())
    if content["version"] != "v1":
        raise ValueError(f"its version is {content['version']!r}, not 'v1'")
    data = content.get("data") or {}
    found = [
        ports.mapping(each["host_port"], each["container_port"], each["protocol"], each.get("host_ip", ""))
        for each in data.get("port_mappings") or ()
        if each.get("host_port")
    ]
    return Checkpoint(
        name=str(content["name"]),
        namespace=str(content["namespace"]),
        stage=Stage.UP,
        network_mode="host" if data.get("host_network") else "none",
        ports=found,
    )
