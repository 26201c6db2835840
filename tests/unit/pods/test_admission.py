"""Who gets onto the node, and in-place resize."""

import asyncio

import pytest

from podwright.model.node import NodeFacts
from podwright.policy.placement import forbidden, misplaced
from support.fakes import make_pod
from support.node_rig import app, on_rig


def sized(cpu, script="serve", **fields):
    return [app(script, resources={"requests": {"cpu": cpu}}, **fields)]


def port(number=80, **fields):
    return [app("sleep 999", ports=[{"containerPort": 80, "hostPort": number, **fields}])]


def affinity(**requirement):
    term = {"matchExpressions": [requirement]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


def sysctl(name):
    return {"sysctls": [{"name": name, "value": "1"}]}


OUTCOMES = {
    "too much CPU": ({"containers": sized("3100m")}, "OutOfcpu"),
    "just enough CPU": ({"containers": sized("3")}, None),
    "a large init container": ({"initContainers": sized("3500m", "true", name="init")}, "OutOfcpu"),
    "overhead": ({"containers": sized("3"), "overhead": {"cpu": "1m"}}, "OutOfcpu"),
    "the same port": ({"containers": port()}, "NodePorts"),
    "the same port on one address": ({"containers": port(hostIP="10.0.0.1")}, "NodePorts"),
    "the same number for UDP": ({"containers": port(protocol="UDP")}, None),
    "a selector": ({"nodeSelector": {"disk": "ssd"}}, "NodeAffinity"),
    "affinity that holds": ({"affinity": affinity(key="disk", operator="DoesNotExist")}, None),
    "affinity that fails": (
        {"affinity": affinity(key="kubernetes.io/os", operator="Gt", values=["1"])},
        "NodeAffinity",
    ),
    "another system": ({"os": {"name": "windows"}}, "PodOSNotSupported"),
    "a safe sysctl": ({"securityContext": sysctl("net/ipv4/tcp_syncookies")}, None),
    "an allowed sysctl": ({"securityContext": sysctl("kernel.msgmax")}, None),
    "an unsafe sysctl": ({"securityContext": sysctl("net.core.somaxconn")}, "SysctlForbidden"),
    "the host's sysctl": ({"securityContext": sysctl("kernel.msgmax"), "hostIPC": True}, "SysctlForbidden"),
    "a user namespace in the host's network": ({"hostUsers": False, "hostNetwork": True}, "PodFeatureUnsupported"),
    "strict groups on a runtime that would ignore them": (
        {"securityContext": {"supplementalGroupsPolicy": "Strict"}},
        "SupplementalGroupsPolicyNotSupported",
    ),
}


@on_rig()
async def test_a_static_pod_cannot_have_a_resource_claim(rig):
    pod = rig.put("web", source="file", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])
    await rig.until(lambda: rig.last(pod).get("reason") == "UnsupportedPodSpec")


@pytest.mark.parametrize("spec, reason", OUTCOMES.values(), ids=list(OUTCOMES))
@on_rig(allowed_unsafe_sysctls=("kernel.msg*",))
async def test_beside_a_pod_with_one_cpu_and_port_80(rig, spec, reason):
    await rig.running("first", containers=[port()[0] | sized("1")[0]])
    pod = rig.put("second", **spec)
    await rig.until(lambda: rig.phase(pod) in ("Running", "Failed"))
    assert rig.last(pod).get("reason") == reason
    assert [wait.reason for wait in rig.pods.waits(pod.uid)] == ([reason] if reason else [])


@on_rig()
async def test_taints_and_pressure(rig):
    rig.facts.taints = [{"key": "gpu", "effect": "NoExecute"}]
    plain = rig.put("plain")
    await rig.running("tolerant", tolerations=[{"key": "gpu", "operator": "Exists"}])
    rig.facts.taints, rig.facts.pressure = [], frozenset({"MemoryPressure"})
    idle = rig.put("idle")
    await rig.running("burstable", containers=sized("1"))
    assert rig.last(plain)["reason"] == "TaintToleration"
    assert rig.last(idle)["message"] == "Pod was rejected: The node had condition: [MemoryPressure]. "


@on_rig(max_pods=1)
async def test_finished_and_rejected_pods_hold_nothing(rig):
    job = await rig.running("job", "sleep 5", restartPolicy="Never")
    rejected = rig.put("rejected")
    await rig.until(lambda: rig.phase(job) == "Succeeded")
    await rig.running("next")
    await rig.restart()
    await asyncio.sleep(20)
    assert (rig.last(rejected)["reason"], len(rig.runtime.running())) == ("OutOfpods", 1)


def test_strict_groups_are_admitted_where_the_runtime_enforces_them():
    facts = NodeFacts("node")
    facts.runtime_status.features.supplemental_groups_policy = True
    assert misplaced(make_pod(securityContext={"supplementalGroupsPolicy": "Strict"}), facts) is None


@pytest.mark.parametrize(
    "operator, taint, tolerated",
    [("Gt", "1000", True), ("Gt", "900", False), ("Lt", "-5", True), ("Lt", "900", False), ("Lt", "low", False)],
)
def test_a_toleration_may_compare_numbers(operator, taint, tolerated):
    facts = NodeFacts("node", taints=[{"key": "sla", "value": taint, "effect": "NoExecute"}])
    pod = make_pod(tolerations=[{"key": "sla", "operator": operator, "value": "900"}])
    assert (misplaced(pod, facts) is None) == tolerated


def test_a_pod_that_needs_an_undeclared_feature_is_rejected():
    init = {"name": "init", "image": "a", "volumeMounts": [{"name": "a", "bindMountOptions": ["noexec"]}]}
    pod, facts = make_pod(initContainers=[init]), NodeFacts("node")
    for rejection, feature in (
        (misplaced(pod, facts), "VolumeBindMountOptions"),
        (forbidden(make_pod(hostNetwork=True, hostUsers=False), ()), "UserNamespacesHostNetworkSupport"),
    ):
        assert (rejection.reason, rejection.message.split()[-1]) == ("PodFeatureUnsupported", feature)
    facts.runtime_status.features.mount_options = True
    assert misplaced(pod, facts) is None


@on_rig()
async def test_a_pod_waits_for_what_a_stopping_pod_still_holds(rig):
    rig.remove(await rig.running("old", containers=port()))
    new = rig.put("new", containers=port())
    assert 29.9 < await rig.until(lambda: rig.ready(new)) < 31


@on_rig()
async def test_a_running_pod_is_not_rejected_after_a_restart(rig):
    rig.facts.labels["disk"] = "ssd"
    pod = await rig.running(nodeSelector={"disk": "ssd"})
    await rig.restart()
    await asyncio.sleep(30)
    assert (rig.ready(pod), rig.created()) == (True, ["app"])


@on_rig(readmit_running_pods=True)
async def test_unless_the_operator_asks_for_that(rig):
    rig.facts.labels["disk"] = "ssd"
    pod = await rig.running(nodeSelector={"disk": "ssd"})
    await rig.restart()
    await rig.until(lambda: rig.last(pod).get("reason") == "NodeAffinity")
    assert rig.runtime.running() == []


@on_rig()
async def test_a_critical_pod_preempts_as_little_as_it_can(rig):
    pods = [await rig.running(f"p{index}", containers=sized(cpu)) for index, cpu in enumerate(("2", "1", "500m"))]
    await rig.running("critical", containers=sized("1500m"), priority=2_000_000_000)
    assert [rig.last(pod).get("reason") for pod in pods] == [None, "Preempting", None]


@on_rig()
async def test_a_resize_is_made_deferred_or_refused(rig):
    other, pod = await rig.running("other", containers=sized("2")), await rig.running(containers=sized("1"))

    async def resize(cpu, generation):
        rig.update(pod, spec={"containers": sized(cpu)}, metadata={"generation": generation})
        await asyncio.sleep(1)
        return rig.entry(pod)["resources"]["requests"]["cpu"], rig.condition(pod, "PodResizePending").get("reason")

    assert await resize("2", 2) == ("2", None)
    assert await resize("9", 3) == ("2", "Infeasible")
    assert await resize("3", 4) == ("2", "Deferred")
    await rig.restart()
    await asyncio.sleep(1)
    assert rig.condition(pod, "PodResizePending")["reason"] == "Deferred"
    rig.delete(other)
    await rig.until(lambda: rig.entry(pod)["resources"]["requests"]["cpu"] == "3")
    assert [each.linux.cpu_shares for each in rig.requests("UpdateContainerResources")] == [2048, 3072]
    assert rig.entry(pod)["restartCount"] == 0
