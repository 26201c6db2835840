"""Steps and checks that `kubeadm init` and `kubeadm join` share. kubectl follows KUBECONFIG."""

import json
import os
from itertools import pairwise
from pathlib import Path

import yaml

from support import cluster, lab

HOME = Path("/etc/kubernetes")
ROOT = Path("/var/lib/kubelet")
CURRENT_CERTIFICATE = ROOT / "pki/kubelet-client-current.pem"
ABOUT_THE_MACHINE = "--ignore-preflight-errors=SystemVerification,NumCPU"


def run(*argv):
    """Run kubeadm, and keep what it said beside the lab's other logs."""
    log = Path(lab.env("LAB_LOGS"), "kubeadm.log")
    return lab.run("bash", "-o", "pipefail", "-c", 'kubeadm "$@" 2>&1 | tee -a "$0"', log, *argv)


def write_config(path):
    """kubeadm's defaults, but for what a confined host with no registry needs."""
    header = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    etcd_version = lab.run(Path(lab.env("LAB_KUBERNETES_BIN"), "etcd"), "--version").split()[2]
    init = {
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": lab.env("LAB_NODE_IP")},
        "skipPhases": ["addon/coredns", "addon/kube-proxy"],
    }
    settings = {
        "kind": "ClusterConfiguration",
        "kubernetesVersion": f"v{lab.env('LAB_KUBERNETES')}",
        "imageRepository": "lab.local",
        "etcd": {"local": {"imageTag": f"{etcd_version}-0"}},
        # The default is under /usr, which the host shares with the machine.
        "controllerManager": {"extraArgs": [{"name": "flex-volume-plugin-dir", "value": "/var/lib/flexvolume"}]},
    }
    of_the_lab = yaml.safe_load(Path(lab.env("LAB_AGENT_CONFIG")).read_text())
    needed = ("apiVersion", "kind", "cgroupDriver", "failSwapOn", "evictionHard", "imageGCHighThresholdPercent")
    path.write_text(yaml.safe_dump_all([header | init, header | settings, {key: of_the_lab[key] for key in needed}]))
    return path


def get(*words):
    return json.loads(cluster.kubectl("get", "--output=json", *words))


def ready(*words):
    def check():
        found = get(*words)
        assert cluster.holds(found, "Ready"), found["status"]
        return found

    return lab.wait_for(check, f"{' '.join(words)} to be ready")


def ready_node():
    node = ready("node", lab.env("LAB_NODE"))
    assert "+podwright" in node["status"]["nodeInfo"]["kubeletVersion"]
    return node


def run_a_pod(name):
    """Through the scheduler, with a service account's volume; its log comes through the API server."""
    spec = cluster.pod_spec(
        f"cat /var/run/secrets/kubernetes.io/serviceaccount/namespace; echo; {cluster.FOREVER}",
        tolerations=[{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}],
    )
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
    lab.wait_for(lambda: get("serviceaccount", "default"), "the service account")
    cluster.kubectl("create", "--filename=-", stdin=json.dumps(manifest))
    pod = ready("pod", name)
    lab.wait_for(lambda: cluster.kubectl("logs", name) == "default\n", "the pod's log")
    assert cluster.kubectl("exec", name, "--", "hostname") == f"{name}\n"
    return pod


def assert_the_certificate_can_rotate():
    (user,) = yaml.safe_load((HOME / "kubelet.conf").read_text())["users"]
    assert user["user"] == dict.fromkeys(("client-certificate", "client-key"), str(CURRENT_CERTIFICATE))
    me = cluster.kubectl("--kubeconfig", HOME / "kubelet.conf", "auth", "whoami", "--output=json")
    assert json.loads(me)["status"]["userInfo"]["username"] == f"system:node:{lab.env('LAB_NODE')}"


def reset(pod):
    """`pod` is one that runs. kubeadm removes no cgroups, whatever the kubelet."""

    def traces():
        return {line.split()[0] for line in cluster.traces(pod)} - {"cgroup"}

    assert traces() == {"container", "mount", "directory"}
    assert "Failed" not in run("reset", "--force")
    assert traces() == set()
    assert lab.run("ctr", "containers", "ls", "--quiet") == ""
    assert f" {ROOT}/" not in Path("/proc/self/mountinfo").read_text()
    assert os.listdir(ROOT) == os.listdir(HOME / "manifests") == os.listdir(HOME / "pki") == []
    assert list(HOME.glob("*.conf")) == []
    last_words = [before for before, line in pairwise(lab.agent_log().splitlines()) if "service: exited" in line]
    assert all("config.yaml does not exist" in line for line in last_words), last_words
    assert "Traceback" not in lab.agent_log()
