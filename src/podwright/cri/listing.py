"""Listing what a runtime holds, also where that exceeds one reply, which for containerd is 16 MiB.

The CRI has no paging, and each sandbox carries its pod's annotations: 64 pods at the API's limit are enough.
"""

import contextlib
import copy
from collections.abc import AsyncGenerator, Mapping
from pathlib import Path
from typing import Any

from podwright.aio.threads import in_thread
from podwright.cri import methods
from podwright.model import labels
from podwright.rpc.calls import Channel, Code, Method, Reply, Request, RpcError
from podwright.wire import cri_pb2 as pb

READ_TIMEOUT_S = 30
_BY_SANDBOX = (methods.LIST_CONTAINERS, methods.LIST_CONTAINER_STATS)


async def list_sandboxes(runtime: Channel, selector: Mapping[str, str]) -> list[pb.PodSandbox]:
    request = pb.ListPodSandboxRequest(filter=pb.PodSandboxFilter(label_selector=selector))
    return list((await runtime.call(methods.LIST_POD_SANDBOX, request, timeout_s=READ_TIMEOUT_S)).items)


async def list_containers(runtime: Channel, selector: Mapping[str, str]) -> list[pb.Container]:
    request = pb.ListContainersRequest(filter=pb.ContainerFilter(label_selector=selector))
    return list((await runtime.call(methods.LIST_CONTAINERS, request, timeout_s=READ_TIMEOUT_S)).containers)


class SplittingChannel:
    """Asks in parts for a list that the runtime finds too large. If a part fails, so does the whole."""

    def __init__(self, channel: Channel, pod_dirs: Path) -> None:
        """`pod_dirs` has an entry for each pod's UID, which either kubelet makes before the pod's sandbox."""
        self._channel = channel
        self._pod_dirs = pod_dirs

    async def call(self, method: Method[Request, Reply], request: Request, *, timeout_s: float | None = 0) -> Reply:
        try:
            return await self._channel.call(method, request, timeout_s=timeout_s)
        except RpcError as error:
            parts = await self._parts(method, request, timeout_s) if error.code is Code.RESOURCE_EXHAUSTED else []
            if not parts:
                raise
        whole = method.reply()
        for narrower in parts:
            part: Any = copy.deepcopy(request)
            part.filter.MergeFrom(type(part.filter)(**narrower))
            whole.MergeFrom(await self._channel.call(method, part, timeout_s=timeout_s))
        return whole

    def stream(self, method: Method[Request, Reply], request: Request) -> AsyncGenerator[Reply, None]:
        return self._channel.stream(method, request)

    async def _parts(self, method: Method[Any, Any], request: Any, timeout_s: float | None) -> list[dict[str, Any]]:
        """Filters that together select all that `request` does. Empty if it cannot be split."""
        if method == methods.LIST_POD_SANDBOX and labels.POD_UID not in request.filter.label_selector:
            return [{"label_selector": {labels.POD_UID: uid}} for uid in sorted(await self._uids(timeout_s))]
        if method in _BY_SANDBOX and not request.filter.pod_sandbox_id:
            which = pb.ListPodSandboxRequest()
            if uid := request.filter.label_selector.get(labels.POD_UID):
                which.filter.label_selector[labels.POD_UID] = uid
            sandboxes = await self.call(methods.LIST_POD_SANDBOX, which, timeout_s=timeout_s)
            return [{"pod_sandbox_id": each.id} for each in sandboxes.items]
        return []

    async def _uids(self, timeout_s: float | None) -> set[str]:
        uids = await in_thread(lambda: {path.name for path in self._pod_dirs.glob("*") if path.name.isascii()})
        with contextlib.suppress(RpcError):  # This only adds the pods whose directories someone has removed.
            listed = await self._channel.call(methods.LIST_CONTAINERS, pb.ListContainersRequest(), timeout_s=timeout_s)
            uids.update(filter(None, (each.labels.get(labels.POD_UID) for each in listed.containers)))
        return uids
