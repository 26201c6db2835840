"""Listing what a runtime holds, also where that exceeds one reply, which for containerd is 16 MiB.

The CRI has no paging, and each sandbox carries its pod's annotations: 64 pods at the API's limit are enough.
"""

import contextlib
import copy
from collections.abc import AsyncGenerator, Mapping
from pathlib import Path
from typing import Any, cast

from podwright.aio.threads import in_thread
from podwright.cri import methods
from podwright.cri.containerd import LIST_IMAGE_NAMES
from podwright.model import labels
from podwright.rpc.calls import Channel, Code, Method, Reply, Request, RpcError
from podwright.wire import containerd_images_pb2 as images
from podwright.wire import cri_pb2 as pb

READ_TIMEOUT_S = 30
_SANDBOX_FILTERS = {  # For each list, the field of its filter that selects one sandbox.
    methods.LIST_CONTAINERS.name: "pod_sandbox_id",
    methods.LIST_CONTAINER_STATS.name: "pod_sandbox_id",
    methods.LIST_POD_SANDBOX_STATS.name: "id",
}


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
            if error.code is not Code.RESOURCE_EXHAUSTED:
                raise
            if method == methods.LIST_IMAGES and (found := await self._images_one_by_one(timeout_s)):
                return cast(Reply, pb.ListImagesResponse(images=found))
            if not (parts := await self._parts(method, request, timeout_s)):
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
        if (field := _SANDBOX_FILTERS.get(method.name)) and not getattr(request.filter, field):
            which = pb.ListPodSandboxRequest()
            if uid := request.filter.label_selector.get(labels.POD_UID):
                which.filter.label_selector[labels.POD_UID] = uid
            sandboxes = await self.call(methods.LIST_POD_SANDBOX, which, timeout_s=timeout_s)
            return [{field: each.id} for each in sandboxes.items]
        return []

    async def _images_one_by_one(self, timeout_s: float | None) -> list[pb.Image]:
        """Empty for a runtime other than containerd.

        containerd ignores the CRI's image filter. Its own API filters by name, and each image's ID is one of its names.
        """
        found = []
        for digit in "0123456789abcdef":
            request = images.ListImagesRequest(filters=[f'name~="^sha256:{digit}"'])
            try:
                named = await self._channel.call(LIST_IMAGE_NAMES, request, timeout_s=timeout_s)
            except RpcError as error:
                if error.code is Code.UNIMPLEMENTED:
                    return []
                raise
            for each in named.images:
                which = pb.ImageStatusRequest(image=pb.ImageSpec(image=each.name))
                status = await self._channel.call(methods.IMAGE_STATUS, which, timeout_s=timeout_s)
                if status.HasField("image"):  # Otherwise it has just been removed.
                    found.append(status.image)
        return found

    async def _uids(self, timeout_s: float | None) -> set[str]:
        uids = await in_thread(lambda: {path.name for path in self._pod_dirs.glob("*") if path.name.isascii()})
        with contextlib.suppress(RpcError):  # This only adds the pods whose directories someone has removed.
            listed = await self._channel.call(methods.LIST_CONTAINERS, pb.ListContainersRequest(), timeout_s=timeout_s)
            uids.update(filter(None, (each.labels.get(labels.POD_UID) for each in listed.containers)))
        return uids
