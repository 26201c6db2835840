"""The four static pods that the lab's kubeadm writes, unchanged, on images whose programs only wait.

The real programs take minutes to start under emulation. The manifests' probes are answered from here.
"""

import contextlib
import http.server
import ssl
import threading
from pathlib import Path

import yaml

from support import cluster, lab

NAMES = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_PROBED_PORTS = {2381: "HTTP", 10257: "HTTPS", 10259: "HTTPS"}  # The API server's probes reach the lab's own.
_IMAGE = "lab.local/control-plane:1"


class _Healthy(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def _answering_probes(port, scheme):
    with http.server.ThreadingHTTPServer(("127.0.0.1", port), _Healthy) as server:
        if scheme == "HTTPS":
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(*(f"{lab.env('LAB_PKI')}/apiserver.{ending}" for ending in ("crt", "key")))
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            lab.run("lab-forward", "to-host", port)
            yield
        finally:
            server.shutdown()


def _write_manifests(directory):
    header = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    init = {
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": lab.env("LAB_HOST_IP")},
        "nodeRegistration": {"name": lab.env("LAB_NODE"), "criSocket": lab.env("LAB_RUNTIME_ENDPOINT")},
    }
    settings = {
        "kind": "ClusterConfiguration",
        "kubernetesVersion": lab.run("kubeadm", "version", "-o", "short").strip(),
        "imageRepository": "lab.local",
        # The default is under /usr, which a confined host shares with the machine.
        "controllerManager": {"extraArgs": [{"name": "flex-volume-plugin-dir", "value": "/var/lib/flexvolume"}]},
    }
    (config := directory / "kubeadm.yaml").write_text(yaml.safe_dump_all([header | init, header | settings]))
    for phase in (("etcd", "local"), ("control-plane", "all")):
        lab.run("kubeadm", "init", "phase", *phase, "--config", config)
    return [Path(lab.env("LAB_MANIFESTS"), f"{name}.yaml") for name in NAMES]


@contextlib.contextmanager
def in_place(directory):
    """Enter it while no agent runs, since the images come after the manifests. `directory` is for scratch files."""
    (program := directory / "waits").write_text(f"#!/bin/sh\n{cluster.FOREVER}\n")
    program.chmod(0o755)
    lab.load_image(_IMAGE, {f"/usr/local/bin/{name}": program for name in NAMES})
    files = _write_manifests(directory)
    images = [yaml.safe_load(file.read_text())["spec"]["containers"][0]["image"] for file in files]
    lab.on_node("ctr", "images", "tag", "--force", _IMAGE, *images)
    with contextlib.ExitStack() as stack:
        for file in files:
            stack.callback(file.unlink)
        for port, scheme in _PROBED_PORTS.items():
            stack.enter_context(_answering_probes(port, scheme))
        yield
