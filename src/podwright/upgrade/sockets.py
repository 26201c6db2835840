"""Finding out which runtimes are alive by dialling their sockets. A file alone proves nothing."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from podwright.cri import methods
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.client import SocketChannel
from podwright.upgrade.root import NodeRoot
from podwright.wire import cri_pb2 as pb

CONTAINERD = "/run/containerd/containerd.sock"
CRI_O = "/run/crio/crio.sock"
DOCKER_SHIM = "/run/cri-dockerd.sock"  # Ours, or cri-dockerd.
DOCKERSHIM = "/run/dockershim.sock"  # Served by the kubelet itself, up to 1.23.
DOCKER = "/run/docker.sock"
USUAL_SOCKETS = (CONTAINERD, CRI_O, DOCKER_SHIM, DOCKERSHIM, DOCKER)

_ANSWER_TIMEOUT_S = 2.0
OLD_VERSION = replace(methods.VERSION, service="runtime.v1alpha2.RuntimeService")


@dataclass(frozen=True)
class Listener:
    """A socket that took a connection, and what it said if it answered."""

    runtime: str = ""
    version: str = ""
    lacks_cri: bool = False
    lacks_cri_v1: bool = False
    has_pods: bool = False


@dataclass(frozen=True)
class DialledSockets:
    listeners: dict[str, Listener]  # By `canonical` path.
    forbidden: list[str]


def canonical(endpoint: str) -> str:
    """One name for a socket, whether it is given as a URL or through /var/run."""
    path = endpoint.removeprefix("unix://")
    return path.removeprefix("/var") if path.startswith("/var/run/") else path


async def dial_sockets(root: NodeRoot, endpoints: Iterable[str]) -> DialledSockets:
    """Dial the usual sockets and these. Only sockets below the root are dialled."""
    sockets = DialledSockets({}, [])

    async def dial(path: str) -> None:
        # In a copy, /var/run may be a directory of its own rather than a link.
        for spelling in (path, f"/var{path}") if path.startswith("/run/") else (path,):
            try:
                sockets.listeners[path] = await _dial(root, spelling)
                return
            except PermissionError:
                sockets.forbidden.append(path)
                return
            except OSError:
                continue

    await asyncio.gather(*map(dial, dict.fromkeys([*USUAL_SOCKETS, *map(canonical, endpoints)])))
    return sockets


async def _dial(root: NodeRoot, path: str) -> Listener:
    # A socket's address holds 107 bytes, which a deep root can exceed. A descriptor's name is short.
    descriptor = os.open(root.locate(path), os.O_PATH | os.O_NOFOLLOW)
    try:
        address = f"/proc/self/fd/{descriptor}"
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            with contextlib.suppress(BlockingIOError):  # A full backlog has a listener behind it.
                probe.connect(address)
        if canonical(path) in (DOCKER, DOCKERSHIM):
            return Listener()
        with contextlib.closing(SocketChannel(address, timeout_s=_ANSWER_TIMEOUT_S)) as channel:
            return await _ask(channel)
    finally:
        os.close(descriptor)


async def _ask(channel: SocketChannel) -> Listener:
    for method in (methods.VERSION, OLD_VERSION):
        try:
            version = await channel.call(method, pb.VersionRequest())
        except RpcError as error:
            if error.code == Code.UNIMPLEMENTED:
                continue
            return Listener()
        try:
            has_pods = bool((await channel.call(methods.LIST_POD_SANDBOX, pb.ListPodSandboxRequest())).items)
        except RpcError as error:
            has_pods = error.code == Code.RESOURCE_EXHAUSTED  # More than one reply can hold.
        is_old = method is OLD_VERSION
        return Listener(version.runtime_name, version.runtime_version, lacks_cri_v1=is_old, has_pods=has_pods)
    return Listener(lacks_cri=True)
