"""/checkpoint: the runtime saves a running container's memory and files in an archive, and lets it run on."""

import re

from aiohttp import web

from podwright.aio.clock import now
from podwright.config.version import is_on
from podwright.model.times import format_time
from podwright.rpc.calls import Code, Method, RpcError
from podwright.server.lookup import named_pod, running_container_id
from podwright.server.served import Call, RefusedError, json_response
from podwright.wire import cri_pb2 as pb

CHECKPOINT_CONTAINER = Method(
    "runtime.v1.RuntimeService", "CheckpointContainer", pb.CheckpointContainerRequest, pb.CheckpointContainerResponse
)


async def checkpoint(call: Call) -> web.Response:
    settings = call.node.settings
    if not is_on("ContainerCheckpoint", settings.feature_gates):
        raise RefusedError(404, "404 page not found")
    pod, name = named_pod(call).pod, call.params["container"]
    if pod.container(name) is None:
        raise RefusedError(404, f"container {name} does not exist")
    timeout_s = max(_asked_timeout_s(call.request), int(settings.runtime_request_timeout_s), 1)
    archive = (
        settings.root_dir / "checkpoints" / f"checkpoint-{pod.name}_{pod.namespace}-{name}-{format_time(now())}.tar"
    )
    request = pb.CheckpointContainerRequest(
        container_id=running_container_id(call), location=str(archive), timeout=timeout_s
    )
    try:
        await call.node.runtime.call(CHECKPOINT_CONTAINER, request, timeout_s=timeout_s)
    except RpcError as error:
        lacking = ". That takes containerd 2 or CRI-O, with CRIU." if error.code is Code.UNIMPLEMENTED else ""
        raise RefusedError(500, f"checkpointing of {pod}/{name} failed ({error}){lacking}") from error
    return json_response({"items": [str(archive)]})


def _asked_timeout_s(request: web.BaseRequest) -> int:
    text = request.query.getall("timeout", ["0"])[-1]
    if not re.fullmatch(r"[0-9]{1,9}", text):  # The status is the Go kubelet's.
        raise RefusedError(404, "cannot parse value of timeout parameter: give whole seconds, such as 300")
    return int(text)
