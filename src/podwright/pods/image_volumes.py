"""The images that a container mounts as volumes. They are pulled like its own image, just before it is created."""

import contextlib
from collections.abc import AsyncIterator

from prometheus_client.metrics import Counter

from podwright.images.pulls import Images, Say
from podwright.model.errors import BlockedError
from podwright.model.pod import Container, Pod
from podwright.model.reasons import Reason
from podwright.wire import cri_pb2 as pb

_REQUESTED = Counter("kubelet_image_volume_requested", "Image volumes of containers that the node tried to create.")
_MOUNTED = Counter("kubelet_image_volume_mounted_succeed", "Image volumes that the runtime has mounted.")
_FAILED = Counter("kubelet_image_volume_mounted_errors", "Image volumes that the runtime could not mount.")
_MOUNT_FAILED = "ImageVolumeMountFailed"  # The CRI's mark, at the start of the runtime's error.


@contextlib.asynccontextmanager
async def mounted_images(
    images: Images, pod: Pod, container: Container, sandbox: pb.PodSandboxConfig, handler: str, say: Say
) -> AsyncIterator[dict[str, pb.ImageSpec]]:
    """Yields them by reference, and keeps them from collection while the block creates the container."""
    mounts = {mount["name"] for mount in container.raw.get("volumeMounts") or ()}
    sources = [source for name, source in pod.image_volumes.items() if name in mounts]
    specs = {}
    async with contextlib.AsyncExitStack() as stack:
        for source in sources:
            reference = source.get("reference", "")
            raw = container.raw | {"image": reference, "imagePullPolicy": source.get("pullPolicy", "")}
            try:
                image = await stack.enter_async_context(
                    images.provide(pod, Container(raw, container.kind), sandbox, handler, say)
                )
            except BlockedError as error:
                error.image = reference
                raise
            specs[reference] = pb.ImageSpec(
                image=image.id, user_specified_image=reference, annotations=pod.annotations, runtime_handler=handler
            )
        _REQUESTED.inc(len(sources))
        try:
            yield specs
        except BlockedError as error:
            if error.reason is Reason.CREATE_CONTAINER_ERROR and _MOUNT_FAILED in error.message:
                _FAILED.inc(len(sources))
            raise
        _MOUNTED.inc(len(sources))


def fill_image_mounts(config: pb.ContainerConfig, specs: dict[str, pb.ImageSpec]) -> None:
    """The volumes' code has named each mount's image only by its reference."""
    for mount in config.mounts:
        if mount.HasField("image"):
            mount.image.CopyFrom(specs[mount.image.user_specified_image])
