"""Where Docker keeps images and writable layers.

With the containerd image store, the default from Docker 29, that is containerd's directory and not Docker's own.
The two are often on different disks, and eviction and image collection must watch the one that fills.
"""

import contextlib
import logging

from podwright.cri.containerd import LIST_PLUGINS
from podwright.dockershim.docker_types import SystemFacts
from podwright.rpc.calls import RpcError, rpc_error
from podwright.rpc.client import SocketChannel

log = logging.getLogger(__name__)

_SNAPSHOTTER = "io.containerd.snapshotter.v1"
_CONTENT_STORE = "io.containerd.content.v1", "content"
_TIMEOUT_S = 10


async def find_image_directory(info: SystemFacts) -> str:
    """`info` is Docker's answer to /info. Raises RpcError if its containerd has to be asked, and does not answer."""
    if ["driver-type", _SNAPSHOTTER] not in (info.get("DriverStatus") or ()):
        return info["DockerRootDir"]
    address = (info.get("Containerd") or {}).get("Address", "")
    roots = await _plugin_roots(address) if address.removeprefix("unix://").startswith("/") else {}
    # A snapshotter in another process may name no directory. The packed layers are in the content store even then.
    if root := roots.get((_SNAPSHOTTER, info["Driver"])) or roots.get(_CONTENT_STORE):
        return root
    log.warning(
        "Docker does not say where containerd keeps its images, so %s is taken for the image file system. "
        "If they are on another disk, upgrade to Docker 27 or later.",
        info["DockerRootDir"],
    )
    return info["DockerRootDir"]


async def _plugin_roots(address: str) -> dict[tuple[str, str], str]:
    """The directory of each of containerd's plugins, by its type and name."""
    try:
        with contextlib.closing(SocketChannel(address, timeout_s=_TIMEOUT_S)) as containerd:
            reply = await containerd.call(LIST_PLUGINS, LIST_PLUGINS.request())
    except RpcError as error:
        raise rpc_error(error.code, f"cannot ask containerd where Docker's images are: {error.message}") from None
    return {(plugin.type, plugin.id): plugin.exports.get("root", "") for plugin in reply.plugins}
