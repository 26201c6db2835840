"""Another machine, for a cluster of two nodes. The confined host routes between the two.

It is resumed from the same saved state, and so with the first guest's name and address. It therefore starts before the
first guest, and is given its own.
"""

import json
import shlex
import subprocess
import uuid
from pathlib import Path

from podlab import guest, guest_image, guest_link, layout, machine, runtime
from podlab.services import await_ready

_BOOT_ID = "/proc/sys/kernel/random/boot_id"


def resume(image: Path, saved: Path) -> None:
    guest_link.configure(image)
    machine.resume(image, saved, machine.SECOND)
    writes = [f"printf %s {shlex.quote(text)} >{path}" for path, text in _settings().items()]
    address = f"ip address add {layout.SECOND_GUEST_IP}/24 dev eth0"
    first_steps = "\n".join(["set -e", *writes, f"hostname {layout.SECOND_NODE}", address])
    subprocess.run(["ssh", "-F", guest_link.SSH_CONFIG, "-T", "guest", first_steps], check=True)
    link = [
        f"address flush dev {machine.SECOND.tap}",
        f"address add {layout.SECOND_TAP_IP}/24 dev {machine.SECOND.tap}",
        f"route add {layout.SECOND_POD_CIDR} via {layout.SECOND_GUEST_IP}",
    ]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(link), text=True, check=True)
    last_steps = [
        f"ip route replace default via {layout.SECOND_TAP_IP}",
        f"ip address delete {layout.GUEST_IP}/24 dev eth0",
        "systemctl start lab-shares",
        "sync",
    ]
    subprocess.run(["lab-second", "sh", "-ec", "\n".join(last_steps)], check=True)
    guest.set_clock("lab-second")


def reboot() -> None:
    """Return once it has booted."""
    before = _output_of("cat", _BOOT_ID)
    _output_of("systemctl", "reboot")  # It may take the connection before it can answer.
    await_ready(machine.SECOND.qemu, lambda: _output_of("cat", _BOOT_ID) not in (before, b""), deadline_s=300)
    guest.set_clock("lab-second")
    _output_of("systemctl", "is-system-running", "--wait")


def _output_of(*argv: str) -> bytes:
    """Empty while the guest is down. A reboot can leave a connection open for ever."""
    command = ["timeout", "60", "lab-second", *argv]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).stdout


def _settings() -> dict[str, str]:
    pod_network = json.dumps(runtime.CNI_NETWORK).replace(layout.POD_CIDR, layout.SECOND_POD_CIDR)
    return {
        str(layout.CNI_CONF_DIR / "10-lab.conflist"): pod_network,
        **guest_image.network_files(layout.SECOND_NODE, layout.SECOND_GUEST_IP, layout.SECOND_TAP_IP),
        "/etc/lab/shares.sh": "\n".join(machine.mount_commands()),
        "/etc/machine-id": f"{uuid.uuid4().hex}\n",
    }
