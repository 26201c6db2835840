"""What a cluster has besides its control plane and node. They end with the lab host."""

import shutil
import subprocess
from pathlib import Path

from support import lab

DNS_ADDRESS = "10.96.0.10"
_HANDLER = '\n[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.test-handler]\n'


def start_kube_proxy(directory):
    flags = [
        f"--kubeconfig={shutil.copy(lab.env('KUBECONFIG'), directory)}",
        f"--hostname-override={lab.env('LAB_NODE')}",
        "--masquerade-all",
        "--iptables-localhost-nodeports=false",
        # Zero leaves the kernel's tunables alone, which a lab host cannot write.
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0",
        "--oom-score-adj=0",
    ]
    _start("kube-proxy", "lab-node", "kube-proxy", *flags)


def start_dns(coredns, directory):
    """CoreDNS runs beside the control plane, at the address that pods are given."""
    corefile = directory / "Corefile"
    kubernetes = f"kubernetes cluster.local {{\nkubeconfig {lab.env('KUBECONFIG')}\n}}"
    corefile.write_text(f".:53 {{\nbind {DNS_ADDRESS}\n{kubernetes}\n}}\n")
    lab.run("ip", "address", "add", f"{DNS_ADDRESS}/32", "dev", "lo")
    _start("coredns", coredns, "-conf", corefile)


def add_runtime_handler():
    """The RuntimeClass cases want a second handler, by this name."""
    settings = f'runtime_type = "io.containerd.runc.v2"\noptions = {{ SystemdCgroup = {str(lab.GUEST).lower()} }}\n'
    lab.on_node("tee", "--append", "/etc/containerd/config.toml", stdin=_HANDLER + settings)
    lab.run("lab-runtime", "restart")


def _start(name, *command):
    with Path(lab.env("LAB_LOGS"), f"{name}.log").open("ab") as log:
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
