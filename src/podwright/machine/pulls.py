"""Getting the images of an update onto the machine before any pod is stopped for it."""

import asyncio
from collections.abc import Callable, Mapping

from podwright.aio.backoff import Backoff
from podwright.images.pulls import Images
from podwright.model.errors import PodwrightError
from podwright.model.pod import Pod
from podwright.wire import cri_pb2 as pb

_RETRIES = (10, 300)  # As for a container's own pull.


class Pulls:
    def __init__(self, images: Images, group: asyncio.TaskGroup, on_result: Callable[[], None]) -> None:
        self.results: dict[str, str] = {}  # By the name of a pull: its last error, or "" once it has succeeded.
        self._images, self._group, self._on_result = images, group, on_result
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def follow(self, wanted: Mapping[str, Pod]) -> None:
        for name in self._tasks.keys() - wanted.keys():
            self._tasks.pop(name).cancel()
            self.results.pop(name, None)
        for name in wanted.keys() - self._tasks.keys():
            self._tasks[name] = self._group.create_task(self._pull(name, wanted[name]))

    def retry(self) -> None:
        """Begin anew at the next `follow`, as an image or a Secret may have come."""
        self.follow({})

    async def _pull(self, name: str, pod: Pod) -> None:
        backoff = Backoff(*_RETRIES)
        while error := await self._try(pod):
            self.results[name] = error
            self._on_result()
            await backoff.sleep()
        self.results[name] = ""
        self._on_result()

    async def _try(self, pod: Pod) -> str:
        metadata = pb.PodSandboxMetadata(name=pod.name, namespace=pod.namespace, uid=pod.uid)
        for container in pod.all_containers:
            try:
                async with self._images.provide(pod, container, pb.PodSandboxConfig(metadata=metadata), "", _quiet):
                    pass
            except PodwrightError as error:
                return f"cannot pull {container.image}: {error}"
        return ""


def _quiet(doing: str, remedy: str, /, *, detail: str = "") -> None:
    """The pull's Events tell of its start and end."""
