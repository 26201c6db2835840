"""What an operator's monitoring sees of a pod's life: metrics, traces and the node's own logs."""

import asyncio
import os

from support import cluster, lab
from support.cluster import FOREVER, container
from support.kubelet_api import Scrape, admin_tls, call, get
from support.trace_collector import attributes, collecting

SCRATCH = {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}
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
    assert (status, "criu" in text.lower()) == (500, True), text  # tests/guest has a node with CRIU.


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
