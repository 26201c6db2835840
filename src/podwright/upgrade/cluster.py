"""What the API server has to say about an upgrade: its version, and kubeadm's note on the Node."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from podwright.config.load import read_flags
from podwright.config.settings import host_name
from podwright.config.skew import server_minor, server_problem
from podwright.model.api_types.nodes import RawNode
from podwright.model.errors import PodwrightError
from podwright.model.objects import dig
from podwright.upgrade.node import KubeletSetup
from podwright.upgrade.root import NodeRoot

if TYPE_CHECKING:
    from podwright.kube.api import Api

SOCKET_ANNOTATION = "kubeadm.alpha.kubernetes.io/cri-socket"
_FIRST_ALLOWED_THREE_BEHIND = 25


@dataclass(frozen=True)
class ClusterFacts:
    minor: int | None = None
    node_name: str = ""
    recorded_socket: str = ""


def skew_problem(kubelet: int, server: int) -> str:
    oldest = server - 3 if server - 3 >= _FIRST_ALLOWED_THREE_BEHIND else server - 2
    if kubelet > server:
        return f"A 1.{kubelet} kubelet is newer than the 1.{server} API server. Upgrade the control plane first."
    if kubelet < oldest:
        return f"A 1.{kubelet} kubelet is too old for the 1.{server} API server. Use 1.{oldest} or later."
    return ""


def podwright_skew_problem(setup: KubeletSetup, server: int) -> str:
    """podwright has no version of its own to compare: it reports one that suits the API server."""
    return server_problem(server, read_flags(setup.arguments).value("--reported-version"))


@contextlib.asynccontextmanager
async def node_client(kubeconfig: Path) -> AsyncIterator["Api"]:
    # The HTTP client is slow to import, and only a live node needs it.
    from podwright.kube.client import ApiClient
    from podwright.kube.credentials import Credentials, open_access
    from podwright.kube.kubeconfig import load_kubeconfig

    credentials = Credentials()
    credentials.use(open_access(load_kubeconfig(kubeconfig)))
    api = ApiClient(credentials)
    try:
        yield api
    finally:
        await api.disconnect()


async def ask_cluster(root: NodeRoot, setup: KubeletSetup) -> tuple[ClusterFacts, str]:
    """The facts that could be had, and why the version is not among them if it is not."""
    kubeconfig = setup.flag_text("kubeconfig")
    if not root.is_live:  # The copy's credentials are the real node's, and not ours to use.
        return ClusterFacts(), "a copy does not contact its cluster."
    if not kubeconfig:
        return ClusterFacts(), "the kubelet has no --kubeconfig."

    from podwright.kube.api import path_of

    name = setup.flag_text("hostname-override").strip().lower() or host_name()
    minor = None
    try:
        async with node_client(root.locate(kubeconfig)) as api:
            minor = server_minor(await api.request("GET", "/version", timeout_s=10))
            node = cast(RawNode, await api.request("GET", path_of("Node", "", name), timeout_s=10))
    except PodwrightError as error:
        return ClusterFacts(minor), f"{str(error).removesuffix('.')}."
    recorded = dig(node, "metadata", "annotations", SOCKET_ANNOTATION) or ""
    return ClusterFacts(minor, name, recorded), "" if minor else "the API server did not name its version."
