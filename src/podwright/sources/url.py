"""Static pods, ConfigMaps and Secrets from a URL."""

import asyncio
import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp

from podwright.aio.http_limits import REPLY_LIMITS
from podwright.aio.threads import in_thread
from podwright.manifests.manifest import Reading
from podwright.manifests.precedence import choose
from podwright.manifests.problems import Problem
from podwright.manifests.reading import read_manifests
from podwright.manifests.static import Origin
from podwright.model.documents.events import MAX_BYTES
from podwright.model.errors import ConfigError, UnavailableError
from podwright.model.pod import HTTP
from podwright.model.protocols import PodSink
from podwright.sources.adoption import Adoption
from podwright.sources.local_objects import LocalObjects
from podwright.sources.local_set import LastGood, Publisher, log_problem

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class UrlSource:
    """Fetches `url` every `interval_s`. A failed fetch, like a broken manifest, keeps the previous set.

    The URL's password and query, and the headers, may be secret: they reach no message and no file.
    """

    def __init__(
        self,
        url: str,
        headers: Mapping[str, Sequence[str]],
        node_name: str,
        sink: PodSink,
        objects: LocalObjects,
        *,
        state_file: Path | None = None,
        adoption: Adoption | None = None,
        interval_s: float = 20.0,
        timeout_s: float = 10.0,
        on_problem: Callable[[Problem], None] = log_problem,
    ) -> None:
        def read(_: str, data: bytes) -> Reading:
            if not data:  # The way in which a server tells the Go kubelet that it has no pods.
                return Reading((), ())
            return read_manifests(data, self._shown, Origin(node_name, HTTP, url))

        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ConfigError("staticPodURL is not a web address; write one such as https://example.com/pods.yaml")
        self._url = url
        self._shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        self._name = hashlib.sha256(url.encode()).hexdigest()
        self._use_proxy = parts.hostname not in _LOOPBACK
        self._headers = [(name, value) for name, values in headers.items() for value in values]
        self._interval_s = interval_s
        self._timeout_s = timeout_s
        self._last_good = LastGood(read, state_file)
        self.outlet = Publisher(HTTP, sink, objects, on_problem, adoption)

    async def run(self) -> None:
        """Until cancelled. Nothing is published until there is good content, fetched or remembered."""
        state_problems = await in_thread(self._last_good.restore)
        self._last_good.keep_only([self._name])
        while True:
            try:
                problems = await in_thread(self._last_good.offer, self._name, await self._fetch())
            except UnavailableError as error:
                remedy = "check the server, staticPodURL and staticPodURLHeader; its pods stay as they are"
                problems = [Problem("error", self._shown, f"cannot be fetched: {error}", remedy)]
            manifests, duplicates = choose([self._last_good.manifests(self._name)])
            self.outlet.report(state_problems + problems + duplicates)
            if self._last_good.names():
                await self.outlet.publish(manifests)
            state_problems = await in_thread(self._last_good.save)
            self.outlet.report(state_problems + problems + duplicates)
            await asyncio.sleep(self._interval_s)

    async def _fetch(self) -> bytes:
        """The body, cut just past the size limit. The client's own messages would quote the whole URL."""
        timeout = aiohttp.ClientTimeout(total=self._timeout_s)
        try:
            async with (
                aiohttp.ClientSession(timeout=timeout, trust_env=self._use_proxy, **REPLY_LIMITS) as session,
                session.get(self._url, headers=self._headers) as response,
            ):
                if response.status != 200:
                    raise UnavailableError(f"the server answered {response.status}")
                body = bytearray()
                while len(body) <= MAX_BYTES and (chunk := await response.content.read(2**16)):
                    body += chunk
                return bytes(body[: MAX_BYTES + 1])
        except TimeoutError:
            raise UnavailableError(f"no whole answer within {self._timeout_s:g} s") from None
        except aiohttp.ClientConnectorError as error:
            raise UnavailableError(str(error.os_error)) from None
        except (aiohttp.ClientError, ValueError) as error:
            raise UnavailableError(f"the request failed ({type(error).__name__})") from None
