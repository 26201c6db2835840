"""A pod's object goes promptly, and only after everything of the pod has left the node."""

import time

import pytest

from support import cluster, lab
from support.cluster import agent_down, container, traces
from support.registry import running_registry

SCRATCH = {"name": "scratch", "mountPath": "/scratch"}


def host_directory(directory):
    """A volume named "host", and its mount at /host."""
    return {"name": "host", "hostPath": {"path": str(directory)}}, {"name": "host", "mountPath": "/host"}


def test_nothing_is_left_when_the_object_goes(ns):
    containers = [container(volumeMounts=[SCRATCH]), container("true", name="done", volumeMounts=[SCRATCH])]
    volumes = [{"name": "scratch", "emptyDir": {"medium": "Memory"}}]
    ns.pod("web", containers=containers, volumes=volumes, restartPolicy="Never")
    pod = ns.await_pod("web", lambda pod: "terminated" in pod["status"]["containerStatuses"][1]["state"])
    assert {line.split()[0] for line in traces(pod)} == {"container", "mount", "cgroup", "directory"}
    left = []
    with cluster.Watch(ns.path("pods"), lambda kind, obj: kind == "DELETED" and left.append(traces(obj))) as watch:
        ns.delete("pods", "web")
        lab.wait_for(lambda: "DELETED" in dict(watch.seen))
    assert left == [[]]
    assert dict(watch.seen)["DELETED"]["status"]["phase"] == "Succeeded"


def test_deletion_does_not_wait_for_a_pull(ns, tmp_path):
    with running_registry(tmp_path) as registry, cluster.Watch(ns.path("pods")) as watch:
        image = registry.push_busybox("slow:1")
        with registry.stalled("slow"):
            pod = ns.pod("web", containers=[container(image=image)], terminationGracePeriodSeconds=300)
            lab.wait_for(lambda: registry.layer_requests, "the pull to begin")
            ns.delete("pods", "web")
            ns.gone("web")
        ns.pod("witness", containers=[container(image=image)])  # By its start, the first pod's could have come.
        ns.running("witness")
    statuses = [each for pod in watch.versions("web") for each in pod["status"].get("containerStatuses", ())]
    assert not any(each.get("containerID") for each in statuses) and not traces(pod)
    assert "Created" not in [each["reason"] for each in ns.events("web")]


def test_deletion_does_not_wait_for_a_post_start_hook(ns, tmp_path):
    volume, mount = host_directory(tmp_path)
    hook = {"postStart": {"exec": {"command": ["sh", "-c", "touch /host/hook; sleep 9999"]}}}
    script = "trap 'touch /host/term' TERM; touch /host/trapped; while :; do sleep 1 & wait; done"
    app = container(script, lifecycle=hook, volumeMounts=[mount])
    ns.pod("web", containers=[app], volumes=[volume], terminationGracePeriodSeconds=5)
    lab.wait_for(lambda: (tmp_path / "hook").exists() and (tmp_path / "trapped").exists())
    began = time.monotonic()
    ns.delete("pods", "web")
    ns.gone("web")
    assert (tmp_path / "term").exists() and time.monotonic() - began >= 4


def test_a_volume_outlives_a_restart_of_the_agent_in_mid_pre_stop(ns, tmp_path):
    volume, mount = host_directory(tmp_path)
    append = "echo x >> /scratch/log || touch /host/broken; wc -l < /scratch/log >> /host/counts"
    hook = ["sh", "-c", "touch /host/hook; until test -e /host/finish; do sleep 0.1; done"]
    script = f"trap 'exit 0' TERM; while :; do {append}; sleep 0.1; done"
    app = container(script, lifecycle={"preStop": {"exec": {"command": hook}}}, volumeMounts=[SCRATCH, mount])
    volumes = [volume, {"name": "scratch", "emptyDir": {}}]
    ns.pod("web", containers=[app], volumes=volumes, terminationGracePeriodSeconds=60)
    pod = ns.running("web")

    def counts():
        return [int(line) for line in (tmp_path / "counts").read_text().split()]

    ns.delete("pods", "web")
    lab.wait_for((tmp_path / "hook").exists)
    with agent_down("kill"):
        (tmp_path / "hook").unlink()
    lab.wait_for((tmp_path / "hook").exists, "the new agent to take up the deletion")
    so_far = len(counts())
    lab.wait_for(lambda: len(counts()) > so_far + 5, "more writes")
    (tmp_path / "finish").touch()
    ns.gone("web")
    assert counts() == list(range(1, len(counts()) + 1))
    assert not (tmp_path / "broken").exists() and not traces(pod)


def test_pods_force_deleted_behind_the_agents_back_are_cleaned_up_but_never_across_a_mount(ns, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "precious").write_text("kept")
    for name in ("files", "mount", "live"):
        ns.pod(name, containers=[container(volumeMounts=[SCRATCH])], volumes=[{"name": "scratch", "emptyDir": {}}])
    *pods, live = [ns.running(name) for name in ("files", "mount", "live")]
    files, mount = (f"/var/lib/kubelet/pods/{pod['metadata']['uid']}/volumes/kubernetes.io~empty-dir" for pod in pods)
    ns.delete("pods", "live", grace_s=0)
    lab.wait_for(lambda: not traces(live), "a force-deleted pod to be cleaned up")
    with agent_down():
        for name in ("files", "mount"):
            ns.delete("pods", name, grace_s=0)
        lab.on_node("touch", f"{files}/stray", f"{files}/scratch/data")
        lab.on_node("mkdir", f"{mount}/scratch/inner")
        lab.on_node("mount", "--bind", tmp_path, f"{mount}/scratch/inner")
        logged = len(lab.agent_log())
    lab.wait_for(lambda: not any(map(traces, pods)), "both pods to be cleaned up")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["empty", "precious"]
    lines = [line.split(None, 2)[-1] for line in lab.agent_log()[logged:].splitlines() if "/var/lib/kubelet" in line]
    assert len(lines) == len(set(lines))


def quota_of_one_pod(ns):
    ns.create("resourcequotas", "one", spec={"hard": {"pods": "1"}})

    def used(count):
        lab.wait_for(lambda: ns.get("resourcequotas", "one")["status"].get("used") == {"pods": str(count)}, "the quota")

    used(0)
    ns.pod("web")
    ns.running("web")
    used(1)
    with pytest.raises(AssertionError, match="exceeded quota"):
        ns.pod("next")
    return used


def test_a_deleted_pod_frees_its_quota(ns):
    used = quota_of_one_pod(ns)
    ns.delete("pods", "web")
    used(0)
    ns.pod("next")
    ns.running("next")


def test_a_deleted_pod_frees_its_quota_after_its_grace_period_while_the_node_is_down(ns):
    used = quota_of_one_pod(ns)
    with agent_down("kill"):
        ns.delete("pods", "web")

        def recounted():
            # The controller looks again every five minutes, or when the quota's limits change.
            ns.patch("resourcequotas", "one", spec={"hard": {"pods": str(time.monotonic_ns() // 10**6)}})
            return ns.get("resourcequotas", "one")["status"]["used"] == {"pods": "0"}

        lab.wait_for(recounted)
        used(0)
        assert ns.get("pods", "web")["status"]["phase"] == "Running"
    ns.gone("web")
