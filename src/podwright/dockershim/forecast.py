"""What moving a node from before CRI onto the shim would do to each of its pods. It changes nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from podwright.dockershim import ports
from podwright.dockershim.naming import Entry
from podwright.model.objects import Obj, dig

RESTART, END, ENDED, RERUN, REMOVE, UNKNOWN = "restarts", "ends", "has ended", "RUNS AGAIN", "is removed", "unknown"


@dataclass(frozen=True)
class Forecast:
    pod: str
    policy: str
    outcome: str
    running: Sequence[str]
    host_ports: Sequence[str]
    note: str


def forecast(legacy: Iterable[Entry], pods: Sequence[Obj] | None) -> list[Forecast]:
    """`legacy` are inspected entries. `pods` are those that the next kubelet will be given, if known."""
    by_uid: dict[str, list[Entry]] = defaultdict(list)
    for entry in legacy:
        by_uid[entry.pod.uid].append(entry)
    return sorted((_of_pod(entries, pods) for entries in by_uid.values()), key=lambda each: each.pod)


def _of_pod(entries: Sequence[Entry], pods: Sequence[Obj] | None) -> Forecast:
    identity = entries[0].pod
    name = identity.namespace, identity.name
    named = [pod for pod in pods or () if (dig(pod, "metadata", "namespace"), dig(pod, "metadata", "name")) == name]
    # A mirror pod stands for a static one, whose UID a newer kubelet works out differently.
    same = [pod for pod in named if dig(pod, "metadata", "uid") == identity.uid]
    policy = dig((same + named)[0], "spec", "restartPolicy") or "Always" if named else "?"
    newest = {entry.name: entry for entry in sorted(entries, key=lambda e: e.created_ns) if not entry.is_sandbox}
    running = sorted(name for name, entry in newest.items() if entry.running)
    succeeded = newest and not running and not any(entry.details["State"]["ExitCode"] for entry in newest.values())

    if pods is None:
        outcome, note = UNKNOWN, "restarts unless its policy is Never; give --kubeconfig or --pod-manifest-path"
    elif not named:
        outcome, note = REMOVE, "it is in none of the given sources"
    elif not same and (policy == "Never" or (policy == "OnFailure" and succeeded)):
        outcome, note = RERUN, "its UID changes, so it is a new pod; remove its manifest, or set metadata.uid to "
        note += identity.uid
    elif policy == "Never" and running:
        outcome, note = END, "stopped within its grace period and not started again; let it finish first"
    elif newest and (policy == "Never" or (policy == "OnFailure" and succeeded)):
        outcome, note = ENDED, "keeps its exit codes"
    else:
        outcome, note = RESTART, "" if same else "as a new pod, because its UID changes"
    held = [port for entry in entries if entry.is_sandbox and entry.running for port in ports.recover(entry)]
    host_ports = [f"{port['hostIP']}:{port['hostPort']}/{port['protocol']}".removeprefix(":") for port in held]
    return Forecast("/".join(name), policy, outcome, running, host_ports, note)
