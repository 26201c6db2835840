"""What the node says of itself: its labels, its system and its images."""

import contextlib
import logging
import platform
import re
from collections.abc import Iterable
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.config.settings import Settings
from podwright.host.architecture import architecture
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj
from podwright.node.addresses import find_node_ips, is_local
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

MAX_IMAGE_NAMES = 5


async def describe_node(settings: Settings, facts: NodeFacts) -> None:
    """Fill in the labels and addresses that pods need without a Node object. A later call finds a new address."""
    facts.first_labels = first_labels(settings)
    facts.lacks_apparmor = not await in_thread(_has_apparmor)
    ips = await find_node_ips(settings)
    if ips and ips != facts.local_ips:
        for ip in ips:
            if not is_local(ip):
                log.warning("no interface of this machine has the address %s; check --node-ip", ip)
        facts.local_ips = ips
        facts.changed()


def default_labels(settings: Settings) -> dict[str, str]:
    labels = {"kubernetes.io/hostname": settings.node_name}
    for prefix in ("kubernetes.io", "beta.kubernetes.io"):
        labels |= {f"{prefix}/os": "linux", f"{prefix}/arch": architecture()}
    return labels


def first_labels(settings: Settings) -> dict[str, str]:
    """Those of a new Node."""
    return default_labels(settings) | dict(settings.node_labels)


def _first_line(*paths: str) -> str:
    for path in paths:
        with contextlib.suppress(OSError):
            if text := Path(path).read_text(errors="replace").strip():
                return text.splitlines()[0]
    return ""


def _has_apparmor() -> bool:
    enabled = _first_line("/sys/module/apparmor/parameters/enabled") == "Y"
    return enabled and Path("/sys/kernel/security/apparmor").exists()


def system_info() -> Obj:
    """The parts of nodeInfo that come from the machine. Blocks."""
    image = "Unknown"
    with contextlib.suppress(OSError):
        image = platform.freedesktop_os_release()["PRETTY_NAME"]
    machine_id = _first_line("/etc/machine-id", "/var/lib/dbus/machine-id")
    info: Obj = {
        "machineID": machine_id,
        "systemUUID": _first_line("/sys/class/dmi/id/product_uuid") or machine_id,
        "bootID": _first_line("/proc/sys/kernel/random/boot_id"),
        "kernelVersion": platform.release(),
        "osImage": image,
        "operatingSystem": "linux",
        "architecture": architecture(),
        "kubeProxyVersion": "",
    }
    with contextlib.suppress(OSError):
        swap = re.search(r"SwapTotal: +([1-9][0-9]*) kB", Path("/proc/meminfo").read_text())
        info["swap"] = {"capacity": int(swap[1]) * 1024} if swap else None
    return info


def image_list(images: Iterable[pb.Image], most: int) -> list[Obj]:
    """The largest first, which are those that matter to the scheduler. A negative `most` means all."""
    ranked = sorted(images, key=lambda image: (-image.size, image.id))
    return [
        {"names": [*sorted(each.repo_digests), *sorted(each.repo_tags)][:MAX_IMAGE_NAMES], "sizeBytes": each.size}
        for each in (ranked if most < 0 else ranked[:most])
    ]
