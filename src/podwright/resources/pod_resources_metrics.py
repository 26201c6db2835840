"""The Go kubelet's counts of calls to the PodResources API. They appear with the first call."""

import contextlib
from collections.abc import Iterator

from prometheus_client.metrics import Counter, Gauge

_PREFIX, _LABELS = "kubelet_pod_resources_endpoint", ["server_api_version"]
_CALLS = Counter(f"{_PREFIX}_requests", "Calls to the PodResources API.", _LABELS)
# These only rise. They are gauges because the name of a counter would get the suffix _total.
_BY_METHOD = {
    method: (
        Gauge(f"{_PREFIX}_requests_{method}", f"Calls to {name} of the PodResources API.", _LABELS),
        Gauge(f"{_PREFIX}_errors_{method}", f"Failed calls to {name} of the PodResources API.", _LABELS),
    )
    for method, name in {"list": "List", "get": "Get", "get_allocatable": "GetAllocatableResources"}.items()
}


@contextlib.contextmanager
def counted(method: str, version: str) -> Iterator[None]:
    calls, errors = _BY_METHOD[method]
    _CALLS.labels(version).inc()
    calls.labels(version).inc()
    try:
        yield
    except Exception:
        errors.labels(version).inc()
        raise
