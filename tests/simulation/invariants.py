"""What must hold at every moment. Each is judged from the runtime, the API server and the disk, never from the agent.

A check runs right after each effect that could break it.
"""

import os
import re
from collections import Counter

from simulation.claims import claimed_by
from simulation.shapes import NUMA_NODE_BYTES, is_steady

from podwright.cri import methods
from podwright.host.cpusets import parse_cpus
from podwright.model import labels
from podwright.model.objects import dig
from podwright.model.pod import MIRROR_ANNOTATION, TERMINAL_PHASES, Kind, Qos
from podwright.policy.history import container_statuses

_PHASES = {"Pending": 0, "Running": 1, "Succeeded": 2, "Failed": 2}


def uid_of(record):
    return record.config.labels[labels.POD_UID]


def name_of(record):
    return record.config.metadata.name


def is_alive(container):
    """Whatever state the runtime reports."""
    return container.process is not None and not container.process.ended.is_set()


def cpus_of(container):
    return parse_cpus(container.status.resources.linux.cpuset_cpus)


def _devices_of(container):
    return {id for each in container.config.envs if each.key == "DEVICES" for id in each.value.decode().split(",")}


def _ports_of(sandbox):
    return {each.host_port for each in sandbox.config.port_mappings if each.host_port}


class Invariants:
    def __init__(self, world):
        self._world = world
        self.violation = None  # The first: the invariant's name, and what happened.
        self.pods = {}  # By UID, each pod as it was first given to the node.
        self.lives = Counter()  # By UID. A static pod lives again when its manifest comes back.
        self.disturbed = set()  # UIDs of the pods whose containers the agent has been given a reason to stop.
        self.foreign_files = []  # In pods' directories, and written by neither the node nor a container.
        self._runs = {}  # By UID and name, the containers that have been started.
        self._stopped = set()  # IDs of the containers that the agent has asked to stop.
        self._ended = set()  # UIDs that the API server has shown in a terminal phase.
        self._strays = set()  # IDs of the sandboxes that were made after their caller had given up.
        self._never_ran = set()  # IDs of the containers whose start was aborted before their command ran.
        self._hooked = {}  # By container ID: the exit code of its postStart hook, and the agent that was told it.
        self._shown_running = set()  # IDs of the containers that the API server has shown running.

    def fail(self, invariant, what):
        if self.violation is None:
            self.violation = invariant, what
            self._world.note(f"VIOLATION of {invariant}: {what}")

    def alive(self, uid=None):
        containers = self._world.runtime.containers.values()
        return [each for each in containers if is_alive(each) and uid in (None, uid_of(each))]

    def is_pinned(self, container):
        """An ephemeral container, which the first version of a pod never has, runs on the shared CPUs."""
        pod = self.pods[uid_of(container)]
        return pod.qos is Qos.GUARANTEED and pod.container(name_of(container)) is not None

    def traces_of(self, uid):
        """All that the node holds of a pod."""
        world = self._world
        records = (*world.runtime.sandboxes.values(), *world.runtime.containers.values())
        found = [f"{type(each).__name__} {name_of(each)}" for each in records if uid_of(each) == uid]
        found += [point for point in world.mounts.points if f"/{uid}/" in point]
        paths = (*self.files_of_the_node(world.layout.pod_dir(uid)), world.layout.log_dir(self.pods[uid]))
        return found + [str(path) for path in paths if path.exists()]

    def files_of_the_node(self, path):
        """The path or, if others' data is in it, all in it that is neither that data nor a directory above it."""
        if not any(each.is_relative_to(path) for each in self.foreign_files):
            return [path]
        return [each for entry in sorted(path.glob("*")) for each in self.files_of_the_node(entry)]

    # Calls to the runtime.

    def before_call(self, method, request):
        runtime = self._world.runtime
        if method in (methods.STOP_CONTAINER, methods.REMOVE_CONTAINER):
            victims = [runtime.containers.get(request.container_id)]
        elif method in (methods.STOP_POD_SANDBOX, methods.REMOVE_POD_SANDBOX):
            victims = [each for each in self.alive() if each.sandbox_id == request.pod_sandbox_id]
        else:
            return
        for victim in victims:
            if victim and is_alive(victim):
                self._stopped.add(victim.status.id)
                self._check_stop(victim)

    def after_call(self, method, request, reply, *, abandoned):
        runtime = self._world.runtime
        if method is methods.START_CONTAINER:
            container = runtime.containers[request.container_id]
            self._world.tally["containers started"] += 1
            self._check_run(container)
            self._check_order(container)
            self._check_volumes(container)
            self._check_owners(container)
            self._check_memory(container)
            self._check_claims(container)
            self._runs.setdefault((uid_of(container), name_of(container)), []).append(container)
        elif method is methods.UPDATE_CONTAINER_RESOURCES:
            if is_alive(container := runtime.containers[request.container_id]):
                self._check_owners(container)
        elif method is methods.RUN_POD_SANDBOX and abandoned:
            self._strays.add(reply.pod_sandbox_id)
        elif method is methods.RUN_POD_SANDBOX:
            self._check_ports(runtime.sandboxes[reply.pod_sandbox_id])

    def call_cancelled(self, method, request):
        """By an agent that lives. Every call here has a deadline within the time that a shutdown allows it."""
        if method in (methods.RUN_POD_SANDBOX, methods.CREATE_CONTAINER, methods.START_CONTAINER):
            self.fail("stops-in-order", f"{method.name} of {self._world.subject_of(request)} was cancelled")

    def start_aborted(self, container_id):
        container = self._world.runtime.containers.get(container_id)
        if container and container.process:
            self._world.tally["start aborted after its command ran"] += 1
            self._check_run(container)
            self._runs.setdefault((uid_of(container), name_of(container)), []).append(container)
        else:
            self._world.tally["start aborted before its command ran"] += 1
            self._never_ran.add(container_id)

    def before_exec(self, request):
        """Only a kill can come between a hook's end and the record of it. A full disk can lose that of a failure."""
        if request.cmd[-1] != "postStart":
            return
        world = self._world
        world.note(f"postStart hook of {world.subject_of(request)}", counted="postStart hooks")
        code, told = self._hooked.get(request.container_id, (0, None))
        recorded = told and not told.killed and not (code and world.tally["step: fill_disk"])
        if recorded or request.container_id in self._shown_running:
            self.fail("hooks-finish", f"the finished postStart hook of {world.subject_of(request)} ran again")

    def exec_answered(self, request, reply, life):
        if request.cmd[-1] == "postStart":
            self._hooked[request.container_id] = reply.exit_code, life

    def _check_run(self, container):
        uid, name = uid_of(container), name_of(container)
        pod = self.pods[uid]
        for other in self.alive():
            theirs = self.pods[uid_of(other)]
            twin = name_of(other) == name if theirs is pod else pod.static and theirs.name == pod.name
            if twin and other is not container:
                self.fail("runs-once", f"{uid}/{name} started while {theirs.uid}/{name_of(other)} runs")
        if uid in self._ended:
            self.fail("never-reruns", f"{uid}/{name} started after its pod had ended")
        runs, spec = self._runs.get((uid, name), ()), pod.container(name)
        if spec is None or spec.kind is Kind.SIDECAR:
            return
        if pod.restart_policy == "OnFailure" and spec.kind is Kind.APP:
            runs = [each for each in runs if each.status.exit_code == 0 and each.status.id not in self._stopped]
            runs = runs if is_steady(spec.raw) or not spec.raw.keys() & {"resizePolicy", "livenessProbe"} else ()
            runs = () if "postStart" in spec.raw["lifecycle"] else runs  # A failed hook earns a restart.
        elif pod.restart_policy != "Never":
            return
        if len(runs) >= self.lives[uid]:
            self.fail("never-reruns", f"{uid}/{name} ran again under restartPolicy {pod.restart_policy}")

    def _check_order(self, container):
        uid, name = uid_of(container), name_of(container)
        pod = self.pods[uid]
        for earlier in pod.init_containers if pod.container(name) else ():
            if earlier.name == name:
                break
            runs = self._runs.get((uid, earlier.name), ())
            runs = [each for each in runs if each.sandbox_id == container.sandbox_id]
            if earlier.kind is Kind.INIT:
                runs = [each for each in runs if not is_alive(each) and each.status.exit_code == 0]
            if not runs:
                self.fail("init-order", f"{uid}/{name} started before {earlier.name} was through in its sandbox")

    def _check_stop(self, container):
        uid = uid_of(container)
        pod = self.pods[uid]
        steady = all(is_steady(each.raw) for each in pod.all_containers if each.kind is not Kind.INIT)
        if steady and uid not in self.disturbed and name_of(container)[0] in "ab":
            self.fail("steady-pods-stay", f"{uid}/{name_of(container)} was stopped for no reason")

    def _check_owners(self, container):
        for other in self.alive():
            if other is not container:
                shared = _devices_of(container) & _devices_of(other)
                if self.is_pinned(container) and self.is_pinned(other):
                    shared |= cpus_of(container) & cpus_of(other)
                if shared:
                    both = " and ".join(f"{uid_of(each)}/{name_of(each)}" for each in (container, other))
                    self.fail("one-owner", f"{both} both have {sorted(map(str, shared))}")

    def _check_memory(self, container):
        """An init container that runs again, in a new sandbox, has given up its memory's place."""
        who, spec = (
            f"{uid_of(container)}/{name_of(container)}",
            self.pods[uid_of(container)].container(name_of(container)),
        )
        nodes = parse_cpus(container.config.linux.resources.cpuset_mems)
        if not nodes and self.is_pinned(container) and spec.kind is not Kind.INIT:
            self.fail("memory-fits", f"{who} has no NUMA nodes for its memory")
        self._world.tally["containers with pinned memory"] += bool(nodes)
        sizes = [each.config.linux.resources for each in self.alive()]
        for nodes in ({0}, {1}, {0, 1}):
            held = sum(each.memory_limit_in_bytes for each in sizes if set() < parse_cpus(each.cpuset_mems) <= nodes)
            if held > len(nodes) * NUMA_NODE_BYTES:
                self.fail("memory-fits", f"with {who}, containers hold {held >> 20} MiB on NUMA nodes {sorted(nodes)}")

    def _check_claims(self, container):
        who, spec = (
            f"{uid_of(container)}/{name_of(container)}",
            self.pods[uid_of(container)].container(name_of(container)),
        )
        if bool(spec and spec.resources.get("claims")) != bool(claimed_by(container)):
            self.fail("claims-stay", f"{who} has the claimed devices {claimed_by(container)}")
        for device, claim in claimed_by(container).items():
            if self._world.claims.prepared.get(claim) != device:
                self.fail("claims-stay", f"{who} runs, and {device} is not prepared for its claim")

    def _check_ports(self, sandbox):
        for id, other in self._world.runtime.sandboxes.items():
            holds = (other.ready or any(map(is_alive, other.containers.values()))) and id not in self._strays
            if holds and uid_of(other) != uid_of(sandbox) and (shared := _ports_of(sandbox) & _ports_of(other)):
                self.fail("one-owner", f"{uid_of(sandbox)} and {uid_of(other)} both have host port {shared}")

    # Calls to the DRA driver.

    def claim_prepared(self, claim):
        prepared = self._world.claims.prepared
        if others := [each for each in prepared if each != claim and prepared[each] == prepared[claim]]:
            self.fail("one-owner", f"{claim} and {others[0]} both have {prepared[claim]}")

    def claim_unprepared(self):
        for container in self.alive():
            self._check_claims(container)

    # Files and mounts.

    def after_file_work(self):
        if self._world.removed_files:
            self._world.removed_files = False
            for path in self.foreign_files:
                if not path.exists():
                    self.fail("keeps-foreign-data", f"{path} was deleted, and the node had not written it")
            for container in self.alive():
                self._check_volumes(container)

    def _check_volumes(self, container):
        for mount in container.config.mounts:
            in_memory = mount.container_path in ("/memory", "/secret")
            if not (mount.host_path in self._world.mounts.points if in_memory else os.path.exists(mount.host_path)):
                who = f"{uid_of(container)}/{name_of(container)}"
                self.fail("volumes-stay", f"{who} runs, and its {mount.container_path} is gone")

    # Writes to the API server.

    def event_written(self, event):
        message = event.get("message", "")
        if "No space left" in message and not re.search(r" /\S+: No space left on device\. Free ", f" {message}"):
            self.fail("full-disk-is-named", f"an Event lacks the path or the remedy: {message}")

    def object_deleted(self, obj):
        metadata = obj["metadata"]
        if MIRROR_ANNOTATION in metadata.get("annotations", {}):
            return
        uid = metadata["uid"]
        if "deletionTimestamp" not in metadata:
            self.fail("object-goes-last", f"{uid} was deleted, and nobody had asked for that")
        stray = any(uid_of(each) == uid for id, each in self._world.runtime.sandboxes.items() if id in self._strays)
        if (traces := self.traces_of(uid)) and not stray:
            self.fail("object-goes-last", f"{uid} was deleted before {traces}")

    def status_written(self, before, after):
        old, new = before.get("status") or {}, after["status"]
        mirrored = after["metadata"].get("annotations", {}).get(MIRROR_ANNOTATION)
        uid = mirrored or after["metadata"]["uid"]
        for entry in container_statuses(new):
            self._check_entry(uid, entry)
        if mirrored and (self.lives[uid] > 1 or old.get("reason")):
            return  # A new life, or a new try after a rejection.
        if new["phase"] in TERMINAL_PHASES:
            if not mirrored:
                self._ended.add(uid)
            if running := [name_of(each) for each in self.alive(uid)]:
                self.fail("status-is-true", f"{uid} is {new['phase']} while {running} run")
            claims = self._world.claims
            rejected = new.get("message", "").startswith("Pod was rejected")
            if not rejected and any(claims.users[each] == {uid} for each in claims.prepared):
                self.fail("status-is-true", f"{uid} is {new['phase']} while its claim is prepared")
        for problem in _steps_back(old, new, self._initializes_again(uid, new)):
            self.fail("status-goes-forward", f"{uid}: {problem}")

    def _initializes_again(self, uid, status):
        """Whether the status shows an init container running, in another sandbox than that of any app container."""
        runs = (run for (of, _), runs in self._runs.items() if of == uid for run in runs)
        sandbox_of = {run.status.id: run.sandbox_id for run in runs}

        def sandboxes(entries):
            return {sandbox_of.get(entry.get("containerID", "").partition("://")[2]) for entry in entries}

        sidecars = {each.name for each in self.pods[uid].init_containers if each.kind is Kind.SIDECAR}
        inits = [
            entry
            for entry in status.get("initContainerStatuses", ())
            if "running" in entry["state"] and not (entry["name"] in sidecars and entry["started"])
        ]
        return bool(sandboxes(inits) - sandboxes(status.get("containerStatuses", ())))

    def _check_entry(self, uid, entry):
        id, who = entry.get("containerID", "").partition("://")[2], f"{uid}/{entry['name']}"
        if id in self._never_ran:
            self.fail("aborted-starts-retry", f"{who} is reported as having ended, and it never ran")
        if "running" in entry["state"]:
            self._shown_running.add(id)
            spec = self.pods[uid].container(entry["name"])
            has_hook = spec and dig(spec.raw, "lifecycle", "postStart", "exec")
            if has_hook and (id not in self._hooked or self._hooked[id][0] != 0):
                self.fail("hooks-finish", f"{who} is reported as running, and its postStart hook has not succeeded")


def _steps_back(old, new, initializes_again):
    was, now = old.get("phase", "Pending"), new["phase"]
    if (_PHASES[now] < _PHASES[was] and not initializes_again) or (was in TERMINAL_PHASES and now != was):
        yield f"the phase went from {was} to {now}"
    if old.get("startTime", new["startTime"]) != new["startTime"]:
        yield "startTime changed"
    entries = {entry["name"]: entry for entry in container_statuses(new)}
    for before in container_statuses(old):
        name = before["name"]
        after = entries[name]
        if after["restartCount"] < before["restartCount"]:
            yield f"the restartCount of {name} fell from {before['restartCount']} to {after['restartCount']}"
        elif before.get("containerID") and not after.get("containerID"):
            yield f"{name} looks as if it had never run"
        elif after["restartCount"] == before["restartCount"] and before.get("containerID"):
            if after["containerID"] != before["containerID"]:
                yield f"{name} is another container, with the same restartCount"
            elif "terminated" in before["state"] and "running" in after["state"]:
                yield f"{name} went from terminated to running"
