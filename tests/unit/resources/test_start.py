from dataclasses import replace
from fractions import Fraction

import pytest

from podwright.config.settings import Level, Threshold
from podwright.model.errors import ConfigError
from podwright.wire import cri_pb2 as pb
from support.fakes import make_pod
from support.resources import GIB, MIB, made_up_host, running_resources

V1 = replace(made_up_host()["tree"], version=1)


async def test_allocatable_is_capacity_less_reservations_eviction_margins_and_huge_pages(root):
    async with running_resources(
        root,
        **made_up_host(huge_pages={2 * MIB: 512, GIB: 0}),
        kube_reserved={"cpu": 500, "memory": GIB, "pid": 100},
        system_reserved={"cpu": 250, "memory": 2 * GIB, "ephemeral-storage": MIB},
        pods_per_core=10,
    ) as node:
        disk = node.facts.capacity["ephemeral-storage"]
        pages = {"hugepages-2Mi": GIB, "hugepages-1Gi": 0, "pods": 80}
        assert node.facts.capacity == {"cpu": 8000, "memory": 16 * GIB, "ephemeral-storage": disk, **pages}
        assert node.facts.allocatable == {
            "cpu": 7250,
            "memory": 12 * GIB - 100 * MIB,
            "ephemeral-storage": disk - disk // 10 - MIB,
            **pages,
        }


async def test_a_list_of_reserved_cpus_replaces_the_amounts(root):
    settings = {"kube_reserved": {"cpu": 500}, "reserved_system_cpus": frozenset({0, 4})}
    async with running_resources(root, **made_up_host(), **settings) as node:
        assert node.facts.allocatable["cpu"] == 6000


async def test_without_qos_cgroups_the_runtime_chooses_the_parent(root):
    async with running_resources(root, **made_up_host(), local_storage_capacity_isolation=False) as node:
        node.resources.fill_sandbox(make_pod(), config := pb.PodSandboxConfig())
        assert (config.linux.cgroup_parent, config.linux.resources.cpu_shares) == ("", 2)
        assert "ephemeral-storage" not in node.facts.capacity


STATIC = {"cpu_manager_policy": "static", "reserved_system_cpus": frozenset({0})}
IMPOSSIBLE = {
    r"kubeReserved \(10Gi\) and systemReserved \(6Gi\) and evictionHard \(100Mi\) .* more memory": {
        "kube_reserved": {"memory": 10 * GIB},
        "system_reserved": {"memory": 6 * GIB},
    },
    r"^systemReserved \(9\) .* more cpu than the node's 8": {"system_reserved": {"cpu": 9000}},
    "kubeReserved .* more pid": {"kube_reserved": {"pid": 10**7}},
    "evictionHard .* more memory": {"eviction_hard": (Threshold("memory.available", Level(share=Fraction(2))),)},
    "reservedSystemCPUs names 8-9, but .* 0-7": {"reserved_system_cpus": frozenset({7, 8, 9})},
    "cpuManagerPolicy static needs": {"cpu_manager_policy": "static"},
    "cpuManagerPolicyOptions has fast=true": {**STATIC, "cpu_manager_policy_options": {"fast": "true"}},
    "has full-pcpus-only=yes": {**STATIC, "cpu_manager_policy_options": {"full-pcpus-only": "yes"}},
    "failSwapOn": {**made_up_host(swap_bytes=GIB), "fail_swap_on": True},
    "failCgroupV1": {"tree": V1, "fail_cgroup_v1": True},
    "singleProcessOOMKill": {"tree": V1, "single_process_oom_kill": False},
    "podPidsLimit needs the pids": {"tree": replace(V1, controllers=frozenset({"cpu"})), "pod_pids_limit": 9},
}


@pytest.mark.parametrize(("message", "settings"), IMPOSSIBLE.items(), ids=list(IMPOSSIBLE))
async def test_an_impossible_setting_is_refused_by_name(root, message, settings):
    with pytest.raises(ConfigError, match=message):
        async with running_resources(root, **{**made_up_host(), **settings}):
            pass
