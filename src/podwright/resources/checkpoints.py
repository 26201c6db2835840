"""The Go kubelet's checkpoints of CPUs and devices, which either agent must be able to read from the other.

Neither has a version. Each carries the FNV-1a hash of Go's debug print of its content, type names included.
"""

import asyncio
import base64
import functools
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from google.protobuf.message import DecodeError

from podwright.aio.threads import in_thread
from podwright.host.cpusets import format_cpus, parse_cpus
from podwright.host.files import set_aside, write_atomic
from podwright.host.store import MALFORMED
from podwright.model.errors import BlockedError, describe
from podwright.model.objects import Obj
from podwright.model.protocols import Events
from podwright.model.reasons import Reason
from podwright.wire.deviceplugin_pb2 import ContainerAllocateResponse

T = TypeVar("T")
NO_NUMA_NODE = -1
CpusByPod = dict[str, dict[str, frozenset[int]]]  # By pod UID, then by container name.


class CpuState(msgspec.Struct, frozen=True):
    policy: str
    shared: frozenset[int]
    exclusive: CpusByPod


class Grant(msgspec.Struct, frozen=True):
    """The devices of one resource that one container holds, and what their plugin said to give it."""

    uid: str
    container: str
    resource: str
    by_numa_node: Mapping[int, Sequence[str]]
    response: ContainerAllocateResponse

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(device for devices in self.by_numa_node.values() for device in devices)


class DeviceState(msgspec.Struct, frozen=True):
    grants: Sequence[Grant]
    healthy: Mapping[str, Sequence[str]]  # Device IDs by resource.


def encode_cpus(state: CpuState) -> Obj:
    document: Obj = {"policyName": state.policy, "defaultCpuSet": format_cpus(state.shared)}
    if state.exclusive:
        document["entries"] = {
            uid: {name: format_cpus(cpus) for name, cpus in sorted(containers.items())}
            for uid, containers in sorted(state.exclusive.items())
        }
    return {**document, "checksum": _cpu_checksum(document)}


def decode_cpus(document: Obj) -> CpuState:
    if document["checksum"] not in (0, _cpu_checksum(document)):  # Upstream takes 0 as "not checked".
        raise ValueError("its checksum does not match")
    exclusive = {
        uid: {name: parse_cpus(cpus) for name, cpus in containers.items()}
        for uid, containers in (document.get("entries") or {}).items()
    }
    return CpuState(document["policyName"], parse_cpus(document["defaultCpuSet"]), exclusive)


def encode_devices(state: DeviceState) -> Obj:
    entries = [
        {
            "PodUID": grant.uid,
            "ContainerName": grant.container,
            "ResourceName": grant.resource,
            "DeviceIDs": {str(node): list(ids) for node, ids in grant.by_numa_node.items()},
            "AllocResp": base64.b64encode(grant.response.SerializeToString(deterministic=True)).decode(),
        }
        for grant in state.grants
    ]
    registered = {resource: list(ids) for resource, ids in sorted(state.healthy.items())}
    data = {"PodDeviceEntries": entries or None, "RegisteredDevices": registered}
    return {"Data": data, "Checksum": _device_checksum(data)}


def decode_devices(document: Obj) -> DeviceState:
    data = document["Data"]
    if document["Checksum"] != _device_checksum(data):
        raise ValueError("its checksum does not match")
    grants = [
        Grant(
            entry["PodUID"],
            entry["ContainerName"],
            entry["ResourceName"],
            {int(node): ids or [] for node, ids in entry["DeviceIDs"].items()},
            _response(entry["AllocResp"] or ""),
        )
        for entry in data["PodDeviceEntries"] or ()
    ]
    return DeviceState(grants, {name: ids or [] for name, ids in (data["RegisteredDevices"] or {}).items()})


def _response(text: str) -> ContainerAllocateResponse:
    try:
        return ContainerAllocateResponse.FromString(base64.b64decode(text))
    except DecodeError:
        raise ValueError("it is not in the kubelet's format") from None


def _cpu_checksum(document: Obj) -> int:
    return fnv32a(
        f"(*state.CPUManagerCheckpoint){{PolicyName:(string){document['policyName']}"
        f" DefaultCPUSet:(string){document['defaultCpuSet']}"
        f" Entries:(map[string]map[string]string){printed(document.get('entries', {}))}"
        " Checksum:(checksum.Checksum)0}".encode()
    )


def _device_checksum(data: Obj) -> int:
    def printed_entry(entry: Obj) -> str:
        by_node = {int(node): ids for node, ids in entry["DeviceIDs"].items()}
        response = None if entry["AllocResp"] is None else list(base64.b64decode(entry["AllocResp"]))
        return (
            f"{{PodUID:(string){entry['PodUID']} ContainerName:(string){entry['ContainerName']}"
            f" ResourceName:(string){entry['ResourceName']}"
            f" DeviceIDs:(checkpoint.DevicesPerNUMA){printed(by_node)} AllocResp:([]uint8){printed(response)}}}"
        )

    entries = data["PodDeviceEntries"] and [printed_entry(entry) for entry in data["PodDeviceEntries"]]
    return fnv32a(
        f"(checkpoint.checkpointData){{PodDeviceEntries:([]checkpoint.PodDevicesEntry){printed(entries)}"
        f" RegisteredDevices:(map[string][]string){printed(data['RegisteredDevices'])}}}".encode()
    )


def fnv32a(data: bytes) -> int:
    return functools.reduce(lambda digest, byte: (digest ^ byte) * 0x01000193 & 0xFFFFFFFF, data, 0x811C9DC5)


def printed(value: Any) -> str:
    """Go tells a missing list or map from an empty one, as JSON does with null."""
    if isinstance(value, dict):
        return "map[" + " ".join(f"{key}:{printed(value[key])}" for key in sorted(value)) + "]"
    if isinstance(value, list):
        return "[" + " ".join(map(printed, value)) + "]"
    return "<nil>" if value is None else str(value)


class CheckpointFile:
    """Changes are noted without a wait, and many of them may share one write."""

    def __init__(self, path: Path, content: Callable[[], Awaitable[Obj | None]], events: Events) -> None:
        """Where `content` gives None, nothing is written until the next change."""
        self._path = path
        self._content = content
        self._events = events
        self._stale = asyncio.Event()
        self._writing = asyncio.Lock()
        self._on_disk = b""

    async def load(self, decode: Callable[[Obj], T]) -> T | None:
        """None if there is no file, or if `decode` refused it, in which case it is set aside."""
        try:
            stored = await in_thread(self._path.read_bytes)
            state = decode(json.loads(stored))
        except FileNotFoundError:
            return None
        except MALFORMED as error:
            cause = error if isinstance(error, ValueError) else "it is not in the kubelet's format"
            kept = await in_thread(set_aside, self._path)
            message = f"{self._path} cannot be used: {cause}. It is kept as {kept.name}, and made anew."
            self._events.node("Warning", Reason.CHECKPOINT_SET_ASIDE, message)
            return None
        self._on_disk = stored
        return state

    def changed(self) -> None:
        self._stale.set()

    async def flush(self) -> None:
        """Return once every change noted so far is on disk."""
        async with self._writing:
            if not self._stale.is_set():
                return
            self._stale.clear()
            try:
                content = await self._content()
                data = json.dumps(content, separators=(",", ":")).encode()
                if content is not None and data != self._on_disk:
                    self._on_disk = b""  # A cancelled write may still land.
                    await in_thread(write_atomic, self._path, data)
                    self._on_disk = data
            except BaseException:
                self._stale.set()
                raise

    async def save_or_block(self) -> None:
        """Before a container gets what it was given: unrecorded, that could be given again after a restart."""
        try:
            await self.flush()
        except OSError as error:
            raise BlockedError(Reason.FAILED_CHECKPOINT, f"cannot write {describe(error)}") from error

    async def keep_current(self) -> None:
        while await self._stale.wait():
            await self.flush()
