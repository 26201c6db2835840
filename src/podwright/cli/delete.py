"""podwright delete: remove objects from one machine."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from podwright.cli.local import listens, local_parser
from podwright.cli.machine_options import (
    add_claims_dir,
    add_names,
    add_timeout,
    ask_machine,
    await_removal,
    claims_at_rest,
    keys_named,
)
from podwright.cli.manifest_options import add_reading_options, read_whole_or_fail
from podwright.model.errors import PodwrightError, describe
from podwright.model.objects import Obj
from podwright.model.text import printable
from podwright.workloads.kinds import CLAIM, VOLUME, key_of, title_of

_STORAGE = (f"{CLAIM}/", f"{VOLUME}/")


def main(argv: Sequence[str]) -> int:
    parser = local_parser(
        "delete",
        "Delete objects, and wait until their pods have gone. A workload's pod is replaced. "
        "A claim and its data go only if you name the claim, as in: podwright delete pvc NAME",
        pod=False,
        namespace=False,
    )
    add_names(parser, required=False)
    parser.add_argument(
        "-f", "--filename", action="append", type=Path, metavar="FILE|DIR", help="all that these hold, except claims"
    )
    add_reading_options(parser)
    parser.add_argument("--ignore-not-found", action="store_true", help="an object that is not there is no error")
    parser.add_argument("--wait", choices=["true", "false"], nargs="?", default="true", help="false: return at once")
    add_timeout(parser)
    add_claims_dir(parser)
    options = parser.parse_intermixed_args(argv)
    if bool(options.names) == bool(options.filename):
        parser.error("give either names or -f")

    status, pods = 0, list[str]()
    for key in sorted(_keys(options), key=lambda key: key.startswith(_STORAGE)):
        if key.startswith(_STORAGE) and options.wait != "false":
            await_removal(options, pods)  # They may have it mounted.
        answer = _delete(options, key)
        pods += answer.get("pods", ())
        if answer["found"]:
            print(printable(title_of(key)), "deleted", flush=True)
        elif not options.ignore_not_found:
            print("podwright: there is no", printable(title_of(key)), file=sys.stderr)
            status = 1
    if options.wait != "false":
        await_removal(options, pods)
    return status


def _keys(options: argparse.Namespace) -> list[str]:
    if options.names:
        return keys_named(options.names, options.namespace or "default")
    keys = [key_of(manifest.obj) for manifest in read_whole_or_fail(options.filename, options).manifests]
    for key in keys:
        if key.startswith(_STORAGE):
            print(title_of(key), "is kept, as it goes only when named")
    return [key for key in keys if not key.startswith(_STORAGE)]


def _delete(options: argparse.Namespace, key: str) -> Obj:
    if listens(options.socket) or not key.startswith(f"{CLAIM}/"):
        return dict(ask_machine(options.socket, "delete", "POST", key=key))
    directories = claims_at_rest(options)
    try:
        if found := directories.path(key).exists():
            directories.delete(key)
    except OSError as error:
        raise PodwrightError(f"cannot delete {describe(error)}. Claims need root.") from None
    return {"found": found}
