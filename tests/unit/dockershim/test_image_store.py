"""The image file system is the one that holds the layers, whichever store Docker uses."""

import asyncio

import pytest

from podwright.cri import methods as m
from podwright.cri.containerd import LIST_PLUGINS
from podwright.rpc.calls import Code
from podwright.rpc.server import serving
from support.cri_contract import fails_with
from support.lab import eventually

SNAPSHOTTER = "io.containerd.snapshotter.v1"
PLUGINS = [
    {"type": "io.containerd.content.v1", "id": "content", "exports": {"root": "/disk/content"}},
    {"type": SNAPSHOTTER, "id": "native", "exports": {"root": "/disk/native"}},
    {"type": SNAPSHOTTER, "id": "overlayfs", "exports": {"root": "/disk/overlayfs"}},
    {"type": SNAPSHOTTER, "id": "stargz"},
]


def running_containerd(node):
    async def plugins(_):
        return LIST_PLUGINS.reply(plugins=PLUGINS)

    return serving(node.root / "containerd.sock", {LIST_PLUGINS: plugins})


async def use_containerd_store(node, **facts):
    node.docker.facts |= {
        "Driver": "overlayfs",
        "DriverStatus": [["driver-type", SNAPSHOTTER]],
        "Containerd": {"Address": str(node.root / "containerd.sock")},
        **facts,
    }
    await node.start_shim()


async def image_directory(cri):
    return (await cri(m.IMAGE_FS_INFO)).image_filesystems[0].fs_id.mountpoint


STORES = {  # What differs in Docker's /info, and the directory. None is Docker's own.
    "the containerd image store": ({}, "/disk/overlayfs"),
    "a snapshotter that names no directory": ({"Driver": "stargz"}, "/disk/content"),
    "a graph driver": ({"Driver": "overlay2", "DriverStatus": [["Backing Filesystem", "extfs"]]}, None),
    "a Docker that does not name its containerd": ({"Containerd": None}, None),
}


@pytest.mark.parametrize("facts, directory", STORES.values(), ids=list(STORES))
async def test_images_and_writable_layers_are_on_the_file_system_of_the_store(node, cri, facts, directory):
    await use_containerd_store(node, **facts)
    container = await cri.run(await cri.sandbox(host_network=True))
    async with running_containerd(node):
        assert await image_directory(cri) == (directory or str(node.root))

    async def layer():
        return (await cri(m.CONTAINER_STATS, container_id=container)).stats.writable_layer.fs_id.mountpoint

    assert await eventually(layer) == (directory or str(node.root))


async def test_no_other_directory_is_reported_while_containerd_does_not_answer(node, cri):
    await use_containerd_store(node)
    with fails_with(Code.UNAVAILABLE):
        await image_directory(cri)
    async with running_containerd(node):
        assert await image_directory(cri) == "/disk/overlayfs"


async def test_an_image_that_was_pulled_by_digest_has_no_tag(node, cri):
    name = f"lab.local/app@sha256:{'1' * 64}"
    node.docker.add_image(name)
    [*node.docker.images.values()][-1]["RepoDigests"] = [name]
    image = (await cri(m.IMAGE_STATUS, image={"image": name})).image
    assert (list(image.repo_tags), list(image.repo_digests)) == ([], [name])


async def test_simultaneous_removals_of_an_image_reach_docker_once(node, cri):
    await asyncio.gather(*(cri(m.REMOVE_IMAGE, image={"image": "lab.local/busybox:1"}) for _ in range(5)))
    assert node.docker.count("remove_image") == 1
