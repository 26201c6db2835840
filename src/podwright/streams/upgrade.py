"""The client's side of an HTTP upgrade."""

import asyncio
import re
from collections.abc import Iterable

from podwright.model.errors import PodwrightError

_MAX_REFUSAL_BYTES = 16 * 1024


class UpgradeRefusedError(PodwrightError):
    """The server answered with something other than 101. The message is its body."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Connection(asyncio.StreamReaderProtocol):
    """Keeps what has arrived readable after a reset, which often comes right after a peer's last bytes."""

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(None)


def as_streams(transport: asyncio.Transport) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Take over a transport from whatever protocol has it."""
    reader = asyncio.StreamReader()
    protocol = _Connection(reader)
    transport.set_protocol(protocol)
    protocol.connection_made(transport)
    return reader, asyncio.StreamWriter(transport, protocol, reader, asyncio.get_running_loop())


async def upgrade(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    method: str,
    target: str,
    headers: Iterable[tuple[str, str]],
) -> bytes:
    """Ask for an upgrade, and return the head of the 101 answer. `reader` is left just after it."""
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers)]
    if any("\r" in line or "\n" in line for line in lines):
        raise PodwrightError("a request line or header may not hold a line break")
    writer.write("\r\n".join([*lines, "", ""]).encode(errors="surrogateescape"))
    try:
        head = await reader.readuntil(b"\r\n\r\n")
        status = int(head.split(maxsplit=2)[1])
        if status == 101:
            return head
        length = re.search(rb"\r\ncontent-length: *([0-9]{1,9})", head, re.IGNORECASE)
        body = await reader.readexactly(min(int(length[1]), _MAX_REFUSAL_BYTES)) if length else b""
    except (asyncio.IncompleteReadError, asyncio.LimitOverrunError, ValueError, IndexError) as error:
        raise PodwrightError("the streaming server gave no whole HTTP answer") from error
    raise UpgradeRefusedError(status, body.decode(errors="replace").strip() or f"HTTP status {status}")
