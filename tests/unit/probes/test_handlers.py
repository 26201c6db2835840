"""What a probe or a hook tells its user, and what a verdict does. test_like_go.py has the verdicts themselves."""

import asyncio
import contextlib
import socket
from dataclasses import replace

import pytest
from grpclib.health.service import Health as HealthService
from grpclib.server import Server
from msgspec import structs

from podwright.model.work import Health
from podwright.probes.handlers import Handlers, NoVerdictError, Target
from podwright.probes.hooks import run_hook
from podwright.probes.prober import Prober
from podwright.rpc.direct import DirectChannel
from support.exchange_server import ExchangeServer, Tls, server_context
from support.exchanges import EXCHANGES
from support.fakes import RecordedEvents, make_pod

HANDLERS = Handlers(DirectChannel({}))


def pod_and_target(port, **fields):
    pod = make_pod(containers=[{"name": "app", "ports": [{"name": "web", "containerPort": port}], **fields}])
    return pod, Target(pod.containers[0], "id", "127.0.0.1")


def serving(name):
    return contextlib.closing(ExchangeServer("127.0.0.1", lambda: (EXCHANGES[name], [])))


CAUSES = {
    "ten redirects": "stopped after 10 redirects",
    "a redirect to 'ftp://{here}/'": 'unsupported protocol scheme "ftp"',
    "headers of 11 MB": "more than 10485760 bytes of headers",
    "no colon": "malformed header line 'healthy'",
    "two lengths": "bad Content-Length '3, 2'",
    "a probe over HTTPS to a plain server": "server gave HTTP response to HTTPS client",
    "CERT_REQUIRED in TLSv1_3": "certificate required",
    "a header that tries to be two": "the header 'A' has a character that HTTP does not allow",
    "the path 'health:check'": 'begin it with "/"',
}


@pytest.mark.parametrize("name", CAUSES)
async def test_a_failure_names_its_cause(name):
    exchange, requests = EXCHANGES[name], []
    with contextlib.closing(ExchangeServer("127.0.0.1", lambda: (exchange, requests))) as server:
        result = await HANDLERS.http(pod_and_target(server.port)[1], {"port": "web", **exchange.spec}, 20)
    assert CAUSES[name] in result.output


@pytest.mark.parametrize("handle", [HANDLERS.http, HANDLERS.tcp])
async def test_a_closed_port_fails_and_an_unknown_one_is_no_verdict(handle):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        target = pod_and_target(port)[1]
        result = await handle(target, {"port": "web"}, 20)
    assert not result.ok and result.output.endswith(f"dial tcp 127.0.0.1:{port}: connect: connection refused")
    with pytest.raises(NoVerdictError, match='container app has no port "admin"'):
        await handle(target, {"port": "admin"}, 20)


@pytest.mark.parametrize("handle", [HANDLERS.http, HANDLERS.tcp])
async def test_a_pod_with_no_address_is_not_mistaken_for_the_node(handle):
    with serving("status 200") as server:
        result = await handle(structs.replace(pod_and_target(server.port)[1], ip=""), {"port": "web"}, 20)
    assert (result.ok, "the pod has no IP address" in result.output) == (False, True)


async def test_a_probe_with_no_verdict_kills_nothing_and_says_why():
    with serving("a body shorter than its length") as server:
        probe = {"httpGet": {"port": "web"}, "periodSeconds": 0.01, "timeoutSeconds": 20, "failureThreshold": 1}
        pod, target = pod_and_target(server.port, livenessProbe=probe)
        events, killed, health = RecordedEvents(), [], Health(started=True, ready=True)
        prober = Prober(
            HANDLERS,
            events,
            pod,
            target,
            0,
            health,
            bool,
            lambda *why: killed.append(why),
            lambda: len(events.seen) > 2,
        )
        await prober.run()
    said = "Liveness probe errored and resulted in unknown state: cannot read the reply's body: unexpected EOF"
    assert (killed, events.seen) == ([], [("web", "Unhealthy", said)] * 3)


async def test_a_hook_that_is_sent_again_over_plain_http_leaves_an_event():
    with serving("a hook") as server:
        events, hook = RecordedEvents(), {"httpGet": {"port": "web", "scheme": "HTTPS"}}
        assert (await run_hook(HANDLERS, events, *pod_and_target(server.port), hook)).ok
    said = f"request to HTTPS lifecycle hook {server.here} got HTTP response, retry with HTTP succeeded"
    assert events.seen == [("web", "LifecycleHTTPFallback", said)]


async def test_a_hook_lasts_until_its_body_has_come():
    """A server may send the headers at once, and the body when it has drained its connections."""
    connections = asyncio.Queue()
    async with await asyncio.start_server(lambda *ends: connections.put_nowait(ends), "127.0.0.1", 0) as server:
        pod, target = pod_and_target(server.sockets[0].getsockname()[1])
        hook = asyncio.create_task(run_hook(HANDLERS, RecordedEvents(), pod, target, {"httpGet": {"port": "web"}}))
        reader, writer = await connections.get()
        with contextlib.closing(writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n")
            assert not (await asyncio.wait([hook], timeout=0.1))[0]
            writer.write(b"drained")
            assert (await hook).ok


@pytest.mark.parametrize("hook", [{"tcpSocket": {"port": "web"}}, {"httpGet": {"port": "admin"}}, {}])
async def test_a_hook_that_cannot_be_run_has_failed(hook):
    assert not (await run_hook(HANDLERS, RecordedEvents(), *pod_and_target(80), hook)).ok


@pytest.mark.parametrize("hook", [False, True], ids=["a probe", "a hook"])
async def test_the_protocol_http2_needs_no_tls_and_outlasts_a_redirect(hook):
    exchange, requests = replace(EXCHANGES["HTTP/2: a redirect"], cleartext_http2=True), []
    action = {"port": "web", "protocol": "HTTP2"}
    with contextlib.closing(ExchangeServer("127.0.0.1", lambda: (exchange, requests))) as server:
        pod, target = pod_and_target(server.port)
        if hook:
            assert (await run_hook(HANDLERS, RecordedEvents(), pod, target, {"httpGet": action})).ok
        else:
            assert (await HANDLERS.http(target, action, 20)).ok
    assert [each.splitlines()[2:4] for each in requests] == [
        [f":path: {path}", ":scheme: http"] for path in ("/", "/next?a")
    ]


async def test_a_server_without_http2_fails_a_probe_that_asks_for_it():
    with serving("status 200") as server:
        result = await HANDLERS.http(pod_and_target(server.port)[1], {"port": "web", "protocol": "HTTP2"}, 20)
    assert not result.ok and result.output.endswith("the server answered an HTTP/2 request in HTTP/1")


@pytest.mark.parametrize("mode", [None, "Plaintext", "TLS"])
@pytest.mark.parametrize("has_tls", [False, True])
async def test_a_grpc_probe_succeeds_if_its_mode_is_the_servers_whatever_the_certificate(mode, has_tls):
    listener, server = socket.create_server(("127.0.0.1", 0)), Server([HealthService()])
    port = listener.getsockname()[1]
    await server.start(sock=listener, ssl=server_context(Tls(protocols=("h2",))) if has_tls else None)
    with contextlib.closing(server):
        result = await HANDLERS.grpc(pod_and_target(port)[1], {"port": port, "mode": mode}, 20)
    assert result.ok == (has_tls == (mode == "TLS")), result
