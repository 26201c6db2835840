"""e2e_node.test, pointed at the lab's control plane and at its running agent. It starts neither itself.

It runs on the node. Its serial cases restart the kubelet with `sudo systemctl`, rewrite `kubelet-config` in their
working directory and use up the node's memory, so they run only in the guest.
"""

import os
import socket
import tempfile
from pathlib import Path

import yaml

from support import cluster, lab
from upstream import addons, ginkgo, images

BINARIES = ["e2e_node.test", "e2e.test", "ginkgo", "agnhost"]  # e2e.test lists the images of both suites.
HOST = ["--cluster", "--runtime=containerd2"]

OBSTACLES = {"volume failing to unmount": "needs the image of an NFS server"}
_ON_A_CONFINED_HOST = {r"\[Serial\]": "runs only with --host=--guest"}

# As on the hosts where Kubernetes runs this suite.
_SETTINGS = {
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "readOnlyPort": 10255,
    "cgroupRoot": "/",
    "serializeImagePulls": False,
    "volumeStatsAggPeriod": "10s",
    "fileCheckFrequency": "10s",
}
# The suite's own API server mounts no tokens, and calls the node anonymously. Its cases count a pod's volumes, and
# replace the node's client CA.
_API_SERVER_FLAGS = [
    "--disable-admission-plugins=ServiceAccount",
    "--kubelet-client-certificate=",
    "--kubelet-client-key=",
]
# Cases that collect images end by making sure that these are on the node. No NodeConformance case runs them.
_ONLY_LOOKED_UP = [
    "docker.io/nfvpe/sriov-device-plugin:v3.1",
    "gcr.io/cadvisor/cadvisor:v0.47.2",
    "registry.k8s.io/e2e-test-images/busybox@sha256:a9155b13325b2abef48e71de77bb8ac015412a566829f621d06bfae5c699b1b9",
    "registry.k8s.io/node-problem-detector/node-problem-detector:v1.34.0",
]
# One case doubles idsPerPod, and the range must be a multiple of that.
_SUBORDINATE_IDS = f"useradd --system kubelet; echo kubelet:{5 << 17}:{128 << 17} | tee /etc/subuid /etc/subgid"
# The suite looks for a unit whose name has a suffix.
_PROGRAMS = {
    "sudo": 'exec "$@"',
    "systemctl": """case $1,$2 in
  list-units,*) echo kubelet-lab ;;
  *,kubelet-lab) exec /bin/systemctl "$1" kubelet ;;
  *) exec /bin/systemctl "$@" ;;
esac""",
}


def group_of(case):
    if "NodeConformance" not in case.labels:
        return None
    return "serial" if "Serial" in case.labels else "parallel"


def run(chosen):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        directory = Path(name)
        os.environ["LAB_APISERVER_FLAGS"] = " ".join(_API_SERVER_FLAGS)
        lab.run("lab-apiserver", "restart")
        _arrange_the_node()
        flags = ["--start-services=false", "--prepull-images=false", "--dump-logs-on-failure=false"]
        flags += [f"--host={lab.env('LAB_API_SERVER')}", f"--bearer-token={_administrators_token()}"]
        flags += [f"--node-name={lab.env('LAB_NODE')}", "--dns-domain=cluster.local"]
        flags += [f"--container-runtime-endpoint={lab.env('LAB_RUNTIME_ENDPOINT')}"]
        working = Path("/var/tmp" if lab.GUEST else directory, "suite")
        _fill_working_directory(working, chosen.binaries)
        with images.served(chosen.binaries, directory, [images.DEVICE_PLUGIN]) as served:
            listed = lab.run(chosen.binaries / "e2e.test", "--list-images").split()
            _name_the_pause_image({*listed, images.DEVICE_PLUGIN, *_ONLY_LOOKED_UP} - set(served))
            obstacles = OBSTACLES if lab.GUEST else OBSTACLES | _ON_A_CONFINED_HOST
            binary = chosen.binaries / "e2e_node.test"
            return ginkgo.judge(binary, flags, chosen, group_of=group_of, obstacles=obstacles, on_node=working)


def _arrange_the_node():
    path = Path(lab.env("LAB_AGENT_CONFIG"))
    settings = yaml.safe_load(path.read_text())
    settings |= _SETTINGS | {"authentication": settings["authentication"] | _SETTINGS["authentication"]}
    flags = [f"--runtime-cgroups={'/system.slice/containerd.service' if lab.GUEST else '/runtime'}"]
    if cluster.agent() == "podwright":
        flags += ["--container-inodes-metric=false"]
    os.environ["LAB_AGENT_FLAGS"] = " ".join(flags)
    if not lab.GUEST:  # With no systemd to do so, give each daemon the cgroup by which the summary reports it.
        settings |= {"kubeletCgroups": "/kubelet", "systemCgroups": "/system"}
        _give_eth0_traffic()
    elif lab.on_node("sh", "-c", "command -v getsubids", check=False):  # With `--packages uidmap`.
        lab.on_node("sh", "-ec", _SUBORDINATE_IDS)
    path.write_text(yaml.safe_dump(settings))
    _move_to_cgroup("runtime")
    addons.add_runtime_handler()
    _move_to_cgroup("kubelet")
    lab.run("lab-agent", "restart")
    _move_to_cgroup("system")


def _give_eth0_traffic():
    """The summary's case expects a megabyte there. A confined host's eth0 is a bridge that leads nowhere."""
    lab.run("ip", "link", "add", "eth0-port", "up", "master", "eth0", "type", "veth", "peer", "name", "eth0-peer")
    lab.run("ip", "link", "set", "eth0-peer", "up")
    counters = Path("/sys/class/net/eth0/statistics")
    frame = bytes.fromhex("ffffffffffff 020000000001 88b5").ljust(
        1500, b"\0"
    )  # A broadcast of the type for experiments.

    def has_carried_enough():
        with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sender:
            for interface in ("eth0-peer", "eth0") * 200:
                sender.sendto(frame, (interface, 0))
        return all(int((counters / name).read_text()) > 2**20 for name in ("rx_bytes", "tx_bytes"))

    lab.wait_for(has_carried_enough, "traffic on eth0")


def _move_to_cgroup(name):
    """Move this process on a confined host, so that what it starts next is there too."""
    root = Path("/sys/fs/cgroup")
    hierarchies = [root] if (root / "cgroup.controllers").exists() else list(root.iterdir())
    for hierarchy in () if lab.GUEST else hierarchies:
        if hierarchy.name != "cpuset":  # A new one would have no CPUs.
            (hierarchy / name).mkdir(exist_ok=True)
            (hierarchy / name / "cgroup.procs").write_text(str(os.getpid()))


def _administrators_token():
    lab.run("kubectl", "create", "serviceaccount", "e2e-node")
    binding = ["e2e-node", "--clusterrole=cluster-admin", "--serviceaccount=default:e2e-node"]
    lab.run("kubectl", "create", "clusterrolebinding", *binding)
    return lab.run("kubectl", "create", "token", "e2e-node", "--duration=24h").strip()


def _fill_working_directory(directory, binaries):
    """Ginkgo runs a suite in the directory of its binary. The guest's mounts are too slow to run one from."""
    for name, script in _PROGRAMS.items():
        lab.on_node("install", "-D", "/dev/stdin", directory / "bin" / name, stdin=f"#!/bin/sh\n{script}\n")
    lab.on_node("ln", "--symbolic", lab.env("LAB_AGENT_CONFIG"), directory / "kubelet-config")
    lab.on_node("cp", binaries / "e2e_node.test", binaries / "ginkgo", directory)


def _name_the_pause_image(names):
    """The sandbox's image is never collected, so names of it satisfy a case that only looks an image up."""
    wanted = [name for name in sorted(names) if "invalid" not in name]
    lab.run("ctr", "--namespace=k8s.io", "images", "tag", "lab.local/pause:1", *wanted)
