"""What a cgroup has read from and written to each block device."""

from collections import defaultdict
from dataclasses import dataclass, field

from podwright.host.cgroups import CgroupTree, read_kernel_file

_OPERATIONS = {"r": "Read", "w": "Write"}


@dataclass(slots=True)
class DeviceIo:
    """Each by operation, with the names of cgroup v1: Read, Write, and there also Sync, Async, Discard and Total."""

    bytes: dict[str, int] = field(default_factory=dict)
    requests: dict[str, int] = field(default_factory=dict)


def read_block_io(tree: CgroupTree, cgroup: str) -> dict[str, DeviceIo]:
    """By MAJOR:MINOR. The kernel lists a device once the cgroup has used it."""
    return _from_io_stat(tree, cgroup) if tree.version == 2 else _from_blkio(tree, cgroup)


def device_name(number: str) -> str:
    """The path, such as /dev/sda, of the block device MAJOR:MINOR; "" if that is none."""
    lines = (read_kernel_file(f"/sys/dev/block/{number}/uevent") or "").splitlines()
    return next((line.replace("DEVNAME=", "/dev/") for line in lines if line.startswith("DEVNAME=")), "")


def read_device_counters(number: str) -> list[int]:
    """The columns of /proc/diskstats for the block device MAJOR:MINOR; none if that is no block device."""
    return [int(word) for word in (read_kernel_file(f"/sys/dev/block/{number}/stat") or "").split()]


def _from_io_stat(tree: CgroupTree, cgroup: str) -> dict[str, DeviceIo]:
    devices: dict[str, DeviceIo] = defaultdict(DeviceIo)
    for number, *pairs in map(str.split, (tree.read("io", cgroup, "io.stat") or "").splitlines()):
        figures = dict(pair.partition("=")[::2] for pair in pairs)
        for letter, operation in _OPERATIONS.items() if "rbytes" in figures else ():
            devices[number].bytes[operation] = int(figures[f"{letter}bytes"])
            devices[number].requests[operation] = int(figures[f"{letter}ios"])
    return devices


def _from_blkio(tree: CgroupTree, cgroup: str) -> dict[str, DeviceIo]:
    devices: dict[str, DeviceIo] = defaultdict(DeviceIo)
    for figure, file in (("bytes", "io_service_bytes"), ("requests", "io_serviced")):
        for line in (tree.read("blkio", cgroup, f"blkio.throttle.{file}_recursive") or "").splitlines():
            match line.split():
                case [number, operation, count]:  # The last line is the sum of all devices.
                    getattr(devices[number], figure)[operation] = int(count)
    return devices
