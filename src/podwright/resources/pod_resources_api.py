"""The PodResources API, from which monitoring agents and network plugins learn who holds what."""

from collections.abc import Awaitable, Callable, Sequence

from podwright.aio.rate import RateLimit
from podwright.model.pod import Kind, Pod
from podwright.model.protocols import PodDirectory
from podwright.model.state import PodState, Stage
from podwright.resources import methods
from podwright.resources.allocator import Allocator
from podwright.rpc.calls import Code, Handlers, Reply, Request, RpcError
from podwright.wire import podresources_pb2 as pr

CALLS_PER_S = 100
BURST = 100


class PodResourcesApi:
    def __init__(self, pods: PodDirectory, allocators: Sequence[Allocator]) -> None:
        self._pods = pods
        self._allocators = allocators
        self._rate = RateLimit(CALLS_PER_S, BURST)

    @property
    def handlers(self) -> Handlers:
        return {
            methods.LIST: self._handler("list", "v1", self._list),
            methods.LIST_V1ALPHA1: self._handler("list", "v1alpha1", self._list),
            methods.GET: self._handler("get", "v1", self._get),
            methods.GET_ALLOCATABLE: self._handler("get_allocatable", "v1", self._allocatable),
        }

    def _list(self, _: pr.ListPodResourcesRequest) -> pr.ListPodResourcesResponse:
        active = [self._describe(state.pod) for state in self._pods.states() if _holds_resources(state)]
        return pr.ListPodResourcesResponse(pod_resources=active)

    def _allocatable(self, _: pr.AllocatableResourcesRequest) -> pr.AllocatableResourcesResponse:
        reply = pr.AllocatableResourcesResponse()
        for allocator in self._allocators:
            allocator.describe_allocatable(reply)
        return reply

    def _get(self, request: pr.GetPodResourcesRequest) -> pr.GetPodResourcesResponse:
        state = self._pods.find(request.pod_namespace, request.pod_name)
        if state is None or state.stage >= Stage.STOPPED:
            raise RpcError(Code.NOT_FOUND, f"pod {request.pod_name} in namespace {request.pod_namespace} not found")
        return pr.GetPodResourcesResponse(pod_resources=self._describe(state.pod))

    def _handler(
        self, method: str, version: str, answer: Callable[[Request], Reply]
    ) -> Callable[[Request], Awaitable[Reply]]:
        async def handle(request: Request) -> Reply:
            from podwright.resources.pod_resources_metrics import counted

            if not self._rate.allow():
                raise RpcError(Code.RESOURCE_EXHAUSTED, f"rejected by rate limit of {CALLS_PER_S} calls a second")
            with counted(method, version):
                return answer(request)

        return handle

    def _describe(self, pod: Pod) -> pr.PodResources:
        described = pr.PodResources(name=pod.name, namespace=pod.namespace)
        for container in pod.all_containers:
            if container.kind in (Kind.SIDECAR, Kind.APP):
                entry = described.containers.add(name=container.name)
                for allocator in self._allocators:
                    allocator.describe(pod.uid, entry)
        return described


def _holds_resources(state: PodState) -> bool:
    return Stage.WAITING < state.stage < Stage.STOPPED
