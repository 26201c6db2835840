"""A cgroup's limits, and how each version of the kernel's interface spells them."""

from collections.abc import Iterator, Mapping

import msgspec

from podwright.host.cpusets import format_cpus

MIN_SHARES = 2
MAX_SHARES = 262144
NO_QUOTA = -1
MAX_QUOTA_US = 2**43  # Half of what the kernel takes, since systemd rounds up. That is millions of CPUs.
DEFAULT_PERIOD_US = 100_000


class Limits(msgspec.Struct, frozen=True):
    """None leaves a value as it is."""

    cpu_shares: int | None = None
    cpu_quota_us: int | None = None  # Or NO_QUOTA.
    cpu_period_us: int = DEFAULT_PERIOD_US  # Set together with the quota.
    memory_bytes: int | None = None
    memory_min_bytes: int | None = None  # This and the next protect memory from reclaim. Only v2 has them.
    memory_low_bytes: int | None = None
    pids: int | None = None
    cpus: frozenset[int] | None = None
    huge_page_bytes: Mapping[int, int] = msgspec.field(default_factory=dict)  # By page size.


def cpu_weight(shares: int) -> int:
    """Shares on v2's scale of 1 to 10000, by the straight line that the Go kubelet 1.34 uses."""
    return 1 + (shares - MIN_SHARES) * 9999 // (MAX_SHARES - MIN_SHARES)


def page_size_name(size_bytes: int) -> str:
    """The kernel's word for a huge page size, such as 2MB."""
    unit, factor = next(
        (unit, factor) for unit, factor in (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)) if size_bytes % factor == 0
    )
    return f"{size_bytes // factor}{unit}"


def limit_files(limits: Limits, version: int) -> Iterator[tuple[str, object]]:
    """Each file and its value, in an order that the kernel accepts. A name begins with its controller."""
    v2 = version == 2
    if limits.cpu_shares is not None:
        yield ("cpu.weight", cpu_weight(limits.cpu_shares)) if v2 else ("cpu.shares", limits.cpu_shares)
    if limits.cpu_quota_us is not None and v2:
        yield "cpu.max", f"{'max' if limits.cpu_quota_us < 0 else limits.cpu_quota_us} {limits.cpu_period_us}"
    elif limits.cpu_quota_us is not None:
        yield "cpu.cfs_period_us", limits.cpu_period_us
        yield "cpu.cfs_quota_us", limits.cpu_quota_us
    if limits.cpus is not None:
        yield "cpuset.cpus", format_cpus(limits.cpus)
    if limits.pids is not None:
        yield "pids.max", limits.pids
    for file, protected in (("memory.min", limits.memory_min_bytes), ("memory.low", limits.memory_low_bytes)):
        if protected is not None and v2:
            yield file, protected
    ceiling = "max" if v2 else "limit_in_bytes"
    for size, amount in limits.huge_page_bytes.items():
        yield f"hugetlb.{page_size_name(size)}.{ceiling}", amount
        yield f"hugetlb.{page_size_name(size)}.rsvd.{ceiling}", amount
    if limits.memory_bytes is not None:  # Last, as it is the one that v1 may refuse for now.
        yield f"memory.{ceiling}", limits.memory_bytes
