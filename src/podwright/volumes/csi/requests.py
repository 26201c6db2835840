"""What a CSI driver is told about a volume. No I/O."""

import base64
import json
from collections.abc import Collection, Mapping

from podwright.model.api_types.storage import CSIDriverSpec
from podwright.model.times import format_time
from podwright.volumes.base import VolumeError, fs_group
from podwright.volumes.csi.publication import Publication
from podwright.volumes.plugin import VolumeSpec
from podwright.volumes.selinux import context_options
from podwright.wire import csi_pb2 as pb

Capability = pb.NodeServiceCapability.RPC
_Access = pb.VolumeCapability.AccessMode
_PREFIX = "csi.storage.k8s.io/"


class CsiSpec(VolumeSpec, frozen=True, kw_only=True):
    publication: Publication
    selinux_label: str = ""  # To mount it with.

    @property
    def access_modes(self) -> tuple[str, ...]:
        return tuple(self.claim.settings.get("accessModes") or ()) if self.claim else ()


def capability(spec: CsiSpec, capabilities: Collection[int]) -> pb.VolumeCapability:
    finer = Capability.SINGLE_NODE_MULTI_WRITER in capabilities
    modes = {
        "ReadOnlyMany": _Access.MULTI_NODE_READER_ONLY,
        "ReadWriteMany": _Access.MULTI_NODE_MULTI_WRITER,
        "ReadWriteOnce": _Access.SINGLE_NODE_MULTI_WRITER if finer else _Access.SINGLE_NODE_WRITER,
        "ReadWriteOncePod": _Access.SINGLE_NODE_SINGLE_WRITER if finer else _Access.SINGLE_NODE_WRITER,
    }
    access = _Access(mode=modes.get((*spec.access_modes, "ReadWriteOnce")[0], _Access.UNKNOWN))
    if spec.publication.block:
        return pb.VolumeCapability(access_mode=access, block=pb.VolumeCapability.BlockVolume())
    group = fs_group(spec.pod) if Capability.VOLUME_MOUNT_GROUP in capabilities else None
    mount = pb.VolumeCapability.MountVolume(
        fs_type=spec.source.get("fsType"),
        mount_flags=[*spec.mount_options, *context_options(spec.selinux_label)],
        volume_mount_group="" if group is None else str(group),
    )
    return pb.VolumeCapability(access_mode=access, mount=mount)


def check_lifecycle(publication: Publication, driver_spec: CSIDriverSpec | None) -> None:
    """`driver_spec` is the spec of the CSIDriver object, if there is one."""
    mode = "Ephemeral" if publication.inline else "Persistent"
    if mode not in ((driver_spec or {}).get("volumeLifecycleModes") or ["Persistent"]):
        raise VolumeError(
            f'volume mode "{mode}" not supported by driver {publication.driver}',
            "A CSIDriver object must list it under volumeLifecycleModes.",
        )


def node_applies_group(spec: CsiSpec, driver_spec: CSIDriverSpec, capabilities: Collection[int]) -> bool:
    if spec.read_only or spec.publication.block or Capability.VOLUME_MOUNT_GROUP in capabilities:
        return False
    if (rule := driver_spec.get("fsGroupPolicy")) in ("File", "None"):
        return bool(rule == "File")
    one_node = spec.publication.inline or {"ReadWriteOnce", "ReadWriteOncePod"} & set(spec.access_modes)
    return bool(spec.source.get("fsType") and one_node)


def publish_context(spec: CsiSpec, driver_spec: CSIDriverSpec) -> dict[str, str]:
    """The volume's attributes, with what the driver asked to know of the pod."""
    context = dict(spec.source.get("volumeAttributes") or {})
    if driver_spec.get("podInfoOnMount"):
        pod = spec.pod
        context |= {
            f"{_PREFIX}pod.name": pod.name,
            f"{_PREFIX}pod.namespace": pod.namespace,
            f"{_PREFIX}pod.uid": pod.uid,
            f"{_PREFIX}serviceAccount.name": pod.spec.get("serviceAccountName", ""),
            f"{_PREFIX}ephemeral": "true" if spec.publication.inline else "false",
        }
    return context


def token_entry(tokens: Mapping[str, str]) -> dict[str, str]:
    """What to add to a request's volume context or secrets. `tokens` is by audience."""
    statuses = {key: {"token": text, "expirationTimestamp": _expiry(text)} for key, text in tokens.items()}
    return {f"{_PREFIX}serviceAccount.tokens": json.dumps(statuses, separators=(",", ":"))} if tokens else {}


def _expiry(token: str) -> str | None:
    try:
        return format_time(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (ValueError, LookupError, TypeError):
        return None
