"""Counts and times each call to the runtime, under the Go kubelet's metric names."""

import time
from collections.abc import AsyncGenerator
from functools import cache

from prometheus_client import Counter, Histogram

from podwright.rpc.calls import Channel, Method, Reply, Request, RpcError

_LABELS = ["operation_type"]
_CALLS = Counter("kubelet_runtime_operations", "Calls to the runtime.", _LABELS)
_ERRORS = Counter("kubelet_runtime_operations_errors", "Calls to the runtime that failed.", _LABELS)
_SECONDS = Histogram(
    "kubelet_runtime_operations_duration_seconds",
    "How long calls to the runtime took.",
    _LABELS,
    buckets=[0.005 * 2.5**power for power in range(14)],
)


@cache
def _operation(method: str) -> str:
    if method == "UpdateContainerResources":
        return "update_container"
    words = method.replace("PodSandbox", "Podsandbox")
    return "".join(f"_{char.lower()}" if char.isupper() else char for char in words)[1:]


class MeteredChannel:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    async def call(self, method: Method[Request, Reply], request: Request, *, timeout_s: float | None = 0) -> Reply:
        if not method.path.startswith("/runtime."):  # A runtime's own API is a bonus, and its refusal no error.
            return await self._channel.call(method, request, timeout_s=timeout_s)
        operation, began = _operation(method.name), time.monotonic()
        try:
            return await self._channel.call(method, request, timeout_s=timeout_s)
        except RpcError:
            _ERRORS.labels(operation).inc()
            raise
        finally:
            _CALLS.labels(operation).inc()
            _SECONDS.labels(operation).observe(time.monotonic() - began)

    def stream(self, method: Method[Request, Reply], request: Request) -> AsyncGenerator[Reply, None]:
        return self._channel.stream(method, request)
