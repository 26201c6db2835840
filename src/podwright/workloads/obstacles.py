"""What would keep a valid pod from starting, or a Service from leading to it, as far as the manifests show."""

from collections.abc import Iterator, Mapping
from typing import cast

from podwright.manifests.problems import Findings, Site
from podwright.manifests.schema import walk
from podwright.model.api_types.pods import RawPod
from podwright.model.node import NodeFacts
from podwright.model.objects import Obj
from podwright.model.pod import FILE, Pod
from podwright.policy import placement
from podwright.policy.ledger import Ledger
from podwright.workloads.changes import apply
from podwright.workloads.claims import DIRECTORY, claims_of
from podwright.workloads.kinds import CLAIM, key_for, key_of, title_of
from podwright.workloads.pods import claims_for, make_pod
from podwright.workloads.services import machine_ports, selected_by, target_of
from podwright.workloads.specs import JobSpec, ServiceSpec, spec_of
from podwright.workloads.state import State, Workload

_NOWHERE = Site(Findings(""), lambda path: 0)
_REFERENCES = {
    f"{kind}{form}": kind
    for kind in ("ConfigMap", "Secret")
    for form in ("VolumeSource", "Projection", "EnvSource", "KeySelector")
} | {"PersistentVolumeClaimVolumeSource": CLAIM}


def missing_references(pod: Pod, objects: Mapping[str, Obj]) -> Iterator[str]:
    """Each object, or key of one, that the pod cannot start without."""
    used = {use["name"] for each in pod.all_containers for use in each.raw.get("volumeMounts") or ()}
    used |= {use["name"] for each in pod.all_containers for use in each.raw.get("volumeDevices") or ()}
    spec = dict(pod.spec) | {"volumes": [volume for volume in pod.volumes if volume["name"] in used]}
    for struct, reference, _ in walk("PodSpec", spec, _NOWHERE):
        if struct not in _REFERENCES or reference.get("optional"):
            continue
        kind, name = _REFERENCES[struct], reference.get("name") or reference.get("secretName")
        name = name or reference.get("claimName", "")
        what, found = f"{kind} {pod.namespace}/{name}", objects.get(key_for(kind, pod.namespace, name))
        if found is None:
            yield f"{what} is missing"
            continue
        keys = found.get("data", {}).keys() | (found.get("binaryData", {}).keys() if "key" not in reference else ())
        for key in (each["key"] for each in (reference, *reference.get("items", ())) if "key" in each):
            if key not in keys:
                yield f"{what} has no key {key}"


def preview(state: State, node_name: str) -> tuple[State, dict[str, list[Pod]]]:
    """The pods that each workload has once it is up, by its key, and the state with their claims.

    For a Job they are those that start together, and for a CronJob those of one run.
    """
    pods: dict[str, list[Pod]] = {}
    claims: list[Obj] = []
    for key, known in state.workloads.items():
        workload = _first_job(known) if known.kind == "CronJob" else known
        pods[key] = []
        for made, index in enumerate(_indexes(workload)):
            next_one = Workload(workload.obj, workload.uid, 0, made=made, revisions=workload.revisions)
            raw = make_pod(next_one, workload.revisions[-1].hash, index, node_name, 0)
            pods[key].append(Pod(cast(RawPod, raw), FILE))
            claims += claims_for(workload, index or 0)
    return apply(state, [each for each in claims if key_of(each) not in state.objects], 0)[0], pods


def find_obstacles(state: State, facts: NodeFacts) -> Iterator[tuple[str, str, str]]:
    """The key of an object, a message about it and a remedy."""
    state, pods = preview(state, facts.name)
    ledger = Ledger()
    for key, own in pods.items():
        found = [each for pod in own for each in _of_a_pod(pod, state, facts)]
        for pod in own:
            if ledger.port_clash(pod):
                found.append((f"cannot have all of its pods: {ledger.port_clash(pod)}", "use a Service"))
                break
            ledger.hold(pod)
        yield from ((key, *each) for each in dict.fromkeys(found))
    raws = [cast(Obj, pod.raw) for own in pods.values() for pod in own]
    taken: dict[str, str] = {}
    for key, obj in state.objects.items():
        if obj["kind"] == "Service":
            yield from ((key, *each) for each in _of_a_service(obj, raws))
            for port, number, _ in machine_ports(state, key):
                if (holder := taken.setdefault(f"{number}/{port.protocol}", key)) != key:
                    yield key, f"cannot have port {number} of the machine, as {title_of(holder)} has it", "change one"


def _of_a_pod(pod: Pod, state: State, facts: NodeFacts) -> Iterator[tuple[str, str]]:
    for cause in missing_references(pod, state.objects):
        yield f"cannot start: {cause}", "add it, or mark the reference optional"
    for secret in pod.spec.get("imagePullSecrets") or ():
        if secret.get("name") and key_for("Secret", pod.namespace, secret["name"]) not in state.objects:
            yield f"pulls its images without Secret {pod.namespace}/{secret['name']}, which is missing", "add it"
    for key in sorted(claims_of(cast(Obj, pod.raw)) & state.objects.keys()):
        spec = state.objects[key]["spec"]
        if key not in state.bindings:
            message = f"cannot start: {title_of(key)} names the PersistentVolume {spec['volumeName']}"
            yield f"{message}, which is missing or taken", "add it, or remove volumeName"
        elif state.bindings[key] == DIRECTORY and spec["volumeMode"] == "Block":
            yield f"cannot start: {title_of(key)} asks for a block device", "add a local PersistentVolume for it"
    if name := pod.spec.get("runtimeClassName"):
        yield f"cannot start: one machine has no RuntimeClass {name}", "remove runtimeClassName"
    if rejection := placement.forbidden(pod, ()) or placement.misplaced(pod, facts):
        yield f"cannot start on this machine: {rejection.message.rstrip('.')}", "remove what asks for that"
    for resource in pod.requests:
        if "/" in resource:
            yield f"gets no {resource}: one machine has no device plugins", "mount the device with hostPath"


def _of_a_service(service: Obj, pods: list[Obj]) -> Iterator[tuple[str, str]]:
    spec = spec_of(service, ServiceSpec)
    if not spec.selector or spec.type == "ExternalName":
        return
    chosen = [pod for pod in pods if selected_by(service, pod)]
    if not chosen:
        yield "selects no pod", "check its selector against the labels of the pod template"
    for port in spec.ports if chosen else ():
        if not any(target_of(port, pod) for pod in chosen):
            yield f"leads nowhere from port {port.port}: no pod has a port named {port.target_port}", "correct it"


def _first_job(cron_job: Workload) -> Workload:
    metadata = {"name": f"{cron_job.name}-00000000", "namespace": cron_job.namespace}
    spec = cron_job.obj["spec"]["jobTemplate"]["spec"]
    state, _ = apply(
        State(cron_job.uid), [{"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}], 0
    )
    return next(iter(state.workloads.values()))


def _indexes(workload: Workload) -> list[int | None]:
    spec = workload.obj["spec"]
    if workload.kind == "StatefulSet":
        return list(range(spec["ordinals"]["start"], spec["ordinals"]["start"] + spec["replicas"]))
    if workload.kind == "Job":
        job = spec_of(workload.obj, JobSpec)
        count = job.at_once if job.successes_needed is None else min(job.at_once, job.successes_needed)
        return list(range(count)) if job.completion_mode == "Indexed" else [None] * count
    return [None] * int(spec.get("replicas", 1))
