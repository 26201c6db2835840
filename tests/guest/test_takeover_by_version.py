"""podwright takes a control plane node over from the Go kubelet of any version, and hands it back.

lab/run --cluster --guest --agent none --runtime containerd2 --kubernetes DIR -- pytest -m long THIS_FILE

The kubelet, the control plane and the kubeadm that writes the static pods are those of DIR.
"""

import pytest

from support import cluster, continuity, kubeadm_pods, lab

pytestmark = [pytest.mark.long, pytest.mark.timeout(1200)]


def run_agent(kind):
    def has_reported():
        version = ((cluster.node() or {}).get("status") or {}).get("nodeInfo", {}).get("kubeletVersion", "")
        return version == f"v{lab.env('LAB_KUBERNETES')}" if kind == "go" else "podwright" in version

    lab.run("lab-agent", "restart", kind)
    lab.wait_for(has_reported, f"the Node to show {kind}")


def test_no_container_restarts(tmp_path):
    ns = cluster.Namespace()  # Its pods go with the guest: deleting them under emulation takes minutes.
    with kubeadm_pods.in_place(tmp_path):
        run_agent("go")
        cluster.await_schedulable()
        continuity.start_pods(ns)
        continuity.assert_nothing_restarts(ns, lambda: run_agent("podwright"))
        continuity.assert_nothing_restarts(ns, lambda: run_agent("go"))
