"""From a pod's claim to its PersistentVolume, and a record of the answer for when the API server is away."""

import re
from pathlib import Path
from typing import cast

import msgspec

from podwright.host.store import Format
from podwright.model.api_types.volumes import Volume
from podwright.model.layout import Layout
from podwright.model.objects import Obj, dig
from podwright.model.pod import Pod
from podwright.model.protocols import Objects
from podwright.volumes.base import Claim, VolumeError, entries, file_name, quoted
from podwright.volumes.csi.migration import MIGRATIONS, claim_for_inline, migrated_spec

_GROUP_ANNOTATION = "pv.beta.kubernetes.io/gid"


class _Stored(msgspec.Struct):
    volumes: dict[str, Claim]


FORMAT = Format(_Stored)


async def resolve_claim(pod: Pod, volume: Volume, objects: Objects) -> Claim:
    for kind in MIGRATIONS.keys() & volume.keys():
        return claim_for_inline(kind, cast(Obj, volume.get(kind)), volume["name"], pod.namespace)
    source = volume.get("persistentVolumeClaim")
    name = source.get("claimName", "") if source else f"{pod.name}-{volume['name']}"

    def refusal(why: str, remedy: str = "") -> VolumeError:
        return VolumeError(f"error processing PVC {pod.namespace}/{name}: {why}", remedy)

    claim = await objects.get("PersistentVolumeClaim", pod.namespace, name)
    if claim is None:
        raise refusal("it does not exist", "Create the claim. A node with no cluster has none: use hostPath.")
    # The claim is kept for as long as a pod that already runs has it.
    if dig(claim, "metadata", "deletionTimestamp") and pod.api_status.get("phase") != "Running":
        raise refusal("PVC is being deleted")
    owners = dig(claim, "metadata", "ownerReferences") or ()
    if not source and not any(owner.get("controller") and owner.get("uid") == pod.uid for owner in owners):
        raise refusal(f"it was not created for pod {pod}", "Delete that claim, or rename the pod or the volume.")
    bound_to = dig(claim, "spec", "volumeName")
    if not bound_to or dig(claim, "status", "phase") != "Bound":
        raise refusal("PVC is not bound", "See `kubectl describe pvc`.")
    bound = await objects.get("PersistentVolume", "", bound_to)
    if (spec := dig(bound, "spec")) is None:
        raise refusal(f"its PersistentVolume {quoted(bound_to)} does not exist")
    if dig(spec, "claimRef", "uid") != dig(claim, "metadata", "uid"):
        raise refusal(f"its PersistentVolume {quoted(bound_to)} is bound to another claim")
    group = dig(bound, "metadata", "annotations", _GROUP_ANNOTATION) or ""
    has_group = re.fullmatch(r"[0-9]{1,10}", group) is not None  # As in the Go kubelet, anything else does not count.
    migrated = migrated_spec(cast(Obj, bound), pod.namespace)
    return Claim(name, file_name(bound_to), migrated, bool(dig(source, "readOnly")), int(group) if has_group else None)


class ClaimRecords:
    """For each pod, the claims whose set-up was once finished, by volume name. These calls block."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._directory = layout.state / "claims"

    def read(self, uid: str) -> dict[str, Claim]:
        stored = FORMAT.read_or_warn(self._path(uid), "the API server is asked again")
        return stored.volumes if stored else {}

    def add(self, uid: str, name: str, claim: Claim) -> None:
        FORMAT.write(self._path(uid), _Stored(self.read(uid) | {name: claim}), sync=False)

    def drop(self, uid: str) -> None:
        self._path(uid).unlink(missing_ok=True)

    def drop_orphans(self) -> None:
        """The Go kubelet knows nothing of these files, so it leaves them when it removes a pod."""
        for path in entries(self._directory):
            if not self._layout.pod_dir(path.stem).exists():
                path.unlink(missing_ok=True)

    def _path(self, uid: str) -> Path:
        return self._directory / f"{uid}.json"
