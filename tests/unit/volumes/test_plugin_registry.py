import asyncio
import contextlib
import tempfile
from pathlib import Path

import pytest

from podwright.host.plugin_registry import GET_INFO, NOTIFY, PluginRegistry
from podwright.model.errors import PodwrightError
from podwright.rpc.server import serving
from podwright.wire import plugin_registration_pb2 as pb
from support.lab import eventually


class Handler:
    def __init__(self):
        self.endpoints = {}

    async def register(self, plugin):
        if plugin.name == "unwanted":
            raise PodwrightError("not that one")
        self.endpoints[plugin.name] = Path(plugin.endpoint).name

    async def deregister(self, plugin):
        del self.endpoints[plugin.name]


@contextlib.asynccontextmanager
async def plugin(socket, name, type="Test", hangs=False):
    statuses = []

    async def info(_):
        if hangs:
            await asyncio.Event().wait()
        return pb.PluginInfo(type=type, name=name)

    async def notify(status):
        statuses.append(status.error or status.plugin_registered)
        return pb.RegistrationStatusResponse()

    async with serving(socket, {GET_INFO: info, NOTIFY: notify}):
        yield statuses


@pytest.fixture
async def registry():
    with tempfile.TemporaryDirectory() as directory:  # Short enough for a socket's path.
        handler = Handler()
        task = asyncio.create_task(PluginRegistry(Path(directory), {"Test": handler}).run())
        yield Path(directory), handler.endpoints
        assert not task.done()
        task.cancel()
        await asyncio.wait([task])


async def test_a_plugin_comes_and_goes_with_its_socket_while_another_hangs(registry):
    directory, endpoints = registry
    async with plugin(directory / "slow", "slow", hangs=True), plugin(directory / "sub/a", "a") as statuses:
        await eventually(lambda: statuses == [True])
        assert endpoints == {"a": "a"}
        (directory / "sub/a").unlink()
        await eventually(lambda: not endpoints)


async def test_a_plugin_that_starts_again_on_the_same_path_registers_again(registry):
    directory, endpoints = registry
    for _ in range(3):
        async with plugin(directory / "a", "a") as statuses:
            await eventually(lambda statuses=statuses: statuses == [True])
            assert endpoints == {"a": "a"}


@pytest.mark.parametrize("leaves, stays", [("old", "new"), ("new", "old")])
async def test_either_of_two_twins_may_leave(registry, leaves, stays):
    directory, endpoints = registry
    async with plugin(directory / "old", "a") as old:
        await eventually(lambda: old)
        async with plugin(directory / "new", "a") as new:
            await eventually(lambda: new)
            (directory / leaves).unlink()
            await eventually(lambda: len(old + new) == 3)
            assert endpoints == {"a": stays}


@pytest.mark.parametrize(
    "name, type, why", [("unwanted", "Test", "not that one"), ("a", "DRAPlugin", "no plugin of type")]
)
async def test_a_refused_plugin_is_told_why(registry, name, type, why):
    directory, endpoints = registry
    async with plugin(directory / "a", name, type) as statuses:
        await eventually(lambda: statuses)
        assert why in statuses[0] and not endpoints
