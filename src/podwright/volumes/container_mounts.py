"""What a container's volumeMounts ask of the runtime. No I/O."""

from collections.abc import Mapping

from podwright.model.api_types.containers import VolumeMount
from podwright.model.api_types.pod_status import VolumeMountStatus
from podwright.policy.expand import expand, references
from podwright.volumes.base import VolumeError, quoted
from podwright.wire import cri_pb2 as pb

_PROPAGATION = {
    "None": pb.PROPAGATION_PRIVATE,
    "HostToContainer": pb.PROPAGATION_HOST_TO_CONTAINER,
    "Bidirectional": pb.PROPAGATION_BIDIRECTIONAL,
}


def sub_path_of(mount: VolumeMount, env: Mapping[str, str]) -> str:
    sub_path = mount.get("subPath") or ""
    if expression := mount.get("subPathExpr"):
        # An empty value would mount the directory above, and with it other pods' data.
        if missing := sorted({name for name in references(expression) if not env.get(name)}):
            raise VolumeError(f"missing value for {', '.join(missing)}", "Set it in the container's env.")
        sub_path = expand(expression, env)
    if sub_path.startswith("/") or ".." in sub_path.split("/") or "\0" in sub_path:
        raise VolumeError(f"subPath {quoted(sub_path)} must be a relative path with no '..' in it")
    return sub_path


def propagation_of(mount: VolumeMount) -> pb.MountPropagation:
    mode = mount.get("mountPropagation") or "None"
    if mode not in _PROPAGATION:
        raise VolumeError(f"invalid MountPropagation mode: {quoted(mode)}")
    return _PROPAGATION[mode]


def bind_options_of(mount: VolumeMount, runtime: pb.StatusResponse) -> list[str]:
    """Admission does not see an ephemeral container, and a runtime that lacks these would mount without them."""
    options = mount.get("bindMountOptions") or []
    if options and not runtime.features.mount_options:
        raise VolumeError("the runtime does not support bindMountOptions", "Upgrade the runtime, or remove the field.")
    return options


def handler_has_recursive_read_only(status: pb.StatusResponse, handler: str) -> bool:
    return any(each.name == handler and each.features.recursive_read_only_mounts for each in status.runtime_handlers)


def recursive_read_only(mount: VolumeMount, supported: bool) -> bool:
    mode = mount.get("recursiveReadOnly") or "Disabled"
    if mode == "Disabled":
        return False
    asked = f"volume {quoted(mount['name'])} requested recursive read-only mode"
    if not mount.get("readOnly") or propagation_of(mount) != pb.PROPAGATION_PRIVATE:
        raise VolumeError(f"{asked}, which needs readOnly and no mountPropagation")
    if mode == "Enabled" and not supported:
        raise VolumeError(
            f"{asked}, but it is not supported by the runtime",
            "Use IfPossible, or a runtime that supports it, such as containerd 2.",
        )
    return supported


def mount_status(mount: VolumeMount, supported: bool) -> VolumeMountStatus:
    status: VolumeMountStatus = {"name": mount["name"], "mountPath": mount["mountPath"]}
    if mount.get("readOnly"):
        recursive = supported and mount.get("recursiveReadOnly") in ("Enabled", "IfPossible")
        status |= {"readOnly": True, "recursiveReadOnly": "Enabled" if recursive else "Disabled"}
    return status
