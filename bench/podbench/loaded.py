"""A pod's start under a fixed load of streams and scrapes, against that on the same node when it is quiet."""

from podbench.busy import BusyNode
from podbench.results import Recorder
from podbench.watched import watched_namespace

_STARTS_A_TURN = 6


def measure(record: Recorder, pods: int, turns: int) -> None:
    with watched_namespace(clean_up=False) as watched:
        node = BusyNode(watched, pods)
        for _ in range(turns):
            for _ in range(_STARTS_A_TURN):
                record.add("loaded_start", "theirs", node.time_a_start())
            with node.load(paced=True):  # Its end says whether the load held, so the samples wait for that.
                times = [node.time_a_start() for _ in range(_STARTS_A_TURN)]
            for took_s in times:
                record.add("loaded_start", "ours", took_s)
