import struct

import prometheus_client
import pytest

from podwright.cri import methods
from podwright.stats.metrics import PAGES
from podwright.stats.rates import CpuRates
from podwright.stats.samples import Usage
from podwright.stats.summary import read_summary
from podwright.wire import cri_pb2 as pb
from support.fakes import make_pod
from support.kubelet_api import Scrape
from support.stats_rig import POD, cgroup_stats, make_stats


def timeless(part):
    return {name: value for name, value in part.items() if name != "time"}


@pytest.mark.parametrize("version, driver", [(1, "cgroupfs"), (2, "systemd")])
async def test_the_summary_from_cgroup_files(tmp_path, version, driver):
    log = tmp_path / "logs/default_web_uid-web/app/0.log"
    log.parent.mkdir(parents=True)
    log.write_bytes(b"x" * 5000)
    summary = await read_summary(cgroup_stats(tmp_path, version, driver), brief=False)
    node, (pod,) = summary["node"], summary["pods"]
    (container,) = pod["containers"]
    assert timeless(container["cpu"]) == {"usageNanoCores": 0, "usageCoreNanoSeconds": 3 * 10**9}
    memory = {"usageBytes": 5000, "workingSetBytes": 4000, "rssBytes": 3000, "availableBytes": 6000}
    assert memory.items() <= container["memory"].items()
    assert node["memory"]["availableBytes"] == 46_000
    assert "pods" in [each["name"] for each in node["systemContainers"]]
    assert node["runtime"]["imageFs"]["usedBytes"] == container["rootfs"]["usedBytes"] == 30
    assert container["rootfs"]["capacityBytes"] == node["fs"]["capacityBytes"] > 0
    assert container["logs"]["usedBytes"] == log.stat().st_blocks * 512
    assert pod["ephemeral-storage"]["usedBytes"] == 30 + 200 + container["logs"]["usedBytes"]
    assert pod["volume"][0]["pvcRef"] == {"name": "claim", "namespace": "default"}
    assert pod["process_stats"] == {"process_count": 1}


async def test_every_page_parses_and_names_stay_text(tmp_path):
    name = 'we"b\\\n'
    stats = cgroup_stats(tmp_path, 2, "cgroupfs", make_pod(name, uid="u", volumes=POD.volumes))
    counter = prometheus_client.Counter("prober_example", "An example.")
    try:
        pages = {key: Scrape((await page(stats)).decode()) for key, page in PAGES.items()}
    finally:
        prometheus_client.REGISTRY.unregister(counter)
    cpu = pages["resource"].one("container_cpu_usage_seconds_total", pod=name, container="app")
    assert (cpu.value, cpu.timestamp is not None) == (3, True)
    assert pages["resource"].one("node_memory_working_set_bytes").value == 4000
    assert pages["cadvisor"].one("container_memory_rss", pod=name, container="app").value == 3000
    assert pages["cadvisor"].one("machine_cpu_cores").value == 2
    assert pages[""].one("kubelet_running_containers", container_state="running").value == 1
    assert pages[""].one("kubelet_volume_stats_used_bytes", persistentvolumeclaim="claim").value == 70
    assert pages[""].one("process_resident_memory_bytes").value > 0
    assert pages["probes"].all("prober_example_total")
    assert not pages[""].all("prober_example_total") + pages["probes"].all("prober_example_created")


def field(number, *parts):
    """A protobuf field written by hand, so that the test does not rest on our own message definitions."""

    def varint(value):
        return struct.pack("B", value) if value < 128 else struct.pack("B", value & 127 | 128) + varint(value >> 7)

    if isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    return varint(number << 3 | 2) + varint(len(body := b"".join(parts))) + body


def wrapped(number, value):
    return field(number, field(1, value))


async def test_windows_stats_are_mapped_from_the_wire(tmp_path):
    at = field(1, 1_700_000_000 * 10**9)
    cpu = at, wrapped(2, 9000), wrapped(3, 250)
    memory = at, wrapped(2, 400), wrapped(3, 600), wrapped(4, 7), wrapped(5, 500)
    layer = at, field(2, field(1, rb"C:\layers")), wrapped(3, 30)
    container = field(1, field(1, b"web-app")), field(2, *cpu), field(3, *memory), field(4, *layer)
    interface = field(1, b"vEthernet"), wrapped(2, 11), wrapped(3, 1), wrapped(4, 22), wrapped(5, 2)
    network = at, field(2, *interface), field(3, *interface)
    windows = field(1, *cpu), field(2, *memory), field(3, *network), field(4, at, wrapped(2, 3)), field(5, *container)
    wire = field(1, field(1, field(1, b"web-sandbox")), field(3, *windows))
    stats = make_stats(tmp_path, {methods.LIST_POD_SANDBOX_STATS: pb.ListPodSandboxStatsResponse.FromString(wire)})

    summary = await read_summary(stats, brief=False)
    (pod,) = summary["pods"]
    for whose in (pod, pod["containers"][0]):
        assert whose["cpu"] == {"time": "2023-11-14T22:13:20Z", "usageNanoCores": 250, "usageCoreNanoSeconds": 9000}
        expected = {"workingSetBytes": 400, "availableBytes": 600, "pageFaults": 7, "usageBytes": 500}
        assert timeless(whose["memory"]) == expected
    assert timeless(pod["containers"][0]["rootfs"]) == {"usedBytes": 30}
    assert pod["network"]["interfaces"] == [{"name": "vEthernet", "rxBytes": 11, "txBytes": 22}]
    assert pod["process_stats"] == {"process_count": 3}
    assert summary["node"]["memory"]["workingSetBytes"] == 400


async def test_without_sandbox_stats_a_pod_is_the_sum_of_its_containers(tmp_path):
    pod = make_pod(containers=[{"name": "a"}, {"name": "b"}, {"name": "just-started"}])
    listed = [{"attributes": {"id": f"web-{name}"}, "memory": {"working_set_bytes": {"value": 5}}} for name in "ab"]
    stats = make_stats(tmp_path, {methods.LIST_CONTAINER_STATS: pb.ListContainerStatsResponse(stats=listed)}, pod=pod)
    (sample,) = (await stats.snapshot()).pods
    assert (sample.usage.working_set_bytes, sample.usage.cpu_ns) == (10, None)


async def test_a_silent_runtime_shows_as_a_scrape_error(tmp_path):
    page = Scrape((await PAGES["resource"](make_stats(tmp_path, {}))).decode())
    assert page.one("resource_scrape_error").value == 1


def test_a_rate_needs_a_window_that_is_neither_tiny_nor_stale():
    rates, seen = CpuRates(), []
    for at, cpu_ns in ((0, 0), (0.1, 90), (10, 1000), (10.1, 1010), (500, 9000), (501, 9200), (502, 3)):
        usage = Usage(at, cpu_ns=cpu_ns)
        rates.fill({"one": usage})
        seen.append(usage.nano_cores)
    assert seen == [None, None, 100, 100, None, 200, None]
