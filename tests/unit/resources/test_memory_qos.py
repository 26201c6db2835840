"""What memory QoS asks of the kernel for a container and for its pod."""

import pytest

from podwright.config.settings import Settings
from podwright.host.cgroup_limits import limit_files
from podwright.host.machine import Machine
from podwright.resources.sizing import Sizing
from support.fakes import make_pod
from support.resources import GIB, MIB, sized, topology

TIERED, HALF = {"memory_reservation_policy": "TieredReservation"}, {"memory_throttling_factor": 0.5}
WHOLE = {"cpu": "1", "memory": "100Mi"}
GUARANTEED = sized(requests=WHOLE, limits=WHOLE)
BURSTABLE = sized(requests={"memory": "100Mi"}, limits={"memory": "200Mi"})
CASES = {  # The settings, the container, and in MiB the files of the container and of the pod.
    "nothing by default": ({}, BURSTABLE, {}, {}),
    "Guaranteed": (TIERED | HALF, GUARANTEED, {"memory.min": 100, "memory.high": "max"}, {"memory.min": 100}),
    "Burstable": (TIERED | HALF, BURSTABLE, {"memory.low": 100, "memory.high": 150}, {"memory.low": 100}),
    "with no limit, the 924 allocatable count": (HALF, sized(requests={"memory": "124Mi"}), {"memory.high": 524}, {}),
    "BestEffort": (TIERED | HALF, sized(), {"memory.low": 0, "memory.high": "max"}, {}),
    "the gate alone throttles": ({"feature_gates": {"MemoryQoS": True}}, BURSTABLE, {"memory.high": 190}, {}),
    "the gate switches it off": (HALF | {"feature_gates": {"MemoryQoS": False}}, BURSTABLE, {}, {}),
}


def files(settings, container, version):
    sizing = Sizing(Settings(**settings), Machine(topology(), GIB), version, swap_accounted=False)
    pod = make_pod(containers=[container])
    of_container = sizing.container(pod, pod.containers[0], pinned=False).unified.items()
    of_pod = limit_files(sizing.pod_cgroup(pod, pinned=False), version)
    ours = ("memory.min", "memory.low", "memory.high")
    return [
        {name: value if value == "max" else int(value) / MIB for name, value in each if name in ours}
        for each in (of_container, of_pod)
    ]


@pytest.mark.parametrize("settings, container, of_container, of_pod", CASES.values(), ids=list(CASES))
def test_the_files_on_cgroup_v2_and_none_on_v1(settings, container, of_container, of_pod):
    assert files(settings, container, 2) == [of_container, of_pod]
    assert files(settings, container, 1) == [{}, {}]
