"""Docker Engine's HTTP API. Every call has a deadline, is measured, and fails with a gRPC code."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any
from urllib.parse import urlencode, urlsplit

import aiohttp
import msgspec

from podwright.dockershim.hijack import Hijacked
from podwright.dockershim.metrics import OperationMetrics
from podwright.model.errors import ConfigError
from podwright.rpc.calls import Code, RpcError, rpc_error

OLDEST_API = (1, 40)
NEWEST_API = (1, 51)  # That of Docker 28.5. Docker 29 offers it too.

_CODES = {400: Code.INVALID_ARGUMENT, 404: Code.NOT_FOUND, 409: Code.FAILED_PRECONDITION, 503: Code.UNAVAILABLE}
_WRONG_VERSION = re.compile("client version .* is too (old|new)")

Query = Mapping[str, str | int]


@contextlib.contextmanager
def ignoring(*codes: Code) -> Iterator[None]:
    try:
        yield
    except RpcError as error:
        if error.code not in codes:
            raise


def filters(**wanted: list[str]) -> str:
    return json.dumps({name: values for name, values in wanted.items() if values})


def choose_api(oldest: str, newest: str) -> tuple[int, ...]:
    """The newest version that we know, moved into the range that the Engine offers."""
    low, high = (tuple(map(int, text.split("."))) for text in (oldest, newest))
    if high < OLDEST_API:
        message = f"Docker's API version is {newest}, and 1.40 is needed. Upgrade to Docker 19.03 or later."
        raise RpcError(Code.FAILED_PRECONDITION, message)
    return max(low, min(high, NEWEST_API))


class Engine:
    """`operation` names a call in metrics and errors. The API version is agreed again after any outage."""

    def __init__(self, endpoint: str, timeout_s: float = 120) -> None:
        self._endpoint = endpoint
        self._url = urlsplit(endpoint)
        self.timeout_s = timeout_s
        self.metrics = OperationMetrics()
        self._api: tuple[int, ...] | None = None
        connector: aiohttp.BaseConnector
        if self._url.scheme == "unix" and self._url.path:
            connector, self._base = aiohttp.UnixConnector(self._url.path, limit=0), "http://docker"
        elif self._url.scheme == "tcp" and re.fullmatch(r".+:\d{1,5}", self._url.netloc):
            connector, self._base = aiohttp.TCPConnector(limit=0), f"http://{self._url.netloc}"
        else:
            raise ConfigError(f"--docker-endpoint {endpoint!r} is neither unix:///PATH nor tcp://HOST:PORT")
        self._session = aiohttp.ClientSession(
            connector=connector, timeout=aiohttp.ClientTimeout(), read_bufsize=1 << 20
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def api(self) -> tuple[int, ...]:
        if self._api is None:
            async with self._guarded("version", self.timeout_s), self._session.get(f"{self._base}/version") as got:
                if got.status != 200:
                    raise self._refusal(got.status, await got.read())
                version = await got.json()
            self._api = choose_api(version.get("MinAPIVersion", "1.12"), version["ApiVersion"])
        return self._api

    async def ping(self) -> None:
        async with self._guarded("ping", self.timeout_s), self._session.get(f"{self._base}/_ping") as response:
            content = await response.read()
            if response.status != 200:
                raise self._refusal(response.status, content)

    async def call(
        self,
        operation: str,
        method: str,
        path: str,
        query: Query | None = None,
        body: object = None,
        *,
        extra_s: float = 0,
    ) -> Any:
        """The decoded answer, or None if it is empty."""
        url = self._base + await self._target(path, query)
        async with (
            self._guarded(operation, self.timeout_s + extra_s),
            self._session.request(method, url, json=body, allow_redirects=False) as response,
        ):
            content = await response.read()
            if response.status >= 400:
                raise self._refusal(response.status, content)
            return msgspec.json.decode(content) if content.strip() else None

    @contextlib.asynccontextmanager
    async def follow(
        self, operation: str, method: str, path: str, query: Query, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[AsyncIterator[Any]]:
        """The messages of an answer that goes on. The caller sets its own deadlines."""
        url = self._base + await self._target(path, query)
        async with self._guarded(operation, None), self._session.request(method, url, headers=headers) as got:
            if got.status >= 400:
                raise self._refusal(got.status, await got.read())
            yield (msgspec.json.decode(line) async for line in got.content if line.strip())

    async def hijack(
        self, operation: str, path: str, query: Query | None = None, body: object = None, *, tty: bool
    ) -> Hijacked:
        """Turn a connection into a process's standard streams. The caller closes it."""
        target = await self._target(path, query)
        content = b"" if body is None else json.dumps(body).encode()
        head = (
            f"POST {target} HTTP/1.1\r\nHost: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
        )
        async with self._guarded(operation, self.timeout_s):
            if self._url.scheme == "unix":
                reader, writer = await asyncio.open_unix_connection(self._url.path)
            else:
                reader, writer = await asyncio.open_connection(self._url.hostname, self._url.port)
            try:
                writer.write(head.encode() + content)
                status = int((await reader.readuntil(b"\r\n\r\n")).split()[1])
                if status >= 400:
                    raise self._refusal(status, await reader.read(4096))
            except BaseException:
                writer.close()
                raise
        return Hijacked(reader, writer, tty=tty)

    async def _target(self, path: str, query: Query | None) -> str:
        version = ".".join(map(str, await self.api()))
        return f"/v{version}{path}" + (f"?{urlencode(query)}" if query else "")

    def _refusal(self, status: int, content: bytes) -> RpcError:
        try:
            message = str(json.loads(content)["message"])
        except (ValueError, KeyError, TypeError):
            message = content[:1000].decode(errors="replace").strip()
        if status == 400 and _WRONG_VERSION.search(message):  # dockerd was replaced between two calls.
            self._api = None
            return rpc_error(Code.UNAVAILABLE, message)
        return rpc_error(_CODES.get(status, Code.UNKNOWN), message)

    @contextlib.asynccontextmanager
    async def _guarded(self, operation: str, timeout_s: float | None) -> AsyncIterator[None]:
        with self.metrics.measuring(operation):
            try:
                async with asyncio.timeout(timeout_s):
                    yield
            except TimeoutError:
                raise rpc_error(Code.DEADLINE_EXCEEDED, f"Docker did not answer {operation} in time") from None
            except (OSError, EOFError, aiohttp.ClientError, msgspec.DecodeError) as error:
                self._api = None
                cause = getattr(error, "strerror", None) or error
                message = f"cannot reach Docker at {self._endpoint}: {cause}. Is dockerd running?"
                raise rpc_error(Code.UNAVAILABLE, message) from None
