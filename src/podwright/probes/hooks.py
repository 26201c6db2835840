"""postStart and preStop hooks. The caller bounds their time."""

import asyncio

from podwright.model.errors import UnavailableError
from podwright.model.objects import Obj
from podwright.probes.handlers import Handlers, Result, Target


async def run_hook(handlers: Handlers, target: Target, hook: Obj) -> Result:
    """An outage of the runtime is no verdict on a hook, so it is tried again. Hooks may run more than once."""
    while True:
        try:
            return await _run_once(handlers, target, hook)
        except UnavailableError:
            await asyncio.sleep(1)


async def _run_once(handlers: Handlers, target: Target, hook: Obj) -> Result:
    if "exec" in hook:
        return await handlers.exec(target, hook["exec"].get("command") or [], 0)
    if "httpGet" in hook:
        result = await handlers.http(target, hook["httpGet"], None, agent="kube-lifecycle")
        return Result(True) if result.answered else result  # Delivery is all that a hook asks for.
    if "sleep" in hook:
        await asyncio.sleep(hook["sleep"].get("seconds", 0))
        return Result(True)
    return Result(False, f"a hook cannot use {', '.join(hook) or 'an empty handler'}")
