import asyncio
import contextlib
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import aiohttp
import pytest

from podwright.config.settings import Settings
from podwright.cri import methods
from podwright.model.errors import UnavailableError
from podwright.model.node import NodeFacts
from podwright.rpc.direct import DirectChannel
from podwright.server.serve import Served, serving
from podwright.streams.spdy import over_streams, spdy_session
from support.certificates import Authority
from support.directory import FakeDirectory, running_state
from support.fakes import make_pod
from support.kubelet_api import client_tls
from support.ports import reserved_port


class Reviews:
    """An API server for which the token "of-NAME" is NAME's."""

    def __init__(self):
        self.asked = []
        self.rights = set()  # (user, verb, subresource)
        self.down = False

    async def request(self, method, path, body):
        if self.down:
            raise UnavailableError("no API server")
        spec = body["spec"]
        self.asked.append(spec)
        if body["kind"] == "TokenReview":
            user = {"username": spec["token"].removeprefix("of-")}
            return {"status": {"authenticated": spec["token"].startswith("of-"), "user": user}}
        what = spec["resourceAttributes"]
        return {"status": {"allowed": (spec["user"], what["verb"], what["subresource"]) in self.rights}}


class Node:
    """The servers on loopback, over one running pod and a runtime whose streams a test provides."""

    def __init__(self, directory, stack):
        self.directory, self._stack = directory, stack
        self.authority = Authority()
        (directory / "ca.crt").write_bytes(self.authority.pem)
        (directory / "server.pem").write_bytes(self.authority.pair("node"))
        self.log = directory / "0.log"
        self.pods = FakeDirectory(running_state(make_pod(), log_path=str(self.log)))
        self.api = Reviews()
        self.trouble = ""
        self.manifest_errors = []
        self.stream_requests = []
        self.stream_heads = []
        self.stream_answer = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n"
        self.on_stream = self._cat
        self.handlers = {}  # More of the runtime's.
        ports = [stack.enter_context(reserved_port()) for _ in range(3)]
        self.settings = Settings(
            node_name="box",
            root_dir=directory,
            address="127.0.0.1",
            port=ports[0],
            healthz_port=ports[1],
            read_only_port=ports[2],
            local_socket=directory / "local.sock",
            cert_dir=directory,
            tls_cert_file=directory / "server.pem",
            tls_private_key_file=directory / "server.pem",
            client_ca_file=directory / "ca.crt",
            authorization_mode="AlwaysAllow",
        )

    async def start(self, **settings):
        streams = await asyncio.start_server(self._stream, "127.0.0.1", 0)
        self._stack.callback(streams.close)

        def url_for(method):
            async def answer(request):
                self.stream_requests.append(request)
                return method.reply(url=f"http://127.0.0.1:{streams.sockets[0].getsockname()[1]}/token")

            return answer

        streaming = {each: url_for(each) for each in (methods.EXEC, methods.ATTACH, methods.PORT_FORWARD)}
        runtime = DirectChannel(streaming | self.handlers)
        self.settings = replace(self.settings, **settings)
        self.served = Served(
            settings=self.settings,
            facts=NodeFacts("box"),
            pods=self.pods,
            runtime=runtime,
            api=self.api,
            health=lambda: self.trouble,
            manifest_errors=lambda: self.manifest_errors,
            log_dir=self.directory / "log",
        )
        await self._stack.enter_async_context(serving(self.served))
        self.session = await self._stack.enter_async_context(aiohttp.ClientSession())
        return self

    def tls(self, name, authority=None, **dates):
        (self.directory / "client.pem").write_bytes((authority or self.authority).pair(name, "staff", **dates))
        return client_tls(self.directory / "client.pem")

    def request(self, path, method="GET", token="of-ann", tls=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        url = f"https://127.0.0.1:{self.settings.port}{path}"
        return self.session.request(method, url, headers=headers, ssl=tls or False)

    def websocket(self, path, *protocols, **options):
        url, headers = f"wss://127.0.0.1:{self.settings.port}{path}", {"Authorization": "Bearer of-ann"}
        return self.session.ws_connect(url, protocols=protocols, headers=headers, ssl=False, **options)

    async def call(self, *args, **kwargs):
        async with self.request(*args, **kwargs) as response:
            return response.status, await response.text()

    async def _stream(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            self.stream_heads.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(self.stream_answer)
            await self.on_stream(reader, writer)

    async def _cat(self, reader, writer):
        """Copies its input to its output, and exits with 7."""
        async with spdy_session(*over_streams(reader, writer), client=False) as session:
            streams = {each.headers["streamtype"]: each for each in [await session.accept() for _ in range(4)]}
            while data := await streams["stdin"].read():
                await streams["stdout"].write(data)
            status = {"status": "Failure", "details": {"causes": [{"reason": "ExitCode", "message": "7"}]}}
            await streams["error"].write(json.dumps(status).encode())


@pytest.fixture
async def node():
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:  # A socket's path must be short.
        async with contextlib.AsyncExitStack() as stack:
            yield Node(Path(directory), stack)
