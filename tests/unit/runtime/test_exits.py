"""Real processes and pidfds, with a runtime that shows an exit late."""

import asyncio
import contextlib
import subprocess

import pytest
from msgspec.structs import replace

from podwright.cri.containerd import WAIT_FOR_TASK
from podwright.cri.methods import CONTAINER_STATUS
from podwright.model import labels
from podwright.model.observed import Attempt, Observed, Sandbox, State
from podwright.rpc.direct import DirectChannel
from podwright.runtime.exits import ExitWatch
from podwright.runtime.task_exit import read_task_exit
from podwright.wire import cri_pb2 as pb
from support.lab import eventually

ID = "/"  # A process is watched if its cgroup's path has the ID.


class SlowRuntime:
    def __init__(self):
        self.state, self.asked = pb.SANDBOX_READY, 0

    async def call(self, method, request, timeout_s):
        assert request.filter.id == ID
        self.asked += 1
        return pb.ListPodSandboxResponse(items=[pb.PodSandbox(id=ID, state=self.state)])


@contextlib.asynccontextmanager
async def after_an_exit(runtime, hints, expected):
    async with asyncio.TaskGroup() as group:
        watch = ExitWatch(group, runtime, lambda: hints.append(runtime.state), expected)
        with contextlib.closing(watch), subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
            sandbox = Sandbox(id=ID, number=0, ready=True, created_at=0, ips=(), host_network=False, pid=process.pid)
            watch.follow(Observed((sandbox,), ()))
            assert watch.complete
            process.stdin.close()
            yield


async def test_the_hint_comes_once_the_runtime_shows_the_exit():
    runtime, hints = SlowRuntime(), []
    async with after_an_exit(runtime, hints, lambda id: False):
        await eventually(lambda: runtime.asked >= 3)
        assert not hints
        runtime.state = pb.SANDBOX_NOTREADY
        assert await eventually(lambda: hints) == [pb.SANDBOX_NOTREADY]


async def test_nothing_is_asked_about_what_is_being_stopped():
    runtime, hints, noticed = SlowRuntime(), [], []
    async with after_an_exit(runtime, hints, lambda id: not noticed.append(id)):
        await eventually(lambda: noticed)
        await asyncio.sleep(0.05)
        assert (runtime.asked, hints) == (0, [])


FALLS_BACK = {labels.MESSAGE_POLICY: "FallbackToLogsOnError"}
ENDS = {  # The task's exit code, CRI's reason so far, the annotations, and the reason to report now.
    "a success": (0, "", FALLS_BACK, "Completed"),
    "a failure": (3, "", {}, "Error"),
    "a child's OOM kill": (1, "OOMKilled", {}, "OOMKilled"),
    "a kill, perhaps for memory": (137, "", {}, None),
    "a message from the log": (3, "", FALLS_BACK, None),
    "another runtime": (None, "", {}, None),
}


@pytest.mark.parametrize("code, so_far, annotations, reason", ENDS.values(), ids=list(ENDS))
async def test_an_end_is_told_early_only_if_it_is_settled(tmp_path, code, so_far, annotations, reason):
    async def wait(request):
        return WAIT_FOR_TASK.reply(exit_status=code, exited_at={"seconds": 50, "nanos": 500_000_000})

    async def status(request):
        return pb.ContainerStatusResponse(status={"state": pb.CONTAINER_RUNNING, "reason": so_far})

    runtime = DirectChannel({CONTAINER_STATUS: status} | ({} if code is None else {WAIT_FOR_TASK: wait}))
    (words := tmp_path / "message").write_text("bye")
    running = Attempt("c", "app", "s", State.RUNNING, annotations=annotations, message_file=str(words))
    told = replace(running, state=State.EXITED, exit_code=code, finished_at=50.5, reason=reason, message="bye")
    assert await read_task_exit(runtime, running) == (reason and told)
