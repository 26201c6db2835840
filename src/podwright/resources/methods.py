"""The calls of the device plugin API and of the PodResources API."""

from podwright.rpc.calls import Method
from podwright.wire import deviceplugin_pb2 as dp
from podwright.wire import podresources_pb2 as pr

_PLUGIN = "v1beta1.DevicePlugin"
_LISTER = "v1.PodResourcesLister"

REGISTER = Method("v1beta1.Registration", "Register", dp.RegisterRequest, dp.Empty)
GET_OPTIONS = Method(_PLUGIN, "GetDevicePluginOptions", dp.Empty, dp.DevicePluginOptions)
LIST_AND_WATCH = Method(_PLUGIN, "ListAndWatch", dp.Empty, dp.ListAndWatchResponse, streams=True)
GET_PREFERRED = Method(_PLUGIN, "GetPreferredAllocation", dp.PreferredAllocationRequest, dp.PreferredAllocationResponse)
ALLOCATE = Method(_PLUGIN, "Allocate", dp.AllocateRequest, dp.AllocateResponse)
PRE_START = Method(_PLUGIN, "PreStartContainer", dp.PreStartContainerRequest, dp.PreStartContainerResponse)

LIST = Method(_LISTER, "List", pr.ListPodResourcesRequest, pr.ListPodResourcesResponse)
GET = Method(_LISTER, "Get", pr.GetPodResourcesRequest, pr.GetPodResourcesResponse)
GET_ALLOCATABLE = Method(
    _LISTER, "GetAllocatableResources", pr.AllocatableResourcesRequest, pr.AllocatableResourcesResponse
)
# Its messages are a subset of v1's.
LIST_V1ALPHA1 = Method("v1alpha1.PodResourcesLister", "List", LIST.request, LIST.reply)
