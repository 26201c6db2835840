"""The guest's emulated hardware. Its only link is a tap device of the confined host."""

import dataclasses
import itertools
import json
import os
import shlex
import socket
import subprocess
from pathlib import Path
from typing import Any

from podlab import layout
from podlab.errors import LabError
from podlab.services import Daemon, await_ready


@dataclasses.dataclass(frozen=True)
class Machine:
    prefix: str  # Of the names of its logs and sockets.
    tap: str

    @property
    def qemu(self) -> Daemon:
        return Daemon(f"{self.prefix}qemu")

    @property
    def monitor(self) -> Path:
        return layout.STATE / f"{self.prefix}qemu.sock"


FIRST, SECOND = Machine("", "tap0"), Machine("second-", "tap1")
QEMU = FIRST.qemu
_KERNEL_ARGUMENTS = [
    "console=ttyS0 quiet panic=-1 systemd.show_status=no",
    "tsc=reliable no_timer_check",  # An emulated clock fails the kernel's checks on a busy machine.
    "mitigations=off norandmaps init_on_alloc=0 cryptomgr.notests audit=0",  # For speed.
]


def shares() -> dict[str, tuple[Path, Path]]:
    """By 9p tag: the host's directory, and where the guest mounts it."""
    return {
        "tmp": (Path("/tmp"), Path("/tmp")),
        "checkout": (layout.CHECKOUT, layout.CHECKOUT),
        "logs": (Path(os.environ["LAB_LOGS"]), Path("/run/lab-logs")),
        "kubernetes": (Path(os.environ["LAB_KUBERNETES_BIN"]),) * 2,
    }


def mount_commands() -> list[str]:
    mount = ["mount", "--mkdir", "-t", "9p", "-o", "trans=virtio,msize=512000"]
    return [shlex.join([*mount, tag, str(path)]) for tag, (_, path) in shares().items()]


def boot(image: Path, disk: Path) -> None:
    """Start from nothing, writing to `disk`."""
    _start(FIRST, image, f"file={disk}")


def resume(image: Path, saved: Path, which: Machine = FIRST) -> None:
    """Carry on from what `save` left. Writes go to a temporary file, so `saved` stays as it is."""
    memory = shlex.quote(str(saved / "memory"))
    _start(which, image, f"file={saved}/root.raw,snapshot=on", "-incoming", f"exec:cat {memory}")
    await_ready(which.qemu, lambda: which.monitor.exists() and _ask("query-status", which)["running"])


def save(saved: Path) -> None:
    _ask("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
    _ask("migrate", uri=f"exec:cat >{shlex.quote(str(saved / 'memory'))}")
    await_ready(QEMU, lambda: _ask("query-migrate")["status"] in ("completed", "failed"))
    if (outcome := _ask("query-migrate"))["status"] == "failed":
        raise LabError(f"qemu could not save the guest: {outcome}")
    QEMU.stop()


def reset() -> None:
    _ask("system_reset")


def _start(which: Machine, image: Path, drive: str, *more: str) -> None:
    link = [
        f"tuntap add {which.tap} mode tap",
        f"address add {layout.TAP_IP}/24 dev {which.tap}",
        f"link set {which.tap} up",
        *(f"route add {cidr} via {layout.GUEST_IP}" for cidr in (layout.POD_CIDR, layout.SERVICE_CIDR)),
    ]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(link), text=True, check=True)
    shared = []
    for tag, (directory, _) in shares().items():
        shared += ["-virtfs", f"local,path={directory},mount_tag={tag},security_model=none,multidevs=remap"]
    which.qemu.start(
        [
            *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-machine", "pc", "-m", "3G"),
            *("-accel", "tcg,thread=multi", *_processors()),
            *("-kernel", image / "vmlinux", "-initrd", image / "initrd"),
            *("-append", " ".join([*_KERNEL_ARGUMENTS, f"apparmor={os.environ['LAB_APPARMOR'] or 0}"])),
            *("-drive", f"{drive},format=raw,if=virtio,cache=unsafe"),
            *("-netdev", f"tap,id=link,ifname={which.tap},script=no,downscript=no"),
            *("-device", "virtio-net-pci,netdev=link,romfile="),
            *("-serial", f"file:{layout.log_of(which.prefix + 'console')}"),
            *("-chardev", f"file,id=journal,path={layout.log_of(which.prefix + 'journal')}"),
            *("-device", "virtio-serial-pci,max_ports=1", "-device", "virtconsole,chardev=journal"),
            *("-qmp", f"unix:{which.monitor},server=on,wait=off"),
            *shared,
            *more,
        ]
    )


def _processors() -> list[str]:
    """With LAB_NUMA: two sockets, each of two NUMA nodes, each of two cores with two threads."""
    if not os.environ["LAB_NUMA"]:
        return ["-smp", "2", "-cpu", "qemu64,+rdrand"]
    # Linux sees no threads on qemu's default vendor.
    flags = ["-smp", "16,sockets=2,cores=4,threads=2", "-cpu", "qemu64,+rdrand,vendor=GenuineIntel"]
    for node in range(4):
        flags += ["-object", f"memory-backend-ram,id=memory{node},size=768M"]
        flags += ["-numa", f"node,nodeid={node},cpus={4 * node}-{4 * node + 3},memdev=memory{node}"]
    for one, other in itertools.combinations(range(4), 2):
        flags += ["-numa", f"dist,src={one},dst={other},val={12 if one // 2 == other // 2 else 20}"]
    return flags


def _ask(command: str, which: Machine = FIRST, /, **arguments: object) -> Any:
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rw") as stream:
        connection.connect(str(which.monitor))
        for request in ({"execute": "qmp_capabilities"}, {"execute": command, "arguments": arguments}):
            print(json.dumps(request), file=stream, flush=True)
            replies = (reply for reply in map(json.loads, stream) if reply.keys() & {"return", "error"})
            reply = next(replies, {"error": "qemu exited"})
            if "error" in reply:
                raise LabError(f"qemu refused {command}: {reply['error']}")
    return reply["return"]
