"""The calls that get a container its devices from their plugin. Each raises BlockedError."""

from collections.abc import Collection, Sequence

from podwright.model.errors import BlockedError
from podwright.model.reasons import Reason
from podwright.resources import methods
from podwright.resources.device_plugins import Plugin
from podwright.rpc.calls import Method, Reply, Request, RpcError
from podwright.wire import cri_pb2 as pb
from podwright.wire import deviceplugin_pb2 as dp


async def preferred(plugin: Plugin, free: Collection[str], required: Sequence[str], count: int) -> list[str]:
    """Those of the `free` devices that the plugin would add to the `required` ones, if it has an opinion."""
    if len(required) >= count or not plugin.options.get_preferred_allocation_available:
        return []
    request = dp.PreferredAllocationRequest()
    request.container_requests.add(
        available_deviceIDs=sorted({*free, *required}), must_include_deviceIDs=required, allocation_size=count
    )
    responses = (await _ask(plugin, methods.GET_PREFERRED, request)).container_responses
    return [id for id in responses[0].deviceIDs if id in free] if responses else []


async def allocate(plugin: Plugin, ids: Sequence[str]) -> dp.ContainerAllocateResponse:
    request = dp.AllocateRequest(container_requests=[dp.ContainerAllocateRequest(devices_ids=ids)])
    responses = (await _ask(plugin, methods.ALLOCATE, request)).container_responses
    if not responses:
        raise BlockedError(
            Reason.FAILED_DEVICE_ALLOCATION, f"the device plugin for {plugin.resource} gave an empty answer to Allocate"
        )
    return responses[0]


async def pre_start(plugin: Plugin | None, ids: Collection[str]) -> None:
    if plugin is not None and plugin.options.pre_start_required:
        await _ask(plugin, methods.PRE_START, dp.PreStartContainerRequest(devices_ids=sorted(ids)))


def add_response(response: dp.ContainerAllocateResponse, config: pb.ContainerConfig) -> None:
    """Where a plugin and the pod set the same thing, the pod wins: of two entries, a runtime takes the later."""
    for name, value in sorted(response.envs.items(), reverse=True):
        config.envs.insert(0, pb.KeyValue(key=name, value=value.encode()))
    for mount in reversed(response.mounts):
        if all(other.container_path != mount.container_path for other in config.mounts):
            entry = pb.Mount(container_path=mount.container_path, host_path=mount.host_path, readonly=mount.read_only)
            config.mounts.insert(0, entry)
    for device in response.devices:
        if all(other.container_path != device.container_path for other in config.devices):
            config.devices.add(
                container_path=device.container_path, host_path=device.host_path, permissions=device.permissions
            )
    for name, value in response.annotations.items():
        if name not in config.annotations:
            config.annotations[name] = value
    for cdi in response.cdi_devices:
        if all(other.name != cdi.name for other in config.CDI_devices):
            config.CDI_devices.add(name=cdi.name)


async def _ask(plugin: Plugin, method: Method[Request, Reply], request: Request) -> Reply:
    try:
        return await plugin.channel.call(method, request)
    except RpcError as error:
        message = f"the device plugin for {plugin.resource} failed in {method.name}: {error.message}"
        raise BlockedError(
            Reason.FAILED_DEVICE_ALLOCATION, message, f"See the log of the plugin that serves {plugin.socket}."
        ) from error
