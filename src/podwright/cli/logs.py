"""podwright logs: a container's output."""

import argparse
import codecs
import math
import re
import sys
from collections.abc import Sequence

from podwright.cli.local import ask, local_parser, quiet_exits, request, target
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
    with quiet_exits():
        found = ask(args.socket, "container", pod=args.pod, namespace=args.namespace, container=args.container)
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
        decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace") if sys.stdout.isatty() else None
        with request(args.socket, "GET", path, timeout_s=None) as response:
            while data := response.read1(65536):
                sys.stdout.buffer.write(_harmless(decoder.decode(data)).encode() if decoder else data)
                sys.stdout.buffer.flush()
    return 0


def _harmless(text: str) -> str:
    return _CONTROLS.sub(lambda control: printable(control.group()), text).replace("\r", "")


def _seconds(text: str) -> int:
    try:
        return math.ceil(parse_duration(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
