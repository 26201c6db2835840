"""`kubectl top` through a real metrics-server, which must be among the Kubernetes binaries."""

import os
import subprocess
from pathlib import Path

import pytest

from support import cluster, lab
from support.cluster import container

PORT = 4443
MEBIBYTES, MILLICORES = 40, 200


@pytest.fixture
def metrics_server(tmp_path, monkeypatch):
    """It runs beside the API server, which reaches it by name."""
    pki, kubeconfig = lab.env("LAB_PKI"), lab.env("KUBECONFIG")
    aggregation = [
        f"--proxy-client-cert-file={pki}/apiserver-kubelet-client.crt",
        f"--proxy-client-key-file={pki}/apiserver-kubelet-client.key",
        f"--requestheader-client-ca-file={pki}/ca.crt",
        "--requestheader-allowed-names=kube-apiserver",
        "--requestheader-username-headers=X-Remote-User",
        "--requestheader-group-headers=X-Remote-Group",
    ]
    monkeypatch.setenv("LAB_APISERVER_FLAGS", " ".join([os.environ.get("LAB_APISERVER_FLAGS", ""), *aggregation]))
    lab.run("lab-apiserver", "restart")
    shared = cluster.path("configmaps", "extension-apiserver-authentication", "kube-system")
    lab.wait_for(lambda: "requestheader-client-ca-file" in cluster.request("GET", shared)["data"])

    flags = [f"--{kind}kubeconfig={kubeconfig}" for kind in ("", "authentication-", "authorization-")]
    flags += [f"--cert-dir={tmp_path}", "--bind-address=127.0.0.1", f"--secure-port={PORT}", "--metric-resolution=10s"]
    flags += ["--kubelet-insecure-tls", "--kubelet-preferred-address-types=InternalIP", "--kubelet-request-timeout=8s"]
    with Path(lab.env("LAB_LOGS"), "metrics-server.log").open("a") as log:
        server = subprocess.Popen([Path(lab.env("LAB_KUBERNETES_BIN"), "metrics-server"), *flags], stderr=log)
    cluster.kubectl("create", "service", "externalname", "metrics", "--external-name=localhost")
    spec = {"group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100}
    spec |= {"insecureSkipTLSVerify": True, "service": {"namespace": "default", "name": "metrics", "port": PORT}}
    services = "/apis/apiregistration.k8s.io/v1/apiservices"
    cluster.request("POST", services, {"metadata": {"name": "v1beta1.metrics.k8s.io"}, "spec": spec})
    yield
    cluster.request("DELETE", f"{services}/v1beta1.metrics.k8s.io")
    cluster.kubectl("delete", "service", "metrics")
    server.kill()
    server.wait()


def test_kubectl_top_shows_a_known_load(metrics_server, ns):
    script = f"head -c {MEBIBYTES}m /dev/zero >/dev/shm/held; while :; do :; done"
    ns.pod("busy", containers=[container(script, resources={"limits": {"cpu": f"{MILLICORES}m"}})])
    ns.running("busy")

    def shows_the_load():
        _, _, cpu, memory = ns.kubectl("top", "pod", "busy", "--containers", "--no-headers").split()
        assert int(cpu.removesuffix("m")) == pytest.approx(MILLICORES, rel=0.15)
        assert int(memory.removesuffix("Mi")) == pytest.approx(MEBIBYTES, abs=3)
        return True

    lab.wait_for(shows_the_load, timeout_s=2 * lab.PATIENCE_S)
    name, cpu, _, memory, _ = cluster.kubectl("top", "node", "--no-headers").split()
    assert name == lab.env("LAB_NODE")
    assert int(cpu.removesuffix("m")) > MILLICORES * 0.85 and int(memory.removesuffix("Mi")) > MEBIBYTES
