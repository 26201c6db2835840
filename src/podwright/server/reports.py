"""The routes that only read: pods, configuration, stats and metrics."""

import functools
import gzip
from typing import TYPE_CHECKING

from aiohttp import web

from podwright.aio.threads import in_stats_thread
from podwright.model.objects import Obj
from podwright.model.observed import State
from podwright.model.state import PodState
from podwright.server.served import Call, RefusedError, json_body, json_response, query_flag

if TYPE_CHECKING:
    from podwright.stats.collector import Stats


async def configuration(call: Call) -> web.Response:
    return json_response({"kubeletconfig": call.node.settings.configz})


async def pods(call: Call) -> web.Response:
    return _pod_list([pod_object(state) for state in call.node.pods.states()])


def pod_object(state: PodState) -> Obj:
    """The pod as an item of a list, with our status, which may be ahead of the API server's."""
    item = {key: value for key, value in state.pod.raw.items() if key not in ("kind", "apiVersion")}
    return {**item, "status": {"phase": "Pending", **state.pod.api_status, **state.status}}


async def running_pods(call: Call) -> web.Response:
    items = []
    for state in call.node.pods.states():
        pod, observed = state.pod, state.observed
        running = [
            {"name": attempt.name, "image": attempt.image_ref or attempt.image, "resources": {}}
            for attempt in observed.attempts
            if attempt.state is State.RUNNING
        ]
        if running or any(sandbox.ready for sandbox in observed.sandboxes):
            metadata = {"name": pod.name, "namespace": pod.namespace, "uid": pod.uid}
            items.append({"metadata": metadata, "spec": {"containers": running}, "status": {}})
    return _pod_list(items)


def _pod_list(items: list[Obj]) -> web.Response:
    return json_response({"kind": "PodList", "apiVersion": "v1", "metadata": {}, "items": items})


async def summary(call: Call) -> web.Response:
    from podwright.stats.summary import read_summary

    brief = query_flag(call.request, "only_cpu_and_memory")

    async def make() -> bytes:
        return json_body(await read_summary(_stats(call), brief=brief))

    return web.Response(body=await call.node.reports.get(("summary", brief), make), content_type="application/json")


async def metrics(call: Call) -> web.Response:
    from podwright.stats.exposition import CONTENT_TYPE
    from podwright.stats.metrics import PAGES

    page = PAGES.get(call.params.get("page", ""))
    if page is None:
        raise RefusedError(404, "404 page not found")
    reports, plain = call.node.reports, functools.partial(page, _stats(call))

    async def compressed() -> bytes:
        return await in_stats_thread(gzip.compress, await reports.get(page, plain), 1)

    if "gzip" in call.request.headers.get("Accept-Encoding", ""):
        body = await reports.get((page, "gzip"), compressed)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE, "Content-Encoding": "gzip"})
    return web.Response(body=await reports.get(page, plain), headers={"Content-Type": CONTENT_TYPE})


def _stats(call: Call) -> "Stats":
    if call.node.stats is None:
        raise RefusedError(503, "this agent collects no stats")
    return call.node.stats
