import pytest

from podwright.config.settings import Settings
from podwright.cri import methods
from podwright.model.errors import BlockedError
from podwright.resources.resizing import Resizing
from podwright.resources.sizing import Sizing
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.direct import DirectChannel
from podwright.wire import cri_pb2 as pb
from support.directory import running_state
from support.fakes import make_pod
from support.resources import MIB, made_up_host, sized


class Steps:
    """Plays both the pod's cgroup and the runtime, and records each memory limit that is set, in MiB."""

    def __init__(self, in_use_mib=1):
        self.seen = []
        self.refuses = None
        self._in_use = in_use_mib * MIB
        runtime = DirectChannel({methods.UPDATE_CONTAINER_RESOURCES: self.update, methods.CONTAINER_STATS: self.stats})
        self._resizing = Resizing(Sizing(Settings(), made_up_host()["machine"], 2, True), self, runtime)

    async def resize(self, old, new):
        self.seen.clear()
        running = running_state(pod_of(*old)).observed.attempts
        await self._resizing.resize(pod_of(*old), pod_of(*new), running, lambda _: None, set())
        return self.seen

    async def limit(self, pod, limits):
        self.seen.append(("pod", limits.memory_bytes and limits.memory_bytes // MIB))

    def memory_in_use(self, pod):
        return 2 * self._in_use

    async def stats(self, request):
        return pb.ContainerStatsResponse(stats={"memory": {"working_set_bytes": {"value": self._in_use}}})

    async def update(self, request):
        name = request.container_id.removeprefix("web-")
        if name == self.refuses:
            raise RpcError(Code.UNKNOWN, "not now")
        self.seen.append((name, request.linux.memory_limit_in_bytes // MIB))
        return pb.UpdateContainerResourcesResponse()


def pod_of(*mib):
    limits = [{"memory": f"{each}Mi"} if each else {} for each in mib]
    return make_pod(containers=[sized(name, {"cpu": "1"}, each) for name, each in zip("ab", limits, strict=True)])


ORDERS = {
    "the pod grows first": ((10, 10), (30, 10), [("pod", 40), ("a", 30), ("pod", 40)]),
    "the pod shrinks last": ((30, 10), (10, 10), [("pod", 40), ("a", 10), ("pod", 20)]),
    "the giver goes before the taker": ((10, 30), (30, 10), [("pod", 40), ("b", 10), ("a", 30), ("pod", 40)]),
    "a first limit reaches the pod last": ((10, 0), (10, 10), [("pod", None), ("b", 10), ("pod", 20)]),
}


@pytest.mark.parametrize(("old", "new", "expected"), ORDERS.values(), ids=list(ORDERS))
async def test_order(old, new, expected):
    assert await Steps().resize(old, new) == expected


@pytest.mark.parametrize(("new", "whose"), [((15, 15), "pod"), ((15, 90), 'container "a"')])
async def test_nothing_changes_while_a_limit_would_be_below_usage(new, whose):
    steps = Steps(in_use_mib=20)
    with pytest.raises(BlockedError, match=f"attempting to set {whose} memory limit"):
        await steps.resize((50, 50), new)
    assert steps.seen == []


async def test_a_resize_that_failed_half_way_is_undone_by_the_next():
    steps = Steps()
    steps.refuses = "b"
    with pytest.raises(BlockedError, match="not now"):
        await steps.resize((10, 10), (20, 50))
    steps.refuses = None
    assert await steps.resize((10, 10), (10, 10)) == [("pod", 70), ("a", 10), ("b", 10), ("pod", 20)]
