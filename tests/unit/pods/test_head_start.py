"""When the pause process is ended early. The cluster suite's deletions take this path on real containerd."""

import asyncio

import pytest

from podwright.cri import methods
from podwright.cri.containerd import KILL_TASK
from podwright.model import actions as do
from podwright.model.observed import Attempt, Observed, Sandbox, State
from podwright.model.state import Stage
from podwright.pods.head_start import HeadStart
from podwright.pods.slot import Slot
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.direct import DirectChannel
from podwright.wire import cri_pb2 as pb
from support.fakes import make_pod

pytestmark = pytest.mark.looptime

CASES = {  # The stage, the containers that die, a job under way, more of the spec, and whether it is ended.
    "all are dead": (Stage.STOPPING, "ab", None, {}, True),
    "one lives": (Stage.STOPPING, "a", None, {}, False),
    "they will restart": (Stage.ACTIVE, "ab", None, {}, False),
    "another is being started": (Stage.STOPPING, "ab", do.Launch("c", 0, "s", "image", 0), {}, False),
    "a RuntimeClass": (Stage.STOPPING, "ab", None, {"runtimeClassName": "vm"}, False),
}


async def stop(stage=Stage.STOPPING, dead="ab", job=None, spec=(), failure=None):
    """The signals sent, and how long the sandbox's stop was held back. The runtime's clean-up takes 1 s."""
    loop, kills = asyncio.get_running_loop(), []

    async def kill(request):
        kills.append((request.container_id, request.signal))
        if failure:
            raise RpcError(failure, "no")
        return KILL_TASK.reply()

    async def listing(request):
        state = pb.SANDBOX_READY if loop.time() < began + 1 else pb.SANDBOX_NOTREADY
        return pb.ListPodSandboxResponse(items=[pb.PodSandbox(id="s", state=state)])

    sandbox = Sandbox(id="s", number=0, ready=True, created_at=0, ips=(), host_network=False)
    slot = Slot(pod := make_pod(**dict(spec)), pod, stage=stage)
    slot.observed = Observed((sandbox,), tuple(Attempt(name, name, "s", State.RUNNING) for name in "ab"))
    slot.work.running = {job: None} if job else {}
    head_start, began = (
        HeadStart(DirectChannel({KILL_TASK: kill, methods.LIST_POD_SANDBOX: listing}), slot),
        loop.time(),
    )
    async with asyncio.TaskGroup() as group:
        for name in dead:
            head_start.died(name, group)
    await head_start.let_finish("s")
    return kills, pytest.approx(loop.time() - began, abs=0.1)


@pytest.mark.parametrize("stage, dead, job, spec, ended", CASES.values(), ids=list(CASES))
async def test_only_a_stopping_pod_with_nothing_left_running_loses_its_pause_process(stage, dead, job, spec, ended):
    assert await stop(stage, dead, job, spec) == ([("s", 9)] * ended, int(ended))


@pytest.mark.parametrize("failure, held_s", [(Code.DEADLINE_EXCEEDED, 1), (Code.UNIMPLEMENTED, 0)])
async def test_the_stop_waits_if_the_signal_may_have_been_sent(failure, held_s):
    assert await stop(failure=failure) == ([("s", 9)], held_s)
