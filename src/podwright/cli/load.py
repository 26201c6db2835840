"""podwright load: put image archives into the runtime of one machine."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from podwright.cli.local import local_parser
from podwright.cli.machine_options import ask_machine
from podwright.model.errors import PodwrightError, describe
from podwright.model.text import printable


def main(argv: Sequence[str]) -> int:
    parser = local_parser(
        "load",
        "Load images into the installed service or `podwright run`. Pods that wait for one start at once. "
        "A container uses a loaded image unless its imagePullPolicy is Always, the default for the tag latest.",
        pod=False,
        namespace=False,
    )
    parser.add_argument(
        "archives", nargs="+", type=Path, metavar="FILE", help="from `docker save`; - is standard input"
    )
    options = parser.parse_args(argv)
    for archive in options.archives:
        if archive.is_file() and not archive.is_relative_to("/dev") and str(archive) != "-":
            ask_machine(options.socket, "load", "POST", file=archive.resolve())
        else:
            _load_stream(options.socket, archive)
        print(printable(str(archive)), "loaded")
    return 0


def _load_stream(socket_path: str, archive: Path) -> None:
    """The agent cannot read our pipes. The copy goes to /var/tmp, since /tmp may be in memory."""
    try:
        with (
            sys.stdin.buffer if str(archive) == "-" else archive.open("rb") as source,
            tempfile.NamedTemporaryFile(prefix="podwright-", suffix=".tar", dir="/var/tmp") as copy,
        ):
            shutil.copyfileobj(source, copy.file)
            copy.flush()
            ask_machine(socket_path, "load", "POST", file=copy.name)
    except OSError as error:
        raise PodwrightError(f"cannot load {describe(error)}") from None
