"""The agent's health checks: as /healthz, and as the metrics of /metrics/slis."""

import prometheus_client
from aiohttp import web

from podwright.server.served import Call, RefusedError, text_response

_SLIS = prometheus_client.CollectorRegistry()
_RESULTS = prometheus_client.Gauge(
    "kubernetes_healthcheck", "1 while the check passes.", ["name", "type"], registry=_SLIS
)
_RUNS = prometheus_client.Counter(
    "kubernetes_healthchecks", "Runs of the check, by result.", ["name", "type", "status"], registry=_SLIS
)
_STARTED = prometheus_client.Gauge("process_start_time_seconds", "Unix time of the agent's start.", registry=_SLIS)


def process_start() -> float:
    families = prometheus_client.PROCESS_COLLECTOR.collect()
    return next(family.samples[0].value for family in families if family.name == "process_start_time_seconds")


async def health(call: Call) -> web.Response:
    checks = _checks(call)
    if only := call.params.get("check"):
        if only not in checks:
            raise RefusedError(404, "404 page not found")
        checks = {only: checks[only]}
    for name in call.request.query.getall("exclude", ()):
        checks.pop(name, None)
    _record(checks)
    lines = "".join(f"[-]{name} failed: {why}\n" if why else f"[+]{name} ok\n" for name, why in checks.items())
    if any(checks.values()):
        return text_response(lines + "healthz check failed\n", 500)
    return text_response(lines + "healthz check passed\n" if "verbose" in call.request.query else "ok")


async def indicators(call: Call) -> web.Response:
    """A scrape runs the checks too, so the page is current even if nothing asks for /healthz."""
    from podwright.stats.exposition import CONTENT_TYPE

    _record(_checks(call))
    _STARTED.set(process_start())
    return web.Response(body=prometheus_client.generate_latest(_SLIS), headers={"Content-Type": CONTENT_TYPE})


def _checks(call: Call) -> dict[str, str]:
    """By name, why each fails; "" for one that passes."""
    return {"ping": "", "log": "", "syncloop": call.node.health()}


def _record(checks: dict[str, str]) -> None:
    for name, why in checks.items():
        _RESULTS.labels(name, "healthz").set(not why)
        _RUNS.labels(name, "healthz", "error" if why else "success").inc()
