"""Counts, times and traces each call to the runtime, under the Go kubelet's metric names."""

import time
from collections.abc import AsyncGenerator
from functools import cache

from msgspec.structs import replace
from prometheus_client.metrics import Counter, Histogram

from podwright.model.buckets import DEFAULT_BUCKETS_S
from podwright.model.tracing import SpanKind, span, trace_headers
from podwright.rpc.calls import Channel, Method, Reply, Request, RpcError
from podwright.wire import cri_pb2 as pb

_LABELS = ["operation_type"]
_CALLS = Counter("kubelet_runtime_operations", "Calls to the runtime.", _LABELS)
_ERRORS = Counter("kubelet_runtime_operations_errors", "Calls to the runtime that failed.", _LABELS)
_SECONDS = Histogram(
    "kubelet_runtime_operations_duration_seconds",
    "How long calls to the runtime took.",
    _LABELS,
    buckets=[0.005 * 2.5**power for power in range(14)],
)
_SANDBOX_ERRORS = Counter("kubelet_run_podsandbox_errors", "Sandboxes that failed to start.", ["runtime_handler"])
_SANDBOX_SECONDS = Histogram(
    "kubelet_run_podsandbox_duration_seconds",
    "How long the runtime took to start a sandbox.",
    ["runtime_handler"],
    buckets=DEFAULT_BUCKETS_S,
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
            return await self._traced(method, request, timeout_s)
        except RpcError:
            _ERRORS.labels(operation).inc()
            if isinstance(request, pb.RunPodSandboxRequest):
                _SANDBOX_ERRORS.labels(request.runtime_handler).inc()
            raise
        finally:
            _CALLS.labels(operation).inc()
            _SECONDS.labels(operation).observe(time.monotonic() - began)
            if isinstance(request, pb.RunPodSandboxRequest):
                _SANDBOX_SECONDS.labels(request.runtime_handler).observe(time.monotonic() - began)

    async def _traced(self, method: Method[Request, Reply], request: Request, timeout_s: float | None) -> Reply:
        attributes = {"rpc.system": "grpc", "rpc.service": method.service, "rpc.method": method.name}
        with span(method.path[1:], attributes, SpanKind.CLIENT) as current:
            if current:
                method = replace(method, metadata=(*method.metadata, *trace_headers(current).items()))
            return await self._channel.call(method, request, timeout_s=timeout_s)

    def stream(self, method: Method[Request, Reply], request: Request) -> AsyncGenerator[Reply, None]:
        return self._channel.stream(method, request)
