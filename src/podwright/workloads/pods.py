"""The pod that a workload makes of a template, with the name, labels and volumes that a cluster would give it."""

from podwright.model.objects import Obj
from podwright.model.pod import FILE, HASH_ANNOTATION, SEEN_ANNOTATION, SOURCE_ANNOTATION
from podwright.model.times import format_time
from podwright.workloads.kinds import CLAIM
from podwright.workloads.state import Workload, letters, uid_for

_LONGEST_PREFIX = 58  # With five letters after it, a generated name fits a host name.
_COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"


def template_of(obj: Obj) -> Obj:
    """A Pod is its own template."""
    if obj["kind"] == "Pod":
        return {"metadata": obj["metadata"], "spec": obj["spec"]}
    spec = obj["spec"]["jobTemplate"]["spec"] if obj["kind"] == "CronJob" else obj["spec"]
    template: Obj = spec["template"]
    return template


def with_template(obj: Obj, template: Obj) -> Obj:
    return obj | (template if obj["kind"] == "Pod" else {"spec": obj["spec"] | {"template": template}})


def make_pod(workload: Workload, revision: str, index: int | None, node_name: str, now: float) -> Obj:
    """The workload's next pod. It shares parts with the template, so nobody may change it."""
    template = workload.template(revision)
    metadata, spec = dict(template["metadata"]), dict(template["spec"])
    metadata["uid"] = metadata.get("uid") or uid_for(workload.uid, workload.made)
    metadata |= {"namespace": workload.namespace, "creationTimestamp": format_time(now)}
    metadata["annotations"] = metadata.get("annotations", {}) | {
        SOURCE_ANNOTATION: FILE,
        HASH_ANNOTATION: metadata["uid"],
        SEEN_ANNOTATION: format_time(now, micro=True).replace("Z", "000Z"),
    }
    spec["nodeName"] = node_name
    if "volumes" in spec:
        spec["volumes"] = [_volume(workload, index, volume) for volume in spec["volumes"]]
    if workload.kind != "Pod":
        metadata["name"] = _name(workload, revision, index)
        metadata["labels"] = metadata.get("labels", {}) | _labels(workload, revision, index)
        metadata["ownerReferences"] = [owner_reference(workload, revision)]
    if workload.kind == "StatefulSet":
        spec.pop("subdomain", None)
        spec["hostname"] = metadata["name"]
        if service := workload.obj["spec"].get("serviceName"):
            spec["subdomain"] = service
    elif index is not None:
        metadata["annotations"][_COMPLETION_INDEX] = str(index)
        spec["hostname"] = f"{workload.name}-{index}"
        for side in spec.keys() & {"initContainers", "containers"}:
            spec[side] = [_with_completion_index(container) for container in spec[side]]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": "Pending"}}


def claims_for(workload: Workload, index: int) -> list[Obj]:
    """The claims of one pod of a StatefulSet."""
    spec = workload.obj["spec"]
    return [
        {
            "apiVersion": "v1",
            "kind": CLAIM,
            "metadata": {
                "name": f"{template['metadata']['name']}-{workload.name}-{index}",
                "namespace": workload.namespace,
                "labels": template["metadata"].get("labels", {}) | spec["selector"].get("matchLabels", {}),
            },
            "spec": template["spec"],
        }
        for template in spec.get("volumeClaimTemplates", ())
    ]


def owner_reference(workload: Workload, revision: str = "") -> Obj:
    """A Deployment's pods name the ReplicaSet that a cluster would put between them."""
    owner = {
        "apiVersion": workload.obj["apiVersion"],
        "kind": workload.kind,
        "name": workload.name,
        "uid": workload.uid,
    }
    if workload.kind == "Deployment":
        owner |= {"kind": "ReplicaSet", "name": f"{workload.name}-{revision}", "uid": uid_for(workload.uid, revision)}
    return owner | {"controller": True, "blockOwnerDeletion": True}


def _name(workload: Workload, revision: str, index: int | None) -> str:
    if workload.kind == "StatefulSet":
        return f"{workload.name}-{index}"
    if index is not None:
        prefix = workload.name[: _LONGEST_PREFIX - len(f"-{index}-")] + f"-{index}-"
    else:
        prefix = f"{workload.name}-{revision}-" if workload.kind == "Deployment" else f"{workload.name}-"
    taken = {member.name for member in workload.members}
    names = (prefix[:_LONGEST_PREFIX] + letters([workload.uid, workload.made, n], 5) for n in range(len(taken) + 1))
    return next(name for name in names if name not in taken)


def _labels(workload: Workload, revision: str, index: int | None) -> dict[str, str]:
    match workload.kind:
        case "Deployment":
            return {"pod-template-hash": revision}
        case "DaemonSet":
            generation = next(each.number for each in workload.revisions if each.hash == revision)
            return {"controller-revision-hash": revision, "pod-template-generation": str(generation)}
        case "StatefulSet":
            return {
                "controller-revision-hash": f"{workload.name}-{revision}",
                "statefulset.kubernetes.io/pod-name": f"{workload.name}-{index}",
                "apps.kubernetes.io/pod-index": str(index),
            }
        case "Job":
            labels = {} if index is None else {_COMPLETION_INDEX: str(index)}
            for prefix in () if workload.obj["spec"].get("manualSelector") else ("", "batch.kubernetes.io/"):
                labels |= {f"{prefix}job-name": workload.name, f"{prefix}controller-uid": workload.uid}
            return labels
    return {}


def _volume(workload: Workload, index: int | None, volume: Obj) -> Obj:
    name = volume["name"]
    if "ephemeral" in volume:  # Such a claim goes with its pod, which is what an emptyDir does.
        return {"name": name, "emptyDir": {}}
    if any(each["metadata"]["name"] == name for each in workload.obj["spec"].get("volumeClaimTemplates", ())):
        return {"name": name, "persistentVolumeClaim": {"claimName": f"{name}-{workload.name}-{index}"}}
    return volume


def _with_completion_index(container: Obj) -> Obj:
    env = container.get("env", [])
    if any(variable["name"] == "JOB_COMPLETION_INDEX" for variable in env):
        return container
    field = {"apiVersion": "v1", "fieldPath": f"metadata.labels['{_COMPLETION_INDEX}']"}
    return container | {"env": [*env, {"name": "JOB_COMPLETION_INDEX", "valueFrom": {"fieldRef": field}}]}
