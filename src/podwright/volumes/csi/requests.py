"""What a CSI driver is told about a volume. No I/O."""

import base64
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from podwright.model.objects import Obj
from podwright.model.pod import Pod
from podwright.model.times import format_time
from podwright.volumes.base import VolumeError, fs_group
from podwright.volumes.csi.publication import Publication
from podwright.wire import csi_pb2 as pb

Ability = pb.NodeServiceCapability.RPC
_Access = pb.VolumeCapability.AccessMode
_PREFIX = "csi.storage.k8s.io/"


@dataclass(frozen=True)
class Wanted:
    """A volume as a pod asks for it."""

    pod: Pod
    publication: Publication
    source: Obj  # The `csi` field of the PersistentVolume, or of the pod's volume.
    read_only: bool
    access_modes: tuple[str, ...] = ()
    mount_options: tuple[str, ...] = ()
    claim: str = ""


def capability(wanted: Wanted, abilities: Collection[int]) -> pb.VolumeCapability:
    finer = Ability.SINGLE_NODE_MULTI_WRITER in abilities
    modes = {
        "ReadOnlyMany": _Access.MULTI_NODE_READER_ONLY,
        "ReadWriteMany": _Access.MULTI_NODE_MULTI_WRITER,
        "ReadWriteOnce": _Access.SINGLE_NODE_MULTI_WRITER if finer else _Access.SINGLE_NODE_WRITER,
        "ReadWriteOncePod": _Access.SINGLE_NODE_SINGLE_WRITER if finer else _Access.SINGLE_NODE_WRITER,
    }
    access = _Access(mode=modes.get((*wanted.access_modes, "ReadWriteOnce")[0], _Access.UNKNOWN))
    if wanted.publication.block:
        return pb.VolumeCapability(access_mode=access, block=pb.VolumeCapability.BlockVolume())
    group = fs_group(wanted.pod) if Ability.VOLUME_MOUNT_GROUP in abilities else None
    mount = pb.VolumeCapability.MountVolume(
        fs_type=wanted.source.get("fsType"),
        mount_flags=wanted.mount_options,
        volume_mount_group="" if group is None else str(group),
    )
    return pb.VolumeCapability(access_mode=access, mount=mount)


def check_lifecycle(publication: Publication, policy: Obj | None) -> None:
    """`policy` is the spec of the CSIDriver object, if there is one."""
    mode = "Ephemeral" if publication.inline else "Persistent"
    if mode not in ((policy or {}).get("volumeLifecycleModes") or ["Persistent"]):
        raise VolumeError(
            f'volume mode "{mode}" not supported by driver {publication.driver}',
            "A CSIDriver object must list it under volumeLifecycleModes.",
        )


def node_applies_group(wanted: Wanted, policy: Obj, abilities: Collection[int]) -> bool:
    if wanted.read_only or wanted.publication.block or Ability.VOLUME_MOUNT_GROUP in abilities:
        return False
    if (rule := policy.get("fsGroupPolicy")) in ("File", "None"):
        return bool(rule == "File")
    one_node = wanted.publication.inline or {"ReadWriteOnce", "ReadWriteOncePod"} & set(wanted.access_modes)
    return bool(wanted.source.get("fsType") and one_node)


def publish_context(wanted: Wanted, policy: Obj, tokens: Mapping[str, str]) -> dict[str, str]:
    """The volume's attributes, with what the driver asked to know of the pod. `tokens` is by audience."""
    context = dict(wanted.source.get("volumeAttributes") or {})
    if policy.get("podInfoOnMount"):
        pod = wanted.pod
        context |= {
            f"{_PREFIX}pod.name": pod.name,
            f"{_PREFIX}pod.namespace": pod.namespace,
            f"{_PREFIX}pod.uid": pod.uid,
            f"{_PREFIX}serviceAccount.name": pod.spec.get("serviceAccountName", ""),
            f"{_PREFIX}ephemeral": "true" if wanted.publication.inline else "false",
        }
    if tokens:
        statuses = {key: {"token": text, "expirationTimestamp": _expiry(text)} for key, text in tokens.items()}
        context[f"{_PREFIX}serviceAccount.tokens"] = json.dumps(statuses, separators=(",", ":"))
    return context


def _expiry(token: str) -> str | None:
    try:
        return format_time(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (ValueError, LookupError, TypeError):
        return None
