"""The claims that pods here use, and the Go kubelet's checkpoint of them."""

import asyncio
import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec

from podwright.model.objects import Obj

_HEADING = {"kind": "DRACheckpoint", "apiVersion": "checkpoint.dra.kubelet.k8s.io/v1"}

DeviceKey = tuple[str, str, str]  # The names of the driver, the pool and the device.


@dataclass(frozen=True)
class Device:
    """As its driver prepared it or, until then, as the scheduler named it."""

    pool: str
    name: str
    requests: tuple[str, ...] = ()  # The claim's requests that it serves. If there are none, it serves them all.
    cdi_ids: tuple[str, ...] = ()
    share_id: str | None = None


@dataclass(eq=False)
class Claim:
    uid: str
    namespace: str
    name: str
    devices: dict[str, list[Device]]  # By driver.
    users: set[str] = field(default_factory=set)  # UIDs of pods.
    prepared: bool = False  # Not on disk, since a reboot undoes it.
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # Held during a call to its drivers.

    def devices_for(self, request: str = "") -> Iterator[tuple[str, Device]]:
        """Each with the name of its driver. With no `request`, all of them."""
        for driver, devices in sorted(self.devices.items()):
            for device in devices:
                if not request or not device.requests or request in device.requests:
                    yield driver, device

    @property
    def device_keys(self) -> set[DeviceKey]:
        return {(driver, device.pool, device.name) for driver, device in self.devices_for()}


def encode_claims(claims: Iterable[Claim]) -> Obj:
    entries = [
        {
            "ClaimUID": claim.uid,
            "ClaimName": claim.name,
            "Namespace": claim.namespace,
            "PodUIDs": {uid: {} for uid in sorted(claim.users)},
            "DriverState": {
                driver: {"Devices": [_encoded(device) for device in devices] or None}
                for driver, devices in sorted(claim.devices.items())
            },
        }
        for claim in claims
    ]
    data = json.dumps({**_HEADING, "ClaimInfoStateList": entries}, separators=(",", ":"))
    return {"Data": data, "Checksum": zlib.crc32(data.encode())}


def decode_claims(document: Obj) -> list[Claim]:
    if document["Checksum"] != zlib.crc32(document["Data"].encode()):
        raise ValueError("its checksum does not match")
    claims = []
    for entry in json.loads(document["Data"])["ClaimInfoStateList"] or ():
        uid, namespace, name = _texts([entry["ClaimUID"], entry["Namespace"], entry["ClaimName"]])
        devices = {
            # The Go kubelet lists a device again each time that it prepares the claim.
            driver: list(dict.fromkeys(map(_decoded, state["Devices"] or ())))
            for driver, state in (entry["DriverState"] or {}).items()
        }
        claims.append(Claim(uid, namespace, name, devices, set((entry["PodUIDs"] or {}).keys())))
    return claims


def _encoded(device: Device) -> Obj:
    return {
        "PoolName": device.pool,
        "DeviceName": device.name,
        "ShareID": device.share_id,
        "RequestNames": device.requests or None,
        "CDIDeviceIDs": device.cdi_ids or None,
    }


def _decoded(stored: Obj) -> Device:
    pool, name, share_id = _texts([stored["PoolName"], stored["DeviceName"], stored.get("ShareID") or ""])
    return Device(pool, name, _texts(stored["RequestNames"]), _texts(stored["CDIDeviceIDs"]), share_id or None)


def _texts(values: object) -> tuple[str, ...]:
    return msgspec.convert(values or (), tuple[str, ...])
