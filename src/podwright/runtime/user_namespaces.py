"""The host IDs of pods with `hostUsers: false`.

A pod's range is in the file `userns` of its directory, in the Go kubelet's format. Each new range is chosen from a
fresh reading of those files, so neither a crash nor a takeover can hand one out twice. The runtime is asked too, for
the ranges of running pods whose files are lost.
"""

import asyncio
import itertools
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from podwright.aio.threads import in_thread
from podwright.cri import methods
from podwright.cri.listing import READ_TIMEOUT_S, list_sandboxes
from podwright.host.files import BadStateError, write_atomic
from podwright.host.subordinate_ids import ALL_IDS, subordinate_ids
from podwright.model.errors import BlockedError
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.pod import Pod
from podwright.model.reasons import Reason
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.wire import cri_pb2 as pb

FILE_NAME = "userns"
OWNER = "kubelet"  # The user whose subordinate IDs, if there is such a user, are all that pods may have.

_Id = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


class _Mapping(msgspec.Struct, rename="camel"):
    host_id: _Id
    container_id: _Id
    length: _Id


class _Stored(msgspec.Struct, rename="camel"):
    uid_mappings: list[_Mapping]
    gid_mappings: list[_Mapping]


def wants_user_namespace(pod: Pod) -> bool:
    return pod.spec.get("hostUsers") is False


class UserNamespaces:
    def __init__(self, layout: Layout, facts: NodeFacts, runtime: Channel, ids_per_pod: int) -> None:
        self._layout, self._facts, self._runtime, self._ids_per_pod = layout, facts, runtime, ids_per_pod
        self._of_sandboxes: dict[str, range | None] = {}  # By ID. A sandbox's range never changes.
        self._choosing = asyncio.Lock()

    async def of(self, pod: Pod, handler: str) -> pb.UserNamespace:
        """The pod's user namespace, whose range is on disk by then. Raises PodwrightError or OSError."""
        if not wants_user_namespace(pod):
            return pb.UserNamespace(mode=pb.NODE)
        self._check_runtime(handler)
        path = self._layout.pod_dir(pod.uid) / FILE_NAME
        try:
            async with self._choosing:
                ids = await in_thread(read_range, path) or await self._assign(pod.uid, path)
        except BadStateError as error:
            raise _blocked(str(error), "Delete the pod that this file belongs to, since its IDs are unknown.") from None
        mapping = pb.IDMapping(host_id=ids.start, container_id=0, length=len(ids))
        return pb.UserNamespace(mode=pb.POD, uids=[mapping], gids=[mapping])

    async def release(self, pod: Pod) -> None:
        """Once nothing of the pod runs. An orphan's range goes with its directory."""
        if wants_user_namespace(pod):
            await in_thread((self._layout.pod_dir(pod.uid) / FILE_NAME).unlink, missing_ok=True)

    def _check_runtime(self, handler: str) -> None:
        """A runtime that does not know user namespaces would run the pod as the host's root."""
        facts = self._facts
        if not any(
            each.name == handler and each.features.user_namespaces for each in facts.runtime_status.runtime_handlers
        ):
            who = f'RuntimeClass handler "{handler}"' if handler else "runtime"
            raise _blocked(
                f"can't set `spec.hostUsers: false`, {who} does not support user namespaces",
                f"{facts.runtime_name} {facts.runtime_version} does not report them. They need containerd 2.0 or "
                "CRI-O, with runc 1.2 or crun 1.9, on Linux 6.3. Upgrade, or remove hostUsers: false.",
            )

    async def _assign(self, uid: str, path: Path) -> range:
        running = await self._running_ranges()
        ids = running.get(uid) or await self._choose(list(running.values()))
        mappings = [_Mapping(ids.start, 0, len(ids))]
        await in_thread(write_atomic, path, msgspec.json.encode(_Stored(mappings, mappings)))
        return ids

    async def _running_ranges(self) -> dict[str, range]:
        """By the pod's UID."""
        ready = [each for each in await list_sandboxes(self._runtime, {}) if each.state == pb.SANDBOX_READY]
        known = self._of_sandboxes
        self._of_sandboxes = {
            each.id: known[each.id] if each.id in known else await self._ask(each.id) for each in ready
        }
        return {each.metadata.uid: ids for each in ready if (ids := self._of_sandboxes[each.id])}

    async def _ask(self, sandbox_id: str) -> range | None:
        request = pb.PodSandboxStatusRequest(pod_sandbox_id=sandbox_id)
        try:
            reply = await self._runtime.call(methods.POD_SANDBOX_STATUS, request, timeout_s=READ_TIMEOUT_S)
        except RpcError as error:
            if error.code is not Code.NOT_FOUND:
                raise
            return None
        mappings = reply.status.linux.namespaces.options.userns_options.uids
        return next((range(each.host_id, each.host_id + each.length) for each in mappings), None)

    async def _choose(self, running: list[range]) -> range:
        size, pool = self._ids_per_pod, await self._pool()
        taken = await in_thread(lambda: [read_range(each) for each in self._layout.pods.glob(f"*/{FILE_NAME}")])
        ids = free_range(pool, size, [*running, *filter(None, taken)])
        if ids is None:
            raise _blocked(
                f"could not find an empty slot to allocate a user namespace: the IDs {pool.start} to {pool.stop - 1} "
                f"are in use, with {size} for each pod",
                f"Give the user {OWNER} more IDs in /etc/subuid and /etc/subgid, or lower userNamespaces.idsPerPod.",
            )
        return ids

    async def _pool(self) -> range:
        size = self._ids_per_pod
        remedy = (
            f"Give {OWNER} one equal line in /etc/subuid and /etc/subgid, such as {OWNER}:{size}:{110 * size}. "
            f"Both numbers must be multiples of userNamespaces.idsPerPod."
        )
        try:
            pool = await subordinate_ids(OWNER)
        except ValueError as error:
            raise _blocked(f"cannot tell which IDs pods may have: {error}", remedy) from None
        if pool is None:
            return range(size, ALL_IDS)
        if not pool.start or pool.start % size or len(pool) % size:
            message = f"the IDs of user {OWNER}, {len(pool)} from {pool.start}, are not whole ranges of {size} above 0"
            raise _blocked(message, remedy)
        return pool


def free_range(pool: range, size: int, taken: Sequence[range]) -> range | None:
    """At random, so that a pod seldom gets the IDs of the one before it, or those that useradd gives to people."""
    starts = range(pool.start, min(pool.stop, ALL_IDS - 1) - size + 1, size)  # The last ID means "none".
    first = secrets.randbelow(len(starts) or 1)
    for start in itertools.chain(starts[first:], starts[:first]):
        if not any(start < each.stop and each.start < start + size for each in taken):
            return range(start, start + size)
    return None


def read_range(path: Path) -> range | None:
    """None if the pod has none. Raises BadStateError. Blocks."""
    try:
        if not (content := path.read_bytes()):
            return None
        stored = msgspec.json.decode(content, type=_Stored)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise BadStateError(f"{path} is damaged: {error}") from None
    match stored.uid_mappings:
        case [_Mapping(host_id=start, container_id=0, length=size)] if (
            start and size and stored.uid_mappings == stored.gid_mappings
        ):
            return range(start, start + size)
    raise BadStateError(f"{path} is damaged: it must map one range of users and groups, other than the host's root")


def map_ids(config: pb.ContainerConfig, namespace: pb.UserNamespace) -> None:
    """Put the container in its pod's user namespace. Its mounts then show files with the owners that they have."""
    config.linux.security_context.namespace_options.userns_options.CopyFrom(namespace)
    for mount in config.mounts:
        mount.uidMappings.extend(namespace.uids)
        mount.gidMappings.extend(namespace.gids)


def _blocked(message: str, remedy: str) -> BlockedError:
    return BlockedError(Reason.FAILED_CREATE_POD_SANDBOX, message, remedy)
