"""What an operator's monitoring sees of a pod's life: metrics, traces and the node's own logs."""

import asyncio
import os
from pathlib import Path

import pytest

from support import cluster, lab, prometheus, varied_pods
from support.cluster import FOREVER, container
from support.kubelet_api import Scrape, admin_tls, call, get
from support.trace_collector import attributes, collecting
from support.varied_pods import SCRATCH

EMPTY_DIR = "kubernetes.io/empty-dir"
# What one pod adds at least, if it has an emptyDir, exits with 139 and is deleted.
ADDED_BY_A_POD = [
    ("kubelet_terminated_containers_total", {"container_type": "container", "exit_code": "139", "reason": "Error"}),
    *(("kubelet_pod_worker_duration_seconds_count", {"operation_type": each}) for each in ("create", "terminated")),
    *(("kubelet_cgroup_manager_duration_seconds_count", {"operation_type": each}) for each in ("create", "destroy")),
    *(
        ("storage_operation_duration_seconds_count", {"operation_name": each, "volume_plugin": EMPTY_DIR})
        for each in ("volume_mount", "volume_unmount")
    ),
    ("kubelet_run_podsandbox_duration_seconds_count", {"runtime_handler": ""}),
    ("rest_client_request_duration_seconds_count", {"verb": "PATCH"}),
    ("kubelet_http_requests_total", {"path": "metrics", "method": "GET", "server_type": "readwrite"}),
]


def total(page, name, labels):
    return sum(each.value for each in page.all(name, **labels))


def test_a_pods_life_is_counted_under_the_go_kubelets_names(ns):
    before = Scrape(get("/metrics"))
    waits = "until test -e /scratch/go; do sleep 0.1; done; exit 139"
    ns.pod("web", containers=[container(waits, **SCRATCH)], volumes=[{"name": "scratch"}], restartPolicy="Never")
    ns.running("web")
    for state in ("desired_state_of_world", "actual_state_of_world"):
        assert (
            Scrape(get("/metrics")).one("volume_manager_total_volumes", plugin_name=EMPTY_DIR, state=state).value >= 1
        )
    ns.kubectl("exec", "web", "--", "touch", "/scratch/go", check=False)
    ns.in_phase("web", "Failed")
    ns.delete("pods", "web")
    ns.gone("web")

    def all_have_risen():
        after = Scrape(get("/metrics"))
        assert not [each for each in ADDED_BY_A_POD if total(after, *each) <= total(before, *each)]
        return after

    assert total(lab.wait_for(all_have_risen), *ADDED_BY_A_POD[0]) == total(before, *ADDED_BY_A_POD[0]) + 1
    assert f"pod {ns.name}/web: container app exited with code 139 (Error)" in lab.agent_log()


def test_the_nodes_logs_and_verbosity_through_the_api_server(ns, tmp_path):
    uid = ns.pod("web", f"echo hello; {FOREVER}")["metadata"]["uid"]
    ns.running("web")
    proxy = cluster.path("nodes", f"{lab.env('LAB_NODE')}/proxy")
    assert ">pods/</a>" in cluster.request("GET", f"{proxy}/logs/")
    assert f">{ns.name}_web_{uid}/</a>" in cluster.request("GET", f"{proxy}/logs/pods/")
    if not lab.DOCKER:  # There the file may be a link to Docker's own directory.
        lab.wait_for(lambda: "stdout F hello" in get(f"/logs/pods/{ns.name}_web_{uid}/app/0.log"), "the log")
    (level := tmp_path / "level").write_text("2")
    assert "verbosity to 2" in cluster.kubectl("replace", "--raw", f"{proxy}/debug/flags/v", "-f", level)
    assert "the verbosity is 2" in lab.agent_log()
    status, text = call("POST", f"/checkpoint/{ns.name}/web/app", admin_tls())
    assert (status, "criu" in text.lower()) == (500, True), text  # The lab has no CRIU.


async def test_a_pods_start_is_one_trace(ns, tmp_path):
    socket = on_node = tmp_path / "otel.sock"
    async with collecting(socket) as spans:
        if lab.GUEST:
            lab.forward_socket("-R", on_node := f"/run/otel-{os.getpid()}.sock", socket)
        with lab.agent_configured({"tracing": {"endpoint": f"unix://{on_node}", "samplingRatePerMillion": 10**6}}):
            uid = ns.pod("web")["metadata"]["uid"]
            await asyncio.to_thread(ns.running, "web")
            get("/pods")

            def traced():
                syncs = {each.span_id for each in spans if attributes(each).get("k8s.pod.uid") == uid}
                calls = [each for each in spans if each.parent_span_id in syncs]
                by_name = {each.name.rpartition("/")[2]: each.trace_id for each in calls}
                assert {"RunPodSandbox", "CreateContainer", "StartContainer"} <= by_name.keys()
                assert {"/pods", "HTTP PATCH"} <= {each.name for each in spans}
                return by_name

            traces = await lab.eventually(traced)
    assert traces["RunPodSandbox"] == traces["StartContainer"]


# The selectors of kube-prometheus's rules and dashboards for a kubelet, but for those that the Go kubelet no longer
# has. Block I/O is left out too, as cgroup v1 may not count it.
HISTOGRAMS = [
    "kubelet_cgroup_manager_duration",
    "kubelet_pleg_relist_duration",
    "kubelet_pleg_relist_interval",
    "kubelet_pod_start_duration",
    "kubelet_pod_worker_duration",
    "kubelet_runtime_operations_duration",
    "rest_client_request_duration",
    "storage_operation_duration",
]
PLAIN = [
    "go_goroutines",
    "kubelet_node_name",
    "kubelet_running_pods",
    "process_cpu_seconds_total",
    "process_resident_memory_bytes",
    "kubelet_runtime_operations_total",
    "kubelet_certificate_manager_client_ttl_seconds",
    "kubelet_evictions_total",
    "kubelet_certificate_manager_server_ttl_seconds",
    "kubelet_certificate_manager_client_expiration_renew_errors",
    "kubelet_server_expiration_renew_errors",
    "kubernetes_build_info",
    "kubernetes_healthcheck",
    "prober_probe_total",
]
OF_CONTAINERS = [
    "cpu_cfs_periods_total",
    "cpu_cfs_throttled_periods_total",
    "cpu_usage_seconds_total",
    "memory_cache",
    "memory_rss",
    "memory_swap",
    "memory_working_set_bytes",
    "oom_events_total",
    "fs_usage_bytes",
]
QUERIES = [
    *PLAIN,
    *(f"histogram_quantile(0.99, sum by (le) ({name}_seconds_bucket)) > 0" for name in HISTOGRAMS),
    *(f'rate(container_{name}{{container="app", image!="", pod="busy"}}[1m])' for name in OF_CONTAINERS),
    *(
        f'rate(container_network_{way}_{what}_total{{namespace!="", pod="busy"}}[1m])'
        for way in ("receive", "transmit")
        for what in ("bytes", "packets", "packets_dropped")
    ),
    *(f"kubelet_volume_stats_{name}" for name in ("available_bytes", "capacity_bytes", "used_bytes")),
    *(f"kubelet_volume_stats_{name}" for name in ("inodes", "inodes_free", "inodes_used")),
    'kubelet_running_containers{container_state="running"} > 0',
    'kubelet_evictions{eviction_signal!=""} > 0',
    'rate(rest_client_requests_total{code=~"2.."}[1m]) > 0',
    'volume_manager_total_volumes{state="actual_state_of_world"} > 0',
    'rate(pod_cpu_usage_seconds_total{pod="busy"}[1m]) > 0',
    'count_over_time(container_fs_inodes_free{pod="busy"}[5m]) > 5',
]


@pytest.mark.long
@pytest.mark.parametrize("provider", ["cgroup", "cri"])
def test_prometheus_has_data_for_every_panel_and_drops_no_sample(ns, tmp_path, provider):
    # The runtime's own stats have no quota periods, page cache, OOM kills or packets, and swap only on cgroup v2.
    lacking = ("_cfs_", "_cache", "_swap", "_oom_", "_packets_") if provider == "cri" else ()
    queries = [each for each in QUERIES if not any(word in each for word in lacking)]
    with lab.agent_configured(flags=[f"--stats-provider={provider}"]), prometheus.scraping():
        varied_pods.start(ns, tmp_path)
        prometheus.await_data(queries, 2 * lab.PATIENCE_S)
        assert not any(prometheus.dropped_samples().values()), Path(lab.env("LAB_LOGS"), "prometheus.log").read_text()
