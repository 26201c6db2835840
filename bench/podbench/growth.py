"""CPU for each pod start as the node fills, on the in-memory runtime, whose own share is counted too."""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from podbench.results import Recorder
from podwright.testing.virtual_time import run_on_virtual_time
from support.node_rig import Rig

_PAIRS_A_TURN = 2


def measure(record: Recorder, pods: int, turns: int) -> None:
    for _ in range(turns * _PAIRS_A_TURN):
        for who, count in (("theirs", pods), ("ours", 10 * pods)):
            # Both sides start as many pods in all, so a slow moment of the machine weighs the same in each.
            record.add("growth_10x", who, statistics.mean(_fill_a_node(count) for _ in range(10 * pods // count)))


def _fill_a_node(count: int) -> float:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as root:
        return run_on_virtual_time(_cpu_s_a_start(Path(root), count))


async def _cpu_s_a_start(root: Path, count: int) -> float:
    rig = Rig(root, max_pods=count)
    await rig.start()
    began = time.process_time()
    for index in range(count):
        rig.put(f"p{index}")
        await asyncio.sleep(0.02)
    took_s = time.process_time() - began
    assert all(map(rig.ready, rig.wanted.values()))
    await rig.kill()
    return took_s / count
