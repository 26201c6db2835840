"""What must come true once the faults have stopped. Each function yields what is not true yet."""

import asyncio
import json

from simulation.host import DEVICE, DEVICE_IDS
from simulation.invariants import cpus_of, is_alive, name_of, uid_of
from simulation.shapes import always_fails, is_doomed, is_steady
from simulation.world import MAX_BACK_OFF_S

from podwright.aio import clock
from podwright.model.objects import dig
from podwright.model.pod import MIRROR_ANNOTATION, TERMINAL_PHASES, Kind, Pod
from podwright.policy.history import container_statuses
from podwright.resources.sizing import cpu_shares
from podwright.wire import cri_pb2 as pb


def unconverged(world):
    """The runtime holds what is wanted, and the API server says what the runtime holds."""
    invariants, wanted, mirrors = world.invariants, {}, {}
    for pod in map(Pod, world.api.pods()):
        if mirrored := pod.annotations.get(MIRROR_ANNOTATION):
            mirrors[mirrored] = pod.api_status
        elif not pod.deleting:
            wanted[pod.uid] = pod, pod.api_status
        elif not (pod.metadata.get("finalizers") and pod.grace_s == 0):
            yield f"the object of {pod.uid} is still there"
    for pod in world.manifests.values():
        wanted[pod.uid] = pod, mirrors.pop(pod.uid, {})
    yield from (f"the mirror of {uid} is still there" for uid in mirrors)
    starved = _may_lack_devices(world, wanted.values())
    for uid in (uid for uid in invariants.pods if uid not in starved):
        if uid in wanted:
            yield from (f"{uid}: {problem}" for problem in _unconverged_pod(world, *wanted[uid]))
        elif traces := invariants.traces_of(uid):
            yield f"{uid} has left {traces}"
    alive = invariants.alive()
    exclusive = frozenset().union(*(cpus_of(each) for each in alive if invariants.is_pinned(each)))
    for each in alive:
        if not invariants.is_pinned(each) and cpus_of(each) & exclusive:
            yield f"{uid_of(each)}/{name_of(each)} still runs on another's CPUs"


def _may_lack_devices(world, wanted):
    """Admission does not count a resource that it has never heard of, so early pods can ask for too many."""
    asking = {
        pod.uid: pod.limits.get(DEVICE, 0) for pod, status in wanted if status.get("phase") not in TERMINAL_PHASES
    }
    early = any(asking.get(uid) for uid in world.before_the_plugin or ())
    return {uid for uid, count in asking.items() if count} if early and sum(asking.values()) > len(DEVICE_IDS) else ()


def _unconverged_pod(world, pod, status):
    sandboxes = [each for each in world.runtime.sandboxes.values() if uid_of(each) == pod.uid]
    holding = [each for each in sandboxes if each.ready or each.status.id in world.runtime.leases]
    if status.get("phase") in TERMINAL_PHASES:
        if holding or any(f"/{pod.uid}/" in point for point in world.mounts.points):
            yield "it has ended, and keeps a sandbox or a mount"
        if pod.restart_policy == "Always" and not status.get("reason"):
            yield "it has ended for no reason"
        return
    if len(holding) != 1 or not holding[0].ready:
        yield f"it has {len(holding)} sandboxes in use"
        return
    if not pod.host_network and status.get("podIP") != holding[0].status.network.ip:
        yield "its status has the wrong address"
    if status.get("observedGeneration") != pod.metadata.get("generation"):
        yield "its status is of an earlier generation"
    entries = {entry["name"]: entry for entry in container_statuses(status)}
    conditions = {each["type"]: each["status"] for each in status.get("conditions", ())}
    if "PodResizeInProgress" in conditions:
        yield "its resize is not done"
    records = [each for each in world.runtime.containers.values() if uid_of(each) == pod.uid]
    over = []
    for container in pod.init_containers + pod.containers:
        mine = [each for each in records if name_of(each) == container.name]
        if len(mine) > 2:
            yield f"{len(mine)} attempts of {container.name} are kept"
        last, entry = mine[-1] if mine else None, entries.get(container.name, {})
        code = dig(entry, "state", "terminated", "exitCode")
        if last and is_alive(last):
            if not is_steady(container.raw):
                if clock.now() - last.status.started_at / 1e9 > 45:
                    yield f"{container.name} should have ended"
                if pod.restart_policy == "Never" or container.kind is Kind.INIT:
                    yield f"{container.name} has not ended yet"
            else:
                yield from _unconverged_server(container, last, entry, sized="PodResizePending" not in conditions)
        elif container.kind is not Kind.SIDECAR and code is not None and _is_final(pod, container, code):
            over.append(container.kind is Kind.APP or code != 0)
            if container.kind is Kind.INIT and code != 0:
                yield "it should have failed with its init container"
            continue
        elif container.kind is Kind.INIT and any(name_of(each) == "a" for each in records):
            pass  # It was through, and has been pruned.
        elif is_steady(container.raw) or not last or clock.now() - last.status.finished_at / 1e9 > MAX_BACK_OFF_S + 5:
            yield f"{container.name} does not run"
        if container.kind is not Kind.APP and (always_fails(container.raw) or is_doomed(container.raw)):
            return  # Those after it may never get their turn.
    if sum(over) == len(pod.containers):
        yield "it should have ended with its containers"


def _is_final(pod, container, code):
    succeeded = code == 0 and (container.kind is Kind.INIT or pod.restart_policy == "OnFailure")
    return succeeded or pod.restart_policy == "Never"


def _unconverged_server(container, record, entry, *, sized):
    name, size = container.name, record.status.resources.linux
    ready = dig(container.raw, "readinessProbe", "exec", "command") != ["false"]
    if record.status.state != pb.CONTAINER_RUNNING or record.status.image.image != container.image:
        yield f"{name} has not been replaced"
    if not entry.get("containerID", "").endswith(record.status.id) or "running" not in entry["state"]:
        yield f"the status of {name} is not that of the running container"
    elif entry["ready"] != ready:
        yield f"the readiness of {name} is wrong"
    asked = cpu_shares(container.requests.get("cpu", 0)), container.limits.get("memory", 0)
    if sized and (size.cpu_shares, size.memory_limit_in_bytes) != asked:
        yield f"{name} does not have the size that it asks for"


def leaks(world):
    """With every pod deleted, nothing of any is left: on the host, in the cluster or in the agent's memory."""
    runtime, layout, life = world.runtime, world.layout, world.life
    yield from (f"the object {each['metadata']['name']}" for each in world.api.pods())
    yield from (
        f"{uid_of(each)} in the runtime" for each in (*runtime.sandboxes.values(), *runtime.containers.values())
    )
    yield from (f"the address {each}" for each in runtime.leases.values())
    yield from (f"the mount {each}" for each in world.mounts.points)
    for directory in (layout.pods, layout.pod_logs, layout.container_logs):
        for entry in directory.glob("*"):
            yield from (f"the file {each}" for each in world.invariants.files_of_the_node(entry))
    for path, keys in (
        (layout.root / "cpu_manager_state", ("entries",)),
        (layout.root / "memory_manager_state", ("entries",)),
        (layout.root / "device-plugins/kubelet_internal_checkpoint", ("Data", "PodDeviceEntries")),
    ):
        if path.exists() and dig(json.loads(path.read_bytes()), *keys):
            yield f"an entry in {path.name}"
    yield from (f"the claim {each} at its driver" for each in world.claims.prepared)
    if (path := layout.root / "dra_manager_state").exists() and "ClaimUID" in path.read_text():
        yield f"an entry in {path.name}"
    yield from (f"the watch of {each}" for each in world.api.watches if "/namespaces/" in each)
    yield from (f"the task of {each.get_name()}" for each in asyncio.all_tasks() if each.get_name().startswith("pod "))
    yield from ("an eviction that never ended" for its, task in world.evictions if its is life and not task.done())
    yield from (f"the record of {each.pod.uid}" for each in life.agent.pods.states())
    yield from (f"the reservation of {uid}" for uid in life.agent.pods._admission._ledger.pods)
    yield from (f"the slot of {uid}" for uid in life.agent.pods._slots)
    yield from (f"the lease of {image}" for image in life.agent.images.leased())
