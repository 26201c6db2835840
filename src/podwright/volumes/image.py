"""image volumes. The pod's owner pulls the image and the runtime mounts it, so the pod's directory has nothing."""

import re
from pathlib import Path

from podwright.volumes.base import VolumeError
from podwright.volumes.plugin import MountedVolume, Plugin, VolumeSpec
from podwright.wire import cri_pb2 as pb

# The CRI has no way to ask for these features, and an older runtime skips the fields that it does not know. It would
# then mount the whole image in place of a subPath.
_FIRST_WITH_IMAGES = {"containerd": (2, 1), "cri-o": (1, 31)}
_FIRST_WITH_SUB_PATHS = {"containerd": (2, 2), "cri-o": (1, 33)}


class ImageVolumes(Plugin):
    async def set_up(self, spec: VolumeSpec, last: MountedVolume | None) -> MountedVolume:
        self._require(_FIRST_WITH_IMAGES, "an image volume", "copy the files into an emptyDir from an init container")
        return MountedVolume(spec, Path(), read_only=True)

    async def mount_source(self, volume: MountedVolume, sub_path: str, bind_at: Path) -> pb.Mount:
        if sub_path:
            self._require(_FIRST_WITH_SUB_PATHS, "a subPath of an image volume", "mount the whole image")
        image = pb.ImageSpec(user_specified_image=volume.spec.source.get("reference"))
        return pb.Mount(image=image, image_sub_path=sub_path)

    def _require(self, first_versions: dict[str, tuple[int, int]], feature: str, otherwise: str) -> None:
        name, version = self.host.facts.runtime_name, self.host.facts.runtime_version
        first, numbers = first_versions.get(name), re.match(r"v?(\d+)\.(\d+)", version)
        if first and numbers and (int(numbers[1]), int(numbers[2])) < first:
            raise VolumeError(
                f"{feature} needs {name} {first[0]}.{first[1]} or later, and this node has {version}",
                f"Upgrade the runtime, or {otherwise}.",
            )
