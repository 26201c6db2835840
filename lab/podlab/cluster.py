"""The control plane. It always runs on the confined host, at full speed, even when the node is a guest."""

import json
import os
import shlex
from pathlib import Path

from podlab import api, layout
from podlab.layout import PKI
from podlab.services import Daemon, await_ready

ETCD = "http://127.0.0.1:2379"
_CSR_ROLE = "system:certificates.k8s.io:certificatesigningrequests"
BINDINGS = {  # What kubeadm grants, so that a node can join with a token and renew its client certificate.
    "lab:bootstrap": ("system:node-bootstrapper", "system:bootstrappers"),
    "lab:approve-bootstrap": (f"{_CSR_ROLE}:nodeclient", "system:bootstrappers"),
    "lab:approve-rotation": (f"{_CSR_ROLE}:selfnodeclient", "system:nodes"),
    "lab:kubelet-api": ("system:kubelet-api-admin", "lab:apiservers"),
}


def launch() -> None:
    """Start etcd and the API server without waiting, so that the node can be prepared meanwhile."""
    etcd = [layout.kubernetes_bin() / "etcd", f"--data-dir={layout.STATE}/etcd", "--unsafe-no-fsync"]
    urls = [f"--listen-client-urls={ETCD}", f"--advertise-client-urls={ETCD}"]
    Daemon("etcd").start([*etcd, *urls, "--heartbeat-interval=20", "--election-timeout=100"])
    _launch_apiserver()


def finish() -> None:
    start_apiserver()
    common = ["--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400"]
    _launch(
        "controller-manager",
        *common,
        f"--kubeconfig={layout.ADMIN_KUBECONFIG}",
        "--controllers=*,bootstrapsigner",  # For `kubeadm join`.
        f"--root-ca-file={PKI}/ca.crt",
        f"--service-account-private-key-file={PKI}/service-account.key",
        f"--cluster-signing-cert-file={PKI}/ca.crt",
        f"--cluster-signing-key-file={PKI}/ca.key",
        f"--flex-volume-plugin-dir={layout.STATE}/flexvolume",
    )
    _launch("scheduler", *common, f"--kubeconfig={layout.ADMIN_KUBECONFIG}")
    rbac = "rbac.authorization.k8s.io"
    for name, (role, group) in BINDINGS.items():
        binding = {
            "metadata": {"name": name},
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": rbac, "kind": "Group", "name": group}],
        }
        api.create(f"/apis/{rbac}/v1/clusterrolebindings", binding)


def await_controllers() -> None:
    """No pod can be made before its service account, nor mount its token before the root certificate."""
    for needed in ("serviceaccounts/default", "configmaps/kube-root-ca.crt"):
        path = f"/api/v1/namespaces/default/{needed}"
        await_ready(Daemon("controller-manager"), lambda path=path: api.get(path))


def node_is_ready() -> bool:
    node = json.loads(api.get(f"/api/v1/nodes/{layout.NODE}") or "{}")
    conditions = {each["type"]: each["status"] for each in node.get("status", {}).get("conditions", [])}
    taints = {taint["key"] for taint in node.get("spec", {}).get("taints", [])}
    return conditions.get("Ready") == "True" and "node.kubernetes.io/not-ready" not in taints


def start_apiserver() -> None:
    if Daemon("apiserver").pid() is None:
        _launch_apiserver()
    await_ready(Daemon("apiserver"), lambda: api.get("/readyz"))


def stop_apiserver() -> None:
    """Abruptly: a graceful stop would wait a minute for its watches."""
    Daemon("apiserver").kill()


def _launch_apiserver() -> None:
    _launch(
        "apiserver",
        f"--etcd-servers={ETCD}",
        f"--advertise-address={layout.HOST_IP}",
        f"--service-cluster-ip-range={layout.SERVICE_CIDR}",
        f"--tls-cert-file={PKI}/apiserver.crt",
        f"--tls-private-key-file={PKI}/apiserver.key",
        f"--client-ca-file={PKI}/ca.crt",
        f"--kubelet-client-certificate={PKI}/apiserver-kubelet-client.crt",
        f"--kubelet-client-key={PKI}/apiserver-kubelet-client.key",
        "--kubelet-preferred-address-types=InternalIP",
        f"--service-account-key-file={PKI}/service-account.key",
        f"--service-account-signing-key-file={PKI}/service-account.key",
        "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
        "--authorization-mode=Node,RBAC",
        "--enable-admission-plugins=NodeRestriction",
        "--enable-bootstrap-token-auth",
        "--allow-privileged",
        f"--runtime-config={os.environ['LAB_RUNTIME_CONFIG']}",
        *shlex.split(os.environ.get("LAB_APISERVER_FLAGS", "")),
    )


def _launch(name: str, *flags: str) -> None:
    binary = Path(os.environ["LAB_CONTROL_PLANE_BIN"], f"kube-{name}")
    gates = f"--feature-gates={os.environ['LAB_FEATURE_GATES']}"
    Daemon(name).start(["env", "GOGC=400", binary, gates, *flags])  # Rarer collections shorten the start.
