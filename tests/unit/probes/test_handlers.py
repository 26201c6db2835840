"""HTTP probes and hooks against a real server on the loopback."""

import asyncio
import contextlib

import pytest
from aiohttp import web

from podwright.probes.handlers import MAX_OUTPUT_BYTES, Handlers, Target
from podwright.probes.hooks import run_hook
from podwright.rpc.direct import DirectChannel
from support.fakes import make_pod


async def answer(request):
    if request.path == "/slow":
        await asyncio.sleep(30)
    if request.path == "/endless":
        await (response := web.StreamResponse()).prepare(request)
        with contextlib.suppress(ConnectionError):
            while True:
                await response.write(b"x" * MAX_OUTPUT_BYTES)
                await asyncio.sleep(0.01)
        return response
    if request.path == "/headers":
        seen = [request.headers.get(name) for name in ("Host", "Accept", "User-Agent")]
        return web.Response(status=200 if seen == ["site", None, "kube-probe/1.34"] else 400)
    onward = {"/here": "/500", "/away": "http://localhost:1/", "/loop": "/loop"}.get(request.path)
    return (
        web.Response(status=302, headers={"Location": onward}) if onward else web.Response(status=int(request.path[1:]))
    )


@pytest.fixture
async def reach():
    runner = web.ServerRunner(web.Server(answer, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    pod = make_pod(containers=[{"name": "app", "ports": [{"name": "web", "containerPort": runner.addresses[0][1]}]}])
    async with contextlib.aclosing(Handlers(DirectChannel({}))) as handlers:
        yield handlers, Target(pod.containers[0], "id", "127.0.0.1")
    await runner.cleanup()


def headers(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


PROBES = {
    "success": ({"path": "/204"}, True, ""),
    "failure": ({"path": "500"}, False, "HTTP probe failed with statuscode: 500"),
    "a redirect on the host is followed": ({"path": "/here"}, False, "statuscode: 500"),
    "one to another host is not": ({"path": "/away"}, True, "Probe terminated redirects"),
    "a loop": ({"path": "/loop"}, False, "stopped after 10 redirects"),
    "an endless body": ({"path": "/endless"}, True, ""),
    "headers set and removed": ({"path": "/headers", "httpHeaders": headers(Host="site", Accept="")}, True, ""),
    "a header that tries to be two": ({"path": "/200", "httpHeaders": headers(X="a\r\nY: b")}, False, "Get "),
    "an unknown port": ({"port": "admin"}, False, 'container app has no port "admin"'),
}


@pytest.mark.parametrize("spec, ok, output", PROBES.values(), ids=list(PROBES))
async def test_http_probes(reach, spec, ok, output):
    handlers, target = reach
    result = await handlers.http(target, {"port": "web", **spec}, 20)
    assert (result.ok, output in result.output) == (ok, True), result


async def test_a_probe_times_out_and_a_hook_needs_only_an_answer(reach):
    handlers, target = reach
    assert "deadline exceeded" in (await handlers.http(target, {"port": "web", "path": "/slow"}, 0.05)).output
    assert (await run_hook(handlers, target, {"httpGet": {"port": "web", "path": "/500"}})).ok
    assert not (await run_hook(handlers, target, {"tcpSocket": {"port": "web"}})).ok
