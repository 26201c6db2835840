"""What the shim does beyond the CRI contract, on the fake and on the real Engine. Needs `cri` and `docker`."""

import asyncio
import contextlib
import json
from urllib.parse import urlsplit

import aiohttp

from podwright.cri import methods as m
from podwright.rpc.calls import Code
from podwright.streams.exec_client import UPGRADE_HEADERS, Ends, run_remote
from podwright.streams.upgrade import upgrade
from podwright.wire import cri_pb2 as pb
from support.cri_contract import fails_with


@contextlib.asynccontextmanager
async def upgraded(url, headers=UPGRADE_HEADERS):
    parts = urlsplit(url)
    reader, writer = await asyncio.open_connection(parts.hostname, parts.port)
    with contextlib.closing(writer):
        await upgrade(reader, writer, "POST", parts.path, [("Host", parts.netloc), *headers])
        yield reader, writer


async def each_of(*items):
    for item in items:
        yield item


async def over_spdy(url, **inputs):
    """The exit code and the standard output."""
    output = bytearray()

    async def keep(data):
        output.extend(data)

    async with upgraded(url) as connection:
        return await run_remote(*connection, Ends(stdout=keep, **inputs)), bytes(output)


class ShimContract:
    async def test_exec_streams_over_spdy_and_websocket_and_each_url_works_once(self, cri):
        container = await cri.run(await cri.sandbox(host_network=True))

        async def url(*cmd, **streams):
            return (await cri(m.EXEC, container_id=container, cmd=cmd, stdout=True, **streams)).url

        data = bytes(range(256)) * 1000
        assert await over_spdy(await url("cat", stdin=True), stdin=each_of(data)) == (0, data)
        assert await over_spdy(await url("sh", "-c", "echo hi; exit 9")) == (9, b"hi\n")

        async with aiohttp.ClientSession() as http:
            once, channels = await url("cat", stdin=True), {1: b"", 3: b""}
            async with http.ws_connect(once, protocols=["v5.channel.k8s.io"]) as socket:
                await socket.send_bytes(b"\0hello")
                await socket.send_bytes(b"\xff\0")
                async for message in socket:
                    channels[message.data[0]] += message.data[1:]
            assert (channels[1], json.loads(channels[3])["status"]) == (b"hello", "Success")
            assert (await http.get(once)).status == 404

    async def test_events_tell_of_a_containers_life_with_its_pods_status(self, cri):
        pod = await cri.sandbox(host_network=True)
        async with contextlib.aclosing(cri.channel.stream(m.GET_CONTAINER_EVENTS, pb.GetEventsRequest())) as events:

            async def until_stopped():
                seen = []
                async for event in events:
                    seen.append(event)
                    if event.container_event_type == pb.CONTAINER_STOPPED_EVENT and event.pod_sandbox_status.id == pod:
                        return seen

            listening = asyncio.create_task(until_stopped())
            container = await cri.run(pod, "exit 5")
            *earlier, last = [event for event in await listening if event.container_id == container]
        assert earlier[-1].container_event_type == pb.CONTAINER_STARTED_EVENT
        assert last.pod_sandbox_status.metadata == cri.configs[pod].metadata
        assert [status.exit_code for status in last.containers_statuses] == [5]

    async def test_a_container_that_kubernetes_did_not_make_is_out_of_reach(self, cri, docker):
        stranger = await docker.run("sleep", "600", labels={"io.kubernetes.docker.type": "container"})
        assert stranger not in await cri.containers() | await cri.sandboxes()
        for method in (m.STOP_CONTAINER, m.REMOVE_CONTAINER):
            await cri(method, container_id=stranger)
        for method in (m.STOP_POD_SANDBOX, m.REMOVE_POD_SANDBOX):
            await cri(method, pod_sandbox_id=stranger)
        for method in (m.CONTAINER_STATUS, m.EXEC_SYNC, m.UPDATE_CONTAINER_RESOURCES):
            with fails_with(Code.NOT_FOUND):
                await cri(method, container_id=stranger)
        with fails_with(Code.FAILED_PRECONDITION):
            await cri(m.REMOVE_IMAGE, image={"image": "lab.local/busybox:1"})
        assert (await docker.states())[stranger] == "running"

    async def test_only_the_sandbox_image_is_pinned(self, cri):
        images = (await cri(m.LIST_IMAGES)).images
        assert [list(image.repo_tags) for image in images if image.pinned] == [["lab.local/pause:1"]]
