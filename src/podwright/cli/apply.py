"""podwright apply: give manifests to the installed service."""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from podwright.cli.local import local_parser
from podwright.cli.machine_options import add_waiting, ask_machine, await_workloads
from podwright.cli.manifest_options import PATHS_HELP, add_reading_options, read_whole_or_fail
from podwright.model.text import printable
from podwright.workloads.kinds import title_of


def main(argv: Sequence[str]) -> int:
    parser = local_parser(
        "apply",
        "Create or replace these objects in the installed service. It keeps a copy, so the files may go. "
        "If any has an error, none is applied.",
        pod=False,
        namespace=False,
    )
    parser.add_argument(
        "-f", "--filename", action="append", required=True, type=Path, metavar="FILE|DIR", help=PATHS_HELP
    )
    add_reading_options(parser)
    add_waiting(parser)
    options = parser.parse_args(argv)

    manifests = read_whole_or_fail(options.filename, options).manifests
    with tempfile.NamedTemporaryFile("w", prefix="podwright-", dir="/dev/shm") as file:  # Secrets stay off the disk.
        json.dump([manifest.obj for manifest in manifests], file)
        file.flush()
        answer = ask_machine(options.socket, "apply", "POST", file=file.name)
    for key, outcome in answer["outcomes"].items():
        print(title_of(key), outcome, flush=True)
    for warning in answer["warnings"]:
        print("warning:", printable(warning), file=sys.stderr)
    return await_workloads(options, answer["outcomes"]) if options.wait else 0
