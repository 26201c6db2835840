"""The two things that tell the node of trouble: the kernel's memory alarm, and logind on a real message bus."""

import asyncio
import os
import select
import sys
from typing import Annotated

import pytest
from dbus_fast import BusType
from dbus_fast.aio import MessageBus
from dbus_fast.annotations import DBusBool, DBusSignature, DBusStr, DBusUInt64
from dbus_fast.service import PropertyAccess, ServiceInterface, dbus_method, dbus_property, dbus_signal

from podwright.config.settings import ShutdownStage
from podwright.host.cgroups import CgroupTree
from podwright.host.memory_alarm import MemoryAlarm
from podwright.model.node import NodeFacts
from podwright.node.shutdown import guard_shutdown
from support import lab
from support.directory import FakeDirectory
from support.fakes import RecordedEvents

MIB = 1024**2


async def test_the_kernel_rings_when_a_cgroup_runs_short():
    lab.env("LAB_NODE")
    tree, rung = CgroupTree.find(), asyncio.Event()
    directory = tree.directory("memory", "/alarmed")
    directory.mkdir()
    if tree.version == 2:
        (directory / "memory.high").write_text(str(32 * MIB))
    alarm = MemoryAlarm(tree, "/alarmed", rung.set)
    await alarm.set(32 * MIB)
    await asyncio.sleep(0.2)
    assert not rung.is_set()
    hog = f"open('{directory}/cgroup.procs', 'w').write('0'); kept = b'x' * {64 * MIB}; input()"
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", hog, stdin=asyncio.subprocess.PIPE)
    try:
        await asyncio.wait_for(rung.wait(), lab.PATIENCE_S)
    finally:
        alarm.close()
        process.kill()
        await process.wait()
        directory.rmdir()


class Logind(ServiceInterface):
    def __init__(self):
        super().__init__("org.freedesktop.login1.Manager")
        self.locks = []  # Our end of each, and theirs.

    @dbus_property(PropertyAccess.READ, name="InhibitDelayMaxUSec")
    def limit(self) -> DBusUInt64:
        return 60_000_000

    @dbus_method(name="Inhibit")
    def inhibit(self, what: DBusStr, who: DBusStr, why: DBusStr, mode: DBusStr) -> Annotated[int, DBusSignature("h")]:
        assert (what, mode) == ("shutdown", "delay")
        self.locks.append(os.pipe())
        return self.locks[-1][1]

    @dbus_signal(name="PrepareForShutdown")
    def prepare(self, begins) -> DBusBool:
        return begins


@pytest.fixture
async def logind(tmp_path, monkeypatch):
    address = f"unix:path={tmp_path}/bus"
    daemon = await asyncio.create_subprocess_exec(
        "dbus-daemon", "--session", f"--address={address}", "--print-address", stdout=asyncio.subprocess.PIPE
    )
    await daemon.stdout.readline()
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", address)
    bus = await MessageBus(bus_type=BusType.SYSTEM, negotiate_unix_fd=True).connect()
    bus.export("/org/freedesktop/login1", service := Logind())
    await bus.request_name("org.freedesktop.login1")
    yield service
    bus.disconnect()
    daemon.terminate()
    await daemon.wait()


async def test_the_shutdown_is_held_until_status_is_sent_and_may_be_called_off(logind):
    facts, sent = NodeFacts("node"), asyncio.Event()
    guard = asyncio.create_task(
        guard_shutdown([ShutdownStage(0, 30)], facts, FakeDirectory(), RecordedEvents(), sent.wait)
    )
    await lab.eventually(lambda: logind.locks)
    await asyncio.sleep(0.2)  # For the reply, with their end of the lock, to be sent.
    ours, theirs = logind.locks[0]
    os.close(theirs)

    def released():
        return bool(select.select([ours], [], [], 0)[0])

    assert not released()
    logind.prepare(True)
    await lab.eventually(lambda: facts.shutting_down)
    sent.set()
    await lab.eventually(released)
    logind.prepare(False)
    await lab.eventually(lambda: len(logind.locks) == 2 and not facts.shutting_down)
    guard.cancel()
    await asyncio.wait([guard])
