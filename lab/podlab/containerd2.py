"""containerd 2 and a runc that suits it, kept in the lab's cache. The machine's own containerd is left alone."""

import subprocess
import tempfile
from pathlib import Path

from podlab import conda, layout, turns
from podlab.errors import say

# ID-mapped mounts need runc 1.2. Debian unstable's needs a newer C library than Debian 12 has.
RUNC = "runc==1.4.1"


def ensure() -> Path:
    """The directory of the binaries. runc finds its libseccomp in ../lib by an absolute path, so it cannot move."""
    bin_dir = layout.CONTAINERD2_BIN
    with turns.exclusive(layout.CACHE / "containerd2.lock"):
        if not (bin_dir / "containerd").exists():
            say(f"unpacking Debian unstable's containerd and conda-forge's runc into {bin_dir}")
            conda.install([RUNC], bin_dir.parent)
            with tempfile.TemporaryDirectory(dir=layout.CACHE) as work:
                subprocess.run([layout.LAB / "unpack", "sid", work, "containerd"], check=True)
                for name in ("ctr", "containerd-shim-runc-v2", "containerd"):  # The last marks a whole install.
                    Path(work, "usr/bin", name).replace(bin_dir / name)
    return bin_dir
