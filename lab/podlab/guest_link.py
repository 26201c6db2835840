"""One ssh connection that makes the guest look local to COMMAND: its commands, ports, sockets and files.

The node's directories are mounted from the guest, not into it, so that inotify there sees COMMAND's writes.
"""

import subprocess
from pathlib import Path

from podlab import layout, machine
from podlab.services import Daemon, await_ready

SSH_CONFIG = layout.STATE / "ssh_config"
_CONTROL = layout.STATE / "ssh.sock"
_MASTER = Daemon("ssh")
PORTS = [9357, 10248, 10250, 10255]
SOCKETS = [layout.CONTAINERD_SOCKET, layout.DOCKER_SOCKET, layout.SHIM_SOCKET]
DIRECTORIES = ["/etc/kubernetes", "/etc/cni", "/var/lib/cni", "/var/lib/kubelet", "/var/log"]


def configure(image: Path) -> None:
    Path(layout.CONTAINERD_SOCKET).parent.mkdir(exist_ok=True)
    settings = [
        "Host guest",
        f"Hostname {layout.GUEST_IP}",
        f"ControlPath {_CONTROL}",
        "Host second",
        f"Hostname {layout.SECOND_GUEST_IP}",
        "Host *",
        "User root",
        f"IdentityFile {image}/key",
        "IdentitiesOnly yes",
        "IdentityAgent none",
        "BatchMode yes",
        "ConnectTimeout 20",
        "KexAlgorithms curve25519-sha256",
        "StreamLocalBindUnlink yes",
        "LogLevel ERROR",
        # Nothing but a guest is on its link.
        "StrictHostKeyChecking no",
        "UserKnownHostsFile /dev/null",
    ]
    layout.write(SSH_CONFIG, "\n".join(settings) + "\n")


def connect() -> None:
    """Return once the guest answers."""
    forwards = [*(f"127.0.0.1:{port}" for port in PORTS), *SOCKETS]
    master = ["ssh", "-F", SSH_CONFIG, "-M", "-N", *(f"-L{each}:{each}" for each in forwards), "guest"]

    def connected() -> bool:
        if _MASTER.pid() is None:
            _MASTER.start(master)
        return _CONTROL.exists()

    disconnect()
    await_ready(machine.QEMU, connected, deadline_s=300)


def disconnect() -> None:
    _MASTER.kill()
    _CONTROL.unlink(missing_ok=True)


def await_hang_up() -> None:
    await_ready(machine.QEMU, lambda: _MASTER.pid() is None, deadline_s=300)


def mount_directories() -> None:
    layout.GUEST_ROOT.mkdir()
    uncached = "dir_cache=no,attr_timeout=0,entry_timeout=0,direct_io"
    options = f"{uncached},reconnect,allow_other"
    subprocess.run(["sshfs", "-F", SSH_CONFIG, "-o", options, "guest:/", layout.GUEST_ROOT], check=True)
    for directory in DIRECTORIES:
        Path(directory).mkdir(exist_ok=True)
        subprocess.run(["mount", "--bind", f"{layout.GUEST_ROOT}{directory}", directory], check=True)
