"""The image service of the in-memory runtime."""

import asyncio
import hashlib
from dataclasses import dataclass

from podwright.aio import clock
from podwright.model.image_names import full_image_name, repository_of
from podwright.rpc.calls import Code, RpcError
from podwright.wire import cri_pb2 as pb


@dataclass
class Offer:
    """An image in a registry. Names with equal `content` are the same image."""

    content: str = ""
    size_bytes: int = 1 << 20
    user: str = ""
    pull_s: float = 0
    login: tuple[str, str] | None = None  # The user name and password that a pull needs.


def _digest(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


class MemoryImages:
    def __init__(self) -> None:
        self.registry: dict[str, Offer] = {}  # By name, short or full.
        self.by_id: dict[str, pb.Image] = {}
        self.mountpoint = "/"
        self._id_of: dict[str, str] = {}

    def add(self, name: str, offer: Offer, *, pinned: bool = False) -> str:
        name = full_image_name(name)
        image_id = _digest(offer.content or name)
        image = self.by_id.setdefault(image_id, pb.Image(id=image_id, size=offer.size_bytes))
        image.pinned |= pinned
        user = offer.user.partition(":")[0]
        if user.isdigit():
            image.uid.value = int(user)
        else:
            image.username = user
        by_digest = name if "@" in name else f"{repository_of(name)}@{_digest(image_id)}"
        for alias in dict.fromkeys((name, by_digest)):
            if holder := self.by_id.get(self._id_of.get(alias, "")):
                (holder.repo_digests if "@" in alias else holder.repo_tags).remove(alias)
            (image.repo_digests if "@" in alias else image.repo_tags).append(alias)
            self._id_of[alias] = image_id
        return image_id

    def find(self, reference: str) -> pb.Image | None:
        return self.by_id.get(reference) or self.by_id.get(self._id_of.get(full_image_name(reference), ""))

    async def list_images(self, request: pb.ListImagesRequest) -> pb.ListImagesResponse:
        return pb.ListImagesResponse(images=self.by_id.values())

    async def image_status(self, request: pb.ImageStatusRequest) -> pb.ImageStatusResponse:
        return pb.ImageStatusResponse(image=self.find(request.image.image))

    async def pull_image(self, request: pb.PullImageRequest) -> pb.PullImageResponse:
        name = full_image_name(request.image.image)
        offer = next((offer for key, offer in self.registry.items() if full_image_name(key) == name), None)
        failed = f'failed to pull and unpack image "{name}": failed to resolve reference "{name}"'
        if offer is None:
            raise RpcError(Code.NOT_FOUND, f"{failed}: {name}: not found")
        if offer.login and offer.login != (request.auth.username, request.auth.password):
            raise RpcError(Code.UNKNOWN, f"{failed}: 401 Unauthorized")
        await asyncio.sleep(offer.pull_s)
        return pb.PullImageResponse(image_ref=self.add(name, offer))

    async def remove_image(self, request: pb.RemoveImageRequest) -> pb.RemoveImageResponse:
        """Like containerd, this removes even an image that is pinned or in use."""
        if image := self.find(request.image.image):
            del self.by_id[image.id]
            for alias in (*image.repo_tags, *image.repo_digests):
                del self._id_of[alias]
        return pb.RemoveImageResponse()

    async def image_fs_info(self, request: pb.ImageFsInfoRequest) -> pb.ImageFsInfoResponse:
        usage = pb.FilesystemUsage(
            timestamp=int(clock.now() * 1e9),
            fs_id=pb.FilesystemIdentifier(mountpoint=self.mountpoint),
            used_bytes=pb.UInt64Value(value=sum(image.size for image in self.by_id.values())),
            inodes_used=pb.UInt64Value(value=len(self.by_id)),
        )
        return pb.ImageFsInfoResponse(image_filesystems=[usage])
