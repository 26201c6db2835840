"""podwright logs: a container's output."""

import argparse
import codecs
import math
import re
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from podwright.cli.local import NotFoundError, ask, ask_about_pod, local_parser, quiet_exits, request, target
from podwright.model.errors import PodwrightError
from podwright.model.text import printable
from podwright.model.times import parse_duration

# What could move the cursor, rewrite earlier lines or give the terminal an order.
_CONTROLS = re.compile(r"\r(?!\n|\Z)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def main(argv: Sequence[str]) -> int:
    parser = local_parser(
        "logs",
        "Print a container's log. On a terminal, control characters are shown as escapes; "
        "a pipe or a file gets the exact bytes.",
    )
    parser.add_argument("-c", "--container", help="default: the pod's default container, else its first")
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the container ends")
    parser.add_argument("-p", "--previous", action="store_true", help="the log of the run before this one")
    parser.add_argument("--tail", type=int, default=-1, metavar="N", help="begin N lines from the end")
    parser.add_argument("--since", type=_seconds, metavar="DURATION", help="only this recent, such as 5m")
    parser.add_argument("--timestamps", action="store_true", help="begin each line with its time")
    args = parser.parse_args(argv)
    decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace") if sys.stdout.isatty() else None

    def show(data: bytes) -> None:
        sys.stdout.buffer.write(_harmless(decoder.decode(data)).encode() if decoder else data)
        sys.stdout.buffer.flush()

    with quiet_exits():
        try:
            found = ask_about_pod(args, "container", container=args.container)
        except NotFoundError:
            if not _show_removed_pod(args, show):
                raise
            return 0
        path = target(
            "containerLogs",
            found["namespace"],
            found["pod"],
            found["container"],
            follow=int(args.follow),
            previous=int(args.previous),
            timestamps=int(args.timestamps),
            tailLines=args.tail if args.tail >= 0 else None,
            sinceSeconds=args.since,
        )
        with request(args.socket, "GET", path, timeout_s=None) as response:
            while data := response.read1(65536):
                show(data)
    return 0


def _show_removed_pod(args: argparse.Namespace, show: Callable[[bytes], None]) -> bool:
    """One machine keeps the last log of the pods that it has removed most recently."""
    try:
        files = ask(args.socket, "ended-log", pod=args.pod, namespace=args.namespace)
    except NotFoundError:
        return False
    if not (file := files.get(args.container or next(iter(files), ""))):
        return False
    if args.previous:
        raise PodwrightError(f"{printable(args.pod)} has been removed, and only its last log is kept. Leave out -p.")

    import asyncio

    from podwright.cri.logs import LogOptions, read_log

    async def read() -> None:
        since = None if args.since is None else time.time() - args.since
        options = LogOptions(tail_lines=args.tail if args.tail >= 0 else None, since=since, timestamps=args.timestamps)
        async for data in read_log(Path(file), options):
            show(data)

    asyncio.run(read())
    return True


def _harmless(text: str) -> str:
    return _CONTROLS.sub(lambda control: printable(control.group()), text).replace("\r", "")


def _seconds(text: str) -> int:
    try:
        return math.ceil(parse_duration(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
