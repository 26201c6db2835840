"""A real Prometheus that scrapes the lab's node as kube-prometheus does, but more often."""

import contextlib
import json
import subprocess
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

from support import lab
from support.kubelet_api import Scrape

PATHS = ("/metrics", "/metrics/cadvisor", "/metrics/probes", "/metrics/resource", "/metrics/slis")
_ADDRESS = "127.0.0.1:9090"  # A lab host has a network of its own.
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _get(path):
    try:
        with _DIRECT.open(f"http://{_ADDRESS}{path}", timeout=lab.PATIENCE_S) as response:
            return response.read().decode()
    except OSError as error:
        raise AssertionError(f"{path}: {error}") from None


def query(expression):
    """Each result's labels and value."""
    answer = json.loads(_get(f"/api/v1/query?{urllib.parse.urlencode({'query': expression})}"))
    return [(each["metric"], float(each["value"][1])) for each in answer["data"]["result"]]


def await_data(expressions, timeout_s):
    """Wait until each has had a result."""
    lacking = list(expressions)

    def none_is_empty():
        lacking[:] = [each for each in lacking if not query(each)]
        assert not lacking, "\n".join(lacking)
        return True

    lab.wait_for(none_is_empty, timeout_s=timeout_s)


def dropped_samples():
    """By cause, how many samples it has refused."""
    own = Scrape(_get("/metrics"))
    causes = ("duplicate_timestamp", "out_of_order", "out_of_bounds")
    return {cause: own.one(f"prometheus_target_scrapes_sample_{cause}_total").value for cause in causes}


def _job(path):
    pki = lab.env("LAB_PKI")
    labels = {"job": "kubelet", "metrics_path": path, "node": lab.env("LAB_NODE")}
    return {
        "job_name": path,
        "metrics_path": path,
        "scheme": "https",
        "scrape_interval": "5s",
        "honor_labels": True,
        "tls_config": {"cert_file": f"{pki}/admin.crt", "key_file": f"{pki}/admin.key", "insecure_skip_verify": True},
        "static_configs": [{"targets": [f"{lab.env('LAB_NODE_IP')}:10250"], "labels": labels}],
    }


@contextlib.contextmanager
def scraping(more_jobs=(), rules=None):
    """The block begins once every path has been scraped."""
    with tempfile.TemporaryDirectory() as directory, Path(lab.env("LAB_LOGS"), "prometheus.log").open("a") as log:
        config = Path(directory, "prometheus.yml")
        jobs = [*map(_job, PATHS), *more_jobs]
        config.write_text(json.dumps({"scrape_configs": jobs, "rule_files": ["rules.yml"]}))
        config.with_name("rules.yml").write_text(json.dumps(rules or {}))
        flags = [f"--config.file={config}", f"--storage.tsdb.path={directory}", f"--web.listen-address={_ADDRESS}"]
        with subprocess.Popen(["prometheus", *flags], stdout=log, stderr=log) as server:
            try:
                lab.wait_for(lambda: len(query("max_over_time(up[1m]) == 1")) == len(jobs), "a scrape of each path")
                yield
            finally:
                server.kill()
