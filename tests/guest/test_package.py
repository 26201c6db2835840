"""The Debian package on a hardened node, under real systemd. The tests are the steps of one story, in order.

make deb && lab/run --cluster --agent none --packages apparmor -- pytest -x -m long tests/guest/test_package.py
"""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from podwright import __version__
from support import cluster, lab
from support.cluster import container
from support.node_files import DROP_IN, HEAD, UNIT, UNIT_FILES, write_files

pytestmark = pytest.mark.long

GO_KUBELET = "/usr/local/bin/kubelet"
LOCK = "/run/kubelet.lock"
GUARD = "block incoming localnet connections"
WRONG = {"vm.overcommit_memory": 0, "vm.panic_on_oom": 1, "kernel.panic": 0, "kernel.panic_on_oops": 0}
WRONG |= {"kernel.keys.root_maxkeys": 999, "kernel.keys.root_maxbytes": 99999}
PROFILE = """
profile no-writes-to-tmp flags=(attach_disconnected) {
  file,
  signal,
  unix,
  deny /tmp/** w,
}
"""


def sh(script, **options):
    return lab.on_node("sh", "-ec", script, **options).strip()


def unit(field, name="kubelet"):
    return sh(f"systemctl show --value --property={field} {name}")


def tunables():
    return dict(zip(WRONG, map(int, sh(f"sysctl -n {' '.join(WRONG)}").split()), strict=True))


def set_tunables(values):
    sh("sysctl -w " + " ".join(f"{name}={value}" for name, value in values.items()))


def chains():
    return sorted(sh("(iptables-save; ip6tables-save) | grep -e KUBE-FIREWALL -e KUBE-IPTABLES-HINT; true").split("\n"))


def await_health():
    lab.wait_for(lambda: lab.on_node("busybox", "wget", "-qO-", "http://127.0.0.1:10248/healthz") == "ok", "/healthz")


def await_version(check):
    lab.wait_for(lambda: check(cluster.node()["status"]["nodeInfo"]["kubeletVersion"]), "the Node's version")


def build(tree):
    lab.run("dpkg-deb", "--root-owner-group", "-Znone", "--build", tree, package := tree.with_suffix(".deb"))
    return package


def kubelet_package(tree):
    """Kubernetes' own package has the same name and paths."""
    flags = f"--config={lab.env('LAB_AGENT_CONFIG')} --config-dir={lab.env('LAB_CONFIG_DIR')}"
    flags += f" --kubeconfig={lab.env('LAB_NODE_KUBECONFIG')} --node-ip={lab.env('LAB_NODE_IP')}"
    files = {
        "DEBIAN/control": "Package: kubelet\nVersion: 1.34.3\nArchitecture: all\nMaintainer: -\nDescription: -\n",
        UNIT: UNIT_FILES[UNIT] + "StandardOutput=append:/run/lab-logs/agent.log\n",
        DROP_IN: UNIT_FILES[DROP_IN].replace("--config=/var/lib/kubelet/config.yaml", flags),
    }
    write_files(tree, files)
    (tree / "usr/bin").mkdir()
    (tree / "usr/bin/kubelet").symlink_to(GO_KUBELET)
    return build(tree)


class Node:
    """Under the Go kubelet at first, with one pod that nothing may disturb."""

    def __init__(self, scratch):
        [self.package] = Path(lab.env("LAB_CHECKOUT"), "dist").glob(f"podwright_{__version__}_*.deb")
        self.scratch = scratch
        sh("rm /etc/systemd/system/kubelet.service /usr/sbin/policy-rc.d /usr/local/bin/podwright")
        sh("sed -i /disable_apparmor/d /etc/containerd/config.toml; systemctl restart containerd")
        sh(f"dpkg -i {kubelet_package(scratch / 'kubelet')}; systemctl daemon-reload; systemctl start kubelet")
        self.ns = cluster.Namespace()
        self.ns.pod("steady")
        self._steady = self.ns.running("steady")["status"]["containerStatuses"][0]["containerID"]
        lab.wait_for(lambda: GUARD in str(chains()))
        self.tunables_of_go, self.chains_of_go = tunables(), chains()

    def assert_undisturbed(self):
        """The exec goes through whichever kubelet runs now."""
        assert lab.wait_for(lambda: self.ns.kubectl("exec", "steady", "--", "hostname")) == "steady\n"
        [status] = self.ns.running("steady")["status"]["containerStatuses"]
        assert (status["containerID"], status["restartCount"]) == (self._steady, 0)


@pytest.fixture(scope="module")
def node():
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:  # The guest sees /tmp.
        yield Node(Path(scratch))


def test_it_installs_beside_the_kubelet_with_no_network_and_starts_nothing(node):
    pid = unit("MainPID")
    assert sh("command -v cc gcc pip pip3 || true") == ""
    sh(f"unshare --net dpkg -i {node.package}")
    assert unit("MainPID") == pid
    assert (unit("UnitFileState", "podwright"), unit("ActiveState", "podwright")) == ("disabled", "inactive")
    completing = "COMP_WORDS=(podwright doct) COMP_CWORD=1; _podwright; echo $COMPREPLY"
    assert lab.on_node("bash", "-c", f". /usr/share/bash-completion/completions/podwright; {completing}") == "doctor\n"
    lab.run("dpkg-deb", "--raw-extract", node.package, node.scratch / "next")  # The guest keeps no manual pages.
    assert r"\-\-remember\-pods" in lab.run("zcat", node.scratch / "next/usr/share/man/man1/podwright.1.gz")


def test_its_service_changes_no_tunable_and_holds_up_a_removal(node):
    set_tunables(WRONG)
    sh("systemctl enable --now podwright")
    assert json.loads(sh("podwright get pods -o json"))["items"] == []
    assert tunables() == WRONG
    refused = subprocess.run(["lab-node", "dpkg", "--remove", "podwright"], capture_output=True, text=True)
    assert refused.returncode == 1 and "podwright service uninstall" in refused.stderr
    sh("podwright service uninstall")
    assert (unit("UnitFileState", "podwright"), unit("ActiveState", "podwright")) == ("disabled", "inactive")


def test_it_takes_over_with_the_tunables_chains_and_name_of_the_go_kubelet(node):
    sh("iptables -F; iptables -X KUBE-FIREWALL; for ip in ip ip6; do ${ip}tables -t mangle -X KUBE-IPTABLES-HINT; done")
    sh("podwright install")
    await_version(lambda version: version.endswith(f"+podwright.{__version__}"))
    lab.wait_for(lambda: GUARD in str(chains()))
    assert (tunables(), chains()) == (node.tunables_of_go, node.chains_of_go)
    assert sh("pidof kubelet") == sh("pgrep -x kubelet") == unit("MainPID")
    node.assert_undisturbed()


def test_apparmor_is_enforced(node):
    def says(name, **profile):
        script = "cat /proc/self/attr/current; touch /tmp/file && echo wrote; true"
        app = container(script, securityContext={"appArmorProfile": profile})
        node.ns.pod(name, containers=[app], restartPolicy="Never", hostNetwork=True, automountServiceAccountToken=False)

    lab.on_node("apparmor_parser", "--replace", stdin=PROFILE)
    says("own", type="Localhost", localhostProfile="no-writes-to-tmp")
    says("usual", type="RuntimeDefault")
    says("none", type="Unconfined")
    says("absent", type="Localhost", localhostProfile="not-loaded")
    logs = {name: node.ns.in_phase(name, "Succeeded") and node.ns.logs(name) for name in ("own", "usual", "none")}
    assert "no-writes-to-tmp (enforce)" in logs["own"] and "Permission denied" in logs["own"]
    assert logs["usual"] == "cri-containerd.apparmor.d (enforce)\nwrote\n"
    assert logs["none"] == "unconfined\nwrote\n"
    assert "not-loaded" in node.ns.event("absent", "Failed")["message"]
    node.ns.delete("pods", "absent", grace_s=0)


def test_hardened_settings(node):
    settings = "protectKernelDefaults: true\ncgroupRoot: /\nkubeletCgroups: /agent\nsystemCgroups: /strays\n"
    Path(lab.env("LAB_CONFIG_DIR"), "hardened.conf").write_text(HEAD + settings)
    flags = f"--lock-file={LOCK} --exit-on-lock-contention --runtime-cgroups=/system.slice/containerd.service"
    watchdog = "[Service]\nType=notify\nWatchdogSec=30\n"
    sh(f"echo 'KUBELET_EXTRA_ARGS={flags}' >/etc/default/kubelet")
    sh("cat >/etc/systemd/system/kubelet.service.d/watchdog.conf", stdin=watchdog)
    stray = sh("sleep 999 >/dev/null 2>&1 </dev/null & echo $! | tee /sys/fs/cgroup/cgroup.procs")
    set_tunables({"kernel.panic": 7})
    sh("systemctl daemon-reload; systemctl restart kubelet")

    pid = unit("MainPID")
    assert tunables()["kernel.panic"] == 7 and "kernel.panic is 7, and protectKernelDefaults" in lab.agent_log()
    lab.wait_for(lambda: sh(f"cat /proc/{pid}/cgroup /proc/{stray}/cgroup").split() == ["0::/agent", "0::/strays"])
    summary = cluster.request("GET", cluster.path("nodes", f"{lab.env('LAB_NODE')}/proxy/stats/summary"))
    used = {each["name"]: each["cpu"]["usageCoreNanoSeconds"] for each in summary["node"]["systemContainers"]}
    assert used.keys() == {"kubelet", "runtime", "misc", "pods"} and used["runtime"] > 0
    fed_at = unit("WatchdogTimestampMonotonic")
    lab.wait_for(lambda: unit("WatchdogTimestampMonotonic") != fed_at, "the watchdog to be fed from the new cgroup")
    assert (unit("MainPID"), unit("NRestarts")) == (pid, "0")


def test_it_yields_its_lock_and_starts_again_with_read_only_tunables_and_no_iptables(node):
    Path(lab.env("LAB_CONFIG_DIR"), "hardened.conf").unlink()
    sh("mount --bind -o ro /proc/sys/kernel /proc/sys/kernel; mv /usr/sbin/iptables /var/tmp")
    pid = unit("MainPID")
    waiting = "until grep -q 'waiting for the lock file' /run/lab-logs/agent.log; do sleep 1; done"
    lab.on_node("flock", "--wait", lab.PATIENCE_S, LOCK, "sh", "-c", waiting)
    await_health()
    assert unit("MainPID") != pid and unit("NRestarts") == "1"
    lab.wait_for(lambda: "are not made: cannot run iptables" in lab.agent_log())
    assert tunables()["kernel.panic"] == 7 and "kernel.panic should be 10" in lab.agent_log()
    sh("umount /proc/sys/kernel; mv /var/tmp/iptables /usr/sbin")
    sh("rm /etc/default/kubelet /etc/systemd/system/kubelet.service.d/watchdog.conf")
    node.assert_undisturbed()


def test_an_upgrade_restarts_the_agent_and_no_pod(node):
    tree = node.scratch / "next"
    [version_file] = tree.glob("usr/lib/podwright/lib/*/site-packages/podwright/__init__.py")
    for file in (tree / "DEBIAN/control", version_file):
        file.write_text(file.read_text().replace(__version__, f"{__version__}.1"))
    sh(f"dpkg -i {build(tree)}")
    await_version(lambda version: version.endswith(f"+podwright.{__version__}.1"))
    node.assert_undisturbed()


def test_a_purge_hands_the_node_back_and_leaves_nothing(node):
    sh("dpkg --purge podwright")
    await_version(lambda version: "podwright" not in version)
    assert sh(f"readlink /proc/{unit('MainPID')}/exe") == GO_KUBELET
    node.assert_undisturbed()
    places = "/usr/bin /usr/lib /usr/share /var/lib /var/lib/kubelet /etc/systemd/system /usr/lib/systemd"
    assert sh(f"find {places} -maxdepth 2 -name '*podwright*'") == ""
    assert "Traceback" not in lab.agent_log()
