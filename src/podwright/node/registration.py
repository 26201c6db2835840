"""Making the Node, or bringing one from an earlier start up to date."""

from podwright.config.settings import Settings
from podwright.model.api_types.nodes import RawNode
from podwright.model.objects import Obj
from podwright.node.addresses import chosen_ips
from podwright.node.description import default_labels, first_labels

ATTACH_ANNOTATION = "volumes.kubernetes.io/controller-managed-attach-detach"
PROVIDED_IP_ANNOTATION = "alpha.kubernetes.io/provided-node-ip"
UNINITIALIZED_TAINT = "node.cloudprovider.kubernetes.io/uninitialized"


def _annotations(settings: Settings) -> dict[str, str | None]:
    """None where the annotation must be absent."""
    provided = ",".join(chosen_ips(settings)) if settings.cloud_provider == "external" else ""
    return {
        ATTACH_ANNOTATION: "true" if settings.enable_controller_attach_detach else None,
        PROVIDED_IP_ANNOTATION: provided or None,
    }


def new_node(settings: Settings, status: Obj) -> Obj:
    taints = [{"key": each.key, "value": each.value, "effect": each.effect} for each in settings.register_with_taints]
    if settings.cloud_provider == "external" and all(each["key"] != UNINITIALIZED_TAINT for each in taints):
        taints.append({"key": UNINITIALIZED_TAINT, "value": "true", "effect": "NoSchedule"})
    metadata = {
        "name": settings.node_name,
        "labels": first_labels(settings),
        "annotations": {key: value for key, value in _annotations(settings).items() if value},
    }
    spec = {"taints": taints, "providerID": settings.provider_id}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status}


def metadata_patch(settings: Settings, node: RawNode) -> Obj:
    """Empty if all is right. --node-labels and taints belong to the cluster's operator once the Node exists."""
    labels = {key: settings.node_labels.get(key, value) for key, value in default_labels(settings).items()}
    patch: Obj = {}
    for section, found, wanted in (
        ("labels", node["metadata"].get("labels"), labels),
        ("annotations", node["metadata"].get("annotations"), _annotations(settings)),
    ):
        if wrong := {key: value for key, value in wanted.items() if (found or {}).get(key) != value}:
            patch[section] = wrong
    return patch
