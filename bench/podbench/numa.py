"""CPU for one merge of NUMA hints, by the number of nodes: PYTHONPATH=bench python -m podbench.numa

Each case is a half-used machine, and a container that wants CPUs, memory and devices from up to four nodes' worth.
"""

import random
import statistics
import time

from podwright.resources.numa.merge import merge
from podwright.resources.numa_hints import NumaHint, Supply

CASES = 200
_PER_NODE = {"cpu": 32, "memory": 64 << 30, "example.com/gpu": 2}


def _hints(rng: random.Random, count: int) -> list[NumaHint]:
    width, hints = rng.choice((1, 1, 2, 4)), []
    for resource, size in _PER_NODE.items():
        total = {1 << node: size for node in range(count)}
        free = {bit: rng.choice((size, rng.randint(0, size))) for bit in total}
        own_width = rng.choice((width, width, width, 1))  # Where they differ, no set is preferred by all.
        wanted = rng.randint((own_width - 1) * size + 1, own_width * size)
        hints.append(NumaHint([Supply(resource, wanted, free, total)], sum(total)))
    return hints


def _cell(count: int, *, closest: bool) -> str:
    nodes = range(count)
    distances = {a: {b: 10 if a == b else 12 if a // 4 == b // 4 else 32 for b in nodes} for a in nodes}
    rng, times_ms = random.Random(count), []
    for hints in (_hints(rng, count) for _ in range(CASES)):
        began = time.process_time()
        merge(hints, 2**count - 1, distances if closest else None)
        times_ms.append((time.process_time() - began) * 1000)
    return f"{statistics.median(times_ms):.1f} ms, at most {max(times_ms):.0f} ms"


if __name__ == "__main__":
    print("| NUMA nodes | Median | With `prefer-closest-numa-nodes` |\n|---|---|---|")
    for size in (4, 8, 16, 32, 64):
        print(f"| {size} | {_cell(size, closest=False)} | {_cell(size, closest=True)} |", flush=True)
