"""podwright exec: run a command in a container."""

import argparse
import asyncio
import contextlib
import os
import select
import signal
import sys
import termios
import tty
from collections.abc import AsyncIterator, Iterator, Sequence

from podwright.cli.local import ask_about_pod, connect, local_parser, quiet_exits, target
from podwright.model.errors import PodwrightError
from podwright.model.text import printable
from podwright.streams.exec_client import UPGRADE_HEADERS, Ends, Sink, run_remote
from podwright.streams.upgrade import as_streams, upgrade

_STDIN, _STDOUT, _STDERR = 0, 1, 2


def main(argv: Sequence[str]) -> int:
    parser = local_parser("exec", "Run a command in a container, and exit with its status.")
    parser.usage = "podwright exec [-it] [-c CONTAINER] [-n NAMESPACE] [--socket PATH] POD -- COMMAND..."
    parser.add_argument("-c", "--container", help="default: the pod's default container, else its first")
    parser.add_argument("-i", "--stdin", action="store_true", help="pass standard input on")
    parser.add_argument("-t", "--tty", action="store_true", help="give the command a terminal")
    parser.add_argument("command", nargs="*", help="the program and its arguments, after --")
    words = list(argv)
    split = words.index("--") if "--" in words else len(words)
    args = parser.parse_intermixed_args(words[:split])
    command = args.command + words[split + 1 :]
    if not command:
        parser.error("name a command, as in: podwright exec -it POD -- sh")
    terminal = args.tty and (os.isatty(_STDIN) or not args.stdin)
    if args.tty and not terminal:
        print("podwright exec: standard input is not a terminal, so -t is left out", file=sys.stderr)

    with quiet_exits():
        path = command_target(args, command, stdin=args.stdin, terminal=terminal)
        ends = Ends(
            stdin=_input() if args.stdin else None,
            stdout=_output(_STDOUT),
            stderr=None if terminal else _output(_STDERR),
            sizes=_sizes() if terminal else None,
        )
        with _raw_terminal() if terminal and args.stdin else contextlib.nullcontext():
            return run_command_in_pod(args.socket, path, ends)


def command_target(options: argparse.Namespace, command: Sequence[str], *, stdin: bool, terminal: bool = False) -> str:
    """The request for a command in the container that the user named."""
    found = ask_about_pod(options, "container", container=options.container)
    if not found["running"]:
        raise PodwrightError(
            f"container {found['container']} of {found['namespace']}/{found['pod']} is not running. "
            f"To see why, run: podwright explain {found['namespace']}/{found['pod']}"
        )
    streams = {"input": int(stdin), "output": 1, "error": int(not terminal), "tty": int(terminal)}
    return target("exec", found["namespace"], found["pod"], found["container"], command=command, **streams)


def run_command_in_pod(socket_path: str, path: str, ends: Ends) -> int:
    try:
        return asyncio.run(_session(socket_path, path, ends))
    except PodwrightError as error:
        raise PodwrightError(printable(str(error))) from error
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def _session(socket_path: str, path: str, ends: Ends) -> int:
    loop = asyncio.get_running_loop()
    transport, _ = await loop.create_unix_connection(asyncio.Protocol, sock=connect(socket_path))
    reader, writer = as_streams(transport)
    with contextlib.closing(writer):
        await upgrade(reader, writer, "POST", path, [("Host", "podwright"), *UPGRADE_HEADERS])
        return await run_remote(reader, writer, ends)


@contextlib.contextmanager
def _raw_terminal() -> Iterator[None]:
    saved = termios.tcgetattr(_STDIN)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the terminal is restored.
    tty.setraw(_STDIN, termios.TCSADRAIN)
    try:
        yield
    finally:
        termios.tcsetattr(_STDIN, termios.TCSADRAIN, saved)
        signal.signal(signal.SIGTERM, previous)


async def _input() -> AsyncIterator[bytes]:
    """Standard input. It is never made non-blocking, since the shell shares it."""
    loop = asyncio.get_running_loop()
    while True:
        readable = asyncio.Event()
        with contextlib.suppress(PermissionError):  # A file cannot be waited on, and need not be.
            loop.add_reader(_STDIN, readable.set)
            try:
                await readable.wait()
            finally:
                loop.remove_reader(_STDIN)
        if not (data := os.read(_STDIN, 65536)):
            return
        yield data
        await asyncio.sleep(0)


def _output(descriptor: int) -> Sink:
    async def write(data: bytes) -> None:
        while data:
            select.select([], [descriptor], [])
            data = data[os.write(descriptor, data) :]

    return write


async def _sizes() -> AsyncIterator[tuple[int, int]]:
    resized = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, resized.set)
    while True:
        resized.clear()
        with contextlib.suppress(OSError):
            size = os.get_terminal_size(_STDIN if os.isatty(_STDIN) else _STDOUT)
            yield size.columns, size.lines
        await resized.wait()
