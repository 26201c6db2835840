"""What HTTP/1 and HTTP/2 have in common: a request's headers, and the shape of a reply."""

import base64
import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote_to_bytes

from podwright.probes.http.connection import HttpError
from podwright.probes.http.urls import Url

MAX_HEADER_BYTES = 10 << 20
NAME_CHARACTERS = r"0-9A-Za-z!#$%&'*+.^_`|~\-"
CONTROL_CHARACTERS = r"\x00-\x08\x0a-\x1f\x7f"  # A value may hold any other.
_NAME = re.compile(f"[{NAME_CHARACTERS}]+")
_CONTROL = re.compile(f"[{CONTROL_CHARACTERS}]")
_HOST = re.compile(r"[\w!$%&'()*+,.:;=\[\]~-]*", re.ASCII)
_LENGTH = re.compile(rb"0*([0-9]{1,19})")

Headers: TypeAlias = dict[str, list[str]]  # By names in the form Content-Type.


class Request(NamedTuple):
    url: Url
    headers: Headers
    cleartext_http2: bool = False  # Without TLS, speak HTTP/2 from the first byte.

    def header(self, name: str) -> str:
        """The first value, or ""."""
        return self.headers.get(name, [""])[0]

    def with_header(self, name: str, value: str | None) -> "Request":
        """A copy that has this value alone. None removes the header."""
        others = {key: values for key, values in self.headers.items() if key != name}
        return self._replace(headers=others if value is None else others | {name: [value]})

    def has_connection_option(self, option: str) -> bool:
        return option in re.split(r"[ \t,]+", self.header("Connection").lower())

    @property
    def upgrade(self) -> str:
        """The protocol that it asks to switch to, or ""."""
        return self.header("Upgrade").lower() if self.has_connection_option("upgrade") else ""

    @property
    def host(self) -> str:
        """The Host to send. It is empty if the one given is invalid."""
        host = self.header("Host") or self.url.authority
        if not host.isascii():
            name, colon, port = host.partition(":")
            host = name.encode("idna").decode() + colon + port
        return host if _HOST.fullmatch(host) else ""

    def fields(self) -> list[tuple[str, str]]:
        """User-Agent, then the other headers by name. Those that describe a body are left out, as is Host."""
        headers = self.headers
        if self.url.user is not None and not self.header("Authorization"):
            name, _, password = self.url.user.encode(errors="surrogateescape").partition(b":")
            credentials = base64.b64encode(unquote_to_bytes(name + b":" + password)).decode()
            headers = headers | {"Authorization": [f"Basic {credentials}"]}
        for key, values in headers.items():
            if not _NAME.fullmatch(key) or any(map(_CONTROL.search, values)):
                raise HttpError(f"the header {key!r} has a character that HTTP does not allow")
        names = sorted(headers.keys() - {"Host", "User-Agent", "Content-Length", "Transfer-Encoding", "Trailer"})
        agent = [("User-Agent", self.header("User-Agent"))] if self.header("User-Agent") else []
        return agent + [(key, value) for key in names for value in headers[key]]


class Reply(NamedTuple):
    status: int
    location: bytes
    length: int | None  # Of the body, if the server has said.
    read_body: Callable[[int], Awaitable[bytes]]  # Up to so many bytes. Raises if the body breaks off before.


def parse_length(text: bytes) -> int | None:
    """The value of a Content-Length, or None if it is invalid."""
    digits = _LENGTH.fullmatch(text)
    return int(digits[1]) if digits and int(digits[1]) < 1 << 63 else None
