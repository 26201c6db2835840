"""Which CPUs to give out: close to each other, and so that large blocks stay whole for later. Pure."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from operator import attrgetter

from podwright.host.machine import Cpu
from podwright.resources.cpu_options import ACROSS_CORES, ACROSS_NUMA, BY_CACHE, WHOLE_CORES

_Level = Callable[[Cpu], int]
_SOCKET: _Level = attrgetter("socket")
_NUMA_NODE: _Level = attrgetter("numa_node")
_CACHE: _Level = attrgetter("cache")
_CORE: _Level = attrgetter("core")
_THREAD: _Level = attrgetter("id")


def choose_cpus(topology: Sequence[Cpu], free: Set[int], count: int, options: Set[str] = frozenset()) -> frozenset[int]:
    """Take whole sockets and NUMA nodes while they fit, then whole cores, then single threads.

    At each step the fullest places go first. `free` must have at least `count` CPUs.
    """
    choice = _Choice(topology, free, count)
    if count and ACROSS_NUMA in options:
        unit = threads_per_core(topology) if WHOLE_CORES in options else 1
        if shares := choice.even_shares(unit):
            nodes = _groups(topology, _NUMA_NODE)
            for node, share in shares:
                choice.take(choose_cpus(topology, choice.free & nodes[node], share))
            return choice.chosen
    choice.take_whole(choice.wide[:1])
    choice.take_whole(choice.wide)
    if BY_CACHE in options:
        choice.take_by_cache()
    if ACROSS_CORES in options:  # Linux numbers the first thread of every core before any second one.
        sockets = choice.in_order(choice.down_to(_SOCKET))
        left = sorted(choice.left, key=lambda cpu: (sockets.index(cpu.socket), cpu.id))
        choice.take({cpu.id for cpu in left[: choice.missing]})
    choice.take_whole([*choice.wide, _CORE])
    choice.take_whole([*choice.wide, _CORE, _THREAD])
    return choice.chosen


class _Choice:
    def __init__(self, topology: Sequence[Cpu], free: Set[int], count: int) -> None:
        self.topology, self.free, self.missing = topology, frozenset(free), count
        self.chosen: frozenset[int] = frozenset()
        # A socket may hold several NUMA nodes, or the other way round. The larger comes first.
        self.wide = sorted((_NUMA_NODE, _SOCKET), key=lambda level: len(set(map(level, topology))))

    @property
    def left(self) -> list[Cpu]:
        return [cpu for cpu in self.topology if cpu.id in self.free]

    def take(self, cpus: Set[int]) -> None:
        self.chosen |= cpus
        self.free -= cpus
        self.missing -= len(cpus)

    def down_to(self, level: _Level) -> list[_Level]:
        return self.wide[: self.wide.index(level) + 1]

    def in_order(self, levels: Sequence[_Level]) -> list[int]:
        """The places at the last of `levels` that have a free CPU: the fullest first, within the fullest above."""
        left = self.left
        room = [(level, Counter(map(level, left))) for level in levels]
        left.sort(key=lambda cpu: [(counts[level(cpu)], level(cpu)) for level, counts in room])
        return list(dict.fromkeys(map(levels[-1], left)))

    def take_whole(self, levels: Sequence[_Level]) -> None:
        members = _groups(self.topology, levels[-1])
        for place in self.in_order(levels) if self.missing else ():
            if len(members[place]) <= self.missing and members[place] <= self.free:
                self.take(members[place])

    def take_by_cache(self) -> None:
        """Whole caches while they fit, and then the rest from one cache, if any has cores that make it up."""
        levels, per_core = [*self.down_to(_NUMA_NODE), _CACHE], threads_per_core(self.topology)
        usual_size = len(self.topology) // len(_groups(self.topology, _CACHE))
        for cache in self.in_order(levels):
            if self.missing >= usual_size:
                self.take_whole(levels)
            cores = _groups((cpu for cpu in self.left if cpu.cache == cache), _CORE)
            cpus = sorted(cpu for core in sorted(cores)[: math.ceil(self.missing / per_core)] for cpu in cores[core])
            if len(cpus) == self.missing or (self.missing % 2 and len(cpus) == self.missing + 1):
                self.take(set(cpus[: self.missing]))

    def even_shares(self, unit: int) -> list[tuple[int, int]]:
        """Pairs of a NUMA node and a count, over as few nodes as can give equal shares. Empty if none can.

        The nodes with the most free CPUs give, which leaves the machine best balanced.
        """
        units, odd = divmod(self.missing, unit)
        counts = Counter(map(_NUMA_NODE, self.left))
        room = {node: counts[node] for node in self.in_order(self.down_to(_NUMA_NODE))}
        node_units = math.ceil(math.ceil(len(self.topology) / unit) / len(_groups(self.topology, _NUMA_NODE)))
        for width in range(math.ceil(units / node_units), min(units, len(room)) + 1) if not odd else ():
            share, extra_units = units // width * unit, units % width
            after = {node: room[node] - share for node in _roomiest(room, width)}
            if min(after.values()) >= 0 and sum(count // unit for count in after.values()) >= extra_units:
                return [(node, share) for node in after] + [(node, unit) for node in _extras(after, extra_units, unit)]
        return []


def _roomiest(room: Mapping[int, int], count: int) -> list[int]:
    """That many of the NUMA nodes, in the order in which `room` has them."""
    best = sorted(room, key=lambda node: -room[node])[:count]
    return [node for node in room if node in best]


def _extras(room: Mapping[int, int], units: int, unit: int) -> list[int]:
    """The NUMA node of each unit that is left over. They are dealt in turn to as many as leaves the best balance."""
    deals = []
    for width in range(units, 0, -1):
        givers = _roomiest(room, width)
        turns = (node for turn in itertools.count(1) for node in givers if room[node] >= turn * unit)
        if sum(room[node] // unit for node in givers) >= units:
            deals.append(list(itertools.islice(turns, units)))
    return min(deals, key=lambda deal: sum((room[node] - unit * deal.count(node)) ** 2 for node in room), default=[])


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
