"""The static CPU policy, with every CPU but one reserved, so that it runs alike on any machine."""

import json
from pathlib import Path

import pytest

from podwright.host.cgroups import CgroupTree
from podwright.host.cpusets import format_cpus
from podwright.host.machine import read_machine
from support import cluster, lab
from support.resources import asking_for, identity, pod_cgroup_values

ONE_CPU = {"cpu": "1", "memory": "32Mi"}
SHOW = "awk '/Cpus_allowed_list/ {print $2}' /proc/self/status"
CHECKPOINT = Path("/var/lib/kubelet/cpu_manager_state")
*RESERVED, FREE = (0, 1) if lab.GUEST else (cpu.id for cpu in read_machine(CgroupTree.find()).cpus)


@pytest.fixture(scope="module", autouse=True)
def static_policy():
    assert RESERVED, "the static policy needs two CPUs"
    with lab.agent_configured({"cpuManagerPolicy": "static", "reservedSystemCPUs": format_cpus(RESERVED)}):
        yield


def cpus_become(ns, name, cpus):
    def check():
        assert pod_cgroup_values(ns.running(name), "cpuset.cpus", container_name="app") == [format_cpus(cpus)]
        return True

    lab.wait_for(check, f"the CPUs of {name}")


def test_a_finished_pod_gives_its_cpu_to_its_twin_and_an_init_container_to_its_app(ns):
    spec = {"initContainers": [asking_for(SHOW, "init", limits=ONE_CPU)], "restartPolicy": "Never"}
    for name in ("first", "twin"):
        ns.pod(name, containers=[asking_for(SHOW, limits=ONE_CPU)], **spec)
        ns.in_phase(name, "Succeeded")
        assert ns.logs(name, "init") == ns.logs(name) == f"{FREE}\n"


def test_a_cpu_stays_exclusive_through_a_crash_and_a_damaged_checkpoint(ns):
    ns.pod("sharer")
    cpus_become(ns, "sharer", [*RESERVED, FREE])
    crash_once = f"{SHOW}; mkdir /once/crashed && exit 1; {cluster.FOREVER}"
    app = asking_for(crash_once, limits=ONE_CPU, volumeMounts=[{"name": "once", "mountPath": "/once"}])
    uid = ns.pod("owner", containers=[app], volumes=[{"name": "once", "emptyDir": {}}])["metadata"]["uid"]
    ns.await_pod("owner", lambda pod: identity(pod)[0][1] == 1 and cluster.holds(pod, "Ready"), "a restart")
    cpus_become(ns, "owner", [FREE])
    cpus_become(ns, "sharer", RESERVED)
    before = ns.running("owner")
    assert pod_cgroup_values(before, "cpu.cfs_quota_us") == ["-1"]

    lab.run("lab-agent", "stop")
    CHECKPOINT.write_text("{")
    lab.run("lab-agent", "start")
    rebuilt = lab.wait_for(lambda: CHECKPOINT.exists() and CHECKPOINT.stat().st_size > 1 and CHECKPOINT.read_text())
    assert json.loads(rebuilt)["entries"] == {uid: {"app": str(FREE)}}
    assert identity(ns.running("owner")) == identity(before)

    ns.delete("pods", "owner")
    cpus_become(ns, "sharer", [*RESERVED, FREE])
