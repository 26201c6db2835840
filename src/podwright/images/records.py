"""Which images a kubelet has pulled onto this node, and with whose credentials."""

import asyncio
import contextlib
import logging
import math
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

import msgspec

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.images import record_files as files
from podwright.images.access import merged
from podwright.images.record_files import Access, Intent, Record, file_name
from podwright.model.errors import describe
from podwright.model.image_names import full_image_name, repository_of
from podwright.model.times import format_time
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

SETTLED_AFTER_S = 60  # By then the runtime has finished or dropped a pull whose caller has gone.
_NEVER = math.inf  # The time of writing of a record that is only in memory.


class _Pending(msgspec.Struct):
    """An intent. Until it is dropped, an image of that name counts as pulled, with credentials that nobody has."""

    image: str
    at: float  # When a pull last began or ended.
    present_id: str = ""  # The image that had the name before, and that these pulls therefore did not bring.
    pulls: int = 0  # Under way.
    unknown: bool = False  # A pull may have succeeded, and no record on disk says so.

    def covers(self, image: pb.Image) -> bool:
        names = map(full_image_name, (*image.repo_tags, *image.repo_digests))
        return image.id != self.present_id and full_image_name(self.image) in names


class Outcome(msgspec.Struct):
    known: bool = False  # The pull has failed, or its record is on disk.


class PullRecords:
    """The files are read once, at the first use. Methods that wait may raise OSError."""

    def __init__(self, root: Path) -> None:
        self._pulled, self._pulling = root / "image_manager" / "pulled", root / "image_manager" / "pulling"
        self._records: dict[str, Record | None] = {}  # By file name. A damaged one admits nobody.
        self._written_at: dict[str, float] = {}
        self._pending: dict[str, _Pending] = {}  # By image name, as the pod wrote it.
        self._loaded = False
        self._writing = asyncio.Lock()

    async def load(self) -> None:
        if self._loaded:
            return
        async with self._writing:
            if not self._loaded:
                self._records = await in_thread(files.read_all, self._pulled, Record)
                intents = filter(None, (await in_thread(files.read_all, self._pulling, Intent)).values())
                self._pending = {each.image: _Pending(each.image, clock.now(), unknown=True) for each in intents}
                self._loaded = True

    def was_pulled(self, image: pb.Image) -> bool:
        return file_name(image.id) in self._records or any(each.covers(image) for each in self._pending.values())

    def get(self, image_id: str) -> Record | None:
        return self._records.get(file_name(image_id))

    @contextlib.asynccontextmanager
    async def intent(self, image: str, present_id: str, *, must_last: bool) -> AsyncIterator[Outcome]:
        """Around a pull. The intent is on disk before the block, and stays unless the block makes its outcome known.

        If it cannot be written, it is kept in memory, unless it `must_last` through a restart.
        """
        await self.load()
        async with self._writing:
            content = Intent("ImagePullIntent", files.VERSION, image)
            try:
                await in_thread(files.write, self._pulling / file_name(image), content)
            except OSError as error:
                if must_last:
                    raise
                log.warning("cannot record the pull of image %s: %s", image, describe(error))
            pending = self._pending.setdefault(image, _Pending(image, clock.now(), present_id))
            pending.pulls += 1
        outcome = Outcome()
        try:
            yield outcome
        finally:
            pending.pulls -= 1
            pending.at = clock.now()
            pending.unknown |= not outcome.known
        if not pending.unknown:
            await self._drop(pending)

    async def add(self, image_id: str, image: str, access: Access) -> bool:
        """Let more pods use the image. Say whether that is on disk; if not, it holds until the agent stops."""
        name, repository = file_name(image_id), repository_of(image)
        async with self._writing:
            old = self._records.get(name)
            mapping = dict(old.credential_mapping) if old else {}
            if access != Access():
                mapping[repository] = merged(mapping.get(repository, Access()), access)
            unsaved = self._written_at.get(name) == _NEVER
            if old is None or mapping != old.credential_mapping or unsaved:
                record = Record("ImagePulledRecord", files.VERSION, format_time(clock.now()), image_id, mapping)
                self._records[name], self._written_at[name] = record, _NEVER
                try:
                    await in_thread(files.write, self._pulled / name, record)
                except OSError as error:
                    log.warning("cannot record who may use image %s: %s", image, describe(error))
                    return False
            self._written_at[name] = clock.now()
        return True

    async def prune(self, images: Iterable[pb.Image], listed_at: float) -> None:
        """Settle the intents that were left, and remove the records of images that a listing begun then lacks."""
        await self.load()
        images = list(images)
        for pending in list(self._pending.values()):
            if not pending.pulls and pending.at + SETTLED_AFTER_S < listed_at:
                brought = [each for each in images if pending.covers(each)]
                if all([await self.add(each.id, pending.image, Access()) for each in brought]):
                    await self._drop(pending, idle_since=listed_at)
        async with self._writing:
            for name in self._records.keys() - {file_name(each.id) for each in images}:
                if self._written_at.get(name, 0) < listed_at:
                    await in_thread((self._pulled / name).unlink, missing_ok=True)
                    del self._records[name]
                    self._written_at.pop(name, None)

    async def _drop(self, pending: _Pending, idle_since: float | None = None) -> None:
        async with self._writing:
            done = not pending.unknown if idle_since is None else pending.at < idle_since
            if done and not pending.pulls and self._pending.get(pending.image) is pending:
                del self._pending[pending.image]
                with contextlib.suppress(OSError):  # The next agent settles it.
                    await in_thread((self._pulling / file_name(pending.image)).unlink)
