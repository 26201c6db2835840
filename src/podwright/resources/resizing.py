"""In-place resize: the pod's cgroup is never smaller than its containers, at any step."""

import logging
from collections.abc import Callable, Sequence, Set

from msgspec.structs import replace

from podwright.cri import methods
from podwright.host.cgroup_limits import NO_QUOTA, Limits
from podwright.model.errors import BlockedError, PodwrightError, describe
from podwright.model.observed import Attempt
from podwright.model.pod import Container, Pod
from podwright.model.reasons import Reason
from podwright.resources.pod_cgroups import PodCgroups
from podwright.resources.sizing import Sizing
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)


def changes_swap(sizing: Sizing, old: Pod, new: Pod) -> bool:
    """Whether a container's swap limit, which follows its memory request, would change while it runs."""
    for before in old.all_containers:
        after = new.container(before.name) or before
        swaps = sizing.may_swap(old, before), sizing.may_swap(new, after)
        moved = before.requests.get("memory") != after.requests.get("memory")
        if any(swaps) and (moved or not all(swaps)) and not _restarts_for_memory(after):
            return True
    return False


def _restarts_for_memory(container: Container) -> bool:
    policy = {"resourceName": "memory", "restartPolicy": "RestartContainer"}
    return policy in (container.raw.get("resizePolicy") or ())


class Resizing:
    def __init__(self, sizing: Sizing, cgroups: PodCgroups | None, runtime: Channel) -> None:
        self._sizing = sizing
        self._cgroups = cgroups
        self._runtime = runtime
        # By UID, while a resize is unfinished: its containers may be at any size up to this.
        self._widest: dict[str, Limits] = {}

    async def resize(
        self, old: Pod, new: Pod, running: Sequence[Attempt], updated: Callable[[Attempt], None], pinned: Set[str]
    ) -> None:
        """`pinned` names the containers that have exclusive CPUs."""
        before, after = (self._sizing.pod_cgroup(pod, pinned=bool(pinned)) for pod in (old, new))
        changes = self._changes(old, new, running, pinned)
        try:
            await self._check_memory(new, before, after, changes)
            if self._cgroups:
                self._widest[new.uid] = _wider(self._widest.get(new.uid, before), after)
                await self._cgroups.limit(new, self._widest[new.uid])
            for attempt, _, wanted in changes:
                request = pb.UpdateContainerResourcesRequest(container_id=attempt.id, linux=wanted)
                await self._runtime.call(methods.UPDATE_CONTAINER_RESOURCES, request)
                updated(attempt)
            if self._cgroups:
                await self._cgroups.limit(new, after)
        except BlockedError:
            raise
        except (OSError, PodwrightError) as error:
            raise BlockedError(Reason.RESIZE_ERROR, describe(error)) from error
        self.forget(new.uid)
        for attempt in running:  # A new memory request alone needs no call.
            updated(attempt)
        if running:
            await self._tell_sandbox(new, running[0].sandbox_id, pinned=bool(pinned))

    def is_missized(self, pod: Pod, attempt: Attempt, *, pinned: bool) -> bool:
        container = pod.container(attempt.name)
        if container is None or attempt.resources is None:
            return False
        return _size(attempt.resources) != _size(self._sizing.container(pod, container, pinned=pinned))

    def forget(self, uid: str) -> None:
        self._widest.pop(uid, None)

    def _changes(
        self, old: Pod, new: Pod, running: Sequence[Attempt], pinned: Set[str]
    ) -> list[tuple[Attempt, pb.LinuxContainerResources, pb.LinuxContainerResources]]:
        """Each container to update with its old and new size. Those that give up memory come first."""
        changes = []
        for attempt in running:
            was, container = old.container(attempt.name), new.container(attempt.name)
            if was is None or container is None:
                continue
            had = self._sizing.container(old, was, pinned=was.name in pinned)
            wanted = self._sizing.container(new, container, pinned=was.name in pinned)
            # An unfinished resize may have left it at a third size.
            if had != wanted or new.uid in self._widest or _size(attempt.resources or had) != _size(wanted):
                changes.append((attempt, had, wanted))
        return sorted(changes, key=lambda each: each[2].memory_limit_in_bytes - each[1].memory_limit_in_bytes)

    async def _check_memory(
        self,
        pod: Pod,
        before: Limits,
        after: Limits,
        changes: Sequence[tuple[Attempt, pb.LinuxContainerResources, pb.LinuxContainerResources]],
    ) -> None:
        """A limit below what is in use would be met by the OOM killer, so such a resize waits."""
        if self._cgroups and _lowers(before.memory_bytes, after.memory_bytes):
            _require_room("pod", after.memory_bytes or 0, self._cgroups.memory_in_use(pod))
        for attempt, had, wanted in changes:
            if _lowers(had.memory_limit_in_bytes, wanted.memory_limit_in_bytes):
                request = pb.ContainerStatsRequest(container_id=attempt.id)
                memory = (await self._runtime.call(methods.CONTAINER_STATS, request)).stats.memory
                limit = wanted.memory_limit_in_bytes
                _require_room(f'container "{attempt.name}"', limit, memory.working_set_bytes.value)

    async def _tell_sandbox(self, pod: Pod, sandbox_id: str, *, pinned: bool) -> None:
        """Only news for the runtime and its plugins: the resize stands whatever they answer."""
        request = pb.UpdatePodSandboxResourcesRequest(
            pod_sandbox_id=sandbox_id,
            overhead=self._sizing.overhead(pod),
            resources=self._sizing.sandbox(pod, pinned=pinned),
        )
        try:
            await self._runtime.call(methods.UPDATE_POD_SANDBOX_RESOURCES, request)
        except RpcError as error:
            if error.code is not Code.UNIMPLEMENTED:
                log.warning("cannot tell the sandbox of %s its new size: %s", pod, error)


def _size(resources: pb.LinuxContainerResources) -> tuple[int, int, int]:
    return resources.cpu_shares, max(resources.cpu_quota, 0), resources.memory_limit_in_bytes


def _lowers(before: int | None, after: int | None) -> bool:
    return after is not None and after > 0 and (not before or after < before)


def _require_room(whose: str, limit_bytes: int, used_bytes: int) -> None:
    if used_bytes >= limit_bytes:
        raise BlockedError(
            Reason.RESIZE_ERROR,
            "cannot decrease memory limits: "
            f"attempting to set {whose} memory limit ({limit_bytes}) below current usage ({used_bytes})",
            "Ask for a higher limit, or wait until less memory is in use.",
        )


def _wider(before: Limits, after: Limits) -> Limits:
    """Limits that hold the containers at either size. Where `before` had none, there is still none."""

    def larger(one: int | None, other: int | None) -> int | None:
        return None if one in (None, NO_QUOTA) or other is None else max(one or 0, other)

    return replace(
        after,
        cpu_shares=larger(before.cpu_shares, after.cpu_shares),
        cpu_quota_us=larger(before.cpu_quota_us, after.cpu_quota_us),
        memory_bytes=larger(before.memory_bytes, after.memory_bytes),
    )
