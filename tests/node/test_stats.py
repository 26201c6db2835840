"""Known amounts of CPU, memory and disk, as both providers report them."""

import json
import re

import pytest

from support import lab
from support.cluster import FOREVER, container, pod_spec
from support.kubelet_api import Scrape, get, static_pods

MIB = 1 << 20
MOUNTED = {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}
HOLD = (
    "head -c 4194304 /dev/zero > /layer; head -c 2097152 /dev/zero > /scratch/file; "
    f"dd if=/dev/zero bs=128M count=1 | sleep 9999 & {FOREVER}"  # dd keeps its buffer while the pipe is full.
)
# Each request makes one child, which the kernel ends after about two seconds of CPU. That limit counts clock ticks and
# is inexact on a busy machine, so the shell then prints the exact user and system time of all its children.
BURN = (
    "mkfifo /scratch/go; while read _ < /scratch/go; do (ulimit -t 2; while :; do :; done); "
    "times > /scratch/times; tail -n 1 /scratch/times; done"
)


@pytest.fixture(scope="module")
def pods():
    holder = container(
        HOLD,
        resources={"limits": {"memory": "256Mi"}},
        readinessProbe={"exec": {"command": ["true"]}, "periodSeconds": 10 if lab.GUEST else 2, "timeoutSeconds": 30},
        **MOUNTED,
    )
    steady = container("while :; do :; done", "steady", resources={"limits": {"cpu": "100m"}})
    # Without a request, the test's own polling would take nearly all of a busy machine's CPU from it.
    burner = container(BURN, "burner", resources={"requests": {"cpu": "1"}}, **MOUNTED)
    spec = pod_spec(containers=[holder, burner, steady], volumes=[{"name": "scratch", "emptyDir": {}}])
    with static_pods(load=spec):
        yield


@pytest.fixture(scope="module", params=["cgroup", "cri"])
def provider(request, pods):
    with lab.agent_configured({"volumeStatsAggPeriod": "1s"}, [f"--stats-provider={request.param}"]):
        lab.wait_for(lambda: len(summary()[2]) == 3, "the pod to be adopted")
        yield request.param


def summary():
    """The node's part, the pod's, and its containers' by name."""
    whole = json.loads(get("/stats/summary"))
    found = [pod for pod in whole["pods"] if pod["podRef"]["name"].startswith("load-")]
    assert found
    return whole["node"], found[0], {each["name"]: each for each in found[0]["containers"]}


def near(amount):
    return pytest.approx(amount, rel=0.1)


def test_held_memory(provider):
    def check():
        node, pod, containers = summary()
        memory = containers["app"]["memory"]
        assert memory["workingSetBytes"] == near(128 * MIB)
        assert memory["rssBytes"] == near(128 * MIB)
        assert memory["availableBytes"] == near(128 * MIB)
        assert pod["memory"]["workingSetBytes"] == near(128 * MIB)
        assert node["memory"]["workingSetBytes"] > pod["memory"]["workingSetBytes"]
        return True

    lab.wait_for(check)


def test_burnt_cpu(provider):
    def used_s():
        return Scrape(get("/metrics/resource")).one("container_cpu_usage_seconds_total", container="burner").value

    def burnt_s():
        log = get(f"/containerLogs/default/load-{lab.env('LAB_NODE')}/burner")
        return max((float(user) + float(system) for user, system in re.findall(r"0m(\S+)s 0m(\S+)s", log)), default=0)

    earlier_s, before_s = burnt_s(), used_s()
    lab.run("podwright", "exec", "load", "-c", "app", "--", "sh", "-c", "echo > /scratch/go")
    lab.wait_for(lambda: burnt_s() > earlier_s + 1, "the burn to end")
    assert used_s() - before_s == near(burnt_s() - earlier_s)
    lab.wait_for(lambda: summary()[2]["steady"]["cpu"]["usageNanoCores"] == near(100e6), "a rate of 100m")


@pytest.mark.parametrize("provider", ["cgroup"], indirect=True)
def test_a_throttled_container_is_under_cpu_pressure(provider):
    """Its limit lets it run for a tenth of the time. Only the cgroup files have these figures on every runtime."""
    lab.wait_for(lambda: summary()[2]["steady"]["cpu"]["psi"]["some"]["total"] > 1_000_000, "a second of waiting")
    page = Scrape(get("/metrics/cadvisor"))
    assert page.one("container_pressure_cpu_waiting_seconds_total", container="steady").value > 1


def test_disk_network_and_processes(provider):
    def check():
        node, pod, containers = summary()
        assert containers["app"]["rootfs"]["usedBytes"] == near(4 * MIB)
        assert pod["volume"][0]["usedBytes"] == near(2 * MIB)
        assert pod["ephemeral-storage"]["usedBytes"] == near(6 * MIB)
        assert pod["network"]["name"] == "eth0"
        assert pod["process_stats"]["process_count"] >= 5
        assert node["runtime"]["imageFs"]["capacityBytes"] >= node["runtime"]["imageFs"]["usedBytes"] > 0
        assert node["rlimit"]["maxpid"] > node["rlimit"]["curproc"] > 0
        return True

    lab.wait_for(check)


def test_prometheus_reads_every_page(provider):
    kubelet, resource, cadvisor = (Scrape(get(f"/metrics{page}")) for page in ("", "/resource", "/cadvisor"))
    assert kubelet.one("kubelet_node_name").labels == {"node": lab.env("LAB_NODE")}
    assert kubelet.one("kubelet_running_containers", container_state="running").value >= 3
    assert resource.one("resource_scrape_error").value == 0
    assert resource.one("node_cpu_usage_seconds_total").timestamp
    assert cadvisor.one("container_spec_cpu_quota", container="steady").value == 10_000
    assert cadvisor.one("container_memory_working_set_bytes", container="steady").value > 0
    assert cadvisor.all("container_network_transmit_bytes_total", interface="eth0", namespace="default")
    lab.wait_for(lambda: Scrape(get("/metrics/probes")).all("prober_probe_total", container="app"), "a probe")
