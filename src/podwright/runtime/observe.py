"""Reading one pod from the runtime."""

import re
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from podwright.aio.threads import in_thread
from podwright.aio.together import run_all
from podwright.cri import methods
from podwright.cri.listing import READ_TIMEOUT_S, list_containers, list_sandboxes
from podwright.model import labels
from podwright.model.observed import Attempt, Observed, Sandbox, State
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.runtime.aborted_starts import aborted_before_running
from podwright.runtime.termination import termination_message
from podwright.wire import cri_pb2 as pb

T = TypeVar("T")

_SAFE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")


class _Unread(msgspec.Struct):
    """An object of which only the presence matters."""


class _Verbose(msgspec.Struct, rename="camel"):
    pid: int | None = None
    runtime_spec: _Unread | None = None


class NewSandbox(msgspec.Struct, frozen=True):
    id: str


class ChangedContainer(msgspec.Struct, frozen=True):
    id: str
    name: str
    sandbox_id: str
    running: bool


class RemovedContainer(msgspec.Struct, frozen=True):
    id: str


Touched = NewSandbox | ChangedContainer | RemovedContainer  # All that one successful call has changed.


class Listed(msgspec.Struct):
    """A pod's part of a listing."""

    sandboxes: list[pb.PodSandbox] = msgspec.field(default_factory=list)
    containers: list[pb.Container] = msgspec.field(default_factory=list)

    def matches(self, observed: Observed, *, growing: bool = False) -> bool:
        """A pod that is `growing` may have more: the job that makes it will have it read."""
        listed: set[tuple[str, int]] = {(each.id, each.state == pb.SANDBOX_READY) for each in self.sandboxes}
        listed |= {(each.id, each.state) for each in self.containers}
        seen: set[tuple[str, int]] = {(each.id, each.ready) for each in observed.sandboxes}
        seen |= {(each.id, each.listed_state) for each in observed.attempts if each.sandbox_id}
        return seen <= listed if growing else seen == listed


def is_safe_name(text: str) -> bool:
    """Whether a UID or name that came from the runtime or the disk can be part of a path."""
    return _SAFE_NAME.fullmatch(text) is not None


async def list_pods(runtime: Channel, uid: str | None = None) -> dict[str, Listed]:
    """What the runtime holds of one pod, or of all, by UID. A failure is raised, never returned as nothing."""
    selector = {labels.POD_UID: uid} if uid else {}
    sandboxes, containers = await list_sandboxes(runtime, selector), await list_containers(runtime, selector)
    pods: dict[str, Listed] = {}
    for sandbox in sandboxes:
        pods.setdefault(sandbox.labels.get(labels.POD_UID, ""), Listed()).sandboxes.append(sandbox)
    for container in containers:
        pods.setdefault(container.labels.get(labels.POD_UID, ""), Listed()).containers.append(container)
    return {uid: listed for uid, listed in pods.items() if is_safe_name(uid)}


async def is_listed_alive(runtime: Channel, thing: Sandbox | Attempt) -> bool:
    """Whether the runtime still takes it for running, or ready. One small call, where `observe` makes several."""
    if isinstance(thing, Attempt):
        containers = pb.ListContainersRequest(filter=pb.ContainerFilter(id=thing.id))
        found = await runtime.call(methods.LIST_CONTAINERS, containers, timeout_s=READ_TIMEOUT_S)
        return any(each.state == pb.CONTAINER_RUNNING for each in found.containers)
    sandboxes = pb.ListPodSandboxRequest(filter=pb.PodSandboxFilter(id=thing.id))
    reply = await runtime.call(methods.LIST_POD_SANDBOX, sandboxes, timeout_s=READ_TIMEOUT_S)
    return any(each.state == pb.SANDBOX_READY for each in reply.items)


async def observe(runtime: Channel, uid: str, pod_dir: Path, before: Observed) -> Observed:
    listed = (await list_pods(runtime, uid)).get(uid, Listed())
    return await inspect(runtime, listed, pod_dir, before)


async def observe_part(runtime: Channel, touched: Sequence[Touched], pod_dir: Path, before: Observed) -> Observed:
    """`before`, with the status of what successful calls have just changed. It needs no listing."""
    latest = {each.id: each for each in touched}
    sandboxes = await _each(_sandbox(runtime, each.id) for each in latest.values() if isinstance(each, NewSandbox))
    attempts = await _each(
        _attempt(runtime, each, pod_dir) for each in latest.values() if isinstance(each, ChangedContainer)
    )
    sandboxes += (each for each in before.sandboxes if each.id not in latest)
    attempts += (each for each in before.attempts if each.id not in latest)
    return _newest_first(sandboxes, attempts)


async def inspect(runtime: Channel, listed: Listed, pod_dir: Path, before: Observed) -> Observed:
    """Ask for the status of all that has changed state since `before`."""
    old_sandboxes = {(each.id, each.ready): each for each in before.sandboxes}
    old_attempts = {(each.id, int(each.listed_state)): each for each in before.attempts}

    async def sandbox(item: pb.PodSandbox) -> Sandbox | None:
        ready = item.state == pb.SANDBOX_READY
        return old_sandboxes.get((item.id, ready)) or await _sandbox(runtime, item.id, ready=ready)

    async def attempt(item: pb.Container) -> Attempt | None:
        if known := old_attempts.get((item.id, item.state)):
            return known
        running = item.state == pb.CONTAINER_RUNNING
        return await _attempt(
            runtime, ChangedContainer(item.id, item.metadata.name, item.pod_sandbox_id, running), pod_dir
        )

    sandboxes = await _each(map(sandbox, listed.sandboxes))
    return _newest_first(sandboxes, await _each(map(attempt, listed.containers)))


def _newest_first(sandboxes: list[Sandbox], attempts: list[Attempt]) -> Observed:
    return Observed(
        tuple(sorted(sandboxes, key=lambda each: (each.number, each.created_at), reverse=True)),
        tuple(sorted(attempts, key=lambda each: (each.number, each.created_at), reverse=True)),
    )


async def _each(reads: Iterable[Awaitable[T | None]]) -> list[T]:
    return [each for each in await run_all(reads) if each is not None]


async def _status(what: str, read: Awaitable[T]) -> T | None:
    """None for a thing that was removed since it was listed."""
    try:
        return await read
    except RpcError as error:
        if error.code is Code.NOT_FOUND:
            return None
        raise type(error)(error.code, f"the status of {what}: {error.message}") from None


async def _sandbox(runtime: Channel, id: str, *, ready: bool = True) -> Sandbox | None:
    request = pb.PodSandboxStatusRequest(pod_sandbox_id=id, verbose=ready)  # The verbose reply has the PID.
    reply = await _status(f"sandbox {id}", runtime.call(methods.POD_SANDBOX_STATUS, request, timeout_s=READ_TIMEOUT_S))
    if reply is None:
        return None
    status, verbose = reply.status, _verbose(reply.info)
    return Sandbox(
        id=id,
        number=status.metadata.attempt,
        ready=status.state == pb.SANDBOX_READY,
        created_at=status.created_at / 1e9,
        ips=tuple(filter(None, (status.network.ip, *(each.ip for each in status.network.additional_ips)))),
        host_network=status.linux.namespaces.options.network == pb.NODE,
        pid=verbose.pid or 0,
        # A runtime that tells nothing may still have a process. One that gives a spec but no PID has none.
        has_process=verbose.pid is not None or verbose.runtime_spec is None,
    )


async def _attempt(runtime: Channel, item: ChangedContainer, pod_dir: Path) -> Attempt | None:
    request = pb.ContainerStatusRequest(container_id=item.id, verbose=item.running)
    reply = await _status(
        f"container {item.name}", runtime.call(methods.CONTAINER_STATUS, request, timeout_s=READ_TIMEOUT_S)
    )
    if reply is None:
        return None
    status = reply.status
    count = status.annotations.get(labels.RESTART_COUNT, "")
    attempt = Attempt(
        id=item.id,
        name=item.name,
        sandbox_id=item.sandbox_id,
        state=State(status.state),
        number=int(count) if count.isdecimal() else status.metadata.attempt,
        created_at=status.created_at / 1e9,
        started_at=max(status.started_at, 0) / 1e9,
        finished_at=max(status.finished_at, 0) / 1e9,
        exit_code=status.exit_code,
        reason=status.reason,
        message=status.message,
        image=status.image.image,
        image_ref=status.image_ref,
        spec_hash=status.annotations.get(labels.HASH, ""),
        log_path=status.log_path,
        message_file=_message_file(status, pod_dir),
        pid=_verbose(reply.info).pid or 0,
        annotations=dict(status.annotations),
        # Copies, since a part of a message keeps the whole verbose reply in memory.
        resources=pb.LinuxContainerResources.FromString(status.resources.linux.SerializeToString())
        if status.resources.HasField("linux")
        else None,
        user=pb.LinuxContainerUser.FromString(status.user.linux.SerializeToString())
        if status.user.HasField("linux")
        else None,
    )
    if aborted_before_running(status):
        return replace(attempt, state=State.CREATED, start_aborted=True)
    if attempt.state is State.EXITED and (message := await in_thread(termination_message, attempt)):
        return replace(attempt, message=": ".join(filter(None, (attempt.message, message))))
    return attempt


def _message_file(status: pb.ContainerStatus, pod_dir: Path) -> str:
    """The host's side of the termination log, provided that it is the file that a kubelet made for that."""
    wanted = status.annotations.get(labels.MESSAGE_PATH)
    for mount in status.mounts:
        if mount.container_path == wanted and Path(mount.host_path).parent.parent == pod_dir / "containers":
            return mount.host_path
    return ""


def _verbose(info: Mapping[str, str]) -> _Verbose:
    try:
        return msgspec.json.decode(info.get("info") or "{}", type=_Verbose)
    except msgspec.DecodeError:
        return _Verbose()
