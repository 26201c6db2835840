"""Counting, timing and tracing the requests that the node serves, under the Go kubelet's names."""

from aiohttp import web
from prometheus_client.metrics import Counter, Gauge, Histogram

from podwright.model.buckets import DEFAULT_BUCKETS_S
from podwright.model.tracing import SpanKind, span
from podwright.streams.http_server import Handler

_LABELS = ["long_running", "method", "path", "server_type"]
_REQUESTS = Counter("kubelet_http_requests", "Requests to the node's API.", _LABELS)
_OPEN = Gauge("kubelet_http_inflight_requests", "Requests that are being served.", _LABELS)
_SECONDS = Histogram("kubelet_http_requests_duration_seconds", "Time to serve one.", _LABELS, buckets=DEFAULT_BUCKETS_S)
_LONG_RUNNING = ("exec", "attach", "debug")  # Go leaves portForward out too.
_METHODS = ("GET", "PUT", "POST", "DELETE", "OPTIONS")
_METRICS_PAGES = ("cadvisor", "probes", "resource", "slis")


async def metered(server_type: str, request: web.Request, handler: Handler) -> web.StreamResponse:
    """Every label comes from a fixed set, so that no caller can make the node keep new series."""
    resource = request.match_info.route.resource
    route = resource.canonical if resource else "/other"
    path = route.split("/")[1]
    if path == "metrics" and (page := request.path.strip("/").removeprefix("metrics/")) in _METRICS_PAGES:
        path = f"metrics/{page}"
    method = request.method if request.method in _METHODS else "other"
    labels = str(path in _LONG_RUNNING).lower(), method, path, server_type
    _REQUESTS.labels(*labels).inc()
    with (
        _OPEN.labels(*labels).track_inprogress(),
        _SECONDS.labels(*labels).time(),
        span(route, {"http.request.method": method, "http.route": route}, SpanKind.SERVER) as current,
    ):
        if current:
            current.caller = request.headers.get("traceparent", "")[:100]
        response = await handler(request)
        if current:
            current.attributes["http.response.status_code"] = response.status
            current.error = response.reason if response.status >= 500 else ""
        return response
