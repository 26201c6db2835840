"""What was measured, and when. A figure is None where its source does not give it. Times are Unix seconds."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import msgspec

from podwright.model.observed import Attempt, State
from podwright.model.state import PodState
from podwright.model.volume_usage import VolumeUsage


class Stall(msgspec.Struct, frozen=True):
    """Time spent waiting: in all, and as a percentage of the last 10, 60 and 300 seconds."""

    total_us: int
    avg10: float
    avg60: float
    avg300: float


class Pressure(msgspec.Struct, frozen=True):
    some: Stall  # At least one task waited.
    full: Stall  # Every task that could have run waited.


class Usage(msgspec.Struct):
    """The CPU, memory and tasks of a container, a pod or the node."""

    at: float
    cgroup: str = ""
    cpu_ns: int | None = None
    nano_cores: int | None = None  # The recent rate.
    user_ns: int | None = None
    system_ns: int | None = None
    periods: int | None = None
    throttled_periods: int | None = None
    throttled_ns: int | None = None
    memory_bytes: int | None = None
    working_set_bytes: int | None = None
    available_bytes: int | None = None  # The limit less the working set.
    limit_bytes: int | None = None
    rss_bytes: int | None = None
    cache_bytes: int | None = None
    mapped_file_bytes: int | None = None
    page_faults: int | None = None
    major_page_faults: int | None = None
    swap_bytes: int | None = None
    swap_available_bytes: int | None = None
    processes: int | None = None
    threads: int | None = None
    pressure: Mapping[str, Pressure] = msgspec.field(default_factory=dict)  # By "cpu", "memory" and "io".


class Disk(msgspec.Struct, frozen=True):
    """What one user takes of a filesystem, beside the filesystem's own figures."""

    at: float
    used_bytes: int | None = None
    inodes_used: int | None = None
    capacity_bytes: int | None = None
    available_bytes: int | None = None
    inodes: int | None = None
    inodes_free: int | None = None
    device: int | None = None  # Equal for two that share a filesystem.
    path: str = ""


class Filesystems(msgspec.Struct, frozen=True):
    """`images` and `containers` are None while the runtime does not say. Their `used_bytes` are the runtime's."""

    node: Disk
    images: Disk | None
    containers: Disk | None


class Pids(msgspec.Struct, frozen=True):
    at: float
    limit: int
    used: int


class Interface(msgspec.Struct, frozen=True):
    name: str
    rx_bytes: int | None = None
    tx_bytes: int | None = None
    rx_errors: int | None = None
    tx_errors: int | None = None
    rx_packets: int | None = None
    tx_packets: int | None = None
    rx_dropped: int | None = None
    tx_dropped: int | None = None


class ContainerSample(msgspec.Struct):
    attempt: Attempt
    usage: Usage
    rootfs: Disk | None = None  # The writable layer.
    logs: Disk | None = None  # Of every run of the container.
    pids: Sequence[str] = ()


class PodSample(msgspec.Struct):
    state: PodState
    usage: Usage
    containers: list[ContainerSample]  # Those that run.
    interfaces: Sequence[Interface] = ()  # The default one first.
    volumes: Sequence[VolumeUsage] = ()
    ephemeral: Disk | None = None  # Writable layers, logs, and volumes on the node's disk.


class Snapshot(msgspec.Struct):
    node: Usage
    pods: list[PodSample]
    system: dict[str, Usage] = msgspec.field(default_factory=dict)  # The system containers that have cgroups, by name.


class Provider(Protocol):
    async def read(self, states: Sequence[PodState], *, detail: bool, disk: bool) -> list[PodSample]:
        """CPU and memory; with `detail` also interfaces, tasks and pressure, and with `disk` writable layers."""


def running(state: PodState) -> list[Attempt]:
    """The newest running attempt of each container: two series with the same labels would spoil a scrape."""
    attempts = reversed(state.observed.attempts)
    return list({each.name: each for each in attempts if each.state is State.RUNNING}.values())


def total(figures: Iterable[int | None]) -> int | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None


def summed(usages: Sequence[Usage], at: float) -> Usage:
    """For a pod or node that has no figures of its own."""
    whole = Usage(max((usage.at for usage in usages), default=at))
    for name in _ADDITIVE:
        setattr(whole, name, total(getattr(usage, name) for usage in usages))
    return whole


_ADDITIVE = (
    "cpu_ns",
    "nano_cores",
    "memory_bytes",
    "working_set_bytes",
    "rss_bytes",
    "page_faults",
    "major_page_faults",
    "swap_bytes",
    "processes",
    "threads",
)
