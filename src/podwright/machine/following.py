"""Keeping the objects of `podwright run` equal to what its files hold."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from podwright.aio import clock
from podwright.machine.controller import Controller
from podwright.machine.files import Finder, Found
from podwright.manifests.manifest import Manifest, Reading
from podwright.manifests.precedence import choose
from podwright.manifests.problems import Problem
from podwright.model.objects import Obj
from podwright.sources.files import FileFollower
from podwright.sources.local_set import Outlet
from podwright.workloads.changes import apply, delete
from podwright.workloads.kinds import CLAIM, key_of
from podwright.workloads.state import State


class Following(Outlet):
    def __init__(
        self,
        controller: Controller,
        paths: Sequence[Path],
        finder: Finder,
        first: Found,
        say: Callable[[Problem], None],
    ) -> None:
        """`first` is what the paths held at the start, whose problems the user has been told."""
        super().__init__(say, already_reported=first.problems)
        self._controller = controller
        self._once: Mapping[Path, Reading] = first.once
        self._applied: list[Obj] | None = None
        lasting = [path for path in paths if path not in first.once]
        self.follower = FileFollower(lasting, finder.read, self, list_files=finder.list)

    @property
    def synced(self) -> bool:
        return self._applied is not None

    @property
    def has_errors(self) -> bool:
        in_files = any(problem.severity == "error" for problem in self.reported)
        return in_files or any(reading.failed for reading in self._once.values())

    async def publish(self, manifests: Sequence[Manifest]) -> None:
        chosen, _ = choose([*(reading.manifests for reading in self._once.values()), manifests])
        objects = [manifest.obj for manifest in chosen]
        if objects != self._applied:
            await self._controller.change(lambda state: _replaced(state, objects))
            self._applied = objects


def _replaced(state: State, objects: Sequence[Obj]) -> State:
    """Claims stay, and so do the Jobs of a CronJob that stays."""
    gone = [key for key, workload in state.workloads.items() if not workload.cron_job]
    gone += [key for key, obj in state.objects.items() if obj["kind"] != CLAIM]
    return apply(delete(state, set(gone) - set(map(key_of, objects))), objects, clock.now())[0]
