"""e2e.test, on a cluster of one node."""

import tempfile
from pathlib import Path

from support import lab
from upstream import addons, ginkgo, images

BINARIES = ["e2e.test", "ginkgo", "agnhost", "kube-proxy"]
HOST = ["--cluster", "--runtime=containerd2", f"--config={Path(__file__).with_suffix('.yaml')}"]
HOST += ["--runtime-config=resource.k8s.io/v1beta1=true,resource.k8s.io/v1beta2=true"]  # For four DRA cases.

# Cases that neither skip themselves nor can pass here, whatever the node agent does.
OBSTACLES = {
    r"\[Feature:GPUDevicePlugin\]": "needs a GPU",
    r"\[Feature:DownwardAPIHugePages\]": "needs huge pages, which the lab cannot reserve",
    r"\[Feature:KubeletCredentialProviders\]": "needs Google Cloud's credential provider and registry",
    r"\[Feature:NodeLogQuery\] should return the kubelet logs since": "reads the node's journal over ssh",
    r"\[Feature:PodGarbageCollector\]": "needs a controller manager that keeps only 100 ended pods, and no node",
    r"\[Feature:\w+ResourceUsageTracking\]": "measures the Go kubelet's own use of CPU and memory",
}


def group_of(case):
    if "Feature:OffByDefault" in case.labels:
        return None
    if "NodeConformance" in case.labels:
        return "NodeConformance"
    if "sig-node" in case.labels:
        return "DRA" if "DRA" in case.labels else "other sig-node"
    if "Conformance" in case.labels:
        return next((f"{sig} Conformance" for sig in ("sig-storage", "sig-cli") if sig in case.labels), None)
    return None


def run(chosen):
    obstacles = dict(OBSTACLES)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        directory = Path(name)
        addons.add_runtime_handler()
        addons.start_kube_proxy(directory)
        if (coredns := chosen.binaries / "coredns").exists():
            addons.start_dns(coredns, directory)
        else:
            obstacles["Guestbook application"] = f"needs {coredns}"
        if not (plugin := chosen.binaries / "sampledeviceplugin").exists():
            obstacles["after device plugin uninstall"] = f"needs {plugin}"
        # With no provider, no case tries to reach a node by ssh.
        flags = ["--provider=skeleton", f"--kubeconfig={lab.env('KUBECONFIG')}", "--disable-log-dump"]
        flags += [f"--kubectl-path={chosen.binaries / 'kubectl'}", "--dump-logs-on-failure=false"]
        pull_first = not lab.GUEST  # Unpacking is slow there.
        with images.served(chosen.binaries, directory, [images.DEVICE_PLUGIN], pull_first=pull_first):
            return ginkgo.judge(chosen.binaries / "e2e.test", flags, chosen, group_of=group_of, obstacles=obstacles)
