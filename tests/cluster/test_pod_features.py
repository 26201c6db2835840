"""User namespaces, variables from files and sysctls, on a real runtime."""

import contextlib
import json
import os
import re
from pathlib import Path

import pytest

from support import cluster, lab
from support.cluster import FOREVER, container
from support.manifest_dir import ManifestDir, waiting

SUPPORTED = not lab.DOCKER and os.environ.get("LAB_CONTAINERD") == "2"
SHARED = [{"name": "shared", "mountPath": "/shared"}]
EMPTY_DIR = [{"name": "shared", "emptyDir": {}}]


@pytest.fixture
def two_ranges(tmp_path):
    """Make a user `kubelet` with subordinate IDs, by mounts that only the lab's host sees."""
    line = f"kubelet:{10 * 65536}:{2 * 65536}\n"
    users = lab.on_node("cat", "/etc/passwd") + "kubelet:x:64999:64999::/:/bin/false\n"
    with contextlib.ExitStack() as stack:
        for name, text in {"passwd": users, "subuid": line, "subgid": line}.items():
            (tmp_path / name).write_text(text)
            lab.on_node("mount", "--bind", tmp_path / name, f"/etc/{name}")
            stack.callback(lab.on_node, "umount", f"/etc/{name}")
        yield


def test_pods_keep_ranges_of_their_own_and_see_their_files_with_the_right_owners(ns, two_ranges):
    handlers = cluster.node()["status"].get("runtimeHandlers", ())
    assert any(each["features"]["userNamespaces"] for each in handlers) == SUPPORTED
    if not SUPPORTED:
        ns.pod("waits", hostUsers=False)
        assert "runtime does not support user namespaces" in ns.event("waits", "FailedCreatePodSandBox")["message"]
        assert "They need containerd 2.0" in lab.run("podwright", "explain", f"{ns.name}/waits")
        return

    script = f"touch /shared/file; echo $(cat /proc/self/uid_map; stat -c %u /shared/file /etc/hosts); {FOREVER}"
    spec = {"hostUsers": False, "containers": [container(script, volumeMounts=SHARED)], "volumes": EMPTY_DIR}
    spec["automountServiceAccountToken"] = not lab.GUEST  # The guest's kernel cannot map the IDs of a tmpfs.

    def first_id(name, restarts=0):
        def runs(pod):
            return cluster.holds(pod, "Ready") and pod["status"]["containerStatuses"][0]["restartCount"] == restarts

        ns.await_pod(name, runs)
        inside, outside, *rest = lab.wait_for(lambda: ns.logs(name).split(), f"the output of pod {name}")
        assert (inside, *rest) == ("0", "65536", "0", "0")
        return int(outside)

    directory = Path("/var/lib/kubelet/pods", ns.pod("first", **spec)["metadata"]["uid"])
    first = first_id("first")
    mappings = [{"hostId": first, "containerId": 0, "length": 65536}]
    assert json.loads((directory / "userns").read_text()) == {"uidMappings": mappings, "gidMappings": mappings}
    assert lab.on_node("stat", "-c", "%u", directory / "volumes/kubernetes.io~empty-dir/shared/file") == "0\n"
    container_id = ns.get("pods", "first")["status"]["containerStatuses"][0]["containerID"].partition("://")[2]
    with cluster.agent_down("kill"):
        lab.run("ctr", "tasks", "kill", "--signal", "KILL", container_id)
        ns.pod("second", **spec)
        (directory / "userns").unlink()  # The runtime still knows the range.
    assert first_id("first", restarts=1) == first
    assert json.loads((directory / "userns").read_text())["uidMappings"] == mappings
    assert {first, first_id("second")} == {10 * 65536, 11 * 65536}
    ns.pod("surplus", hostUsers=False)
    assert "could not find an empty slot" in ns.event("surplus", "FailedCreatePodSandBox")["message"]


def test_a_failed_start_in_a_user_namespace_is_counted(ns):
    def failures():
        page = lab.run("kubectl", "get", "--raw", f"/api/v1/nodes/{lab.env('LAB_NODE')}/proxy/metrics")
        return float(re.search(r"^kubelet_started_user_namespaced_pods_errors_total (.+)", page, re.MULTILINE)[1])

    before = failures()
    containers = [container() | {"command": ["no-such-program"]}]
    ns.pod("fails", containers=containers, hostUsers=False, restartPolicy="Never")
    if SUPPORTED:  # Elsewhere the sandbox fails, which counts too.
        ns.in_phase("fails", "Failed")
    lab.wait_for(lambda: failures() > before, "the failure to be counted")


def from_file(name, **ref):
    return {"name": name, "valueFrom": {"fileKeyRef": {"volumeName": "shared", "path": "app.env", "key": name, **ref}}}


def test_variables_come_from_the_file_that_an_init_container_wrote(ns):
    writer = container(
        "printf \"# made here\\nGREETING='two\\nlines'\\n\" > /shared/app.env", "init", volumeMounts=SHARED
    )
    for name, optional in (("reads", True), ("lacks", False)):
        reader = container(
            'echo "$GREETING ${ABSENT-unset}"', env=[from_file("GREETING"), from_file("ABSENT", optional=optional)]
        )
        ns.pod(name, initContainers=[writer], containers=[reader], volumes=EMPTY_DIR, restartPolicy="Never")
    ns.in_phase("reads", "Succeeded")
    assert ns.logs("reads") == "two\nlines unset\n"
    pod = ns.await_pod("lacks", lambda pod: pod["status"]["containerStatuses"][0]["state"]["waiting"]["message"])
    assert pod["status"]["containerStatuses"][0]["state"]["waiting"] == {
        "reason": "CreateContainerConfigError",
        "message": 'environment variable key "ABSENT" not found in file "app.env" of volume "shared"',
    }


def test_a_static_pod_has_them_too_and_goes_on_after_a_kill_of_the_agent():
    """No API server has a part in such a pod. Its variable is missing until the agent is down."""
    reader = container(
        "echo $LATE $(cat /proc/sys/net/ipv4/tcp_notsent_lowat /proc/self/uid_map)", env=[from_file("LATE")]
    )
    spec = cluster.pod_spec(
        initContainers=[container("touch /shared/app.env", "init", volumeMounts=SHARED)],
        containers=[reader],
        volumes=EMPTY_DIR,
        restartPolicy="Never",
        hostUsers=not SUPPORTED,
        securityContext={"sysctls": [{"name": "net.ipv4.tcp_notsent_lowat", "value": "2222"}]},
    )
    with ManifestDir() as pods:
        pods.put("late", spec)
        uid = pods.until("late", lambda pod: waiting(pod).get("reason") == "CreateContainerConfigError")["metadata"][
            "uid"
        ]
        assert 'key "LATE" not found in file "app.env"' in lab.run("podwright", "explain", "late")
        with cluster.agent_down("kill"):
            Path("/var/lib/kubelet/pods", uid, "volumes/kubernetes.io~empty-dir/shared/app.env").write_text(
                "LATE='now'\n"
            )
        variable, sysctl, _, first_id, _ = pods.output("late").split()
    assert (variable, sysctl, first_id != "0") == ("now", "2222", SUPPORTED)


def test_the_nodes_sysctls_apply_to_a_pods_own_namespaces_unless_it_sets_them(ns):
    names = ("net.ipv4.tcp_slow_start_after_idle", "net.ipv4.tcp_notsent_lowat", "kernel.shmmni")
    script = f"cd /proc/sys; cat {' '.join(name.replace('.', '/') for name in names)}"
    own = [{"name": names[0], "value": "0"}, {"name": names[1], "value": "2222"}]
    with lab.agent_configured({"defaultPodSysctls": {names[1]: "1111", "kernel/shmmni": "333", "vm.swappiness": "1"}}):
        ns.pod("plain", script, restartPolicy="Never")
        ns.pod("own", script, restartPolicy="Never", securityContext={"sysctls": own})
        ns.pod("host", script, restartPolicy="Never", hostNetwork=True)
        seen = {name: ns.in_phase(name, "Succeeded") and ns.logs(name).split() for name in ("plain", "own", "host")}
    assert seen == {
        "plain": ["1", "1111", "333"],
        "own": ["0", "2222", "333"],
        "host": [*lab.on_node("sh", "-c", script).split()[:2], "333"],
    }
    assert "'vm.swappiness' would affect the whole machine" in lab.agent_log()
