"""The node and its runtime on one small filesystem, which a test may fill."""

import contextlib
import math
from pathlib import Path

from support import lab, runtime

_DISK = "/var/lib/small-disk"


@contextlib.contextmanager
def small_disk(size_mib):
    """Yields its path on the node, with the agent stopped and no image in the runtime but the sandbox's."""
    homes = [f"/var/lib/{name}" for name in ("kubelet", lab.env("LAB_RUNTIME"))]
    lab.wait_for(lambda: not runtime.containers(), "the pods of other tests to go")
    lab.run("lab-agent", "stop")
    lab.run("lab-runtime", "stop")
    lab.on_node("sh", "-ec", _MOVE_IN, "sh", _DISK, size_mib, lab.env("LAB_RUNTIME"))
    try:
        lab.run("lab-runtime", "start")
        lab.load_image(lab.PAUSE, entrypoint=["/bin/sleep", "inf"], cmd=[])  # A name that no registry serves.
        yield Path(_DISK)
    finally:
        lab.run("lab-agent", "stop")
        lab.run("lab-runtime", "stop")
        lab.on_node("umount", "--lazy", *homes, _DISK)
        lab.on_node("rmdir", _DISK)
        lab.run("lab-runtime", "start")
        lab.run("lab-agent", "start")


def free_bytes():
    return math.prod(map(int, lab.on_node("stat", "--file-system", "--format=%a %S", _DISK).split()))


# The copy brings the agent's configuration and certificates.
_MOVE_IN = """
mkdir "$1"; mount -t tmpfs -o "size=$2m" small "$1"; cd "$1"
cp --archive /var/lib/kubelet .; mkdir "$3"
for home in kubelet "$3"; do mount --bind "$home" "/var/lib/$home"; done
"""
