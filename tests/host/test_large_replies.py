"""containerd's limit on the size of a reply."""

import contextlib

from podwright.cri import methods
from podwright.cri.listing import SplittingChannel
from podwright.host.image_archive import write_image
from podwright.rpc.calls import Code
from podwright.rpc.client import SocketChannel
from podwright.runtime.observe import list_pods
from podwright.wire import cri_pb2 as pb
from support import lab
from support.cri_contract import driving, fails_with


async def test_pods_are_listed_though_their_annotations_exceed_one_reply(tmp_path):
    with contextlib.closing(SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"))) as plain:
        splitting = SplittingChannel(plain, tmp_path)  # Its log directories stand in for the pods' own.
        async with driving(splitting, tmp_path) as cri:
            for name in "abcdef":
                config = cri.sandbox_config(name, host_network=True)
                config.annotations["bulk"] = "x" * 3 * 1024**2
                config.linux.cgroup_parent = "/bulk"  # containerd has no figures for a sandbox without one.
                await cri.sandbox(config)
            with fails_with(Code.RESOURCE_EXHAUSTED):
                await plain.call(methods.LIST_POD_SANDBOX, methods.LIST_POD_SANDBOX.request())
            assert (await list_pods(splitting)).keys() >= {each.metadata.uid for each in cri.configs.values()}
            with fails_with(Code.RESOURCE_EXHAUSTED):
                await plain.call(methods.LIST_POD_SANDBOX_STATS, pb.ListPodSandboxStatsRequest())
            stats = (await cri(methods.LIST_POD_SANDBOX_STATS)).stats
            assert {each.attributes.id for each in stats} >= cri.configs.keys()


async def test_images_are_listed_though_they_exceed_one_reply(tmp_path):
    with contextlib.closing(SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"))) as plain:
        request = pb.ListImagesRequest()
        before = {image.id for image in (await plain.call(methods.LIST_IMAGES, request)).images}
        added = set()
        try:
            for name in "abcdef":  # The list has each image's user, which is quicker than 50,000 images.
                added.add(write_image(tmp_path / "image.tar", f"lab.local/bulk:{name}", {}, user=name * 3 * 1024**2))
                lab.load_archive(tmp_path / "image.tar")
            with fails_with(Code.RESOURCE_EXHAUSTED):
                await plain.call(methods.LIST_IMAGES, request)
            listed = (await SplittingChannel(plain, tmp_path).call(methods.LIST_IMAGES, request)).images
            assert sorted(image.id for image in listed) == sorted(before | added)
            assert all(image.repo_tags and image.size for image in listed if image.id in added)
        finally:
            for image_id in added:
                await plain.call(methods.REMOVE_IMAGE, pb.RemoveImageRequest(image=pb.ImageSpec(image=image_id)))
