"""Where things are. A node's paths are the same on a confined host and in the guest."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
LAB = CHECKOUT / "lab"
CACHE = Path("/var/cache/podwright-lab")
CONTAINERD2_BIN = CACHE / "containerd2" / "bin"
ALL_LOGS = Path("/tmp/podwright-lab")

# Private to one throwaway host.
STATE = Path("/run/lab")
PKI = STATE / "pki"
BIN = STATE / "bin"
GUEST_ROOT = STATE / "guest"
ADMIN_KUBECONFIG = STATE / "admin.kubeconfig"

# On the node. They keep clear of the names that kubeadm writes.
MANIFESTS = Path("/etc/kubernetes/manifests")
AGENT_CONFIG = Path("/etc/kubernetes/lab/config.yaml")
AGENT_CONFIG_DIR = Path("/etc/kubernetes/lab/conf.d")
AGENT_KUBECONFIG = Path("/etc/kubernetes/lab/kubeconfig")
AGENT_CLIENT_CA = Path("/etc/kubernetes/lab/ca.crt")
CONTAINERD_CONFIG = Path("/etc/containerd/config.toml")
REGISTRY_HOSTS = Path("/etc/containerd/certs.d")
CNI_BIN_DIR = Path("/var/lib/cni/bin")
CNI_CONF_DIR = Path("/etc/cni/net.d")
CONTAINERD_SOCKET = "/run/containerd/containerd.sock"
DOCKER_SOCKET = "/run/docker.sock"
SHIM_SOCKET = "/run/cri-dockerd.sock"

NODE = "lab"
HOST_IP = "10.200.0.1"  # Set by lab/confine.
TAP_IP = "10.201.0.1"
GUEST_IP = "10.201.0.2"
POD_CIDR = "10.244.0.0/24"
SECOND_NODE = "second"
SECOND_TAP_IP = "10.201.1.1"
SECOND_GUEST_IP = "10.201.1.2"
SECOND_POD_CIDR = "10.244.1.0/24"
SERVICE_CIDR = "10.96.0.0/16"
API_SERVICE_IP = "10.96.0.1"
DNS_SERVICE_IP = "10.96.0.10"
API_SERVER = f"https://{HOST_IP}:6443"

BUSYBOX_IMAGE = "lab.local/busybox:1"
PAUSE_IMAGE = "lab.local/pause:1"
KUBERNETES = "1.34.3"
NODE_PROGRAMS = ["kubelet", "kubeadm", "kubectl", "kube-proxy"]  # Those of Kubernetes that a guest has.


def kubernetes_bin(version: str = KUBERNETES) -> Path:
    return CACHE / f"k8s-{version}" / "bin"


def log_of(name: str) -> Path:
    return Path(os.environ["LAB_LOGS"], f"{name}.log")


def write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
