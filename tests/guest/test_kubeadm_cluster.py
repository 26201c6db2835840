"""A cluster of two nodes through its life, by the steps of docs/kubeadm.md. The tests are one story, in order.

make deb && OLDER_KUBERNETES=DIR lab/run --second-guest --runtime containerd2 --agent none -- \
    pytest -x -m long tests/guest/test_kubeadm_cluster.py
"""

import json
import shutil
import ssl
import tempfile
from pathlib import Path

import pytest
from cryptography import x509

from podwright import __version__
from support import cluster, kubeadm, kubeadm_images, lab, two_nodes
from support.certificates import Authority
from support.two_nodes import BOTH, CONTROL_PLANE, WORKER

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

SERVES_ITS_NODE = 'mkdir -p /www; echo "$NODE" >/www/index.html; trap "exit 0" TERM; httpd -f -p 8080 -h /www & wait'


class Story:
    def __init__(self, scratch):
        self.scratch = scratch
        self.manual = two_nodes.Manual("kubeadm.md")


@pytest.fixture(scope="module")
def story():
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", f"{scratch}/admin.conf")
        yield Story(Path(scratch))


def create(kind, name, spec):
    version = "v1" if kind == "Service" else "apps/v1"
    manifest = {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}
    cluster.kubectl("create", "--filename=-", stdin=json.dumps(manifest))


def web_on(machine):
    """A Deployment that stays on one node, and a Service that leads only there."""
    labels = {"app": "web", "on": machine.name}
    node = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    app = cluster.container(SERVES_ITS_NODE, env=[node], readinessProbe={"httpGet": {"port": 8080}, **lab.PROBE_TIMES})
    spec = {"containers": [app], "nodeSelector": {"kubernetes.io/hostname": machine.name}}
    template = {"metadata": {"labels": labels}, "spec": spec}
    create("Deployment", f"web-{machine.name}", {"selector": {"matchLabels": labels}, "template": template})
    create("Service", f"web-{machine.name}", {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]})


def suit_coredns():
    """conda-forge's is older than the cache's option `disable`, and the lab has no resolver to forward to."""
    corefile = ".:53 {\n  errors\n  health\n  ready\n  kubernetes cluster.local\n}\n"
    patch = json.dumps({"data": {"Corefile": corefile}})
    cluster.kubectl("--namespace=kube-system", "patch", "configmap", "coredns", "--patch", patch)
    cluster.kubectl("--namespace=kube-system", "scale", "deployment", "coredns", "--replicas=1")


def web_pod(machine):
    def is_ready():
        pods = kubeadm.get("pods", f"--selector=on={machine.name}")["items"]
        return next((pod for pod in pods if cluster.holds(pod, "Ready")), None)

    return lab.wait_for(is_ready, f"the pod on {machine.name}", timeout_s=2 * lab.PATIENCE_S)


def assert_pods_reach_across():
    """Each exec goes through the agent of its pod's node."""
    for here, there in (BOTH, reversed(BOTH)):

        def answers(here=here, there=there):
            urls = [f"http://{web_pod(there)['status']['podIP']}:8080", f"http://web-{there.name}"]
            said = cluster.kubectl(
                "exec", web_pod(here)["metadata"]["name"], "--", "timeout", "30", "wget", "-qO-", *urls
            )
            return said.split() == [there.name] * 2

        lab.wait_for(answers, f"{there.name} to answer {here.name}", timeout_s=2 * lab.PATIENCE_S)


def containers(*selection):
    """By pod, its container's ID and restart count."""
    pods = kubeadm.get("pods", "--all-namespaces", *selection)["items"]
    statuses = {pod["metadata"]["name"]: pod["status"]["containerStatuses"][0] for pod in pods}
    return {name: (each["containerID"], each["restartCount"]) for name, each in statuses.items()}


def await_nodes(version):
    wanted = {machine.name: f"{version.rpartition('.')[0]}.0+podwright.{__version__}" for machine in BOTH}

    def are_ready():
        nodes = [node for node in kubeadm.get("nodes")["items"] if cluster.holds(node, "Ready")]
        assert {node["metadata"]["name"]: node["status"]["nodeInfo"]["kubeletVersion"] for node in nodes} == wanted
        return True

    lab.wait_for(are_ready, timeout_s=2 * lab.PATIENCE_S)


def await_new_boot(machine):
    boot = machine.sh("cat /proc/sys/kernel/random/boot_id")

    def is_reported():
        return kubeadm.get("node", machine.name)["status"]["nodeInfo"]["bootID"] == boot

    lab.wait_for(is_reported, f"{machine.name} to report its boot", timeout_s=2 * lab.PATIENCE_S)


def certificate_of(machine):
    return x509.load_pem_x509_certificate(machine.sh(f"cat {kubeadm.CURRENT_CERTIFICATE}").encode())


def test_the_package_is_the_only_kubelet(story):
    [package] = Path(lab.env("LAB_CHECKOUT"), "dist").glob(f"podwright_{__version__}_*.deb")
    two_nodes.strip(package)
    story.version = two_nodes.provide_version(kubeadm_images.older_binaries(), story.scratch)
    story.manual.follow("Install podwright")
    for machine in BOTH:
        assert machine.sh("systemctl cat kubelet").splitlines()[1].startswith("# Written by 'podwright install'")
        assert "+podwright" in machine.sh("kubelet --version")


def test_kubeadm_makes_the_control_plane(story):
    CONTROL_PLANE.sh("cat >kubeadm.yaml", stdin=two_nodes.kubeadm_config(story.version))
    story.manual.follow("Make the control plane")
    shutil.copy(kubeadm.HOME / "admin.conf", story.scratch)
    suit_coredns()
    for name in kubeadm_images.CONTROL_PLANE:
        kubeadm.ready("--namespace=kube-system", "pod", f"{name}-{CONTROL_PLANE.name}")


def test_a_worker_joins_and_pods_reach_across(story):
    WORKER.sh("cat >join.sh", stdin=CONTROL_PLANE.sh("cat join.sh"))
    story.manual.follow("Join a worker")
    await_nodes(story.version)
    for machine in BOTH:
        web_on(machine)
    assert_pods_reach_across()
    story.web = containers("--selector=app=web")


def test_the_worker_renews_its_certificate_while_it_runs(story):
    """70% of this certificate's life is over in 45 s, and 90% in 145 s."""
    aged = Authority(kubeadm.HOME / "pki").pair(f"system:node:{WORKER.name}", from_s=-305, until_s=195)
    WORKER.sh(f"cat >{kubeadm.CURRENT_CERTIFICATE}; systemctl restart kubelet", stdin=aged.decode())
    pid, old = WORKER.agent_pid(), x509.load_pem_x509_certificate(aged)
    lab.wait_for(lambda: certificate_of(WORKER) != old, "a new certificate")
    assert (certificate_of(WORKER).not_valid_after_utc - old.not_valid_after_utc).days > 300
    requests = kubeadm.get("certificatesigningrequests")["items"]
    assert f"system:node:{WORKER.name}" in [each["spec"]["username"] for each in requests]
    story.worker_since_renewal = pid, old.not_valid_after_utc


def test_kubeadm_upgrades_the_control_plane_by_a_minor_version(story):
    older = story.version
    story.version = two_nodes.provide_version(Path(lab.env("LAB_KUBERNETES_BIN")), story.scratch)
    assert int(story.version.split(".")[1]) == int(older.split(".")[1]) + 1

    pid, expiry = story.worker_since_renewal
    lease = ("--namespace=kube-node-lease", "lease", WORKER.name)
    lab.wait_for(lambda: kubeadm.get(*lease)["spec"]["renewTime"] > f"{expiry:%Y-%m-%dT%H:%M:%S}.999999Z")
    assert WORKER.agent_pid() == pid

    story.manual.follow("Upgrade the control plane")
    assert json.loads(cluster.kubectl("version", "--output=json"))["serverVersion"]["gitVersion"].startswith(
        story.version
    )
    for add_on in ("daemonset/kube-proxy", "deployment/coredns"):
        cluster.kubectl("--namespace=kube-system", "rollout", "status", add_on)
    assert_pods_reach_across()
    assert containers("--selector=app=web") == story.web


def test_a_live_upgrade_of_the_nodes_restarts_no_pod(story):
    flags = f"cat {kubeadm.ROOT}/kubeadm-flags.env"
    before, pids = containers(), [machine.agent_pid() for machine in BOTH]
    assert all("--pod-infra-container-image" in machine.sh(flags) for machine in BOTH)
    story.manual.follow("Upgrade the nodes")
    for machine, pid in zip(BOTH, pids, strict=True):
        assert "--pod-infra-container-image" not in machine.sh(flags)
        assert machine.agent_pid() != pid
    await_nodes(story.version)
    assert_pods_reach_across()
    assert containers() == before


def test_a_drain_leaves_nothing_of_its_pods(story):
    uid = web_pod(WORKER)["metadata"]["uid"]
    traces = f"(ls {kubeadm.ROOT}/pods; cat /proc/mounts; find /sys/fs/cgroup -type d) | tr _ - | grep -c {uid} || true"
    assert int(WORKER.sh(traces)) > 0
    story.manual.follow("Drain a worker")
    [left] = containers(f"--field-selector=spec.nodeName={WORKER.name}")
    assert left.startswith("kube-proxy-")
    lab.wait_for(lambda: WORKER.sh(traces) == "0", "the pod's directory, mounts and cgroup to go")


def test_the_worker_comes_back_from_a_reboot(story):
    story.manual.follow("Reboot it and put it back")
    await_new_boot(WORKER)
    assert_pods_reach_across()


def test_the_control_plane_comes_back_from_a_reboot_with_new_certificates(story):
    def served():
        return ssl.get_server_certificate((lab.env("LAB_NODE_IP"), 6443), timeout=lab.PATIENCE_S)

    old, of_the_worker = served(), containers(f"--field-selector=spec.nodeName={WORKER.name}")
    pod = web_pod(CONTROL_PLANE)["metadata"]["name"]
    story.manual.follow("Renew the certificates")
    await_new_boot(CONTROL_PLANE)
    assert served() != old
    await_nodes(story.version)
    assert_pods_reach_across()
    assert containers("--selector=app=web")[pod][1] == 1
    assert containers(f"--field-selector=spec.nodeName={WORKER.name}") == of_the_worker


def test_every_step_was_taken_and_no_agent_failed(story):
    assert story.manual.left == {}
    for machine in BOTH:
        assert "podwright" in machine.log()
        assert "Traceback" not in machine.log() and "Watchdog timeout" not in machine.log()
