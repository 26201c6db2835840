"""Prometheus metrics of Docker operations, under the names that the kubelet's own shim gave them."""

import contextlib
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram

from podwright.rpc.calls import Code, RpcError


class OperationMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._total = self._counter("", "Docker operations begun.")
        self._errors = self._counter("_errors", "Docker operations that failed.")
        self._timeouts = self._counter("_timeout", "Docker operations that ran out of time.")
        self._duration = Histogram(
            "kubelet_docker_operations_duration_seconds",
            "How long Docker operations took.",
            ["operation_type"],
            registry=self.registry,
        )

    def _counter(self, suffix: str, text: str) -> Counter:
        return Counter(f"kubelet_docker_operations{suffix}", text, ["operation_type"], registry=self.registry)

    def count_timeout(self, operation: str) -> None:
        """For an operation that its caller cut short."""
        self._errors.labels(operation).inc()
        self._timeouts.labels(operation).inc()

    @contextlib.contextmanager
    def measuring(self, operation: str) -> Iterator[None]:
        self._total.labels(operation).inc()
        errors, timeouts = self._errors.labels(operation), self._timeouts.labels(operation)
        began = time.monotonic()
        try:
            yield
        except RpcError as error:
            errors.inc()
            timeouts.inc(error.code is Code.DEADLINE_EXCEEDED)
            raise
        finally:
            self._duration.labels(operation).observe(time.monotonic() - began)
