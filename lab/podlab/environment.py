"""What COMMAND finds in its environment and on its PATH."""

import argparse
import os
import sys
from pathlib import Path

from podlab import control_plane_features, layout


def variables(options: argparse.Namespace) -> dict[str, str]:
    docker = options.runtime.startswith("docker")
    values = {
        "LAB_AGENT_CONFIG": layout.AGENT_CONFIG,
        "LAB_AGENT_LOG": layout.log_of("agent"),
        "LAB_APPARMOR": "1" if "apparmor" in options.packages else "",
        "LAB_CHECKOUT": layout.CHECKOUT,
        "LAB_CLUSTER": "1" if options.cluster else "",
        "LAB_CNI_BIN_DIR": layout.CNI_BIN_DIR,
        "LAB_CNI_CONF_DIR": layout.CNI_CONF_DIR,
        "LAB_CONFIG_DIR": layout.AGENT_CONFIG_DIR,
        "LAB_CONTAINERD": {"containerd": "1", "containerd2": "2"}.get(options.runtime, ""),
        "LAB_GUEST": "1" if options.guest else "",
        "LAB_HOST_IP": layout.HOST_IP,
        "LAB_KUBERNETES": options.kubernetes,
        "LAB_KUBERNETES_BIN": options.kubernetes_bin,
        "LAB_MANIFESTS": layout.MANIFESTS,
        "LAB_NODE": layout.NODE,
        "LAB_NODE_IP": layout.GUEST_IP if options.guest else layout.HOST_IP,
        "LAB_NUMA": "1" if options.numa else "",
        "LAB_PKI": layout.PKI,
        "LAB_POD_CIDR": layout.POD_CIDR,
        "LAB_RUNTIME": "docker" if docker else "containerd",
        "LAB_RUNTIME_ENDPOINT": f"unix://{layout.SHIM_SOCKET if docker else layout.CONTAINERD_SOCKET}",
        "LAB_SECOND_IP": layout.SECOND_GUEST_IP if options.second_guest else "",
        "CONTAINERD_NAMESPACE": "moby" if docker else "k8s.io",
    }
    if options.cluster:
        gates, apis = control_plane_features.chosen(options)
        values |= {
            "LAB_API_SERVER": layout.API_SERVER,
            "LAB_CONTROL_PLANE_BIN": options.control_plane_bin,
            "LAB_FEATURE_GATES": gates,
            "LAB_NODE_KUBECONFIG": layout.AGENT_KUBECONFIG,
            "LAB_RUNTIME_CONFIG": apis,
        }
    return {name: str(value) for name, value in values.items()}


def enter(options: argparse.Namespace) -> None:
    """Point this process, and so all that it starts, at the lab and away from the caller's own cluster."""
    layout.BIN.mkdir(parents=True)
    for tool in ("kubectl", "kubeadm", "kube-proxy"):  # Never the Go kubelet: it runs only in the guest.
        (layout.BIN / tool).symlink_to(options.kubernetes_bin / tool)
    path = [layout.BIN, layout.LAB / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    if options.runtime == "containerd2":  # containerd finds its shim and runc on PATH.
        path.insert(1, layout.CONTAINERD2_BIN)
    os.environ.update(
        variables(options),
        KUBECACHEDIR=str(layout.STATE / "kubectl-cache"),
        KUBECONFIG=str(layout.ADMIN_KUBECONFIG),
        LAB_PYTHON=sys.executable,
        PATH=os.pathsep.join(map(str, path)),
    )
