"""The node's container runtime and its pod network."""

import json
import os
import subprocess

from podlab import cri, images, layout, node
from podlab.services import Service, await_ready

CNI_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "lab",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "cni0",
            "isGateway": True,
            "hairpinMode": True,
            "ipam": {
                "type": "host-local",
                "ranges": [[{"subnet": layout.POD_CIDR}]],
                "routes": [{"dst": "0.0.0.0/0"}],
            },
        },
        {"type": "portmap", "capabilities": {"portMappings": True}},
    ],
}


def containerd_config(*, guest: bool, major: int = 1) -> str:
    return _containerd_2_config(guest) if major == 2 else _containerd_1_config(guest)


def _containerd_2_config(guest: bool) -> str:
    """CDI is on by default, with specifications in /etc/cdi and /var/run/cdi."""
    return f"""\
version = 3
disabled_plugins = [
  "io.containerd.internal.v1.opt",
  "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper",
]

[plugins."io.containerd.cri.v1.images"]
pinned_images = {{ sandbox = "{layout.PAUSE_IMAGE}" }}
registry = {{ config_path = "{layout.REGISTRY_HOSTS}" }}

[plugins."io.containerd.cri.v1.runtime"]
disable_apparmor = true
restrict_oom_score_adj = {json.dumps(not guest)}
disable_hugetlb_controller = {json.dumps(not guest)}

[plugins."io.containerd.cri.v1.runtime".cni]
bin_dirs = ["{layout.CNI_BIN_DIR}"]
conf_dir = "{layout.CNI_CONF_DIR}"

[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ SystemdCgroup = {json.dumps(guest)} }}
"""


def _containerd_1_config(guest: bool) -> str:
    return f"""\
version = 2
disabled_plugins = [
  "io.containerd.internal.v1.opt",
  "io.containerd.snapshotter.v1.aufs",
  "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper",
  "io.containerd.snapshotter.v1.zfs",
]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{layout.PAUSE_IMAGE}"
disable_apparmor = true
restrict_oom_score_adj = {json.dumps(not guest)}
disable_hugetlb_controller = {json.dumps(not guest)}

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{layout.CNI_BIN_DIR}"
conf_dir = "{layout.CNI_CONF_DIR}"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ SystemdCgroup = {json.dumps(guest)} }}
"""


def set_up_confined() -> None:
    layout.write(layout.CONTAINERD_CONFIG, containerd_config(guest=False, major=int(os.environ["LAB_CONTAINERD"])))
    layout.write(layout.CNI_CONF_DIR / "10-lab.conflist", json.dumps(CNI_NETWORK, indent=2))
    # An overlay, so that a test may add or replace a plugin without touching the machine's.
    upper, work = layout.STATE / "cni-upper", layout.STATE / "cni-work"
    for directory in (upper, work, layout.CNI_BIN_DIR):
        directory.mkdir(parents=True)
    layers = f"lowerdir=/usr/lib/cni,upperdir={upper},workdir={work}"
    subprocess.run(["mount", "-t", "overlay", "-o", layers, "overlay", layout.CNI_BIN_DIR], check=True)
    start()
    for archive in images.write_archives(layout.STATE):
        node.run("ctr", "--namespace", "k8s.io", "images", "import", archive)


def service() -> Service:
    return node.service(os.environ["LAB_RUNTIME"])


def start() -> None:
    if node.is_guest():
        node.run("systemctl", "start", os.environ["LAB_RUNTIME"])
    elif service().pid() is None:
        service().start(["containerd", "--config", layout.CONTAINERD_CONFIG])
    if not node.has_docker():
        await_ready(service(), lambda: cri.answers(layout.CONTAINERD_SOCKET))
