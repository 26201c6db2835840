"""Which CPUs to give out: close to each other, and so that large blocks stay whole for later. Pure."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from operator import attrgetter

from podwright.host.machine import Cpu

_Level = Callable[[Cpu], int]
_CORE: _Level = attrgetter("core")
_THREAD: _Level = attrgetter("id")


def choose_cpus(topology: Sequence[Cpu], free: Set[int], count: int) -> frozenset[int]:
    """Take whole sockets and NUMA nodes while they fit, then whole cores, then single threads.

    At each step the fullest places go first. `free` must have at least `count` CPUs.
    """
    wide: list[_Level] = [attrgetter("numa_node"), attrgetter("socket")]
    levels = [*sorted(wide, key=lambda level: len(set(map(level, topology)))), _CORE, _THREAD]
    chosen: set[int] = set()
    for depth, level in enumerate(levels, start=1):
        left = [cpu for cpu in topology if cpu.id in free and cpu.id not in chosen]
        members = _groups(topology, level)
        for name in dict.fromkeys(map(level, _fullest_first(left, levels[:depth]))):
            group = members[name]
            if len(chosen) + len(group) <= count and group <= free and chosen.isdisjoint(group):
                chosen |= group
    return frozenset(chosen)


def whole_cores(topology: Sequence[Cpu], free: Set[int]) -> frozenset[int]:
    """The CPUs of `free` whose sibling threads are all free too."""
    return frozenset(cpu for core in _groups(topology, _CORE).values() if core <= free for cpu in core)


def threads_per_core(topology: Sequence[Cpu]) -> int:
    return len(topology) // len(set(map(_CORE, topology)))


def _groups(cpus: Iterable[Cpu], level: _Level) -> dict[int, set[int]]:
    groups = defaultdict(set)
    for cpu in cpus:
        groups[level(cpu)].add(cpu.id)
    return groups


def _fullest_first(free: Sequence[Cpu], levels: Sequence[_Level]) -> list[Cpu]:
    room = [(level, Counter(map(level, free))) for level in levels]
    return sorted(free, key=lambda cpu: [(left[level(cpu)], level(cpu)) for level, left in room])
