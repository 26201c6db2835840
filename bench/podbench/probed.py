"""A full node with an HTTP probe for each pod and a scraper, against the Go kubelet."""

from podbench.rest import WEB, at_rest
from podbench.rows import Samples

_PROBE = {"httpGet": {"path": "/passwd", "port": 80}, "periodSeconds": 10, "timeoutSeconds": 5}


def measure(pods: int, turns: int) -> Samples:
    return at_rest("probed_cpu_vs_go", WEB | {"readinessProbe": _PROBE}, pods, turns)
