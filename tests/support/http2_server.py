"""An HTTP/2 server on loopback. It is built on `h2`, which refuses any frame that breaks the protocol."""

import asyncio
import contextlib
import json
import ssl
from urllib.parse import parse_qsl, urlsplit

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h2.settings
from hyperframe.frame import GoAwayFrame


class Exchange:
    """One request. Its handler starts at the headers, and is cancelled if the client resets the stream or leaves."""

    def __init__(self, peer, stream_id, headers):
        self.peer, self.id, self.headers = peer, stream_id, dict(headers)
        url = urlsplit(self.headers[":path"])
        self.path, self.query = url.path, dict(parse_qsl(url.query))
        self.received, self.complete, self.sent_bytes = bytearray(), asyncio.Event(), 0

    async def body(self):
        await self.complete.wait()
        return bytes(self.received)

    def begin(self, status=200, headers=()):
        self.peer.h2.send_headers(self.id, [(":status", str(status)), *headers])
        self.peer.flush()

    async def write(self, data):
        """Waits for the client's windows."""
        data = memoryview(data)
        while data:
            if size := min(len(data), self.peer.h2.local_flow_control_window(self.id), 16384):
                self.peer.h2.send_data(self.id, bytes(data[:size]))
                self.peer.flush()
                data, self.sent_bytes = data[size:], self.sent_bytes + size
            else:
                self.peer.heard.clear()
                await self.peer.heard.wait()

    async def event(self, obj):
        await self.write(json.dumps(obj).encode() + b"\n")

    async def answer(self, body, status=200, headers=()):
        self.begin(status, headers)
        await self.write(body if isinstance(body, bytes) else json.dumps(body).encode())
        self.peer.h2.end_stream(self.id)
        self.peer.flush()

    def reset(self, code):
        self.peer.h2.reset_stream(self.id, code)
        self.peer.flush()


class Peer(asyncio.Protocol):
    """One connection. While `frozen`, it reads nothing."""

    def __init__(self, server):
        self.server, self.frozen = server, False
        self.heard, self.closed = asyncio.Event(), asyncio.Event()
        self.exchanges, self.handlers, self.pings = {}, {}, 0
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
        limit = {h2.settings.SettingCodes.MAX_CONCURRENT_STREAMS: server.most_streams}
        self.h2.local_settings = h2.settings.Settings(client=False, initial_values=limit)

    def connection_made(self, transport):
        self.transport = transport
        self.server.peers.append(self)
        self.h2.initiate_connection()
        self.flush()

    def connection_lost(self, error):
        self.closed.set()
        for task in self.handlers.values():
            task.cancel()

    def flush(self):
        if (data := self.h2.data_to_send()) and not self.transport.is_closing():
            self.transport.write(data)

    def go_away(self, last_stream_id):
        """Behind the back of `h2`, which would serve nothing afterwards."""
        self.transport.write(GoAwayFrame(0, last_stream_id).serialize())

    def data_received(self, data):
        if self.frozen:
            return
        try:
            events = self.h2.receive_data(data)
        except h2.exceptions.ProtocolError as error:
            self.server.faults.append(error)
            self.transport.abort()
            return
        for event in events:
            match event:
                case h2.events.RequestReceived():
                    exchange = self.exchanges[event.stream_id] = Exchange(self, event.stream_id, event.headers)
                    self.server.exchanges.append(exchange)
                    self.handlers[event.stream_id] = asyncio.create_task(self._serve(exchange))
                case h2.events.DataReceived():
                    self.exchanges[event.stream_id].received += event.data
                    self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                case h2.events.StreamEnded():
                    self.exchanges[event.stream_id].complete.set()
                case h2.events.StreamReset():
                    self.handlers[event.stream_id].cancel()
                case h2.events.PingReceived():
                    self.pings += 1
        self.heard.set()
        self.flush()

    async def _serve(self, exchange):
        try:
            await self.server.handle(exchange)
        except Exception as error:
            self.server.faults.append(error)


class Http2Server:
    def __init__(self, handle, most_streams=100):
        self.handle, self.most_streams = handle, most_streams
        self.peers, self.exchanges, self.faults = [], [], []

    @contextlib.asynccontextmanager
    async def listening(self, tls: ssl.SSLContext):
        """Gives the port."""
        tls.set_alpn_protocols(["h2"])
        listener = await asyncio.get_running_loop().create_server(lambda: Peer(self), "127.0.0.1", 0, ssl=tls)
        try:
            yield listener.sockets[0].getsockname()[1]
        finally:
            listener.close()
            for peer in self.peers:
                peer.transport.abort()
        assert not self.faults
