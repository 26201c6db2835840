"""What is needed to undo a sandbox's network, written before the network is made."""

import enum
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec

from podwright.aio.threads import in_thread
from podwright.dockershim import ports
from podwright.dockershim.cni_types import PortMapping
from podwright.dockershim.inventory import is_id
from podwright.host.store import MALFORMED, Format
from podwright.model.objects import Obj

log = logging.getLogger(__name__)

if TYPE_CHECKING:
    _StoredPort = PortMapping
else:
    _StoredPort = Obj  # A port from a legacy label is stored as it came, so msgspec must not check its fields.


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
    network_mode: str = "none"  # Docker's NetworkMode. Only "none" has a CNI network.
    ports: list[_StoredPort] = []
    addresses: list[str] = []


FORMAT = Format(Checkpoint, check=msgspec.json.encode)  # The check refuses text that no reply could carry.
_IF_UNUSABLE = "its sandbox's other records stand in"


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
            if path.suffix == ".json":
                checkpoint = FORMAT.read_or_set_aside(path, _IF_UNUSABLE)
            else:
                checkpoint = None if path.suffix else _read_inherited(path)
            if checkpoint is None:
                self.damaged.add(sandbox_id)
            else:
                self.by_id[sandbox_id] = checkpoint

    async def write(self, sandbox_id: str, checkpoint: Checkpoint) -> None:
        path = self._directory / f"{sandbox_id}.json"
        await in_thread(FORMAT.write, path, checkpoint)
        self.by_id[sandbox_id] = checkpoint

    async def remove(self, sandbox_id: str) -> None:
        own = self._directory / f"{sandbox_id}.json"
        for path in (self._inherited / sandbox_id, own.with_suffix(".json.bad"), own):
            await in_thread(path.unlink, missing_ok=True)
        self.by_id.pop(sandbox_id, None)
        self.damaged.discard(sandbox_id)


def _read_inherited(path: Path) -> Checkpoint | None:
    try:
        checkpoint = _from_cri_dockerd(json.loads(path.read_bytes()))
        msgspec.json.encode(checkpoint)
    except MALFORMED as error:
        log.warning("%s is damaged: %s; %s", path, error, _IF_UNUSABLE)
        return None
    return checkpoint


def _from_cri_dockerd(content: Obj) -> Checkpoint:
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
