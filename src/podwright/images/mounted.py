"""The images that containers have mounted as volumes. A tag may have moved on since, so the runtime is asked."""

from collections.abc import Collection, Iterable

from podwright.cri import methods
from podwright.model import labels
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.wire import cri_pb2 as pb


async def mounted_image_ids(
    runtime: Channel, containers: Iterable[pb.Container], pod_uids: Collection[str]
) -> set[str]:
    """Of the containers of those pods. Raises RpcError."""
    ids: set[str] = set()
    for container in (each for each in containers if each.labels.get(labels.POD_UID) in pod_uids):
        try:
            reply = await runtime.call(methods.CONTAINER_STATUS, pb.ContainerStatusRequest(container_id=container.id))
        except RpcError as error:
            if error.code is not Code.NOT_FOUND:
                raise
        else:
            ids.update(mount.image.image for mount in reply.status.mounts if mount.image.image)
    return ids
