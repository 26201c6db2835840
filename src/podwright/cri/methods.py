"""The calls of the Container Runtime Interface, v1."""

from podwright.rpc.calls import Method
from podwright.wire import cri_pb2 as pb

_RUNTIME = "runtime.v1.RuntimeService"
_IMAGES = "runtime.v1.ImageService"

VERSION = Method(_RUNTIME, "Version", pb.VersionRequest, pb.VersionResponse)
RUN_POD_SANDBOX = Method(_RUNTIME, "RunPodSandbox", pb.RunPodSandboxRequest, pb.RunPodSandboxResponse)
STOP_POD_SANDBOX = Method(_RUNTIME, "StopPodSandbox", pb.StopPodSandboxRequest, pb.StopPodSandboxResponse)
REMOVE_POD_SANDBOX = Method(_RUNTIME, "RemovePodSandbox", pb.RemovePodSandboxRequest, pb.RemovePodSandboxResponse)
POD_SANDBOX_STATUS = Method(_RUNTIME, "PodSandboxStatus", pb.PodSandboxStatusRequest, pb.PodSandboxStatusResponse)
LIST_POD_SANDBOX = Method(_RUNTIME, "ListPodSandbox", pb.ListPodSandboxRequest, pb.ListPodSandboxResponse)
CREATE_CONTAINER = Method(_RUNTIME, "CreateContainer", pb.CreateContainerRequest, pb.CreateContainerResponse)
START_CONTAINER = Method(_RUNTIME, "StartContainer", pb.StartContainerRequest, pb.StartContainerResponse)
STOP_CONTAINER = Method(_RUNTIME, "StopContainer", pb.StopContainerRequest, pb.StopContainerResponse)
REMOVE_CONTAINER = Method(_RUNTIME, "RemoveContainer", pb.RemoveContainerRequest, pb.RemoveContainerResponse)
LIST_CONTAINERS = Method(_RUNTIME, "ListContainers", pb.ListContainersRequest, pb.ListContainersResponse)
CONTAINER_STATUS = Method(_RUNTIME, "ContainerStatus", pb.ContainerStatusRequest, pb.ContainerStatusResponse)
UPDATE_CONTAINER_RESOURCES = Method(
    _RUNTIME,
    "UpdateContainerResources",
    pb.UpdateContainerResourcesRequest,
    pb.UpdateContainerResourcesResponse,
)
REOPEN_CONTAINER_LOG = Method(
    _RUNTIME, "ReopenContainerLog", pb.ReopenContainerLogRequest, pb.ReopenContainerLogResponse
)
EXEC_SYNC = Method(_RUNTIME, "ExecSync", pb.ExecSyncRequest, pb.ExecSyncResponse)
EXEC = Method(_RUNTIME, "Exec", pb.ExecRequest, pb.ExecResponse)
ATTACH = Method(_RUNTIME, "Attach", pb.AttachRequest, pb.AttachResponse)
PORT_FORWARD = Method(_RUNTIME, "PortForward", pb.PortForwardRequest, pb.PortForwardResponse)
CONTAINER_STATS = Method(_RUNTIME, "ContainerStats", pb.ContainerStatsRequest, pb.ContainerStatsResponse)
LIST_CONTAINER_STATS = Method(
    _RUNTIME, "ListContainerStats", pb.ListContainerStatsRequest, pb.ListContainerStatsResponse
)
POD_SANDBOX_STATS = Method(_RUNTIME, "PodSandboxStats", pb.PodSandboxStatsRequest, pb.PodSandboxStatsResponse)
LIST_POD_SANDBOX_STATS = Method(
    _RUNTIME, "ListPodSandboxStats", pb.ListPodSandboxStatsRequest, pb.ListPodSandboxStatsResponse
)
UPDATE_RUNTIME_CONFIG = Method(
    _RUNTIME, "UpdateRuntimeConfig", pb.UpdateRuntimeConfigRequest, pb.UpdateRuntimeConfigResponse
)
STATUS = Method(_RUNTIME, "Status", pb.StatusRequest, pb.StatusResponse)
GET_CONTAINER_EVENTS = Method(
    _RUNTIME, "GetContainerEvents", pb.GetEventsRequest, pb.ContainerEventResponse, streams=True
)
RUNTIME_CONFIG = Method(_RUNTIME, "RuntimeConfig", pb.RuntimeConfigRequest, pb.RuntimeConfigResponse)
UPDATE_POD_SANDBOX_RESOURCES = Method(
    _RUNTIME,
    "UpdatePodSandboxResources",
    pb.UpdatePodSandboxResourcesRequest,
    pb.UpdatePodSandboxResourcesResponse,
)
LIST_IMAGES = Method(_IMAGES, "ListImages", pb.ListImagesRequest, pb.ListImagesResponse)
IMAGE_STATUS = Method(_IMAGES, "ImageStatus", pb.ImageStatusRequest, pb.ImageStatusResponse)
PULL_IMAGE = Method(_IMAGES, "PullImage", pb.PullImageRequest, pb.PullImageResponse)
REMOVE_IMAGE = Method(_IMAGES, "RemoveImage", pb.RemoveImageRequest, pb.RemoveImageResponse)
IMAGE_FS_INFO = Method(_IMAGES, "ImageFsInfo", pb.ImageFsInfoRequest, pb.ImageFsInfoResponse)
