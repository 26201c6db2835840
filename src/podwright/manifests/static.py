"""Making a static pod of a manifest, as the Go kubelet does."""

from dataclasses import dataclass, field
from typing import cast

from podwright.manifests import rules
from podwright.manifests.fingerprint import go_print
from podwright.manifests.other_uids import uid_of
from podwright.manifests.problems import Site
from podwright.model.api_types.pods import RawPod
from podwright.model.api_types.scheduling import Toleration
from podwright.model.objects import Obj
from podwright.model.pod import FILE, HASH_ANNOTATION, SOURCE_ANNOTATION
from podwright.model.text import quoted

# In a manifest saved from a cluster these describe another pod, and would spoil the mirror pod.
SERVER_FIELDS = (
    "resourceVersion",
    "selfLink",
    "managedFields",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
)


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a manifest comes from and where its pods run. Both go into their UIDs."""

    node_name: str
    source: str  # FILE or HTTP.
    location: str = field(repr=False)  # The path or the URL.


def make_static(pod: RawPod, later_fields: str, origin: Origin, site: Site) -> str:
    """Give a decoded, defaulted and valid pod its name and UID on this node. See `print_later_fields`.

    Returns the text of which the UID is a hash, or "" if the manifest has its own UID.
    """
    metadata, spec = pod["metadata"], pod["spec"]
    identity = "" if metadata.get("uid") else go_print(pod) + later_fields + _print_origin(origin)
    uid = metadata.get("uid") or uid_of(identity)
    for name in SERVER_FIELDS:
        cast(Obj, metadata).pop(name, None)
    metadata["name"] += f"-{origin.node_name.lower()}"
    rules.SUBDOMAIN(metadata["name"], site / "metadata" / "name")
    metadata["uid"] = uid
    metadata["namespace"] = metadata.get("namespace") or "default"
    ours = {HASH_ANNOTATION: uid, SOURCE_ANNOTATION: origin.source}
    metadata["annotations"] = metadata.get("annotations", {}) | ours
    if spec.get("nodeName") not in (None, "", origin.node_name):
        message = f"is ignored: a static pod runs on this node, {quoted(origin.node_name)}"
        (site / "spec" / "nodeName").warn(message, "remove it")
    spec["nodeName"] = origin.node_name
    if origin.source == FILE:
        _tolerate_no_execute(spec.setdefault("tolerations", []))
    pod["status"] = {"phase": "Pending"}
    return identity


def _print_origin(origin: Origin) -> str:
    prefix = f"host:{origin.node_name}file:" if origin.source == FILE else "url:"
    return prefix + origin.location


def _tolerate_no_execute(tolerations: list[Toleration]) -> None:
    """So that no trouble of the node gets the pod's mirror evicted."""
    for_ever = Toleration(operator="Exists", effect="NoExecute")
    same = [each for each in tolerations if for_ever.items() <= each.items() and not each.get("key")]
    for toleration in same:
        toleration.pop("tolerationSeconds", None)
    if not same:
        tolerations.append(for_ever)
