"""The image calls."""

import asyncio
import base64
import json
import re
import time

from podwright.dockershim.docker_types import Image, PullMessage
from podwright.dockershim.engine import Engine, filters, ignoring
from podwright.dockershim.security import invalid
from podwright.dockershim.settings import ShimSettings
from podwright.dockershim.system import System
from podwright.model.image_names import full_image_name, repository_of
from podwright.rpc.calls import Code, RpcError
from podwright.wire import cri_pb2 as pb

# A name goes into the path of a URL, so it may have no empty or dotted segment.
_REFERENCE = re.compile(r"[\w\[][\w.:\[\]-]*(/\w[\w.:-]*)*(@\w+:[0-9a-fA-F]+)?", re.ASCII)
_MAX_NAME_CHARS = 1024


def _checked(reference: str) -> str:
    reference = reference.removeprefix("docker-pullable://").removeprefix("docker://")
    if len(reference) > _MAX_NAME_CHARS:
        raise invalid(f"{reference[:100]!r} is not an image name: it is longer than {_MAX_NAME_CHARS} characters")
    if not _REFERENCE.fullmatch(reference):
        raise invalid(f"{reference[:100]!r} is not an image name; write it as REGISTRY/REPOSITORY:TAG")
    return reference


class Images:
    def __init__(self, engine: Engine, system: System, settings: ShimSettings) -> None:
        self._engine = engine
        self._system = system
        self._settings = settings
        self._names: dict[str, tuple[str, str]] = {}
        self._removing = asyncio.Lock()  # The containerd image store fails calls that meet a half-removed image.
        self.sandbox_image_name = settings.sandbox_image

    async def _inspect(self, reference: str) -> Image | None:
        with ignoring(Code.NOT_FOUND):
            image: Image = await self._engine.call("inspect_image", "GET", f"/images/{_checked(reference)}/json")
            return image
        return None

    async def sandbox_image(self) -> str:
        name = self._settings.sandbox_image
        if not await self._inspect(name):
            await self.pull_image(pb.PullImageRequest(image=pb.ImageSpec(image=name)))
        return name

    async def names_of(self, image_id: str) -> tuple[str, str]:
        """A tag, and the reference that becomes a pod status's imageID, written as cri-dockerd writes it."""
        if (names := self._names.get(image_id)) is None:
            image = self._describe(await self._inspect(image_id) or {"Id": image_id, "Size": 0})
            reference = f"docker-pullable://{image.repo_digests[0]}" if image.repo_digests else f"docker://{image_id}"
            names = self._names[image_id] = next(iter(image.repo_tags), ""), reference
        return names

    def _describe(self, found: Image) -> pb.Image:
        tags, digests = (
            sorted(name for name in names or () if "<none>" not in name)
            for names in (found.get("RepoTags"), found.get("RepoDigests"))
        )
        tags = [name for name in tags if "@" not in name]  # The containerd image store repeats digests there.
        pause = self._settings.sandbox_image
        pinned = pause == found["Id"] or full_image_name(pause) in map(full_image_name, tags + digests)
        image = pb.Image(id=found["Id"], repo_tags=tags, repo_digests=digests, size=found["Size"], pinned=pinned)
        user = ((found.get("Config") or {}).get("User") or "").partition(":")[0]
        if re.fullmatch("[0-9]{1,18}", user):
            image.uid.value = int(user)
        else:
            image.username = user
        return image

    async def _list(self) -> list[pb.Image]:
        """A list that meets a half-removed image is made again, once the removals under way have ended."""
        with ignoring(Code.NOT_FOUND):
            return await self._list_now()
        async with self._removing:
            return await self._list_now()

    async def _list_now(self) -> list[pb.Image]:
        return [self._describe(each) for each in await self._engine.call("list_images", "GET", "/images/json")]

    async def list_images(self, request: pb.ListImagesRequest) -> pb.ListImagesResponse:
        if not request.filter.image.image:
            return pb.ListImagesResponse(images=await self._list())
        found = await self._inspect(request.filter.image.image)
        return pb.ListImagesResponse(images=[self._describe(found)] if found else [])

    async def image_status(self, request: pb.ImageStatusRequest) -> pb.ImageStatusResponse:
        found = await self._inspect(request.image.image)
        info = {"info": json.dumps({"imageSpec": {"config": found.get("Config")}})} if found and request.verbose else {}
        return pb.ImageStatusResponse(image=self._describe(found) if found else None, info=info)

    async def pull_image(self, request: pb.PullImageRequest) -> pb.PullImageResponse:
        """A pull may take any time, so long as Docker keeps reporting progress."""
        name, stall_s = full_image_name(_checked(request.image.image)), self._settings.pull_stall_s
        repository, last = repository_of(name), "no answer"
        query = {"fromImage": repository, "tag": name[len(repository) + 1 :]}
        headers, loop = {"X-Registry-Auth": _auth_header(request.auth)}, asyncio.get_running_loop()
        # By layer. On containerd's image store, Docker repeats itself while stalled.
        latest: dict[str, PullMessage] = {}
        try:
            async with (
                asyncio.timeout(stall_s) as stall,
                self._engine.follow("pull_image", "POST", "/images/create", query, headers) as messages,
            ):
                async for message in messages:
                    if error := message.get("error") or (message.get("errorDetail") or {}).get("message"):
                        raise RpcError(Code.UNKNOWN, f"failed to pull image {name!r}: {error}")
                    last = " ".join(filter(None, map(message.get, ("id", "status", "progress"))))
                    if latest.get(layer := message.get("id", "")) != message:
                        latest[layer] = message
                        stall.reschedule(loop.time() + stall_s)
        except TimeoutError:
            self._engine.metrics.count_timeout("pull_image")
            raise RpcError(
                Code.DEADLINE_EXCEEDED,
                f"the pull of {name!r} made no progress for {stall_s:g} s (last: {last}). "
                "Check the registry, or raise --image-pull-progress-deadline.",
            ) from None
        self._names.clear()
        if not (found := await self._inspect(name)):
            raise RpcError(Code.UNKNOWN, f"image {name!r} was removed as soon as it was pulled")
        return pb.PullImageResponse(image_ref=found["Id"])

    async def remove_image(self, request: pb.RemoveImageRequest) -> pb.RemoveImageResponse:
        async with self._removing:
            await self._remove(request.image.image)
        return pb.RemoveImageResponse()

    async def _remove(self, reference: str) -> None:
        """With all its names. Force is needed for that, and would also take it from a stopped container."""
        if found := await self._inspect(reference):
            query: dict[str, str | int] = {"all": 1, "filters": filters(ancestor=[found["Id"]])}
            if users := await self._engine.call("list_containers", "GET", "/containers/json", query):
                raise RpcError(Code.FAILED_PRECONDITION, f"image {found['Id']} is used by container {users[0]['Id']}")
            with ignoring(Code.NOT_FOUND):
                await self._engine.call("remove_image", "DELETE", f"/images/{found['Id']}", {"force": 1})
            self._names.pop(found["Id"], None)

    async def image_fs_info(self, _: pb.ImageFsInfoRequest) -> pb.ImageFsInfoResponse:
        """The sum of the images' sizes, in which a shared layer counts once for each image."""
        usage = pb.FilesystemUsage(
            timestamp=time.time_ns(),
            fs_id=pb.FilesystemIdentifier(mountpoint=await self._system.image_directory()),
            used_bytes=pb.UInt64Value(value=sum(image.size for image in await self._list())),
        )
        return pb.ImageFsInfoResponse(image_filesystems=[usage])


def _auth_header(auth: pb.AuthConfig) -> str:
    username, password = auth.username, auth.password
    if auth.auth and not username:
        try:
            username, _, password = base64.b64decode(auth.auth).decode().partition(":")
        except ValueError:
            raise invalid("the credential's auth field is not USER:PASSWORD in base64") from None
    fields = {
        "username": username,
        "password": password,
        "serveraddress": auth.server_address,
        "identitytoken": auth.identity_token,
        "registrytoken": auth.registry_token,
    }
    return base64.urlsafe_b64encode(json.dumps(fields).encode()).decode()
