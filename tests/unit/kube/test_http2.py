"""The client against an HTTP/2 server on loopback, and one connection alone against frames and virtual time."""

import asyncio
import base64
import contextlib
import gzip
import json
import random
from types import SimpleNamespace

import hpack
import pytest
from aiohttp import web
from h2.errors import ErrorCodes
from h2.settings import SettingCodes
from hyperframe import frame as frames

from podwright.kube import http2
from podwright.kube.api import NotFoundError, ThrottledError
from podwright.kube.http2 import Connection, Http2Error, Pings
from podwright.model.errors import UnavailableError
from support.api_client import AUTHORITY, client_with, credentials_for, http1_server, inline, server_tls, until
from support.certificates import Authority
from support.http2_server import Http2Server


async def echo(exchange):
    """A watch gets one event and stays open. /frozen gets no answer."""
    if "watch" in exchange.query:
        exchange.begin()
        await exchange.event({"path": exchange.path})
    elif exchange.path != "/frozen":
        return await exchange.answer({"path": exchange.path, "body": (await exchange.body()).decode()})
    await asyncio.Future()


@pytest.fixture
def connect(tmp_path):
    @contextlib.asynccontextmanager
    async def connected(handle=echo, user=None, most_streams=100, pings=None, **cluster):
        server = Http2Server(handle, most_streams)
        async with server.listening(server_tls()) as server.port:
            server.credentials = credentials_for(tmp_path, server.port, user, **cluster)
            async with client_with(server.credentials, pings=pings) as client:
                yield server, client

    return connected


@contextlib.asynccontextmanager
async def watching(client, *paths):
    """Watches that have had their first event."""
    watches = [client.watch(path, {}) for path in paths]
    try:
        assert await asyncio.gather(*map(anext, watches)) == [{"path": path} for path in paths]
        yield watches
    finally:
        for each in watches:
            await each.aclose()


async def test_requests_watches_events_and_the_lease_share_a_connection(connect):
    async with connect(user={"token": "t"}) as (server, client), watching(client, "/a", "/b"):
        assert await client.request("PATCH", "/c%2F", {"a": 1}, {"b": "c d"}) == {"path": "/c%2F", "body": '{"a":1}'}
        sent = server.exchanges[-1]
        assert (sent.query, sent.headers["authorization"]) == ({"b": "c d"}, "Bearer t")
        assert sent.headers["content-type"] == "application/strategic-merge-patch+json"
        await client.sibling().request("GET", "/event")
        await client.sibling(probes=True).request("GET", "/lease")
        assert len(server.peers) == 1


async def test_another_connection_opens_only_when_the_others_are_full(connect):
    async with connect(most_streams=10) as (server, client):
        for _ in range(2):  # A watch that ends gives its place back.
            async with watching(client, *(f"/{each}" for each in range(35))):
                await client.request("GET", "/")
                assert len(server.peers) == 4


async def test_a_server_that_allows_no_stream_is_not_dialled_in_a_loop(connect):
    async with connect(most_streams=0) as (server, client):
        with pytest.raises(UnavailableError, match="takes no request"):
            await client.request("GET", "/")
        assert len(server.peers) == 1


async def test_bodies_larger_than_every_window_pass_in_both_directions(connect, monkeypatch):
    monkeypatch.setattr(http2, "_CONNECTION_WINDOW", 2**21)
    bodies = [{"text": letter * 1_500_000} for letter in "abc"]
    async with connect() as (_, client):
        replies = await asyncio.gather(*(client.request("POST", "/", each) for each in bodies))
    assert [json.loads(each["body"]) for each in replies] == bodies


async def test_a_watch_that_is_not_read_holds_up_only_itself(connect, monkeypatch):
    monkeypatch.setattr(http2, "_CONNECTION_WINDOW", 2 * http2.STREAM_WINDOW)

    async def flood(exchange):
        if "watch" not in exchange.query:
            return await echo(exchange)
        exchange.begin()
        await exchange.event({"path": exchange.path})
        await flooding.wait()
        for number in range(30):
            await exchange.event({"number": number, "text": "x" * 100_000})

    flooding = asyncio.Event()
    async with connect(flood) as (server, client), watching(client, "/a", "/b", "/c") as watches:
        flooding.set()
        unread = server.exchanges[:3]
        await until(lambda: all(each.sent_bytes >= http2.STREAM_WINDOW for each in unread))
        await client.request("POST", "/", {"text": "x" * 200_000})
        assert [(await anext(watches[0]))["number"] for _ in range(30)] == list(range(30))
        assert [each.sent_bytes for each in unread if each.path != "/a"] == [http2.STREAM_WINDOW] * 2
        assert len(server.peers) == 1


async def test_an_answer_that_comes_before_the_whole_request_ends_it(connect):
    async def refuse(exchange):
        await exchange.answer({"kind": "Status", "message": "no"}, 404)

    async with connect(refuse, most_streams=1) as (server, client):
        for _ in range(3):
            with pytest.raises(NotFoundError):
                await client.request("POST", "/", {"text": "x" * 3_000_000})
        assert len(server.peers) == 1


async def test_after_a_goaway_watches_go_on_and_new_requests_take_a_new_connection(connect):
    async def shed(exchange):
        if exchange.path == "/last" and len(server.peers) == 1:
            exchange.peer.go_away(exchange.id)
        await echo(exchange)

    async with connect(shed) as (server, client):
        async with watching(client, "/a") as [watch]:
            await client.request("POST", "/last")
            await client.request("POST", "/next")
            assert [server.peers.index(each.peer) for each in server.exchanges] == [0, 0, 1]
            await server.exchanges[0].event({"still": "open"})
            assert await anext(watch) == {"still": "open"}
        await until(server.peers[0].closed.is_set)


MISHAPS = {  # What the server does to each request, and how often a write is then sent.
    "a GOAWAY before it": (lambda exchange: exchange.peer.go_away(exchange.id - 1), 5),
    "a refused stream": (lambda exchange: exchange.reset(ErrorCodes.REFUSED_STREAM), 5),
    "any other reset": (lambda exchange: exchange.reset(ErrorCodes.INTERNAL_ERROR), 1),
    "a lost connection": (lambda exchange: exchange.peer.transport.abort(), 1),
    "a GOAWAY after it, and a close": (lambda each: (each.peer.go_away(each.id), each.peer.transport.close()), 1),
}


@pytest.mark.parametrize("mishap, sends", MISHAPS.values(), ids=list(MISHAPS))
async def test_a_write_is_sent_again_only_if_the_server_has_not_acted_on_it(connect, mishap, sends):
    async def fail(exchange):
        await exchange.body()
        mishap(exchange)

    async with connect(fail) as (server, client):
        with pytest.raises(UnavailableError, match="cannot reach the API server"):
            await client.request("POST", "/", {"a": 1})
        assert [each.received for each in server.exchanges] == [b'{"a":1}'] * sends
        server.handle = echo
        assert await client.request("GET", "/")


async def test_a_reply_that_is_cut_short_is_never_taken_for_the_whole(connect):
    async def cut(exchange):
        exchange.begin()
        await exchange.event({})
        exchange.reset(ErrorCodes.NO_ERROR)

    async with connect(cut) as (_, client):
        with pytest.raises(UnavailableError, match="broke off"):
            await client.request("GET", "/")


async def test_a_connection_that_answers_no_ping_ends_its_watch(connect):
    async def freeze(exchange):
        exchange.peer.frozen = True
        exchange.begin()

    async with connect(freeze, pings=Pings(0.05, 0.05)) as (_, client):
        with pytest.raises(UnavailableError, match="did not answer a ping"):
            await anext(client.watch("/a", {}))


async def test_a_timeout_spares_the_watches_unless_it_is_the_leases(connect):
    async with connect() as (server, client), watching(client, "/a") as [watch]:
        with pytest.raises(UnavailableError, match="did not answer in time"):
            await client.request("GET", "/frozen", timeout_s=0.1)
        await client.request("GET", "/")
        assert server.exchanges[-1].peer is not server.peers[0]
        await server.exchanges[0].event({"still": "open"})
        assert await anext(watch) == {"still": "open"}
        with pytest.raises(UnavailableError, match="did not answer in time"):
            await client.sibling(probes=True).request("GET", "/frozen", timeout_s=0.1)
        assert await anext(watch, None) is None
        await until(lambda: all(each.closed.is_set() for each in server.peers))


async def test_a_new_certificate_serves_the_next_request_and_the_old_connection_ends_with_its_watch(connect, tmp_path):
    def name_of(exchange):
        return exchange.peer.transport.get_extra_info("peercert")["subject"][-1][0][1]

    (tmp_path / "pair").write_bytes(AUTHORITY.pair("old"))
    async with connect(user={"client-certificate": "pair", "client-key": "pair"}) as (server, client):
        async with watching(client, "/a") as [watch]:
            (tmp_path / "pair").write_bytes(AUTHORITY.pair("new"))
            server.credentials.refused()
            await client.request("GET", "/")
            assert [name_of(each) for each in server.exchanges] == ["old", "new"]
            await server.exchanges[0].event({"still": "open"})
            assert await anext(watch) == {"still": "open"}
        await until(server.peers[0].closed.is_set)


async def test_certificates_are_checked_both_ways(connect):
    stranger = Authority()
    for cluster in ({"certificate-authority-data": inline(stranger.pem)}, {"tls-server-name": "other.example"}):
        async with connect(**cluster) as (server, client):
            failures = await asyncio.gather(*(client.request("GET", "/") for _ in "ab"), return_exceptions=True)
            assert ["cannot trust" in str(each) for each in failures] == [True, True] and not server.exchanges
    pair = inline(stranger.pair("system:node:a"))
    async with connect(user={"client-certificate-data": pair, "client-key-data": pair}) as (_, client):
        with pytest.raises(UnavailableError, match="cannot reach"):
            await client.request("GET", "/")


async def test_long_headers_compression_and_retry_after_are_understood(connect):
    async def serve(exchange):
        if exchange.path == "/busy":
            return await exchange.answer(b"", 429, [("retry-after", "50")])
        exchange.peer.h2.send_headers(exchange.id, [(":status", "103")])
        packed = gzip.compress(json.dumps({"token": exchange.headers["authorization"]}).encode())
        headers = [("content-encoding", "gzip"), ("set-cookie", "x" * 40_000), *[("warning", "299 - old")] * 500]
        await exchange.answer(packed[:-1] if exchange.path == "/damaged" else packed, headers=headers)

    async with connect(serve, {"token": "t" * 20_000}) as (_, client):
        assert await client.request("GET", "/") == {"token": "Bearer " + "t" * 20_000}
        with pytest.raises(UnavailableError, match="damaged"):
            await client.request("GET", "/damaged")
        with pytest.raises(ThrottledError) as caught:
            await client.request("GET", "/busy")
        assert caught.value.retry_after_s == 50


async def test_the_server_may_change_its_settings(connect):
    async with connect() as (server, client), watching(client, "/a"):
        changed = {SettingCodes.HEADER_TABLE_SIZE: 0, SettingCodes.INITIAL_WINDOW_SIZE: 100}
        server.peers[0].h2.update_settings(changed)
        server.peers[0].flush()
        for body in (None, {"text": "x" * 1000}, {"text": "y" * 1000}):
            await client.request("POST", "/", body)
        assert len(server.peers) == 1


async def test_calls_that_are_cancelled_at_any_moment_leave_no_stream_behind(connect):
    chance = random.Random(1)
    async with connect(most_streams=20) as (server, client):
        await client.request("GET", "/")
        for number in range(200):
            call = asyncio.create_task(client.request("POST", f"/{number}", {"text": "x" * chance.choice((1, 99_000))}))
            for _ in range(chance.randrange(8)):
                await asyncio.sleep(0)
            call.cancel()
            await asyncio.wait([call])
        async with watching(client, *(f"/{each}" for each in range(20))):
            assert len(server.peers) == 1


@contextlib.asynccontextmanager
async def proxy(login, tls=None):
    """Gives its port, and the list of the tunnels that it has opened."""
    tunnels = []

    async def pump(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def serve(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        if f"Proxy-Authorization: Basic {base64.b64encode(login).decode()}\r\n" not in head:
            writer.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
            return writer.close()
        tunnels.append(target := head.split()[1])
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(target.removeprefix("127.0.0.1:")))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    with contextlib.closing(await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls)) as listener:
        yield listener.sockets[0].getsockname()[1], tunnels


async def test_http2_goes_through_a_proxys_tunnel_and_its_password_stays_secret(connect):
    async with proxy(b"me:a@b") as (port, tunnels):
        behind_it = connect(**{"proxy-url": f"http://me:a%40b@127.0.0.1:{port}"})
        async with behind_it as (server, client), watching(client, "/a", "/b"):
            assert tunnels == [f"127.0.0.1:{server.port}"]
        async with connect(**{"proxy-url": f"http://me:hunter2@127.0.0.1:{port}"}) as (_, client):
            with pytest.raises(UnavailableError, match="the proxy answered with status 407") as caught:
                await client.request("GET", "/")
            assert "hunter2" not in str(caught.value)


async def version_of(request):
    return web.json_response({"version": list(request.version)})


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_server_of_http1_is_reached_through_either_kind_of_proxy(tmp_path, scheme):
    async with (
        proxy(b"me:a", server_tls() if scheme == "https" else None) as (proxy_port, tunnels),
        http1_server(version_of, server_tls()) as port,
    ):
        credentials = credentials_for(tmp_path, port, **{"proxy-url": f"{scheme}://me:a@127.0.0.1:{proxy_port}"})
        async with client_with(credentials) as client:
            assert await client.request("GET", "/") == {"version": [1, 1]} and tunnels


async def test_disable_http2_keeps_it_from_being_offered(tmp_path, monkeypatch):
    monkeypatch.setenv("DISABLE_HTTP2", "1")
    tls = server_tls()
    tls.set_alpn_protocols(["h2", "http/1.1"])  # This server would not understand it.
    async with http1_server(version_of, tls) as port, client_with(credentials_for(tmp_path, port)) as client:
        assert await client.request("GET", "/") == {"version": [1, 1]}


@pytest.mark.parametrize(
    "idle, timeout, expected", [("", "", Pings(30, 15)), ("0", "0", Pings(0, 15)), ("5", "soon", Pings(5, 15))]
)
def test_the_environment_sets_the_pings(monkeypatch, caplog, idle, timeout, expected):
    monkeypatch.setenv("HTTP2_READ_IDLE_TIMEOUT_SECONDS", idle)
    monkeypatch.setenv("HTTP2_PING_TIMEOUT_SECONDS", timeout)
    assert Pings.from_environment() == expected
    assert ("HTTP2_PING_TIMEOUT_SECONDS is 'soon'" in caplog.text) == (timeout == "soon")


class Wire:
    """The transport of a Connection with no socket."""

    def __init__(self):
        self.written, self.aborted = [], False
        self.connection = Connection(Pings())
        self.connection.connection_made(self)
        self.feed(frames.SettingsFrame(0))

    def get_extra_info(self, name):
        return SimpleNamespace(selected_alpn_protocol=lambda: "h2")

    def write(self, data):
        self.written.append(data)

    def is_closing(self):
        return self.aborted

    def abort(self):
        self.aborted = True

    def feed(self, *sent):
        self.connection.data_received(b"".join(each if isinstance(each, bytes) else each.serialize() for each in sent))

    def start(self):
        return self.connection.start([(":path", "/")], None)

    def pings(self):
        return self.written.count(frames.PingFrame(0, bytes(8)).serialize())


def headers(*fields, stream_id=1, flags=("END_HEADERS",)):
    return frames.HeadersFrame(stream_id, hpack.Encoder().encode(fields or [(":status", "200")]), flags=flags)


@pytest.mark.looptime
async def test_only_a_silent_connection_is_pinged_and_it_has_15_s_to_answer():
    wire = Wire()
    wire.start()
    for _ in range(5):
        await asyncio.sleep(29)
        wire.feed(frames.PingFrame(0, b"from you"))
    assert (wire.pings(), wire.written[-1]) == (0, frames.PingFrame(0, b"from you", flags=["ACK"]).serialize())
    await asyncio.sleep(44)
    wire.feed(frames.PingFrame(0, bytes(8), flags=["ACK"]))
    await asyncio.sleep(44)
    assert (wire.pings(), wire.aborted) == (2, False)
    await asyncio.sleep(2)
    assert wire.aborted


@pytest.mark.looptime
async def test_a_connection_with_no_stream_closes_before_the_server_would_close_it():
    wire = Wire()
    stream = wire.start()
    for second in range(200 + http2.IDLE_S - 1):
        if second == 200:
            stream.close()
        wire.feed(frames.PingFrame(0, bytes(8), flags=["ACK"]))
        await asyncio.sleep(1)
    assert not wire.aborted
    await asyncio.sleep(2)
    assert wire.aborted


async def test_a_reply_is_the_same_wherever_its_bytes_are_cut():
    block = hpack.Encoder().encode([(":status", "201"), ("a", "b")])
    parts = [
        frames.HeadersFrame(1, block[:3]),
        frames.ContinuationFrame(1, block[3:], flags=["END_HEADERS"]),
        b"\x00\x00\x01\x77\x00\x00\x00\x00\x00?",  # A frame of an unknown type.
        frames.DataFrame(1, b"one", pad_length=5, flags=["PADDED"]),
        frames.DataFrame(1, b""),
        frames.DataFrame(1, b"two"),
        headers(("trailer", "c"), flags=["END_HEADERS", "END_STREAM"]),
    ]
    whole = b"".join(each if isinstance(each, bytes) else each.serialize() for each in parts)
    for cut in range(len(whole)):
        wire = Wire()
        stream = wire.start()
        wire.feed(whole[:cut])
        wire.feed(whole[cut:])
        assert (stream.status, stream.headers["a"]) == (201, "b")
        assert [await stream.read_some() for _ in range(2)] == [b"onetwo", b""]


async def test_the_headers_of_a_cancelled_stream_still_fill_the_table():
    wire, encoder = Wire(), hpack.Encoder()
    wire.start().close()
    stream = wire.start()
    for stream_id in (1, 3):
        wire.feed(frames.HeadersFrame(stream_id, encoder.encode({":status": "201", "a": "b"}), flags=["END_HEADERS"]))
    assert stream.headers["a"] == "b"


MALFORMED = {
    "a frame that is too large": [frames.DataFrame(1, bytes(16385))],
    "data before the headers": [frames.DataFrame(1, b"x")],
    "data past the window": [headers(), *[frames.DataFrame(1, bytes(16384))] * 65],
    "no status": [headers(("a", "b"))],
    "a status that is no number": [headers((":status", "2xx"))],
    "only an interim status": [headers((":status", "100"), flags=["END_HEADERS", "END_STREAM"])],
    "headers that cannot be decoded": [frames.HeadersFrame(1, b"\xff\xff", flags=["END_HEADERS"])],
    "headers that are interrupted": [headers(flags=[]), frames.PingFrame(0)],
    "headers with no end": [headers(flags=[]), *[frames.ContinuationFrame(1, bytes(16384))] * 65],
    "a push": [frames.PushPromiseFrame(1, 2, flags=["END_HEADERS"])],
    "HTTP/1.1": [b"HTTP/1.1 400 Bad Request\r\n\r\n"],
}


@pytest.mark.parametrize("sent", MALFORMED.values(), ids=list(MALFORMED))
async def test_what_breaks_the_protocol_ends_the_connection_and_all_its_streams(sent):
    wire = Wire()
    _, bystander = wire.start(), wire.start()
    wire.feed(*sent)
    with pytest.raises(Http2Error, match="malformed"):
        await bystander.wait_for_headers()
    assert wire.aborted and not wire.connection.has_room


async def test_damaged_frames_raise_nothing_in_the_event_loop():
    chance = random.Random(1)
    good = [
        frames.SettingsFrame(0, {1: 100, 3: 5, 4: 9}),
        headers((":status", "200"), ("date", "today")),
        frames.DataFrame(1, b"body", pad_length=2, flags=["PADDED"]),
        frames.WindowUpdateFrame(1, 5),
        frames.GoAwayFrame(0, 3),
        frames.RstStreamFrame(3, 2),
        frames.DataFrame(1, b"", flags=["END_STREAM"]),
    ]
    outcomes = set()
    for _ in range(2000):
        damaged = bytearray(b"".join(each.serialize() for each in good))
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(len(damaged))] = chance.choice((chance.randrange(12), chance.randrange(256)))
        wire = Wire()
        stream, _ = wire.start(), wire.start()
        wire.feed(bytes(damaged))
        outcomes.add((stream.ended, stream.failure is not None))
        wire.connection.close()
    assert {(True, False), (False, True)} <= outcomes
