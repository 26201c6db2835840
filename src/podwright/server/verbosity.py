"""/debug/flags/v: changing how much a running agent logs."""

import logging
import re

from aiohttp import web

from podwright.model.verbosity import log_level
from podwright.server.served import Call, RefusedError, text_response

log = logging.getLogger(__name__)


async def set_verbosity(call: Call) -> web.Response:
    if not call.node.settings.enable_debug_flags_handler:
        raise RefusedError(405, "flags endpoint is disabled.")
    body = (await call.request.read()).strip()
    if not re.fullmatch(rb"[0-9]{1,9}", body):
        raise RefusedError(400, "the request's body must be the new verbosity, a whole number such as 4")
    logging.getLogger("podwright").setLevel(log_level(int(body)))
    log.info("the verbosity is %d until the agent restarts", int(body))
    return text_response(f"successfully set klog.logging.verbosity to {int(body)}\n")
