"""Limits as a user sets and changes them, read back from the kernel."""

import json

from support import cluster, lab
from support.resources import MIB, asking_for, identity, pod_cgroup_values, shares_as_read

LIMITS = ("cpu.shares", "cpu.cfs_quota_us", "memory.limit_in_bytes")
LISTS = {"initContainers": "side", "containers": "app"}


def numbers(pod, **where):
    return [int(text) for text in pod_cgroup_values(pod, *LIMITS, **where)]


def limited(shares, quota_us, memory_mib):
    return [shares_as_read(shares), quota_us, memory_mib * MIB]


def resize(ns, name, **resources):
    containers = [{"name": "app", "resources": {"requests": resources, "limits": resources}}]
    patch = json.dumps({"spec": {"containers": containers}})
    ns.kubectl("patch", "pod", name, "--subresource", "resize", "--patch", patch)


def resized_to(ns, name, **resources):
    def done(pod):
        settled = not any(each["type"].startswith("PodResize") for each in pod["status"]["conditions"])
        return settled and pod["status"]["containerStatuses"][0]["resources"]["limits"] == resources

    return ns.await_pod(name, done, "the end of a resize")


def test_a_pod_is_resized_in_place_within_what_the_node_has_and_the_pod_uses(ns):
    holds_40_mib = f"dd if=/dev/zero bs=40M | sleep 3600 & {cluster.FOREVER}"
    ns.pod("web", containers=[asking_for(holds_40_mib, limits={"cpu": "200m", "memory": "96Mi"})])
    before = identity(pod := ns.running("web"))
    lab.wait_for(lambda: int(*pod_cgroup_values(pod, "memory.usage_in_bytes")) > 40 * MIB)
    for size, expected in [
        ({"cpu": "500m", "memory": "128Mi"}, limited(512, 50_000, 128)),
        ({"cpu": "125m", "memory": "64Mi"}, limited(128, 12_500, 64)),
    ]:
        resize(ns, "web", **size)
        pod = resized_to(ns, "web", **size)
        assert numbers(pod) == numbers(pod, container_name="app") == expected

    resize(ns, "web", cpu="4000")
    ns.await_pod("web", lambda pod: cluster.condition(pod, "PodResizePending")["reason"] == "Infeasible")
    resize(ns, "web", cpu="125m", memory="16Mi")
    ns.await_pod("web", lambda pod: "below current usage" in cluster.condition(pod, "PodResizeInProgress")["message"])
    assert numbers(pod) == limited(128, 12_500, 64)
    resize(ns, "web", memory="80Mi")
    pod = resized_to(ns, "web", cpu="125m", memory="80Mi")
    assert (numbers(pod)[2], identity(pod)) == (80 * MIB, before)


def test_a_resize_that_restarts_a_sidecar_and_an_app_is_over_when_the_status_says_so(ns):
    policy = [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}]
    slow_to_stop = "trap 'sleep 1; exit' TERM; sleep 3600 & wait"
    limits = {"cpu": "250m", "memory": "64Mi"}
    sidecar = asking_for(slow_to_stop, "side", limits=limits, resizePolicy=policy, restartPolicy="Always")
    ns.pod("web", initContainers=[sidecar], containers=[asking_for(slow_to_stop, limits=limits, resizePolicy=policy)])
    ns.running("web")

    def is_over(pod):
        resizing = any(each["type"].startswith("PodResize") for each in pod["status"]["conditions"])
        return pod["status"]["observedGeneration"] == pod["metadata"]["generation"] and not resizing

    # Under cgroup v1 the kernel refuses any moment at which a container's quota is above its pod's.
    for restarts, millicores in enumerate((750, 100), start=1):
        resources = dict.fromkeys(("requests", "limits"), limits | {"cpu": f"{millicores}m"})
        spec = {key: [{"name": name, "resources": resources}] for key, name in LISTS.items()}
        ns.kubectl("patch", "pod", "web", "--subresource", "resize", "--patch", json.dumps({"spec": spec}))
        pod = ns.await_pod("web", is_over, "the end of a resize")
        entries = pod["status"]["initContainerStatuses"] + pod["status"]["containerStatuses"]
        assert [(each["restartCount"], each["resources"]) for each in entries] == [(restarts, resources)] * 2
        assert (numbers(pod)[1], numbers(pod, container_name="app")[1]) == (200 * millicores, 100 * millicores)


def test_a_container_that_asks_for_it_is_restarted_at_its_new_size(ns):
    policy = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    ns.pod("web", containers=[asking_for(limits={"cpu": "250m", "memory": "64Mi"}, resizePolicy=policy)])
    ns.running("web")
    resize(ns, "web", memory="32Mi")
    ns.await_pod("web", lambda pod: identity(pod)[0][1] == 1 and cluster.holds(pod, "Ready"), "a restart")
    pod = resized_to(ns, "web", cpu="250m", memory="32Mi")
    assert numbers(pod) == numbers(pod, container_name="app") == limited(256, 25_000, 32)


def test_a_runtime_class_adds_its_overhead_to_the_pod_alone(ns):
    overhead = {"podFixed": {"cpu": "250m", "memory": "32Mi"}}
    body = {"metadata": {"name": ns.name}, "handler": "runc", "overhead": overhead}
    cluster.request("POST", cluster.path("runtimeclasses"), body)
    ns.pod("web", containers=[asking_for(limits={"cpu": "250m", "memory": "64Mi"})], runtimeClassName=ns.name)
    pod = ns.running("web")
    assert numbers(pod) == limited(512, 50_000, 96)
    assert numbers(pod, container_name="app") == limited(256, 25_000, 64)
    ns.delete("pods", "web")
    ns.gone("web")
    assert pod_cgroup_values(pod, *LIMITS) == [None] * 3


def test_a_pod_cannot_fork_past_the_pid_limit_and_reservations_reach_the_node(ns):
    def allocatable_cpu():
        return cluster.node()["status"]["allocatable"]["cpu"]

    whole = int(cluster.node()["status"]["capacity"]["cpu"])
    with lab.agent_configured({"podPidsLimit": 30, "kubeReserved": {"cpu": "250m"}}):
        ns.pod("forker", f"(for i in $(seq 50); do sleep 3600 & done) 2>&1; {cluster.FOREVER}")
        assert pod_cgroup_values(ns.running("forker"), "pids.max") == ["30"]
        lab.wait_for(lambda: "can't fork" in ns.logs("forker"))
        lab.wait_for(lambda: allocatable_cpu() == f"{whole * 1000 - 250}m")
