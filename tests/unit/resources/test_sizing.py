import pytest

from podwright.config.settings import Settings
from podwright.host.cgroup_limits import Limits
from podwright.host.machine import Machine
from podwright.model.pod import FILE
from podwright.resources.resizing import changes_swap
from podwright.resources.sizing import Sizing
from support.fakes import make_pod
from support.resources import GIB, MIB, guaranteed, sized, topology

SIDECAR = {"restartPolicy": "Always"}


def sizing(version=2, huge_pages=None, **settings):
    machine = Machine(topology(), 10 * GIB, swap_bytes=2 * GIB, huge_pages=huge_pages or {})
    return Sizing(Settings(**settings), machine, version, swap_accounted=True)


def of_container(pod, name="app", *, pinned=False, **settings):
    return sizing(**settings).container(pod, pod.container(name), pinned=pinned)


POD_CGROUPS = {
    "BestEffort gets the least weight and no limit": ({"containers": [sized()]}, Limits(2)),
    "Guaranteed is capped at the sum of its containers": (
        {"containers": [guaranteed("a", "250m", "64Mi"), guaranteed("b", "1", "1Gi")]},
        Limits(1280, 125_000, memory_bytes=GIB + 64 * MIB),
    ),
    "one container without a limit leaves the pod without": (
        {"containers": [guaranteed("a", "100m"), sized("b", limits={"memory": "16Mi"})]},
        Limits(102, memory_bytes=80 * MIB),
    ),
    "so does an init container": (
        {"initContainers": [sized("init")], "containers": [guaranteed(cpu="100m")]},
        Limits(102),
    ),
    "an init container counts with the sidecars before it": (
        {
            "initContainers": [guaranteed("side", "500m", **SIDECAR), guaranteed("init", "2", "32Mi")],
            "containers": [guaranteed()],
        },
        Limits(2560, 250_000, memory_bytes=128 * MIB),
    ),
    "overhead is added": (
        {"containers": [guaranteed()], "overhead": {"cpu": "250m", "memory": "120Mi"}},
        Limits(1280, 125_000, memory_bytes=184 * MIB),
    ),
    "overhead gives BestEffort no weight": ({"containers": [sized()], "overhead": {"cpu": "1"}}, Limits(2)),
    "the pod's own resources cap containers that have none": (
        {"containers": [sized()], "resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "2", "memory": "1Gi"}}},
        Limits(1024, 200_000, memory_bytes=GIB),
    ),
    "a tiny quota is raised to the kernel's least": (
        {"containers": [sized(limits={"cpu": "1m"})]},
        Limits(2, 1000),
    ),
    "a huge request stops at the kernel's most": ({"containers": [sized(requests={"cpu": "300"})]}, Limits(262144)),
}


@pytest.mark.parametrize(("spec", "expected"), POD_CGROUPS.values(), ids=list(POD_CGROUPS))
def test_pod_cgroup(spec, expected):
    assert sizing().pod_cgroup(make_pod(**spec), pinned=False) == expected


def test_quota_follows_the_period_and_goes_when_switched_off_or_pinned():
    pod = make_pod(containers=[guaranteed(cpu="500m")])
    short = of_container(pod, cpu_cfs_quota_period_s=0.02)
    assert (short.cpu_quota, short.cpu_period) == (10_000, 20_000)
    off = of_container(pod, cpu_cfs_quota=False)
    assert (off.cpu_quota, off.cpu_period, off.cpu_shares) == (0, 0, 512)
    assert sizing(cpu_cfs_quota=False).pod_cgroup(pod, pinned=False).cpu_quota_us == -1
    assert of_container(pod, pinned=True).cpu_quota == -1
    assert sizing().pod_cgroup(pod, pinned=True).cpu_quota_us == -1
    assert sizing().sandbox(pod, pinned=True).cpu_quota == -1


def test_a_container_without_limits_takes_the_pods():
    pod = make_pod(containers=[sized(requests={"cpu": "100m"})], resources={"limits": {"cpu": "2", "memory": "1Gi"}})
    resources = of_container(pod)
    assert (resources.cpu_shares, resources.cpu_quota, resources.memory_limit_in_bytes) == (102, 200_000, GIB)


def test_the_sandbox_is_told_its_overhead_apart_from_its_containers():
    pod = make_pod(containers=[guaranteed()], overhead={"cpu": "250m", "memory": "120Mi"})
    overhead, sandbox = sizing().overhead(pod), sizing().sandbox(pod, pinned=False)
    assert (overhead.cpu_shares, overhead.cpu_quota, overhead.memory_limit_in_bytes) == (256, 25_000, 120 * MIB)
    assert (sandbox.cpu_shares, sandbox.cpu_quota, sandbox.memory_limit_in_bytes) == (1024, 100_000, 64 * MIB)
    assert sizing().overhead(make_pod()).ByteSize() == 0


def test_huge_pages_of_a_size_not_asked_for_are_forbidden():
    pod = make_pod(containers=[sized(limits={"hugepages-2Mi": "8Mi", "memory": "1Gi"})])
    pages = {GIB: 1, 2 * MIB: 512}
    limits = of_container(pod, huge_pages=pages).hugepage_limits
    assert {each.page_size: each.limit for each in limits} == {"2MB": 8 * MIB, "1GB": 0}
    assert sizing(huge_pages=pages).pod_cgroup(pod, pinned=False).huge_page_bytes == {2 * MIB: 8 * MIB, GIB: 0}


def asking(memory, name="app", **fields):
    return sized(name, requests={"memory": memory}, **fields)


OOM_SCORES = {  # The node has 10 GiB.
    "Guaranteed": ({"containers": [guaranteed()]}, -997),
    "BestEffort": ({}, 1000),
    "Burstable, by its share of memory": ({"containers": [asking("1Gi")]}, 900),
    "Burstable stays below BestEffort": ({"containers": [asking("1Ki")]}, 999),
    "Burstable stays above Guaranteed": ({"containers": [asking("10Gi")]}, 3),
    "node-critical": ({"priorityClassName": "system-node-critical", "source": FILE}, -997),
    "a sidecar is no likelier than its smallest app": (
        {"initContainers": [asking("1Mi", **SIDECAR)], "containers": [asking("2Gi", "a"), asking("4Gi", "b")]},
        800,
    ),
    "the pod's own request is shared out": (
        {"containers": [asking("1Gi"), sized("b")], "resources": {"requests": {"memory": "5Gi"}}},
        700,
    ),
}


@pytest.mark.parametrize(("spec", "expected"), OOM_SCORES.values(), ids=list(OOM_SCORES))
def test_oom_score(spec, expected):
    assert of_container(make_pod(**spec)).oom_score_adj == expected


def test_only_v2_kills_a_containers_processes_together():
    assert of_container(make_pod()).unified["memory.oom.group"] == "1"
    assert "memory.oom.group" not in of_container(make_pod(), single_process_oom_kill=True).unified
    assert not of_container(make_pod(), version=1).unified


SWAP = {
    "none by default": ("NoSwap", {"containers": [asking("5Gi")]}, 0),
    "in proportion to the request": ("LimitedSwap", {"containers": [asking("5Gi")]}, GIB),
    "none where the request is the limit": ("LimitedSwap", {"containers": [sized(limits={"memory": "5Gi"})]}, 0),
    "none for a critical pod": ("LimitedSwap", {"containers": [asking("5Gi")], "source": FILE}, 0),
    "none for BestEffort": ("LimitedSwap", {}, 0),
}


@pytest.mark.parametrize(("behaviour", "spec", "expected"), SWAP.values(), ids=list(SWAP))
def test_swap(behaviour, spec, expected):
    assert of_container(make_pod(**spec), swap_behavior=behaviour).unified["memory.swap.max"] == str(expected)


def test_v1_forbids_swap_by_equal_limits():
    assert of_container(make_pod(containers=[guaranteed()]), version=1).memory_swap_limit_in_bytes == 64 * MIB


def test_a_swapping_container_changes_its_memory_request_only_by_a_restart():
    restarts = {"resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]}
    old, new = make_pod(containers=[asking("1Gi")]), make_pod(containers=[asking("2Gi")])
    limited = sizing(swap_behavior="LimitedSwap")
    assert changes_swap(limited, old, new)
    assert not changes_swap(limited, old, make_pod(containers=[asking("2Gi", **restarts)]))
    assert not changes_swap(limited, old, make_pod(containers=[sized(requests={"memory": "1Gi", "cpu": "1"})]))
    assert not changes_swap(sizing(), old, new)
