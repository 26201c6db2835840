"""The Go kubelet's metrics of dynamic resource allocation. They appear with the first claim or driver."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterable, Iterator

from prometheus_client.metrics import Gauge, Histogram

from podwright.resources.dra.checkpoint import Claim

_BUCKETS_S = [0.1 * 400 ** (step / 14) for step in range(15)]  # From 0.1 s to 40 s.
_ANY_DRIVER = "<any>"

CALL_SECONDS = Histogram(
    "dra_grpc_operations_duration_seconds",
    "How long calls to DRA drivers took.",
    ["driver_name", "method_name", "grpc_status_code"],
    buckets=_BUCKETS_S,
)
_OPERATION_SECONDS = Histogram(
    "dra_operations_duration_seconds",
    "How long it took to prepare or unprepare all the claims of a pod.",
    ["operation_name", "is_error"],
    buckets=_BUCKETS_S,
)
_IN_USE = Gauge("dra_resource_claims_in_use", "ResourceClaims that are prepared on the node.", ["driver_name"])


@contextlib.contextmanager
def timed(operation: str) -> Iterator[None]:
    began, is_error = time.monotonic(), "true"
    try:
        yield
        is_error = "false"
    finally:
        _OPERATION_SECONDS.labels(operation, is_error).observe(time.monotonic() - began)


def count_in_use(claims: Iterable[Claim]) -> None:
    counts = Counter(driver for claim in claims if claim.prepared for driver in (*claim.devices, _ANY_DRIVER))
    _IN_USE.clear()
    for driver in {*counts, _ANY_DRIVER}:
        _IN_USE.labels(driver).set(counts[driver])
