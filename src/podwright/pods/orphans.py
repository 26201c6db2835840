"""Pods that no source wants, rebuilt from what they left behind, so that an ordinary owner can remove them."""

import contextlib
import json

from podwright.model import labels
from podwright.model.api_types.containers import RawContainer
from podwright.model.api_types.pods import PodSpec
from podwright.model.layout import Layout
from podwright.model.pod import API, SOURCE_ANNOTATION, Pod
from podwright.policy.ledger import HostPort
from podwright.runtime.observe import Listed, is_safe_name
from podwright.wire import cri_pb2 as pb

_FORCED_GRACE_S = 1


def source_of(listed: Listed) -> str | None:
    return next((each.annotations.get(SOURCE_ANNOTATION) for each in listed.sandboxes), None)


def orphan_pod(uid: str, listed: Listed) -> Pod:
    """A static pod keeps its hooks and grace period. One from the API was deleted by force, and gets no time."""
    found = next((each.labels for each in (*listed.sandboxes, *listed.containers)), None) or {}  # type: ignore[attr-defined]
    name, namespace = (found.get(key, "") for key in (labels.POD_NAME, labels.POD_NAMESPACE))
    if not (is_safe_name(name) and is_safe_name(namespace)):
        name, namespace = uid, "unknown"
    source = source_of(listed) or API
    containers: dict[str, RawContainer] = {}
    grace_s = _FORCED_GRACE_S
    for each in listed.containers:
        raw = containers[each.metadata.name] = {"name": each.metadata.name}
        with contextlib.suppress(ValueError):
            if source != API:
                grace_s = max(grace_s, int(each.annotations.get(labels.TERMINATION_GRACE, "0")))
            raw["ports"] = json.loads(each.annotations.get(labels.PORTS, "[]"))
            raw["lifecycle"] = {"preStop": json.loads(each.annotations.get(labels.PRE_STOP, "null"))}
    spec: PodSpec = {"containers": list(containers.values()), "terminationGracePeriodSeconds": grace_s}
    return Pod({"metadata": {"uid": uid, "name": name, "namespace": namespace}, "spec": spec}, source)


def ports_in_use(listed: Listed, recorded: list[HostPort]) -> list[HostPort]:
    """The host ports of a pod that is alive. Only its containers tell of them if another kubelet made it."""
    ready = any(each.state == pb.SANDBOX_READY for each in listed.sandboxes)
    if not (ready or any(each.state in (pb.CONTAINER_RUNNING, pb.CONTAINER_UNKNOWN) for each in listed.containers)):
        return []
    ports = list(recorded)
    for text in filter(None, (each.annotations.get(labels.PORTS) for each in listed.containers)):
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            mapped = [each for each in json.loads(text) if each.get("hostPort")]
            ports += [(each.get("protocol") or "TCP", each["hostPort"], each.get("hostIP", "")) for each in mapped]
    return ports


def uids_on_disk(layout: Layout) -> set[str]:
    """The pods that have a directory or logs. Blocks."""
    uids = {path.name for path in layout.pods.glob("*/")}
    uids |= {path.name.rpartition("_")[2] for path in layout.pod_logs.glob("*_*_*/")}
    return set(filter(is_safe_name, uids))
