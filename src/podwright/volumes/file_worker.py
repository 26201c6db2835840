"""The subprocess in which the agent calls one file function that may be slow or may hang.

It takes the function's name and its arguments as JSON, and prints the result as JSON. Its imports are few, so
that it starts quickly.
"""

import json
import os
import sys
from collections.abc import Callable

from podwright.host import mounts, trees
from podwright.model.errors import describe
from podwright.volumes.subpaths import bind_sub_path


def filesystem_usage(path: str) -> tuple[int, int, int, int, int]:
    """Capacity, available and used bytes, then all and free inodes."""
    fs = os.statvfs(path)
    size = fs.f_frsize
    return fs.f_blocks * size, fs.f_bavail * size, (fs.f_blocks - fs.f_bfree) * size, fs.f_files, fs.f_ffree


def make_host_path(path: str, directory: bool) -> None:
    os.umask(0o022)
    if directory:
        os.makedirs(path, 0o755, exist_ok=True)
    else:
        os.close(os.open(path, os.O_CREAT, 0o644))


def write_control(path: str, text: str) -> None:
    with open(os.open(path, os.O_WRONLY), "wb", buffering=0) as file:
        file.write(text.encode())


_FUNCTIONS: tuple[Callable[..., object], ...] = (
    bind_sub_path,
    filesystem_usage,
    make_host_path,
    mounts.unmount_below,
    trees.give_to_group,
    trees.measure_tree,
    trees.remove_tree,
    write_control,
)


def main() -> None:
    function = next(each for each in _FUNCTIONS if each.__name__ == sys.argv[1])
    try:
        print(json.dumps({"result": function(*json.loads(sys.argv[2]))}))
    except OSError as error:
        print(json.dumps({"error": describe(error)}))
