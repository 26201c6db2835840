"""Reading made-up trees, for the layouts that the lab's hosts do not have."""

import pytest

from podwright.host.cgroup_limits import Limits, limit_files
from podwright.host.cgroup_names import CgroupNames
from podwright.host.cgroup_systemd import limit_properties
from podwright.host.cgroup_usage import CpuUsage, SwapUsage, cpu_usage, memory_usage, pids_usage, swap_usage
from podwright.host.cgroups import CgroupTree
from podwright.host.cpusets import format_cpus, parse_cpus
from podwright.host.machine import Cpu, read_machine
from podwright.model.errors import ConfigError
from podwright.model.pod import Qos


def lay_out(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}\n")
    return root


NAMES = [
    ("cgroupfs", "", Qos.GUARANTEED, "/kubepods/pod1-2"),
    ("cgroupfs", "/my-root/", Qos.BURSTABLE, "/my-root/kubepods/burstable/pod1-2"),
    ("systemd", "/", Qos.GUARANTEED, "/kubepods.slice/kubepods-pod1_2.slice"),
    ("systemd", "", Qos.BEST_EFFORT, "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod1_2.slice"),
    ("systemd", "/kubelet", Qos.GUARANTEED, "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod1_2.slice"),
    ("systemd", "/a.slice", Qos.GUARANTEED, "/a.slice/a-kubepods.slice/a-kubepods-pod1_2.slice"),
]


@pytest.mark.parametrize(("driver", "root", "qos", "expected"), NAMES)
def test_a_pods_cgroup_has_upstreams_name_which_leads_back_to_the_pod(driver, root, qos, expected):
    names = CgroupNames(driver, root)
    assert names.pod_by_uid("1-2", qos) == expected
    assert [uid for part in expected.split("/") if (uid := names.uid_in(part))] == ["1-2"]


def test_a_service_below_a_slice_keeps_its_name():
    assert CgroupNames("systemd").path("/system.slice/my-agent.service") == "/system.slice/my-agent.service"


def test_cpu_lists():
    assert format_cpus(parse_cpus("8,0-2,3,10-11\n")) == "0-3,8,10-11"
    for bad in ("3-1", "a", "1,", "0-99999"):
        with pytest.raises(ValueError, match="not a list of CPUs"):
            parse_cpus(bad)


def test_limits_in_v2_and_for_systemd():
    limits = Limits(1024, 15_500, memory_bytes=4096, pids=7, cpus=frozenset({0, 9}), huge_page_bytes={2**21: 0})
    assert dict(limit_files(limits, 2)) == {
        "cpu.weight": 39,
        "cpu.max": "15500 100000",
        "cpuset.cpus": "0,9",
        "memory.max": 4096,
        "pids.max": 7,
        "hugetlb.2MB.max": 0,
        "hugetlb.2MB.rsvd.max": 0,
    }
    assert {name: variant.value for name, variant in limit_properties(limits, 2)} == {
        "CPUWeight": 39,
        "CPUQuotaPerSecUSec": 160_000,
        "MemoryMax": 4096,
        "TasksMax": 7,
        "AllowedCPUs": b"\x01\x02",
    }
    assert dict(limit_files(Limits(cpu_quota_us=-1), 2)) == {"cpu.max": "max 100000"}


def test_v1_with_joint_hierarchies_visits_each_once(tmp_path):
    lay_out(tmp_path, {"cpu,cpuacct/cgroup.procs": "", "memory/cgroup.procs": ""})
    (tmp_path / "cpu").symlink_to("cpu,cpuacct")
    tree = CgroupTree.find(tmp_path)
    assert (tree.version, "cpu" in tree.controllers) == (1, True)
    assert tree.directories("/a") == [tmp_path / "cpu,cpuacct/a", tmp_path / "memory/a"]


def test_no_cgroup_filesystem_is_an_error(tmp_path):
    with pytest.raises(ConfigError, match="no cgroup filesystem"):
        CgroupTree.find(tmp_path)


def test_usage_in_v2(tmp_path):
    files = {
        "cgroup.controllers": "cpu memory pids",
        "memory.stat": "anon 700\nfile 300\ninactive_file 100",
        "a/cpu.stat": "usage_usec 3\nuser_usec 2\nsystem_usec 1\nnr_periods 9\nnr_throttled 4\nthrottled_usec 5",
        "a/memory.stat": "anon 50\nfile 30\ninactive_file 20",
        "a/memory.current": 90,
        "a/memory.max": "max",
        "a/memory.swap.current": 8,
        "a/memory.swap.max": 0,
        "a/pids.current": 6,
    }
    tree = CgroupTree.find(lay_out(tmp_path, files))
    assert cpu_usage(tree, "/a") == CpuUsage(3000, 2000, 1000, 9, 4, 5000)
    memory = memory_usage(tree, "/a")
    assert (memory.working_set_bytes, memory.rss_bytes, memory.limit_bytes) == (70, 50, None)
    assert (swap_usage(tree, "/a"), pids_usage(tree, "/a")) == (SwapUsage(8, 0), 6)
    assert memory_usage(tree, "/").working_set_bytes == 900
    assert tree.accounts_for_swap()
    assert {read(tree, "/gone") for read in (cpu_usage, memory_usage, swap_usage, pids_usage)} == {None}


def test_a_node_in_a_cgroup_namespace_has_what_its_root_allows(tmp_path):
    files = {
        "proc/meminfo": "MemTotal: 8000 kB\nSwapTotal: 4 kB\nHugePages_Total: 3",
        "proc/sys/kernel/pid_max": 32768,
        "proc/sys/kernel/threads-max": 20000,
        "sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages": 3,
        "sys/devices/system/cpu/online": "0-3",
        "cg/cgroup.controllers": "cpuset memory pids",
    }
    for cpu in range(4):
        own = f"sys/devices/system/cpu/cpu{cpu}"
        files[f"{own}/topology/thread_siblings_list"] = f"{cpu % 2},{cpu % 2 + 2}"
        files[f"{own}/topology/physical_package_id"] = cpu % 2
        files[f"{own}/node{cpu % 2}/cpulist"] = f"{cpu % 2},{cpu % 2 + 2}"

    def machine(**more):
        lay_out(tmp_path, files | {f"cg/{name}": value for name, value in more.items()})
        return read_machine(CgroupTree.find(tmp_path / "cg"), proc=tmp_path / "proc", sys=tmp_path / "sys")

    whole = machine()
    assert whole.cpus == (Cpu(0, 0, 0, 0), Cpu(1, 1, 1, 1, cache=1), Cpu(2, 0, 0, 0), Cpu(3, 1, 1, 1, cache=1))
    assert (whole.memory_bytes, whole.swap_bytes, whole.pid_limit) == (8_192_000, 4096, 20000)
    assert whole.huge_pages == {2**21: 3}
    part = machine(**{"cgroup.type": "domain", "cpuset.cpus.effective": "1,3", "memory.max": 4096, "pids.max": 50})
    assert ([cpu.id for cpu in part.cpus], part.memory_bytes, part.pid_limit) == ([1, 3], 4096, 50)
