"""postStart and preStop hooks. The caller bounds their time."""

import asyncio
import contextlib

from prometheus_client.metrics import Counter

from podwright.model.api_types.probes import LifecycleHandler
from podwright.model.errors import UnavailableError
from podwright.model.pod import Pod
from podwright.model.protocols import Events
from podwright.model.reasons import Reason
from podwright.probes.handlers import MAX_OUTPUT_BYTES, Handlers, NoVerdictError, Result, Target, http_request
from podwright.probes.http import client
from podwright.probes.http.connection import HttpError, PlainServerError
from podwright.probes.http.messages import Request

_FALLBACKS = Counter("kubelet_lifecycle_handler_http_fallbacks", "HTTPS hooks that succeeded over plain HTTP.")


async def run_hook(handlers: Handlers, events: Events, pod: Pod, target: Target, hook: LifecycleHandler) -> Result:
    """An outage of the runtime is no verdict on a hook, so it is tried again. Hooks may run more than once."""
    while True:
        try:
            result = await _run_once(handlers, target, hook)
        except UnavailableError:
            await asyncio.sleep(1)
        else:
            if result.warning:
                _FALLBACKS.inc()
                events.pod(pod, "Warning", Reason.LIFECYCLE_HTTP_FALLBACK, result.output)
            return result


async def _run_once(handlers: Handlers, target: Target, hook: LifecycleHandler) -> Result:
    if "exec" in hook:
        return await handlers.exec(target, hook["exec"].get("command") or [], 0)
    if "httpGet" in hook:
        try:
            return await _run_http(http_request(target, hook["httpGet"], handlers.user_agent("kube-lifecycle")))
        except (NoVerdictError, ValueError) as error:
            return Result(False, str(error))
    if "sleep" in hook:
        await asyncio.sleep(hook["sleep"].get("seconds", 0))
        return Result(True)
    return Result(False, f"a hook cannot use {', '.join(hook) or 'an empty handler'}")


async def _run_http(request: Request) -> Result:
    """Old kubelets ignored a hook's scheme, so some hooks say HTTPS for a plain server. Those are sent again."""
    try:
        await _deliver(request)
    except HttpError as error:
        if isinstance(error, PlainServerError):
            with contextlib.suppress(HttpError):
                url = request.url._replace(scheme="http")
                await _deliver(request.with_header("Authorization", None)._replace(url=url))
                said = f"request to HTTPS lifecycle hook {url.authority} got HTTP response, retry with HTTP succeeded"
                return Result(True, said, warning=True)
        return Result(False, f'Get "{request.url}": {error}')
    return Result(True)


async def _deliver(request: Request) -> None:
    """Any status will do. A server that sends its body only when its work is done is waited for."""
    async with client.get(request, hook=True) as reply:
        await client.skip_body(reply, MAX_OUTPUT_BYTES)
