"""/logs/: the files under /var/log and, with enableSystemLogQuery, the journal of the node's services."""

import asyncio
import contextlib
import html
import os
import stat
from collections.abc import AsyncGenerator, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from podwright.aio.threads import in_log_thread, in_thread
from podwright.host.commands import CommandError, run_command
from podwright.server.log_query import LogQuery, read_query
from podwright.server.served import Call, RefusedError

JOURNAL_TIMEOUT_S = 30
_CHUNK_BYTES = 128 * 1024
_JOURNALCTL = ("journalctl", "--utc", "--no-pager", "--output=short-precise")
_TEXT = {"Content-Type": "text/plain; charset=utf-8", "X-Content-Type-Options": "nosniff"}
_NOT_FOUND = "404 page not found"


async def node_logs(call: Call) -> web.StreamResponse:
    settings, root, request = call.node.settings, call.node.log_dir, call.request
    if not settings.enable_system_log_handler:
        raise RefusedError(405, "logs endpoint is disabled.")
    if "query" in request.query and not settings.enable_system_log_query:
        raise RefusedError(405, "log queries are disabled. Set enableSystemLogQuery, or ask for /logs/FILE.")
    query = read_query(request) if settings.enable_system_log_query else LogQuery()
    if query.services:
        return await _send(request, web.StreamResponse(headers=_TEXT), _service_logs(root, query))
    name = query.files[0] if query.files else call.params.get("path", "")
    with contextlib.ExitStack() as stack:
        try:
            entry, status = await in_thread(stack.enter_context, _held(root, name))
        except RefusedError as error:
            raise RefusedError(406, f"query: {root} has no such file") if query.files else error from None
        if stat.S_ISREG(status.st_mode):
            return await _send_file(request, entry, status)
        if not request.path.endswith("/"):  # Its links are relative.
            return web.Response(status=301, headers={"Location": f"./{request.rel_url.raw_name}/"})
        return web.Response(text=await in_log_thread(_listing, entry), content_type="text/html")


@contextlib.contextmanager
def _held(root: Path, name: str) -> Iterator[tuple[Path, os.stat_result]]:
    """A file or directory within `root`, by a path that no later change of a link can lead elsewhere.

    Log shippers' pods can often write here, so a link that leaves `root` is refused. O_PATH opens no device or pipe.
    """
    try:
        descriptor = os.open(root / name.lstrip("/"), os.O_PATH)
    except (OSError, ValueError):
        raise RefusedError(404, _NOT_FOUND) from None
    try:
        entry, status = Path(f"/proc/self/fd/{descriptor}"), os.fstat(descriptor)
        ordinary = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
        if not (ordinary and entry.readlink().is_relative_to(root.resolve())):
            raise RefusedError(404, _NOT_FOUND)
        yield entry, status
    finally:
        os.close(descriptor)


def _listing(directory: Path) -> str:
    with os.scandir(directory) as entries:
        names = sorted(os.fsencode(each.name) + b"/" * each.is_dir(follow_symlinks=False) for each in entries)
    links = (f'<a href="{quote(name)}">{html.escape(name.decode(errors="replace"))}</a>\n' for name in names)
    return f"<!doctype html>\n<pre>\n{''.join(links)}</pre>\n"


async def _send_file(request: web.BaseRequest, file: Path, status: os.stat_result) -> web.StreamResponse:
    response = web.StreamResponse(headers={**_TEXT, "Accept-Ranges": "bytes"})
    response.last_modified = status.st_mtime
    start, end = 0, status.st_size
    if "Range" in request.headers:
        try:
            start, end, _ = request.http_range.indices(status.st_size)
        except ValueError:
            raise RefusedError(416, "ask for one range, such as bytes=100- or bytes=-100") from None
        if start >= end:
            raise RefusedError(416, f"the range begins after the file's {status.st_size} bytes")
        response.set_status(206)
        response.headers["Content-Range"] = f"bytes {start}-{end - 1}/{status.st_size}"
    return await _send(request, response, _read(file, start, end))


async def _read(path: Path, start: int, end: int) -> AsyncGenerator[bytes, None]:
    with await in_thread(path.open, "rb") as file:
        while chunk := await in_log_thread(os.pread, file.fileno(), min(_CHUNK_BYTES, end - start), start):
            start += len(chunk)
            yield chunk


async def _send(
    request: web.BaseRequest, response: web.StreamResponse, chunks: AsyncGenerator[bytes, None]
) -> web.StreamResponse:
    async with contextlib.aclosing(chunks):
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            async for chunk in chunks:
                await response.write(chunk)
    return response


async def _service_logs(root: Path, query: LogQuery) -> AsyncGenerator[bytes, None]:
    """From the journal for the services that it knows, and from their files for the others."""
    units = await _journal_units()
    in_journal = [name for name in query.services if name in units or f"{name}.service" in units]
    in_files = [name for name in query.services if name not in in_journal]
    if in_files and query.filters:
        yield f"\nthe journal has nothing of {', '.join(in_files)}, and files take no options\n".encode()
        return
    sources = [_journal([*query.filters, *(f"--unit={name}" for name in in_journal)])] if in_journal else []
    for source in [*sources, *(_service_file(root, name) for name in in_files)]:
        async with contextlib.aclosing(source):
            async for chunk in source:
                yield chunk


async def _journal_units() -> list[str]:
    try:
        listed = await run_command("journalctl", "--field=_SYSTEMD_UNIT", timeout_s=JOURNAL_TIMEOUT_S)
    except CommandError:  # A node without systemd.
        return []
    return listed.decode(errors="replace").split()


async def _journal(arguments: Sequence[str]) -> AsyncGenerator[bytes, None]:
    """What journalctl prints, its complaints too."""
    deadline = asyncio.get_running_loop().time() + JOURNAL_TIMEOUT_S
    process = await asyncio.create_subprocess_exec(
        *_JOURNALCTL,
        *arguments,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    assert process.stdout is not None
    try:
        while True:
            async with asyncio.timeout_at(deadline):
                chunk = await process.stdout.read(_CHUNK_BYTES)
            if not chunk:
                return
            yield chunk
    except TimeoutError:
        yield f"\nthe answer ends here, after {JOURNAL_TIMEOUT_S} s; narrow the query\n".encode()
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


async def _service_file(root: Path, service: str) -> AsyncGenerator[bytes, None]:
    for name in (service, f"{service}.log", f"{service}/{service}.log"):
        with contextlib.suppress(RefusedError), contextlib.ExitStack() as stack:
            file, status = await in_thread(stack.enter_context, _held(root, name))
            if stat.S_ISREG(status.st_mode):
                async with contextlib.aclosing(_read(file, 0, status.st_size)) as chunks:
                    async for chunk in chunks:
                        yield chunk
                return
    yield f"\nlog not found for {service}\n".encode()
