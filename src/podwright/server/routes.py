"""Which listener answers what."""

from dataclasses import replace

from aiohttp import web

from podwright.config.settings import Settings
from podwright.server import (
    checkpoint,
    container_logs,
    health,
    node_logs,
    operator,
    reports,
    streaming,
    verbosity,
    zpages,
)
from podwright.server.served import Call, LocalRoute, RefusedError, Route, Served, json_response

_EITHER = ("GET", "POST")
_POD = "{namespace}/{pod}"

HEALTH = tuple(Route(path, health.health, ("GET", "HEAD")) for path in ("/healthz", "/healthz/{check}"))
READ_ONLY = (
    *HEALTH,
    Route("/pods", reports.pods),
    Route("/stats/summary", reports.summary, _EITHER),
    Route("/metrics", reports.metrics),
    Route("/metrics/slis", health.indicators),
    Route("/metrics/{page}", reports.metrics),
)
DEBUGGING = (
    Route("/configz", reports.configuration),
    Route("/runningpods/", reports.running_pods),
    Route("/logs/", node_logs.node_logs),
    Route("/logs/{path:.+}", node_logs.node_logs),
    Route("/debug/flags/v", verbosity.set_verbosity, ("PUT",)),
    Route(f"/checkpoint/{_POD}/{{container}}", checkpoint.checkpoint, ("POST",)),
    Route(f"/containerLogs/{_POD}/{{container}}", container_logs.container_logs),
    *(
        route
        for pod in (_POD, _POD + "/{uid}")
        for route in (
            Route(f"/exec/{pod}/{{container}}", streaming.execute, _EITHER),
            Route(f"/attach/{pod}/{{container}}", streaming.attach, _EITHER),
            Route(f"/run/{pod}/{{container}}", streaming.run, ("POST",)),
            Route(f"/portForward/{pod}", streaming.port_forward, _EITHER),
        )
    ),
)
_ZPAGES = (Route("/statusz", zpages.status), Route("/flagz", zpages.flags))
_OPERATOR = (
    Route("/podwright/v1/pods", operator.table),
    Route("/podwright/v1/container", operator.container),
    Route("/podwright/v1/explain", operator.explain),
    Route("/podwright/v1/retry", operator.retry, ("POST",)),
)


def secure(settings: Settings) -> tuple[Route, ...]:
    if settings.enable_debugging_handlers:
        return READ_ONLY + DEBUGGING + _ZPAGES
    return READ_ONLY + tuple(replace(route, handle=_disabled) for route in DEBUGGING)


def local(node: Served) -> tuple[Route, ...]:
    return (*READ_ONLY, *DEBUGGING, *_ZPAGES, *_OPERATOR, *(_extra(*item) for item in node.local_routes.items()))


async def _disabled(_: Call) -> web.Response:
    raise RefusedError(405, "Debug endpoints are disabled.")


def _extra(key: str, answer: LocalRoute) -> Route:
    async def handle(call: Call) -> web.Response:
        return json_response(await answer(call.request.query))

    method, path = key.split()
    return Route(path, handle, (method,))
