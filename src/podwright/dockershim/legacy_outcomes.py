"""What moving a node from before CRI onto the shim would do to each of its pods. It changes nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from podwright.dockershim import ports
from podwright.dockershim.legacy_records import is_static_uid
from podwright.dockershim.naming import Entry
from podwright.model.api_types.pods import RawPod
from podwright.model.objects import dig
from podwright.model.pod import FILE, HTTP, SOURCE_ANNOTATION

RESTART, END, ENDED, RERUN, REMOVE, UNKNOWN = "restarts", "ends", "has ended", "RUNS AGAIN", "is removed", "unknown"


@dataclass(frozen=True)
class PodOutcome:
    pod: str
    policy: str
    outcome: str
    running: Sequence[str]
    host_ports: Sequence[str]
    note: str


def predict_outcomes(legacy: Iterable[Entry], pods: Sequence[RawPod] | None) -> list[PodOutcome]:
    """`legacy` are inspected entries. `pods` are those that the next kubelet will be given, if known."""
    by_uid: dict[str, list[Entry]] = defaultdict(list)
    for entry in legacy:
        by_uid[entry.pod.uid].append(entry)
    return sorted((_of_pod(entries, pods) for entries in by_uid.values()), key=lambda each: each.pod)


def _of_pod(entries: Sequence[Entry], pods: Sequence[RawPod] | None) -> PodOutcome:
    metadata = entries[0].pod
    name = metadata.namespace, metadata.name
    same_name = [pod for pod in pods or () if (dig(pod, "metadata", "namespace"), dig(pod, "metadata", "name")) == name]
    same_uid = [pod for pod in same_name if dig(pod, "metadata", "uid") == metadata.uid]
    # A mirror pod has its static pod's source. The shim carries such a pod's containers over to its new UID.
    is_static = any(dig(pod, "metadata", "annotations", SOURCE_ANNOTATION) in (FILE, HTTP) for pod in same_name)
    keeps_history = bool(same_uid) or (is_static and is_static_uid(metadata.uid))
    policy = (dig((same_uid + same_name)[0], "spec", "restartPolicy") or "Always") if same_name else "?"
    newest = {entry.name: entry for entry in sorted(entries, key=lambda e: e.created_ns) if not entry.is_sandbox}
    running = sorted(name for name, entry in newest.items() if entry.running)
    succeeded = newest and not running and not any(entry.details["State"]["ExitCode"] for entry in newest.values())
    is_final = policy == "Never" or (policy == "OnFailure" and succeeded)

    if pods is None:
        outcome, note = UNKNOWN, "restarts unless its policy is Never; give --kubeconfig or --pod-manifest-path"
    elif not same_name:
        outcome, note = REMOVE, "it is in none of the given sources"
    elif is_final and not keeps_history:
        outcome, note = RERUN, "its UID changes, so it is a new pod; remove its manifest, or set metadata.uid to "
        note += metadata.uid
    elif policy == "Never" and running:
        how = "within its grace period" if same_uid else "at once"  # The kubelet takes the old UID for an orphan's.
        outcome, note = END, f"stopped {how} and not started again; let it finish first"
    elif is_final and newest:
        outcome, note = ENDED, "keeps its exit codes"
    else:
        outcome, note = RESTART, "" if keeps_history else "as a new pod, because its UID changes"
    held = [port for entry in entries if entry.is_sandbox and entry.running for port in ports.recover(entry)]
    host_ports = [f"{port['hostIP']}:{port['hostPort']}/{port['protocol']}".removeprefix(":") for port in held]
    return PodOutcome("/".join(name), policy, outcome, running, host_ports, note)
