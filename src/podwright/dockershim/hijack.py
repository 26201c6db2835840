"""A process's standard streams, on a connection that Docker has taken over."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from podwright.rpc.calls import Code, rpc_error

_STDERR = 2
_CHUNK_BYTES = 32 * 1024


class Hijacked:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *, tty: bool) -> None:
        self._reader = reader
        self._writer = writer
        self._tty = tty

    async def output(self) -> AsyncIterator[tuple[str, bytes]]:
        """The stream's name and its data, until the end. A terminal has only stdout, and no frames."""
        try:
            # Docker resets the connection if the process ends with input unread.
            with contextlib.suppress(ConnectionResetError, BrokenPipeError):
                while self._tty and (data := await self._reader.read(_CHUNK_BYTES)):
                    yield "stdout", data
                while first := await self._reader.read(1):
                    size = int.from_bytes((await self._reader.readexactly(7))[3:])
                    for start in range(0, size, _CHUNK_BYTES):  # A frame may claim 4 GiB.
                        data = await self._reader.readexactly(min(size - start, _CHUNK_BYTES))
                        yield "stderr" if first[0] >= _STDERR else "stdout", data
        except (OSError, EOFError) as error:
            raise rpc_error(Code.UNAVAILABLE, f"Docker broke off the stream: {error}") from None

    async def feed(self, source: AsyncIterator[bytes], *, end: bool = True) -> None:
        """Send all of `source` as input."""
        with contextlib.suppress(OSError, RuntimeError):  # The process may end first; uvloop says RuntimeError.
            async for data in source:
                self._writer.write(data)
                await self._writer.drain()
            if end:
                self._writer.write_eof()

    def close(self) -> None:
        self._writer.transport.abort()
