"""kube-proxy on the lab's node."""

import contextlib
import shutil
import subprocess

from support import lab


@contextlib.contextmanager
def kube_proxy(tmp_path):
    flags = [
        f"--kubeconfig={shutil.copy(lab.env('KUBECONFIG'), tmp_path)}",
        f"--hostname-override={lab.env('LAB_NODE')}",
        "--masquerade-all",
        "--iptables-localhost-nodeports=false",
        # Zero leaves the kernel's tunables alone, which a lab host cannot write.
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0",
        "--oom-score-adj=0",
    ]
    with open(f"{lab.env('LAB_LOGS')}/kube-proxy.log", "ab") as log:
        command = ["lab-node", "sh", "-c", 'echo $$; exec kube-proxy "$@" >&2', "sh", *flags]
        proxy = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log)
    pid = int(proxy.stdout.readline())
    try:
        yield
    finally:
        lab.on_node("kill", pid)
        proxy.communicate()
        lab.on_node("kube-proxy", "--cleanup", check=False)
