"""Pressure, block I/O, limits and system containers, from files as the kernel writes them."""

import os
from dataclasses import replace

import pytest
from msgspec import structs

from podwright.cri import methods
from podwright.model.state import Stage
from podwright.stats.metrics import PAGES
from podwright.stats.summary import read_summary
from podwright.wire import cri_pb2 as pb
from support.directory import running_state
from support.fakes import make_pod
from support.kubelet_api import Scrape
from support.stats_rig import cgroup_stats, make_stats, write_cgroup

PRESSURE = "some avg10=1.50 avg60=0.25 avg300=0.00 total=3000000\nfull avg10=0.50 avg60=0.00 avg300=0.00 total=500000"
SHARED = {f"unified/{name}.pressure": PRESSURE for name in ("cpu", "memory", "io")} | {"pids/pids.max": "max"}
FILES = {
    1: {
        "blkio/blkio.throttle.io_service_bytes_recursive": "0:9 Read 4096\n0:9 Write 8192\nTotal 12288",
        "blkio/blkio.throttle.io_serviced_recursive": "0:9 Read 1\n0:9 Write 2\nTotal 3",
        "memory/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 3",
        "memory/memory.failcnt": "7",
        "memory/memory.max_usage_in_bytes": "9000",
        "memory/memory.soft_limit_in_bytes": "9223372036854771712",
        "memory/memory.memsw.limit_in_bytes": "10000",
    },
    2: {
        "io/io.stat": "0:8 \n0:9 rbytes=4096 wbytes=8192 rios=1 wios=2 dbytes=0 dios=0 cost.vrate=100.00",
        "memory/memory.events": "low 0\nhigh 0\nmax 7\noom 4\noom_kill 3",
        "memory/memory.peak": "9000",
        "memory/memory.min": "0",
        "memory/memory.swap.max": "10000",
    },
}
SERIES = {
    "container_fs_reads_total": 1,
    "container_fs_writes_total": 2,
    "container_fs_reads_bytes_total": 4096,
    "container_fs_writes_bytes_total": 8192,
    "container_oom_events_total": 3,
    "container_memory_max_usage_bytes": 9000,
    "container_threads_max": 0,
    "container_spec_memory_reservation_limit_bytes": 0,
    "container_spec_memory_swap_limit_bytes": 10000,
    "container_pressure_io_waiting_seconds_total": 3,
    "container_pressure_cpu_stalled_seconds_total": 0.5,
}


async def scrape(stats, page="cadvisor"):
    return Scrape((await PAGES[page](stats)).decode())


@pytest.mark.parametrize("version", FILES)
async def test_cadvisors_series(tmp_path, version):
    page = await scrape(cgroup_stats(tmp_path, version, "cgroupfs", more_files=SHARED | FILES[version]))
    assert {name: page.one(name, container="app").value for name in SERIES} == SERIES
    assert page.one("container_blkio_device_usage_total", container="app", minor="9", operation="Write").value == 8192
    assert page.one("container_memory_failcnt_total", container="app").value == 7  # The parser adds _total.
    assert page.one("container_file_descriptors").value > page.one("container_sockets").value > 0
    assert page.one("container_ulimits_soft", ulimit="max_open_files").value == os.sysconf("SC_OPEN_MAX")


async def test_the_root_has_the_counters_of_its_block_device(tmp_path, monkeypatch):
    columns = " 10 20 30 4000 50 60 70 8000 9 1500 2500 0 0 0 0 0 0\n"
    monkeypatch.setattr("podwright.stats.block_io.read_kernel_file", lambda path: columns * path.endswith("/stat"))
    page = await scrape(cgroup_stats(tmp_path, 2, "cgroupfs"))
    expected = {
        "sector_reads_total": 30,
        "write_seconds_total": 8,
        "io_current": 9,
        "io_time_weighted_seconds_total": 2.5,
    }
    assert {name: page.one(f"container_fs_{name}", id="/").value for name in expected} == expected
    assert page.one("container_fs_inodes_total").labels["id"] == "/"


@pytest.mark.parametrize("files", [SHARED, {}], ids=["with PSI", "without"])
async def test_the_summary_has_pressure_where_the_kernel_does(tmp_path, files):
    summary = await read_summary(cgroup_stats(tmp_path, 2, "cgroupfs", more_files=files), brief=False)
    node, (pod,) = summary["node"], summary["pods"]
    some = {"total": 3_000_000, "avg10": 1.5, "avg60": 0.25, "avg300": 0}
    expected = {"some": some, "full": {"total": 500_000, "avg10": 0.5, "avg60": 0, "avg300": 0}} if files else None
    for whose in (node, node["systemContainers"][-1], pod, pod["containers"][0]):
        assert [whose.get(part, {}).get("psi") for part in ("cpu", "memory", "io")] == [expected] * 3


async def test_system_containers_are_those_that_are_named_and_exist(tmp_path):
    stats = cgroup_stats(tmp_path, 2, "cgroupfs")
    stats.settings = replace(stats.settings, runtime_cgroups="/containerd", system_cgroups="/absent")
    write_cgroup(stats.tree, "/containerd")
    listed = (await read_summary(stats, brief=True))["node"]["systemContainers"]
    assert {each["name"]: each["memory"]["rssBytes"] for each in listed} == {"runtime": 3000, "pods": 3000}


async def test_no_series_bears_a_time_that_the_runtime_repeats(tmp_path):
    old = {"timestamp": 10**18}
    figures = {
        "attributes": {"id": "web-app"},
        "cpu": {**old, "usage_core_nano_seconds": {"value": 5}, "psi": {"Some": {"Total": 2 * 10**9}}},
        "writable_layer": {**old, "used_bytes": {"value": 30}, "fs_id": {"mountpoint": str(tmp_path)}},
    }
    page = await scrape(
        make_stats(tmp_path, {methods.LIST_CONTAINER_STATS: pb.ListContainerStatsResponse(stats=[figures])})
    )
    assert page.one("container_pressure_cpu_waiting_seconds_total").value == 2
    assert page.one("container_fs_inodes_free", container="app").timestamp
    assert min(each.timestamp for each in page.samples if each.timestamp) > 10**9


async def test_pods_are_counted_by_what_is_wanted_of_them(tmp_path):
    stats = make_stats(tmp_path, {})
    stats.pods.put(structs.replace(running_state(make_pod("done")), stage=Stage.STOPPED))
    stats.pods.put(structs.replace(running_state(make_pod("leaving")), stage=Stage.STOPPING, absent=True))
    page = await scrape(stats, "")
    assert [page.one(f"kubelet_{name}_pods", static="").value for name in ("desired", "active")] == [2, 1]
    working = page.all("kubelet_working_pods")
    assert len(working) == 15
    assert {(each.labels["config"], each.labels["lifecycle"]) for each in working if each.value == 1} == {
        ("desired", "sync"),
        ("desired", "terminated"),
        ("orphan", "terminating"),
    }


@pytest.mark.parametrize("wanted, containers", [(True, {"", "app"}), (False, {""})])
async def test_free_inodes_can_be_left_to_the_node_as_the_go_kubelet_leaves_them(tmp_path, wanted, containers):
    stats = cgroup_stats(tmp_path, 2, "cgroupfs")
    stats.settings = replace(stats.settings, container_inodes_metric=wanted)
    page = await scrape(stats)
    assert {each.labels["container"] for each in page.samples if each.name == "container_fs_inodes_free"} == containers
    assert page.one("container_fs_usage_bytes", container="app").value == 30
