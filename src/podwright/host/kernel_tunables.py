"""The machine-wide kernel tunables that a Kubernetes node expects. These calls block."""

import logging
from pathlib import Path

from podwright.host.cgroups import write_kernel_file
from podwright.model.errors import describe

log = logging.getLogger(__name__)

PROC_SYS = Path("/proc/sys")
EXPECTED = {
    "vm.overcommit_memory": "1",  # Limits and eviction decide who runs out of memory, and not a failing allocation.
    "vm.panic_on_oom": "0",
    "kernel.panic": "10",  # With the next one, a broken kernel reboots and does not hang on to its pods.
    "kernel.panic_on_oops": "1",
    "kernel.keys.root_maxkeys": "1000000",  # runc makes a keyring for each container.
    "kernel.keys.root_maxbytes": "25000000",
}


def settle_tunables(root: Path, *, protected: bool) -> None:
    """Give each its value, or with `protected` only say which differ. Nothing here keeps a node from starting."""
    for name, expected in EXPECTED.items():
        path = root / name.replace(".", "/")
        try:
            found = path.read_text().strip()
            if found == expected:
                continue
            if protected:
                log.warning(
                    "%s is %s, and protectKernelDefaults leaves it so. A node expects %s, without which the Go kubelet "
                    "does not start. Set it in /etc/sysctl.d.",
                    *(name, found, expected),
                )
            else:
                write_kernel_file(path, expected)
                log.info("changed %s from %s to %s", name, found, expected)
        except OSError as error:
            log.warning("%s should be %s: %s. Set it on the machine itself.", name, expected, describe(error))
