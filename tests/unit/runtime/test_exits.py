"""Real processes and pidfds, with a runtime that shows an exit late."""

import asyncio
import contextlib
import subprocess

import pytest

from podwright.model.observed import Observed, Sandbox
from podwright.runtime.exits import ExitWatch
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


@pytest.mark.parametrize("being_stopped", [False, True])
async def test_the_hint_comes_once_the_runtime_shows_the_exit(being_stopped):
    runtime, hints, stop_calls = SlowRuntime(), [], []

    def expected(id):
        stop_calls.append(id)
        return being_stopped

    async with asyncio.TaskGroup() as group:
        watch = ExitWatch(group, runtime, lambda: hints.append(runtime.state), expected)
        with contextlib.closing(watch), subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
            sandbox = Sandbox(id=ID, number=0, ready=True, created_at=0, ips=(), host_network=False, pid=process.pid)
            watch.follow(Observed((sandbox,), ()))
            assert watch.complete
            process.stdin.close()
            await eventually(lambda: len(stop_calls) >= 3)
            assert not hints
            assert bool(runtime.asked) != being_stopped
            runtime.state, being_stopped = pb.SANDBOX_NOTREADY, False
            assert await eventually(lambda: hints) == [pb.SANDBOX_NOTREADY]
