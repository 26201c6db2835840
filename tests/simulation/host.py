"""The made-up host: the agent's process, its files, its mount table and its device plugin.

Files are real, in a scratch directory. An audit hook sees each change to them, so the agent can be killed between
any two. A killed agent's tasks unwind, but every effect that they try is refused, as after `kill -9`.
"""

import asyncio
import contextlib
import contextvars
import ctypes
import errno
import itertools
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import msgspec

from podwright.aio.threads import in_thread
from podwright.app.process import SHUTDOWN_S
from podwright.host import mounts
from podwright.host.cgroups import CgroupTree, write_kernel_file
from podwright.node.addresses import is_local
from podwright.resources import device_plugins, methods
from podwright.resources.dra import endpoint
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.direct import DirectChannel
from podwright.rpc.server import serving
from podwright.testing.virtual_time import VirtualTimeLoop
from podwright.wire import deviceplugin_pb2 as dp
from support import memory_api

DEVICE = "example.com/widget"
DEVICE_IDS = ("w0", "w1", "w2")

LIFE = contextvars.ContextVar("life", default=None)  # The agent's process that the running code belongs to.

_REMOVALS = {"os.remove", "os.rmdir"}
_CHANGES = {"os.mkdir", "os.rename", "os.symlink", "os.truncate", *_REMOVALS}
_OUTSIDE = {"subprocess.Popen", "os.posix_spawn", "socket.connect", "socket.bind", "socket.getaddrinfo"}
_MOST_TURNS = 500_000


class Life:
    """One process of the agent."""

    def __init__(self, world):
        self.world = world
        self.alive = True
        self.task = self.agent = self.cluster = None
        self.serving = False
        self.stopping = False
        self.killed = False
        self.callers = []  # Its tasks that wait for the runtime.

    def kill(self, why):
        if self.alive:
            self.alive, self.killed = False, True
            self.world.note(f"the agent is killed {why}", counted="agent killed")
            for task in (self.task, *self.callers):
                task.cancel()
            self.world.agent_ended()

    def terminate(self):
        """As on SIGTERM, the agent's main task is cancelled, and what it does from then on has its effect."""
        if self.alive and not self.stopping:
            self.serving, self.stopping = False, True
            self.world.note("the agent gets SIGTERM", counted="agent stopped")
            self.task.cancel()
            self.world.spawn(self._await_end())

    async def _await_end(self):
        await asyncio.wait([self.task], timeout=SHUTDOWN_S)
        if self.alive:
            if not self.task.done():
                self.world.invariants.fail("stops-in-order", f"the agent still runs {SHUTDOWN_S} s after SIGTERM")
            self.alive = False
            self.world.agent_ended()

    def check(self):
        if not self.alive:
            raise asyncio.CancelledError

    def effect(self, what):
        """Call before, and for a remote call also after, anything that outlives the process."""
        self.check()
        self.world.effects += 1
        if self.world.effects == self.world.crash_at:
            self.kill(f"at {what}")
            self.check()
        if self.world.effects == self.world.terminate_at:
            asyncio.get_running_loop().call_soon(self.terminate, context=contextvars.Context())


@contextlib.contextmanager
def outside_the_agent():
    token = LIFE.set(None)
    try:
        yield
    finally:
        LIFE.reset(token)


def _audit(event, arguments):
    if event == "open":
        if not arguments[2] & os.O_CREAT:
            return
    elif event not in _CHANGES and event not in _OUTSIDE:
        return
    if life := LIFE.get():
        if event in _OUTSIDE:
            raise AssertionError(f"the simulated agent reached for the real host: {event}")
        life.effect(event)
        if event in _REMOVALS:
            life.world.removed_files = True
        elif life.world.disk_full and event in ("open", "os.mkdir") and _is_new(arguments[0]):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), os.fspath(arguments[0]))


def _is_new(path_or_descriptor):
    return not (isinstance(path_or_descriptor, int) or os.path.lexists(path_or_descriptor))


sys.addaudithook(_audit)


class _Task(asyncio.Task):
    """asyncio keeps tasks in sets. With the default hash their order would follow their addresses."""

    def __init__(self, serial, coroutine, **options):
        self._serial = serial
        super().__init__(coroutine, **options)

    def __hash__(self):
        return self._serial


class Loop(VirtualTimeLoop):
    def __init__(self):
        super().__init__()
        serials, self._turns = itertools.count(), 0
        self.set_task_factory(lambda loop, coroutine, **options: _Task(next(serials), coroutine, loop=loop, **options))

    def _run_once(self):
        self._turns += 1
        if self._turns == _MOST_TURNS:
            raise RuntimeError("something spins")
        super()._run_once()


class MountTable:
    """Stands in for the C library's two calls, and for /proc/self/mountinfo."""

    def __init__(self, world):
        self._world = world
        self.points = []

    def text(self):
        return b"\n".join(b"1 1 0:1 / %s rw - tmpfs tmpfs rw" % os.fsencode(point) for point in self.points)

    def mount(self, source, target, *_):
        if self._refused("mount"):
            return -1
        if source is not None:
            self.points.append(os.fsdecode(target))
        return 0

    def umount2(self, target, _):
        if self._refused("unmount"):
            return -1
        self.drop(os.fsdecode(target))
        self._world.removed_files = True
        return 0

    def drop(self, point):
        self.points.remove(point)
        with outside_the_agent():
            shutil.rmtree(point)
            os.mkdir(point)

    def _refused(self, what):
        LIFE.get().effect(what)
        ctypes.set_errno(errno.EBUSY)
        return self._world.unlucky()


class _PluginChannel(DirectChannel):
    def __init__(self, socket, *, timeout_s):
        handlers = {methods.GET_OPTIONS: self._options, methods.LIST_AND_WATCH: self._list}
        super().__init__(handlers | {methods.ALLOCATE: self._allocate}, timeout_s=timeout_s)

    def close(self):
        pass

    async def _options(self, _):
        return dp.DevicePluginOptions()

    async def _list(self, _):
        yield dp.ListAndWatchResponse(devices=[dp.Device(ID=each, health="Healthy") for each in DEVICE_IDS])
        await asyncio.Future()

    async def _allocate(self, request):
        life = LIFE.get()
        life.effect("Allocate")
        await asyncio.sleep(life.world.latency_s())
        life.check()
        if life.world.unlucky():
            raise RpcError(Code.UNKNOWN, "the device is busy")
        ids = ",".join(request.container_requests[0].devices_ids)
        return dp.AllocateResponse(container_responses=[dp.ContainerAllocateResponse(envs={"DEVICES": ids})])


async def _as_if_in_thread(work, *args, **kwargs):
    """Other tasks run before and after the work, as they do around a thread's."""
    life = LIFE.get()
    life.check()
    world = life.world
    await asyncio.sleep(world.latency_s() if world.rng.random() < 0.2 else 0)
    life.check()
    try:
        result = work(*args, **kwargs)
    finally:
        world.invariants.after_file_work()
    await asyncio.sleep(0)
    return result


@contextlib.asynccontextmanager
async def _not_serving(*_):
    yield


def over_the_wire(obj):
    """A copy, several times quicker than `deepcopy`'s."""
    return msgspec.json.decode(msgspec.json.encode(obj))


def replace_everywhere(patches, original, stand_in):
    """In each of the agent's modules that has imported it."""
    for name, module in list(sys.modules.items()):
        if name.startswith("podwright.") and vars(module).get(original.__name__) is original:
            patches.enter_context(mock.patch.object(module, original.__name__, stand_in))


class _CurrentMounts:
    def __getattr__(self, name):
        return getattr(LIFE.get().world.mounts, name)


@contextlib.contextmanager
def made_up_host():
    """Cut the agent off from threads, sockets, cgroups and mounts."""
    from simulation.claims import DriverChannel

    tree = CgroupTree(2, frozenset({"cpu", "cpuset", "memory", "pids"}), Path("/nonexistent"))
    with contextlib.ExitStack() as patches:
        replace_everywhere(patches, in_thread, _as_if_in_thread)
        replace_everywhere(patches, serving, _not_serving)
        replace_everywhere(patches, write_kernel_file, lambda *_: None)
        replace_everywhere(patches, is_local, lambda _: True)
        patches.enter_context(mock.patch.object(CgroupTree, "find", lambda: tree))
        patches.enter_context(mock.patch.object(device_plugins, "SocketChannel", _PluginChannel))
        patches.enter_context(mock.patch.object(endpoint, "DriverChannel", DriverChannel))
        patches.enter_context(mock.patch.object(memory_api, "copy", SimpleNamespace(deepcopy=over_the_wire)))
        patches.enter_context(mock.patch.object(mounts, "_libc", _CurrentMounts()))
        patches.enter_context(mock.patch.object(mounts, "_table", lambda: LIFE.get().world.mounts.text()))
        yield
