"""Reading and following a container's log. A reader holds one chunk at a time, however slow its consumer."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Iterator
from pathlib import Path

from podwright.aio.changes import Changes
from podwright.aio.threads import in_thread
from podwright.cri.log_files import LogFile
from podwright.cri.log_format import LogDecoder, LogOptions
from podwright.model.errors import PodwrightError
from podwright.model.observed import State
from podwright.model.protocols import PodDirectory
from podwright.model.state import PodState

__all__ = ["LogError", "LogOptions", "follow_log", "read_log", "read_tail", "when_ended"]

_REOPEN_PATIENCE_S = 1.0  # For the runtime to make the new file, in the middle of a rotation.
_WRITER_PATIENCE_S = 2.0  # For the runtime to flush and close a file that it has finished with.


class LogError(PodwrightError):
    """The log cannot be opened."""


def read_tail(path: Path, lines: int, max_bytes: int) -> bytes:
    """At most the last `max_bytes` of the last `lines` lines; nothing if there is no log. Blocks."""
    decoder = LogDecoder(LogOptions())
    tail = b""
    with contextlib.suppress(FileNotFoundError), contextlib.closing(_open(path, lines)) as file:
        while data := file.read():
            tail = (tail + decoder.feed(data))[-max_bytes:]
    return (tail + decoder.finish())[-max_bytes:] if max_bytes else b""


async def read_log(path: Path, options: LogOptions) -> AsyncGenerator[bytes, None]:
    """What the live file holds now. Use `contextlib.aclosing` to leave early."""
    decoder = LogDecoder(options)
    over = asyncio.Event()
    over.set()
    async with Changes() as changes:
        file = await _open_when_there(path, options, changes, over)
    with contextlib.closing(file):
        left = file.unread_bytes()  # A writer that outruns the consumer must not keep the read going.
        lines_left = options.tail_lines  # Nor may lines that came while the tail was sought make it longer.
        while left > 0 and lines_left != 0 and not decoder.full and (data := await in_thread(file.read)):
            data, left = data[:left], left - len(data)
            if lines_left is not None:
                data = _first_lines(data, lines_left)
                lines_left -= data.count(b"\n")
            output = decoder.feed(data)
            if output:
                yield output
    if output := decoder.finish():
        yield output


async def follow_log(path: Path, options: LogOptions, ended: asyncio.Event) -> AsyncGenerator[bytes, None]:
    """The live file and all that follows it, across rotations, until `ended` is set and nothing is left."""
    decoder = LogDecoder(options)
    async with Changes() as changes:
        poker = asyncio.ensure_future(ended.wait())
        poker.add_done_callback(lambda _: changes.poke())
        try:
            file = await _open_when_there(path, options, changes, ended)
            async with contextlib.aclosing(_chunks(file, path, changes, ended)) as chunks:
                async for data in chunks:
                    if output := decoder.feed(data) if data else decoder.finish():
                        yield output
                    if decoder.full:
                        return
        finally:
            poker.cancel()


@contextlib.contextmanager
def when_ended(pods: PodDirectory, uid: str, container_id: str) -> Iterator[asyncio.Event]:
    """An event for `follow_log`, set once the container has exited or is gone."""
    ended = asyncio.Event()

    def look(state: PodState | None) -> None:
        if state is None or state.pod.uid == uid:
            attempts = state.observed.attempts if state else ()
            if not any(each.id == container_id and each.state is not State.EXITED for each in attempts):
                ended.set()

    unsubscribe = pods.subscribe(look)
    try:
        look(pods.get(uid))
        yield ended
    finally:
        unsubscribe()


def _first_lines(data: bytes, count: int) -> bytes:
    if data.count(b"\n") < count:
        return data
    return data[: len(data) - len(data.split(b"\n", count)[-1])]


def _open(path: Path, tail_lines: int | None) -> LogFile:
    file = LogFile(path)
    if tail_lines is not None:
        file.seek_tail(tail_lines)
    return file


async def _open_when_there(path: Path, options: LogOptions, changes: Changes, ended: asyncio.Event) -> LogFile:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + _REOPEN_PATIENCE_S
    while True:
        try:
            return await in_thread(_open, path, options.tail_lines)
        except OSError as error:
            if not isinstance(error, FileNotFoundError) or (ended.is_set() and loop.time() > deadline):
                raise LogError(f"cannot open the log file {path}: {error.strerror}") from error
        changes.watch([path.parent])
        await changes.wait(_REOPEN_PATIENCE_S)


async def _chunks(file: LogFile, path: Path, changes: Changes, ended: asyncio.Event) -> AsyncGenerator[bytes, None]:
    """The bytes of `file` and of its successors, with an empty chunk at the end of each. Closes them all."""
    loop = asyncio.get_running_loop()
    leave_at: float | None = None
    try:
        path = await in_thread(path.resolve)  # Docker's log is behind a link, and rotated there.
        changes.watch([path.parent])
        while True:
            # Whether the file is finished is settled before the read, so that the read misses nothing.
            over = ended.is_set()
            replaced, finished, data = await in_thread(_look, file, path, over)
            if data:
                leave_at = None
                yield data
            elif not (replaced or over):
                await changes.wait()
            elif not finished and loop.time() < (leave_at := leave_at or loop.time() + _WRITER_PATIENCE_S):
                await changes.wait(0.1)  # The kernel tells of a close just before it counts the writer out.
            else:
                yield b""
                if not replaced:
                    return
                with contextlib.suppress(FileNotFoundError):  # In the middle of yet another rotation.
                    previous, file, leave_at = file, await in_thread(file.successor, path), None
                    previous.close()
    finally:
        file.close()


def _look(file: LogFile, path: Path, over: bool) -> tuple[bool, bool, bytes]:
    replaced = file.replaced(path)
    finished = (replaced or over) and not file.has_writer()
    file.rewind_if_truncated()
    return replaced, finished, file.read()
