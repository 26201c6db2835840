"""The PodResources API, from which monitoring agents and network plugins learn who holds what."""

from collections.abc import Iterable

from podwright.aio.rate import RateLimit
from podwright.model.pod import Kind, Pod
from podwright.model.protocols import PodDirectory
from podwright.model.state import PodState, Stage
from podwright.resources import methods
from podwright.resources.checkpoints import NO_NUMA_NODE
from podwright.resources.devices import Devices
from podwright.resources.exclusive_cpus import ExclusiveCpus
from podwright.rpc.calls import Code, Handlers, RpcError
from podwright.wire import podresources_pb2 as pr

CALLS_PER_S = 100
BURST = 100


class PodResourcesApi:
    def __init__(self, pods: PodDirectory, cpus: ExclusiveCpus, devices: Devices) -> None:
        self._pods = pods
        self._cpus = cpus
        self._devices = devices
        self._rate = RateLimit(CALLS_PER_S, BURST)

    @property
    def handlers(self) -> Handlers:
        return {
            methods.LIST: self._list,
            methods.LIST_V1ALPHA1: self._list,
            methods.GET: self._get,
            methods.GET_ALLOCATABLE: self._allocatable,
        }

    async def _list(self, _: pr.ListPodResourcesRequest) -> pr.ListPodResourcesResponse:
        self._count_call()
        active = [self._describe(state.pod) for state in self._pods.states() if _holds_resources(state)]
        return pr.ListPodResourcesResponse(pod_resources=active)

    async def _get(self, request: pr.GetPodResourcesRequest) -> pr.GetPodResourcesResponse:
        self._count_call()
        state = self._pods.find(request.pod_namespace, request.pod_name)
        if state is None:
            raise RpcError(Code.NOT_FOUND, f"pod {request.pod_name} in namespace {request.pod_namespace} not found")
        return pr.GetPodResourcesResponse(pod_resources=self._describe(state.pod))

    async def _allocatable(self, _: pr.AllocatableResourcesRequest) -> pr.AllocatableResourcesResponse:
        self._count_call()
        reply = pr.AllocatableResourcesResponse(cpu_ids=sorted(self._cpus.assignable))
        for resource, offer in sorted(self._devices.plugins.offers.items()):
            for device in sorted(offer.healthy):
                nodes = [node.ID for node in offer.devices[device].topology.nodes] or [NO_NUMA_NODE]
                reply.devices.extend(_entries(resource, ((node, device) for node in nodes)))
        return reply

    def _count_call(self) -> None:
        if not self._rate.allow():
            raise RpcError(Code.RESOURCE_EXHAUSTED, f"rejected by rate limit of {CALLS_PER_S} calls a second")

    def _describe(self, pod: Pod) -> pr.PodResources:
        described = pr.PodResources(name=pod.name, namespace=pod.namespace)
        for container in pod.all_containers:
            if container.kind in (Kind.SIDECAR, Kind.APP):
                cpus = sorted(self._cpus.of(pod.uid, container.name))
                entry = described.containers.add(name=container.name, cpu_ids=cpus)
                for grant in self._devices.grants_of(pod.uid, container.name):
                    places = ((node, device) for node, ids in grant.by_numa_node.items() for device in ids)
                    entry.devices.extend(_entries(grant.resource, places))
        return described


def _holds_resources(state: PodState) -> bool:
    return Stage.WAITING < state.stage < Stage.STOPPED


def _entries(resource: str, places: Iterable[tuple[int, str]]) -> list[pr.ContainerDevices]:
    """As upstream gives them: one entry for each device on each of its NUMA nodes."""
    return [
        pr.ContainerDevices(
            resource_name=resource,
            device_ids=[device],
            topology=None if node == NO_NUMA_NODE else pr.TopologyInfo(nodes=[pr.NUMANode(ID=node)]),
        )
        for node, device in places
    ]
