"""kube-prometheus's own rules and dashboards, over the same pods under the Go kubelet and then under podwright.

make test-monitoring UPSTREAM=DIR KUBE_PROMETHEUS=DIR
"""

import contextlib
from pathlib import Path

import pytest

from support import cluster, kube_prometheus, lab, prometheus, varied_pods
from support.node_files import HEAD

SETTINGS = HEAD + "rotateCertificates: true\nserverTLSBootstrap: true\nvolumeStatsAggPeriod: 10s\n"
VARIABLES = {"__rate_interval": "1m", "cluster": "", "pod": "busy", "volume": "data"}
VARIABLES |= dict.fromkeys(("instance", "node", "type", "workload"), ".*")
# What the Go kubelet is last to report, with enough samples for a rate.
SETTLED = [
    "count_over_time(kubelet_evictions[5m]) > 3",
    "count_over_time(kubelet_volume_stats_used_bytes[5m]) > 3",
    'count_over_time(node_namespace_pod_container:container_cpu_usage_seconds_total:sum_rate5m{pod="busy"}[5m]) > 3',
    *(f'rate(container_fs_{way}_total{{pod="busy", container="app"}}[1m]) > 0' for way in ("reads", "writes")),
]


def approve_a_serving_certificate():
    def is_issued():
        for each in cluster.request("GET", cluster.path("certificatesigningrequests"))["items"]:
            if each["spec"]["signerName"] == "kubernetes.io/kubelet-serving":
                cluster.kubectl("certificate", "approve", each["metadata"]["name"])
        return Path("/var/lib/kubelet/pki/kubelet-server-current.pem").is_symlink()

    lab.wait_for(is_issued)


@contextlib.contextmanager
def monitored(agent):
    """Gives the expressions and the selectors, in the same order for either agent. Prometheus starts with no data."""
    lab.run("lab-agent", "start", agent)
    approve_a_serving_certificate()
    cluster.await_schedulable()
    lab.on_node("mkdir", disk := f"/var/tmp/{agent}")
    with (
        cluster.Namespace() as ns,
        kube_prometheus.state_metrics() as job,
        prometheus.scraping([job], kube_prometheus.recording_rules()),
    ):
        varied_pods.start(ns, disk)
        lab.wait_for(lambda: all(map(prometheus.query, SETTLED)), f"the series of {agent}")
        yield kube_prometheus.expressions(VARIABLES | {"namespace": ns.name})


@pytest.mark.timeout(1200)
def test_whatever_has_data_under_the_go_kubelet_has_data_under_podwright():
    Path(lab.env("LAB_CONFIG_DIR"), "monitored.conf").write_text(SETTINGS)
    with monitored("go") as (whole, selectors):
        with_data = [at for at, each in enumerate(whole + selectors) if prometheus.query(each)]
        of_whole = sum(at < len(whole) for at in with_data)
        print(f"Go has data for {of_whole} of {len(whole)} expressions,", end=" ")
        print(f"and for {len(with_data) - of_whole} of {len(selectors)} selectors")
        empty = [each for at, each in enumerate(whole + selectors) if at not in with_data]
        Path(lab.env("LAB_LOGS"), "empty-under-go.txt").write_text("\n".join(empty))
        assert of_whole > len(whole) * 3 / 4

    with monitored("podwright") as (whole, selectors):
        prometheus.await_data([(whole + selectors)[at] for at in with_data], lab.PATIENCE_S / 2)
        assert not any(prometheus.dropped_samples().values())
