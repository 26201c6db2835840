import asyncio
import json
import socket
from dataclasses import replace

import pytest

from podwright.model.errors import ConfigError
from podwright.model.observed import State
from podwright.server.serve import serving
from podwright.streams.upgrade import upgrade
from podwright.wire import cri_pb2 as pb
from support.directory import running_state
from support.fakes import make_pod
from support.kubelet_api import client_tls

LOGS = "/containerLogs/default/web/app"
UPGRADE = [("Host", "box"), ("Connection", "Upgrade"), ("Upgrade", "SPDY/3.1"), ("Authorization", "Bearer of-ann")]
REFUSALS = {
    "/nothing": (404, "404 page not found"),
    "/run/default/web/app": (405, "use POST"),
    "/containerLogs/default/db/app": (404, 'pod "db" does not exist'),
    "/containerLogs/default/web/db": (404, 'container "db" not found in pod "web"'),
    f"{LOGS}?previous=true": (400, 'previous terminated container "app" in pod "web" not found'),
    f"{LOGS}?tailLines=-1": (422, "tailLines must be at least 0"),
    f"{LOGS}?limitBytes=x": (400, "limitBytes must be a whole number"),
    f"{LOGS}?sinceSeconds=1&sinceTime=2025-01-01T00:00:00Z": (422, "not both"),
    f"{LOGS}?sinceTime=today": (400, "sinceTime must be a time"),
    f"{LOGS}?stream=Both": (422, "stream must be one of"),
    "/exec/default/web/app?command=ls": (400, "at least 1 of stdin, stdout, stderr"),
    "/exec/default/web/app?command=ls&output=1": (400, "Upgrade request required"),
    "/exec/default/web/other-uid/app?command=ls&output=1": (404, "does not exist"),
    "/attach/default/web/db?output=1": (500, 'container not found ("db")'),
    "/portForward/default/web?port=80,0": (400, "from 1 to 65535"),
    "/podwright/v1/pods": (404, "404 page not found"),
}


async def plain(node, port, path):
    async with node.session.get(f"http://127.0.0.1:{port}{path}") as response:
        return response.status, await response.text()


async def upgraded(node, target):
    reader, writer = await asyncio.open_connection("127.0.0.1", node.settings.port, ssl=client_tls())
    await upgrade(reader, writer, "POST", target, UPGRADE)
    return reader, writer


async def test_bad_requests_are_told_what_is_wrong(node):
    await node.start()
    for path, (status, words) in REFUSALS.items():
        answer = await node.call(path)
        assert (answer[0], words in answer[1]) == (status, True), (path, answer)


async def test_health_may_be_asked_for_with_head(node):
    await node.start()
    for trouble, status in (("", 200), ("the runtime is down", 500)):
        node.trouble = trouble
        async with node.session.head(f"http://127.0.0.1:{node.settings.healthz_port}/healthz") as response:
            assert response.status == status


async def status_of(node, listener, target, headers):
    settings = node.settings
    if listener == "local_socket":
        reader, writer = await asyncio.open_unix_connection(settings.local_socket)
    else:
        tls = client_tls() if listener == "port" else None
        reader, writer = await asyncio.open_connection("127.0.0.1", getattr(settings, listener), ssl=tls)
    writer.write(f"GET {target} HTTP/1.1\r\nHost: box\r\nAuthorization: Bearer of-ann\r\n{headers}\r\n".encode())
    status = int((await reader.readline()).split()[1])
    writer.transport.abort()
    return status


LARGE_REQUESTS = {
    "a long line": ("?a=" + "x" * 1_000_000, "", 200),
    "many parameters": ("?" + "exclude=x&" * 20_000, "", 200),
    "a long header": ("", f"A: {'x' * 1_000_000}\r\n", 200),
    "many headers": ("", "".join(f"A-{number}: x\r\n" for number in range(20_000)), 200),
    "too long a line": ("?a=" + "x" * 1_100_000, "", 431),
    "too much in all": ("?a=" + "x" * 500_000, f"A: {'x' * 1000}\r\n" * 600, 431),
}


@pytest.mark.parametrize("listener", ["port", "read_only_port", "healthz_port", "local_socket"])
async def test_a_request_may_have_1_mib_of_line_and_headers(node, listener):
    await node.start()
    for name, (query, headers, status) in LARGE_REQUESTS.items():
        assert await status_of(node, listener, f"/healthz{query}", headers) == status, name


async def test_the_limit_is_for_each_request_of_a_connection(node):
    await node.start()
    for _ in range(3):
        assert await node.call("/healthz", token="of-" + "x" * 600_000) == (200, "ok")


async def test_a_long_command_reaches_the_runtime(node):
    await node.start()
    command = ["echo", "x" * 500_000, *["y"] * 20_000]
    _, writer = await upgraded(node, "/exec/default/web/app?output=1" + "".join(f"&command={word}" for word in command))
    writer.transport.abort()
    assert node.stream_requests[0].cmd == command


async def test_a_path_may_end_in_a_slash_or_not(node):
    await node.start()
    assert [(await node.call(path))[0] for path in ("/pods", "/pods/", "/runningpods", "/runningpods/")] == [200] * 4


async def test_the_open_ports_serve_only_their_part(node):
    settings = (await node.start()).settings
    assert await plain(node, settings.healthz_port, "/healthz") == (200, "ok")
    assert (await plain(node, settings.healthz_port, "/pods"))[0] == 404
    assert (await plain(node, settings.read_only_port, "/pods"))[0] == 200
    for path in (LOGS, "/exec/default/web/app", "/configz"):
        assert (await plain(node, settings.read_only_port, path))[0] == 404
    node.trouble = "stuck"
    status, text = await plain(node, settings.healthz_port, "/healthz")
    assert (status, text.splitlines()[2]) == (500, "[-]syncloop failed: stuck")
    assert await plain(node, settings.healthz_port, "/healthz/ping") == (200, "ok")


async def test_debugging_routes_can_be_switched_off(node):
    await node.start(enable_debugging_handlers=False)
    assert await node.call(LOGS) == (405, "Debug endpoints are disabled.\n")
    assert (await node.call("/pods"))[0] == 200


async def test_pods_carry_our_status_and_unknown_fields(node):
    node.pods.put(running_state(make_pod("done", invented=1), state=State.EXITED))
    await node.start()
    listed = json.loads((await node.call("/pods"))[1])
    assert (listed["kind"], listed["items"][1]["spec"]["invented"]) == ("PodList", 1)
    assert listed["items"][0]["status"]["containerStatuses"][0]["ready"]
    running = json.loads((await node.call("/runningpods/"))[1])["items"]
    assert [[each["name"] for each in pod["spec"]["containers"]] for pod in running] == [["app"], []]


async def test_a_busy_port_or_socket_is_named_and_a_dead_socket_is_replaced(node):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(node.settings.local_socket))
    await node.start()
    assert node.settings.local_socket.stat().st_mode & 0o777 == 0o600
    elsewhere = replace(node.settings, local_socket=node.directory / "other.sock")
    for settings, words in ((node.settings, "another podwright"), (elsewhere, "already in use.*`port`")):
        with pytest.raises(ConfigError, match=words):
            async with serving(replace(node.served, settings=settings)):
                pass
    assert node.settings.local_socket.exists()
    assert not elsewhere.local_socket.exists()


async def test_the_log_of_a_waiting_container_is_its_last_run_or_the_reason(node):
    node.log.write_bytes(b"2025-01-01T00:00:00Z stdout F last words\n")
    node.pods.put(running_state(make_pod(), log_path=str(node.log), state=State.EXITED))
    await node.start()
    status = node.pods.get("uid-web").status["containerStatuses"][0]
    status["state"] = {"waiting": {"reason": "ImagePullBackOff"}}
    waiting = 'container "app" in pod "web" is waiting to start: trying and failing to pull image\n'
    assert await node.call(LOGS) == (400, waiting)
    status["lastState"] = {"terminated": {"containerID": "containerd://web-app"}}
    assert await node.call(LOGS) == await node.call(f"{LOGS}?previous=true") == (200, "last words\n")


async def test_a_follower_that_leaves_is_forgotten(node):
    node.log.touch()
    await node.start()
    async with node.request(f"{LOGS}?follow=true") as response:
        node.log.write_bytes(b"2025-01-01T00:00:00Z stdout F hello\n")
        assert await response.content.readline() == b"hello\n"
        assert node.pods.listeners
    async with asyncio.timeout(30):
        while node.pods.listeners:
            await asyncio.sleep(0.01)


async def test_the_runtime_gets_the_request_but_not_the_callers_token(node):
    await node.start()
    _, writer = await upgraded(node, "/exec/default/web/uid-web/app?command=a+b&command=c&output=1&error=1&tty=1")
    writer.close()
    assert node.stream_requests == [pb.ExecRequest(container_id="web-app", cmd=["a b", "c"], stdout=True, tty=True)]
    assert node.stream_heads[0].startswith(b"POST /token HTTP/1.1\r\n")
    assert b"Upgrade: SPDY/3.1" in node.stream_heads[0]
    assert b"of-ann" not in node.stream_heads[0]


async def test_a_slow_caller_holds_the_runtime_back_and_loses_nothing(node):
    chunk, chunks, sent = b"x" * 65536, 1024, 0

    async def flood(_, writer):
        nonlocal sent
        for _ in range(chunks):
            writer.write(chunk)
            await writer.drain()
            sent += 1

    node.on_stream = flood
    await node.start()
    reader, writer = await upgraded(node, "/attach/default/web/app?output=1")
    before = -1
    while sent != before:
        before = sent
        await asyncio.sleep(0.2)
    assert sent < chunks / 2  # The kernel's buffers hold a part.
    received = 0
    while data := await reader.read(1 << 20):
        received += len(data)
    writer.close()
    assert received == chunks * len(chunk)


async def test_an_idle_stream_is_ended_on_both_sides(node):
    ended = asyncio.Event()

    async def listen(reader, _):
        await reader.read()
        ended.set()

    node.on_stream = listen
    await node.start(streaming_connection_idle_timeout_s=0.1)
    reader, writer = await upgraded(node, "/portForward/default/web")
    assert await reader.read() == b""
    await ended.wait()
    writer.close()
