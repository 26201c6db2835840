"""Removing unused images."""

import asyncio
import contextlib
import json
import logging
import math
from collections.abc import Awaitable, Callable, Mapping
from fnmatch import fnmatchcase

from prometheus_client.metrics import Counter

from podwright.aio import clock
from podwright.config.settings import Settings
from podwright.cri import methods
from podwright.cri.listing import list_containers
from podwright.images.mounted import mounted_image_ids
from podwright.images.pulls import Images
from podwright.model.errors import describe
from podwright.model.image_names import full_image_name, repository_of
from podwright.model.objects import dig
from podwright.model.protocols import Events, PodDirectory
from podwright.model.reasons import Reason
from podwright.model.state import PodState, Stage
from podwright.policy.image_collection import Held, Verdict, bytes_to_free, judge
from podwright.rpc.calls import Channel, RpcError
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

PERIOD_S = 300
_COLLECTED = Counter("kubelet_image_garbage_collected", "Images that the node has removed.", ["reason"])


class ImageCollector:
    def __init__(
        self,
        settings: Settings,
        services: tuple[Channel, Channel],
        images: Images,
        pods: PodDirectory,
        events: Events,
        read_space: Callable[[], Awaitable[tuple[int, int]]],
    ) -> None:
        """`read_space` gives the image filesystem's capacity and available bytes."""
        self._settings, self._images, self._pods, self._events = settings, images, pods, events
        self._read_space = read_space
        self._runtime, self._service = services
        self._began = asyncio.get_running_loop().time()
        self._first_seen: dict[str, float] | None = None  # By ID.
        self._last_used: dict[str, float] = {}  # By ID or full name.
        self._sandbox_images = {full_image_name(name) for name in (settings.pod_infra_container_image,) if name}
        self._one_at_a_time = asyncio.Lock()
        pods.subscribe(self._note_use)

    async def run(self) -> None:
        while True:
            await self.collect()
            await asyncio.sleep(PERIOD_S)

    async def collect(self, *, everything: bool = False, dry_run: bool = False) -> list[Verdict]:
        """With `everything`, as under disk pressure, neither thresholds nor a minimum age matter. Raises RpcError."""
        settings = self._settings
        async with self._one_at_a_time:
            wanted_bytes = math.inf if everything else await self._bytes_to_free()
            ages_s = 0 if everything else settings.image_minimum_gc_age_s, settings.image_maximum_gc_age_s
            verdicts = judge(await self._list_images(), wanted_bytes, *ages_s)
            if dry_run:
                return verdicts
            verdicts = [await self._remove(verdict) if verdict.goes else verdict for verdict in verdicts]
        freed_bytes = sum(verdict.image.size_bytes for verdict in verdicts if verdict.goes)
        if freed_bytes < wanted_bytes and not everything:
            message = (
                f"Failed to garbage collect required amount of images. Attempted to free {wanted_bytes} bytes, "
                f"but only found {freed_bytes} bytes eligible to free."
            )
            self._events.node("Warning", Reason.FREE_DISK_SPACE_FAILED, message)
        return verdicts

    async def _bytes_to_free(self) -> int:
        capacity_bytes, available_bytes = await self._read_space()
        if not capacity_bytes:
            message = "invalid capacity 0 on image filesystem: no image is removed for space until the runtime names it"
            self._events.node("Warning", Reason.INVALID_DISK_CAPACITY, message)
        high, low = self._settings.image_gc_high_threshold_percent, self._settings.image_gc_low_threshold_percent
        return bytes_to_free(capacity_bytes, available_bytes, high, low)

    async def _remove(self, verdict: Verdict) -> Verdict:
        image = verdict.image
        if not self._wanted_by_pods().isdisjoint((image.id, *image.names)):
            return Verdict(image, False, "a pod has just asked for it")
        try:
            await self._service.call(methods.REMOVE_IMAGE, pb.RemoveImageRequest(image=pb.ImageSpec(image=image.id)))
        except RpcError as error:
            self._events.node("Warning", Reason.IMAGE_GC_FAILED, f"cannot remove image {image.id}: {error}")
            return Verdict(image, False, f"it could not be removed: {error.message}")
        log.info("removed image %s: %s", ", ".join(image.names) or image.id, verdict.why)
        _COLLECTED.labels(verdict.cause).inc()
        return verdict

    def _note_use(self, state: PodState) -> None:
        """So that an image whose pods come and go between two collections does not look unused."""
        for image in state.pod.images:
            self._last_used[full_image_name(image)] = asyncio.get_running_loop().time()

    def _wanted_by_pods(self) -> set[str]:
        live = (state.pod for state in self._pods.states() if state.stage < Stage.STOPPED)
        return self._images.leased() | {full_image_name(image) for pod in live for image in pod.images}

    async def _list_images(self) -> list[Held]:
        listed_at = clock.now()
        listed = (await self._service.call(methods.LIST_IMAGES, pb.ListImagesRequest())).images
        try:
            await self._images.records.prune(listed, listed_at)
        except OSError as error:  # That must not keep a full disk from being freed.
            log.warning("cannot remove the records of images that are gone: %s", describe(error))
        containers = await list_containers(self._runtime, {})
        await self._learn_sandbox_images()
        used = self._wanted_by_pods()
        used |= {name for each in containers for name in (each.image_ref, each.image_id, each.image.image)}
        mounting = {state.pod.uid for state in self._pods.states() if state.pod.image_volumes}
        used |= await mounted_image_ids(self._runtime, containers, mounting)
        now = asyncio.get_running_loop().time()
        new_at = -math.inf if self._first_seen is None else now  # Images from before the agent started count as old.
        self._first_seen = {image.id: (self._first_seen or {}).get(image.id, new_at) for image in listed}
        held, last_used = [], {}
        for image in listed:
            names = tuple(map(full_image_name, (*image.repo_tags, *image.repo_digests)))
            first_seen, in_use = self._first_seen[image.id], not used.isdisjoint((image.id, *names))
            uses = (self._last_used.get(name, -math.inf) for name in (image.id, *names))
            last_used[image.id] = now if in_use else max(self._began, first_seen, *uses)
            kept_because = self._reason_to_keep(image, names) or ("a pod uses it" if in_use else "")
            held.append(Held(image.id, names, image.size, now - first_seen, now - last_used[image.id], kept_because))
        self._last_used = last_used
        return held

    def _reason_to_keep(self, image: pb.Image, names: tuple[str, ...]) -> str:
        if not self._sandbox_images.isdisjoint((image.id, *names)):
            return "it is the sandbox image"
        if image.pinned:
            return "the runtime pins it"
        for pattern in self._settings.image_keep:
            exact = full_image_name(pattern)
            if any(
                fnmatchcase(name, pattern) or fnmatchcase(name, exact) or repository_of(name) == pattern
                for name in names
            ):
                return f"it matches --image-keep {pattern}"
        if not self._sandbox_images and any(repository_of(name).endswith("/pause") for name in names):
            return "it may be the sandbox image, which the runtime does not name"
        return ""

    async def _learn_sandbox_images(self) -> None:
        """Not every runtime pins the sandbox image, and a node without it starts no pod."""
        status = await self._runtime.call(methods.STATUS, pb.StatusRequest(verbose=True))
        self._learn(status.info, "config", "sandboxImage")
        for state in [state for state in self._pods.states() if state.observed.sandboxes][:1]:
            request = pb.PodSandboxStatusRequest(pod_sandbox_id=state.observed.sandboxes[0].id, verbose=True)
            with contextlib.suppress(RpcError):  # It may have gone.
                self._learn((await self._runtime.call(methods.POD_SANDBOX_STATUS, request)).info, "info", "image")

    def _learn(self, info: Mapping[str, str], key: str, field: str) -> None:
        with contextlib.suppress(ValueError):
            if (name := dig(json.loads(info.get(key, "{}")), field)) and isinstance(name, str):
                self._sandbox_images |= {name, full_image_name(name)}
