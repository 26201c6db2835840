"""A pod's start while every client goes as fast as it can.

The clients' own programs then fill the machine, so the other side is the runtime alone under the same load.
"""

from podbench.busy import BusyNode
from podbench.direct import start_directly
from podbench.results import Recorder
from podbench.watched import watched_namespace

_STARTS_A_TURN = 3


def measure(record: Recorder, pods: int, turns: int) -> None:
    with watched_namespace(clean_up=False) as watched:
        node = BusyNode(watched, pods)
        for _ in range(turns):
            with node.load(paced=False):  # Its end says whether the load held, so the samples wait for that.
                pairs = [(start_directly(1, with_token=True), node.time_a_start()) for _ in range(_STARTS_A_TURN)]
            for theirs_s, ours_s in pairs:
                record.add("saturated_start_vs_floor", "theirs", theirs_s)
                record.add("saturated_start_vs_floor", "ours", ours_s)
