"""containerd's limit on the size of a reply."""

import contextlib

from podwright.cri import methods
from podwright.cri.listing import SplittingChannel
from podwright.rpc.calls import Code
from podwright.rpc.client import SocketChannel
from podwright.runtime.observe import list_pods
from support import lab
from support.cri_contract import driving, fails_with


async def test_pods_are_listed_though_their_annotations_exceed_one_reply(tmp_path):
    with contextlib.closing(SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"))) as plain:
        splitting = SplittingChannel(plain, tmp_path)  # Its log directories stand in for the pods' own.
        async with driving(splitting, tmp_path) as cri:
            for name in "abcdef":
                config = cri.sandbox_config(name, host_network=True)
                config.annotations["bulk"] = "x" * 3 * 1024**2
                await cri.sandbox(config)
            with fails_with(Code.RESOURCE_EXHAUSTED):
                await plain.call(methods.LIST_POD_SANDBOX, methods.LIST_POD_SANDBOX.request())
            assert (await list_pods(splitting)).keys() >= {each.metadata.uid for each in cri.configs.values()}
