"""Pod features that only an API server from 1.36 on accepts. Needs --cluster, on a confined host."""

from support import cluster, restart_all
from support.resources import asking_for, pod_cgroup_values

MIB = 2**20


def test_all_containers_restart_and_the_condition_says_so(ns):
    with cluster.Watch(ns.path("pods")) as watch:
        ns.pod("job", **restart_all.SPEC)
        ns.running("job")
        ns.kubectl("exec", "job", "-c", "other", "--", *restart_all.TELL_TO_EXIT)
        pod = ns.await_pod("job", restart_all.is_ready_after(1))
    assert any(cluster.holds(each, "AllContainersRestarting") for each in watch.versions("job"))
    assert cluster.condition(pod, "AllContainersRestarting")["status"] == "False"


def sized(mib):
    return {"requests": {"cpu": "100m", "memory": f"{mib}Mi"}, "limits": {"memory": f"{mib}Mi"}}


def memory_limit(pod, **where):
    (value,) = pod_cgroup_values(pod, "memory.limit_in_bytes", **where)
    return int(value)


def test_a_whole_pod_and_a_running_init_container_are_resized_while_the_agent_is_down(ns):
    ns.pod("whole", resources=sized(64))
    ns.pod("init", initContainers=[asking_for(name="init", **sized(64))])
    assert ns.running("whole")["status"]["resources"] == sized(64)
    ns.await_pod("init", lambda pod: pod["status"]["initContainerStatuses"][0]["state"]["running"])
    with cluster.agent_down("kill"):
        ns.patch("pods", "whole/resize", spec={"resources": sized(96)})
        ns.patch("pods", "init/resize", spec={"initContainers": [{"name": "init", "resources": sized(96)}]})
    whole = ns.await_pod("whole", lambda pod: pod["status"]["resources"] == sized(96))
    init = ns.await_pod("init", lambda pod: pod["status"]["initContainerStatuses"][0]["resources"] == sized(96))
    assert whole["status"]["allocatedResources"] == init["status"]["allocatedResources"] == sized(96)["requests"]
    assert memory_limit(whole) == memory_limit(whole, container_name="app") == 96 * MIB
    assert (
        memory_limit(
            init | {"status": {"containerStatuses": init["status"]["initContainerStatuses"]}}, container_name="init"
        )
        == 96 * MIB
    )
