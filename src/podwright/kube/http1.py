"""Requests to an API server that lacks HTTP/2. Import it only then: aiohttp takes long to load."""

import contextlib
import socket
from collections.abc import Callable, Iterator, Mapping

import aiohttp
from yarl import URL

from podwright.aio.http_limits import REPLY_LIMITS
from podwright.kube.api import ImproperReplyError
from podwright.kube.credentials import Access
from podwright.kube.http2 import IDLE_S


class Session:
    """Its calls, and those of its replies, raise OSError."""

    def __init__(
        self, access: Access, connect_s: float, make_socket: Callable[[aiohttp.AddrInfoType], socket.socket]
    ) -> None:
        self._access = access
        self._replies: set[Reply] = set()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                ssl=access.tls, limit=0, keepalive_timeout=IDLE_S, use_dns_cache=False, socket_factory=make_socket
            ),
            timeout=aiohttp.ClientTimeout(connect=connect_s),
            **REPLY_LIMITS,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=["Accept-Encoding"],
        )

    async def send(self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None) -> "Reply":
        with _as_os_errors():
            response = await self._session.request(
                method,
                url,
                data=body,
                headers=headers,
                proxy=self._access.proxy,
                server_hostname=self._access.config.server_name or None,
                allow_redirects=False,
            )
        return Reply(response, self._replies)

    async def close(self) -> None:
        """Ends the replies that are being read, too."""
        while self._replies:
            self._replies.pop().response.close()
        await self._session.close()


class Reply:
    def __init__(self, response: aiohttp.ClientResponse, open_replies: set["Reply"]) -> None:
        self.response, self.status, self.headers = response, response.status, response.headers
        self._open_replies = open_replies
        open_replies.add(self)

    async def read_some(self) -> bytes:
        with _as_os_errors():
            return await self.response.content.readany()

    def close(self) -> None:
        self._open_replies.discard(self)
        self.response.release()


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except aiohttp.ClientResponseError as error:  # Its own text may hold a proxy's password.
        raise ImproperReplyError(f"status {error.status}") from None
    except aiohttp.ClientError:
        raise ConnectionError from None
