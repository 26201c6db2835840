"""Reading and following a container's log. A reader holds one step's output, however slow its consumer."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncGenerator, Iterator
from pathlib import Path
from typing import NamedTuple

from podwright.aio.changes import Changes
from podwright.aio.threads import in_log_thread
from podwright.cri.log_files import CHUNK_BYTES, LogFile
from podwright.cri.log_format import LogDecoder, LogOptions
from podwright.cri.log_search import SinceSearch
from podwright.model.errors import PodwrightError
from podwright.model.observed import State
from podwright.model.protocols import PodDirectory
from podwright.model.state import PodState

__all__ = ["LogError", "LogOptions", "follow_log", "read_log", "read_tail", "when_ended"]

_REOPEN_PATIENCE_S = 1.0  # For the runtime to make the new file, in the middle of a rotation.
_WRITER_PATIENCE_S = 2.0  # For the runtime to flush and close a file that it has finished with.
BATCH_S = 0.05  # A follower that has caught up sends nothing more for so long, and lines gather meanwhile.
# A step in the log thread ends at either of these.
_STEP_CHUNKS, _STEP_OUTPUT_BYTES = 16, 128 * 1024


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
        await _skip_to_since(file, options)
        chunks, more = _present_chunks(file, file.unread_bytes(), options.tail_lines), True
        while more and not decoder.full:
            output, more = await in_log_thread(_decode_some, chunks, decoder)
            if output:
                yield output
    if output := decoder.finish():
        yield output


async def follow_log(path: Path, options: LogOptions, ended: asyncio.Event) -> AsyncGenerator[bytes, None]:
    """The live file and all that follows it, across rotations, until `ended` is set and nothing is left."""
    async with Changes() as changes:
        poker = asyncio.ensure_future(ended.wait())
        poker.add_done_callback(lambda _: changes.poke())
        try:
            file = await _open_when_there(path, options, changes, ended)
            async with contextlib.aclosing(_follow(file, path, options, changes, ended)) as outputs:
                async for output in outputs:
                    if output:
                        yield output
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


def _present_chunks(file: LogFile, bytes_left: int, lines_left: int | None) -> Iterator[bytes]:
    """A writer that outruns the consumer must not keep the read going, nor make a tail longer."""
    while bytes_left > 0 and lines_left != 0 and (data := file.read()):
        data, bytes_left = data[:bytes_left], bytes_left - len(data)
        if lines_left is not None:
            data = _first_lines(data, lines_left)
            lines_left -= data.count(b"\n")
        yield data


def _decode_some(chunks: Iterator[bytes], decoder: LogDecoder) -> tuple[bytes, bool]:
    """One step's output, and whether chunks may be left."""
    parts, size = [], 0
    for data in chunks:
        parts.append(output := decoder.feed(data))
        size += len(output)
        if len(parts) == _STEP_CHUNKS or size >= _STEP_OUTPUT_BYTES or decoder.full:
            return b"".join(parts), True
    return b"".join(parts), False


async def _skip_to_since(file: LogFile, options: LogOptions) -> None:
    if options.since_ns is not None and options.tail_lines is None:
        search = SinceSearch(file, options.since_ns)
        while await in_log_thread(search.advance, _STEP_CHUNKS):
            pass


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
            return await in_log_thread(_open, path, options.tail_lines)
        except OSError as error:
            if not isinstance(error, FileNotFoundError) or (ended.is_set() and loop.time() > deadline):
                raise LogError(f"cannot open the log file {path}: {error.strerror}") from error
        changes.watch([path.parent])
        await changes.wait(_REOPEN_PATIENCE_S)


async def _follow(
    file: LogFile, path: Path, options: LogOptions, changes: Changes, ended: asyncio.Event
) -> AsyncGenerator[bytes, None]:
    """The output for `file` and its successors, some of it empty. Closes them all."""
    loop, decoder = asyncio.get_running_loop(), LogDecoder(options)
    leave_at: float | None = None
    try:
        await _skip_to_since(file, options)
        path = await in_log_thread(path.resolve)  # Docker's log is behind a link, and rotated there.
        changes.watch([path.parent])
        while not decoder.full:
            over = ended.is_set()
            look = await in_log_thread(_look, file, path, decoder, over)
            if look.output is not None:
                leave_at = None
                yield look.output
                if not (look.more or look.replaced or over or decoder.full):
                    await asyncio.sleep(BATCH_S)
                    await changes.wait()
            elif not (look.replaced or over):
                await changes.wait()
            elif not look.finished and loop.time() < (leave_at := leave_at or loop.time() + _WRITER_PATIENCE_S):
                await changes.wait(0.1)  # The kernel tells of a close just before it counts the writer out.
            else:
                yield decoder.finish()
                if not look.replaced:
                    return
                with contextlib.suppress(FileNotFoundError):  # In the middle of yet another rotation.
                    previous, file, leave_at = file, await in_log_thread(file.successor, path), None
                    previous.close()
    finally:
        file.close()


class _Look(NamedTuple):
    replaced: bool
    finished: bool
    output: bytes | None  # None if there was nothing to read.
    more: bool


def _look(file: LogFile, path: Path, decoder: LogDecoder, over: bool) -> _Look:
    """Whether the file is finished is settled before the read, so that the read misses nothing."""
    replaced = file.replaced(path)
    finished = (replaced or over) and not file.has_writer()
    file.rewind_if_truncated()
    if not (data := file.read()):
        return _Look(replaced, finished, None, more=False)
    # After a short chunk, to read on would chase a busy writer line by line.
    chunks = itertools.chain([data], iter(file.read, b"") if len(data) == CHUNK_BYTES else ())
    return _Look(replaced, finished, *_decode_some(chunks, decoder))
