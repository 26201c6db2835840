import pytest

from podwright.cri import methods
from podwright.cri.listing import SplittingChannel
from podwright.model import labels
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.direct import DirectChannel
from podwright.testing.memory_images import Offer
from podwright.testing.memory_runtime import MemoryRuntime
from support.cri_contract import BUSYBOX, Cri, fails_with


class SmallReplies(DirectChannel):
    """A runtime that refuses to send more than `most` items."""

    most = 1

    async def call(self, method, request, **options):
        reply = await super().call(method, request, **options)
        if method.name.startswith("List") and any(len(items) > self.most for _, items in reply.ListFields()):
            raise RpcError(Code.RESOURCE_EXHAUSTED, "trying to send message larger than max")
        return reply


@pytest.fixture
async def cri(tmp_path):
    """Three pods with a container each. The log directories stand in for the pods' own."""
    memory = MemoryRuntime()
    memory.images.add(BUSYBOX, Offer())
    runtime = SmallReplies(memory.handlers)
    cri = Cri(SplittingChannel(runtime, tmp_path), tmp_path)
    cri.runtime = runtime
    for name in "abc":
        await cri.run(await cri.sandbox(name=name))
    return cri


def items(reply):
    return sorted(getattr(each, "attributes", each).id for _, listed in reply.ListFields() for each in listed)


@pytest.mark.parametrize(
    "method",
    [methods.LIST_POD_SANDBOX, methods.LIST_CONTAINERS, methods.LIST_CONTAINER_STATS],
    ids=lambda method: method.name,
)
async def test_a_list_in_parts_is_the_whole_list(cri, method):
    in_parts = items(await cri(method))
    cri.runtime.most = 3
    assert in_parts == items(await cri(method)) and len(in_parts) == 3


async def test_the_callers_filter_applies_to_each_part(cri):
    first = next(iter(cri.configs))
    await cri(methods.STOP_POD_SANDBOX, pod_sandbox_id=first)
    ready = await cri(methods.LIST_POD_SANDBOX, filter={"state": {"state": "SANDBOX_READY"}})
    assert items(ready) == sorted(cri.configs.keys() - {first})


async def test_a_pod_without_a_directory_is_found_by_its_container(cri, tmp_path):
    await cri.sandbox(name="d")
    cri.runtime.most = 3
    uid = next(iter(cri.configs.values())).labels[labels.POD_UID]
    (tmp_path / uid).rename(tmp_path / "elsewhere")
    assert items(await cri(methods.LIST_POD_SANDBOX)) == sorted(cri.configs)


async def test_a_part_that_is_too_large_fails_the_list_and_never_shortens_it(cri):
    await cri.run(next(iter(cri.configs)), name="second")
    with fails_with(Code.RESOURCE_EXHAUSTED):
        await cri(methods.LIST_CONTAINERS)
