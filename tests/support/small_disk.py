"""The node and its runtime on one small filesystem, which a test may fill."""

import contextlib
from pathlib import Path

from support import lab


@contextlib.contextmanager
def small_disk(size_mib):
    """Yields its path with the agent stopped, and with no image in the runtime but the sandbox's."""
    disk, homes = Path("/var/lib/small-disk"), [Path("/var/lib/kubelet"), Path("/var/lib/containerd")]
    lab.wait_for(lambda: not lab.run("ctr", "containers", "list", "--quiet"), "the pods of other tests to go")
    lab.run("lab-agent", "stop")
    lab.run("lab-runtime", "stop")
    disk.mkdir()
    lab.run("mount", "-t", "tmpfs", "-o", f"size={size_mib}m", "small", disk)
    for home in homes:
        (disk / home.name).mkdir()
        if home.name == "kubelet":
            lab.run("cp", "--archive", f"{home}/.", disk / home.name)  # Its configuration and certificates.
        lab.run("mount", "--bind", disk / home.name, home)
    try:
        lab.run("lab-runtime", "start")
        lab.load_image(lab.PAUSE, entrypoint=["/bin/sleep", "inf"], cmd=[])  # A name that no registry serves.
        yield disk
    finally:
        lab.run("lab-agent", "stop")
        lab.run("lab-runtime", "stop")
        lab.run("umount", "--lazy", *homes, disk)
        disk.rmdir()
        lab.run("lab-runtime", "start")
        lab.run("lab-agent", "start")
