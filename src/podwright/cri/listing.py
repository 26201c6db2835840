"""Listing a runtime's sandboxes and containers, in parts when they are too many for one reply."""

from collections.abc import Mapping

from podwright.cri import methods
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.wire import cri_pb2 as pb

READ_TIMEOUT_S = 30


async def list_sandboxes(runtime: Channel, selector: Mapping[str, str]) -> list[pb.PodSandbox]:
    try:
        return await _sandboxes(runtime, pb.PodSandboxFilter(label_selector=selector))
    except RpcError as error:
        if error.code is not Code.RESOURCE_EXHAUSTED:
            raise
    found: dict[str, pb.PodSandbox] = {}
    for state in (pb.SANDBOX_READY, pb.SANDBOX_NOTREADY):  # In this order, one that stops meanwhile is not missed.
        which = pb.PodSandboxFilter(label_selector=selector, state=pb.PodSandboxStateValue(state=state))
        found |= {each.id: each for each in await _sandboxes(runtime, which)}
    return list(found.values())


async def list_containers(runtime: Channel, selector: Mapping[str, str]) -> list[pb.Container]:
    try:
        return await _containers(runtime, pb.ContainerFilter(label_selector=selector))
    except RpcError as error:
        if error.code is not Code.RESOURCE_EXHAUSTED:
            raise
    found = []
    for sandbox in await list_sandboxes(runtime, selector):
        found += await _containers(runtime, pb.ContainerFilter(pod_sandbox_id=sandbox.id))
    return found


async def _sandboxes(runtime: Channel, which: pb.PodSandboxFilter) -> list[pb.PodSandbox]:
    request = pb.ListPodSandboxRequest(filter=which)
    return list((await runtime.call(methods.LIST_POD_SANDBOX, request, timeout_s=READ_TIMEOUT_S)).items)


async def _containers(runtime: Channel, which: pb.ContainerFilter) -> list[pb.Container]:
    request = pb.ListContainersRequest(filter=which)
    return list((await runtime.call(methods.LIST_CONTAINERS, request, timeout_s=READ_TIMEOUT_S)).containers)
