"""The version and the features that a real API server, and the installed kubeadm, are told."""

import re

from podwright.config.version import FOLLOWED_MINOR, declared_features
from support import cluster, lab


def reported():
    return cluster.node(lab.env("LAB_NODE"))["status"]["nodeInfo"]["kubeletVersion"]


def test_the_node_and_the_command_give_one_version_which_the_operator_can_lower(monkeypatch):
    server = int(cluster.request("GET", "/version")["gitVersion"].split(".")[1])
    kubeadm = int(lab.run("kubeadm", "version", "-o", "short").split(".")[1])
    ours = min(server, FOLLOWED_MINOR)
    assert re.fullmatch(rf"v1\.{ours}\.0\+podwright[.\d]+", reported())
    assert lab.run("podwright", "--version").startswith(f"Kubernetes v1.{min(ours, kubeadm)}.0+podwright")
    declared = cluster.node(lab.env("LAB_NODE"))["status"].get("declaredFeatures")
    assert declared == (declared_features({}) if server >= 36 else None)  # 1.35 drops the field by default.

    try:
        with monkeypatch.context() as patch:
            patch.setenv("LAB_AGENT_FLAGS", "--reported-version=1.31")
            lab.run("lab-agent", "restart")
        lab.wait_for(lambda: reported().startswith("v1.31.0+podwright"), "the chosen version")
        assert lab.run("podwright", "--version").startswith("Kubernetes v1.31.0+podwright")
    finally:
        lab.run("lab-agent", "restart")
    lab.wait_for(lambda: reported().startswith(f"v1.{ours}."), "the usual version")
