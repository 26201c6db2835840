"""The rules and dashboards of a copy of kube-prometheus, and the series of kube-state-metrics that they need."""

import contextlib
import http.server
import json
import os
import re
import string
import threading
from pathlib import Path

import yaml

from podwright.model.quantity import parse_quantity
from support import cluster

_SELECTOR = re.compile(r"\b(?:container|kubelet)_\w+\s*\{[^}]*\}|\b\w+\s*\{[^}]*job=\"kubelet\"[^}]*\}")
_FROM_THE_NODE = re.compile(r'job="kubelet"|\b(container|kubelet)_|^node_quantile:|node_namespace_pod_container:')


def _manifests():
    assert "KUBE_PROMETHEUS" in os.environ, "set KUBE_PROMETHEUS to a copy of kube-prometheus's repository"
    return Path(os.environ["KUBE_PROMETHEUS"], "manifests")


def _rule_groups():
    files = sorted(_manifests().glob("*-prometheusRule.yaml"))
    return [group for file in files for group in yaml.safe_load(file.read_text())["spec"]["groups"]]


def recording_rules():
    """As one group, which is evaluated as often as Prometheus scrapes."""
    rules = [rule for group in _rule_groups() for rule in group["rules"] if "record" in rule]
    return {"groups": [{"name": "all", "interval": "5s", "rules": rules}]}


def expressions(variables):
    """Those that read the node's series, with the dashboards' variables filled in, and each such selector alone.

    A selector can have data where its alert does not fire.
    """
    maps = yaml.safe_load((_manifests() / "grafana-dashboardDefinitions.yaml").read_text())["items"]
    dashboards = [json.loads(text) for each in maps for text in each["data"].values()]
    whole = {" ".join(each.split()) for each in _values_of("expr", [_rule_groups(), dashboards])}
    whole = sorted(filter(_FROM_THE_NODE.search, whole))
    selectors = sorted({selector for each in whole for selector in _SELECTOR.findall(each)})
    return [[string.Template(each).safe_substitute(variables) for each in found] for found in (whole, selectors)]


def _values_of(key, tree):
    if isinstance(tree, dict):
        yield from [tree[key]] if key in tree else []
        tree = list(tree.values())
    for child in tree if isinstance(tree, list) else ():
        yield from _values_of(key, child)


def _state():
    """Each series' name, labels and value."""
    node = cluster.node()
    on_node = {"node": node["metadata"]["name"]}
    yield "kube_node_info", on_node, 1
    for kind in ("capacity", "allocatable"):
        for resource in ("cpu", "memory", "pods"):
            amount = parse_quantity(node["status"][kind][resource])
            yield f"kube_node_status_{kind}", on_node | {"resource": resource}, amount
    for pod in cluster.request("GET", cluster.path("pods"))["items"]:
        name = {"namespace": pod["metadata"]["namespace"], "pod": pod["metadata"]["name"]}
        [owner] = pod["metadata"].get("ownerReferences", [{"kind": "", "name": ""}])
        yield "kube_pod_info", name | on_node | {"host_network": "false"}, 1
        yield "kube_pod_owner", name | {"owner_kind": owner["kind"], "owner_name": owner["name"]}, 1
        yield "kube_pod_status_phase", name | {"phase": pod["status"]["phase"]}, 1
        for container in pod["spec"]["containers"]:
            for kind, amounts in container["resources"].items():
                for resource, amount in amounts.items():
                    labels = name | on_node | {"container": container["name"], "resource": resource}
                    yield f"kube_pod_container_resource_{kind}", labels, parse_quantity(amount)


class _StateHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        for name, labels, value in _state():
            pairs = ",".join(f'{key}="{text}"' for key, text in labels.items())
            self.wfile.write(f"{name}{{{pairs}}} {float(value)}\n".encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def state_metrics():
    """Gives the job that scrapes a stand-in for kube-state-metrics."""
    with http.server.HTTPServer(("127.0.0.1", 0), _StateHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        targets = [{"targets": [f"127.0.0.1:{server.server_port}"]}]
        try:
            yield {"job_name": "kube-state-metrics", "scrape_interval": "5s", "static_configs": targets}
        finally:
            server.shutdown()
