"""What users, controllers and bad luck do to the node."""

import asyncio
import random

from simulation import shapes
from simulation.host import over_the_wire
from simulation.invariants import is_alive, name_of, uid_of

from podwright.model.pod import FILE, HASH_ANNOTATION, MIRROR_ANNOTATION, SOURCE_ANNOTATION, TERMINAL_PHASES, Pod
from podwright.model.state import Stop
from podwright.pods.record import FILE_NAME
from podwright.policy.history import container_statuses
from podwright.testing.memory_runtime import BUSYBOX, Offer
from podwright.wire import cri_pb2 as pb

_EVICTED = Stop("Evicted", "The node was low on memory.", grace_s=0, reclaim=True)
_USERS = {
    "create": 10,
    "delete": 5,
    "force_delete": 3,
    "change_image": 4,
    "resize": 3,
    "relabel": 1,
    "debug": 1,
    "write_manifest": 5,
    "remove_manifest": 2,
    "delete_mirror": 1,
    "change_config": 1,
    "supply": 1,
    "evict": 1,
}
_FAULTS = {
    "end_container": 3,
    "kill_sandbox": 2,
    "remove_dead_container": 1,
    "crash_soon": 8,
    "crash": 2,
    "terminate_soon": 2,
    "interrupt_start": 8,
    "terminate": 1,
    "restart_runtime": 2,
    "lose_api": 2,
    "lose_network": 1,
    "lose_driver": 1,
    "fill_disk": 1,
    "reboot": 2,
}

# Where data can come to lie in a pod's directory, as when a volume is written to while it is not mounted.
_FOREIGN_FILES = (
    "volumes/kubernetes.io~csi/pv/mount/data",
    "volumes/kubernetes.io~local-volume/pv/data",
    "volumes/kubernetes.io~nfs/share/deep/data",
    "volume-subpaths/pv/a/0/data",
    "volume-subpaths/pv/a/1",
    "notes",
)


class Steps:
    """Each step returns what it did, or None if there was nothing to do it to."""

    def __init__(self, world, seed):
        self._world, self._api, self._invariants = world, world.api, world.invariants
        self._rng = random.Random(f"steps {seed}")  # Its own, so that one more call by the agent changes little.
        self._shapes = shapes.Shapes(self._rng)
        self._foreign_rng = random.Random(f"foreign files {seed}")
        self._made = 0
        self._versions = {}  # By name, the versions that a manifest has had.
        self.change_config()

    async def play(self, *, faults):
        """Each story leaves some kinds of step out and repeats others, which reaches more corners than an even mix."""
        rng, usual = self._rng, _USERS | _FAULTS if faults else _USERS
        weights = {step: weight * rng.choice((0, 1, 1, 5)) + (step == "create") for step, weight in usual.items()}
        for index in range(rng.randint(6, 24)):
            choices = weights if index > 1 else {"create": 3, "write_manifest": 1}
            (step,) = rng.choices(list(choices), list(choices.values()))
            if what := getattr(self, step)():
                self._world.note(f"== {step} {what}", counted=f"step: {step}")
            self._leave_foreign_file()
            await asyncio.sleep(rng.choice((0, 0.01, 0.05, 0.2, 0.5, 1, 2, 4, 10)) * rng.uniform(0.5, 1))
            if self._invariants.violation:
                return

    def _leave_foreign_file(self):
        rng, world = self._foreign_rng, self._world
        if rng.random() < 0.05 and (directories := sorted(world.layout.pods.glob("*"))):
            path = rng.choice(directories) / rng.choice(_FOREIGN_FILES)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("the only copy")
            self._invariants.foreign_files.append(path)
            world.note(f"== someone writes {path.relative_to(world.layout.pods)}", counted="foreign files")

    def _pick(self, things):
        things = list(things)
        return self._rng.choice(things) if things else None

    def _pods(self, *, mirrors=False):
        pods = (Pod(over_the_wire(obj)) for obj in self._api.pods())
        return [pod for pod in pods if (MIRROR_ANNOTATION in pod.annotations) == mirrors]

    def _living(self):
        return [pod for pod in self._pods() if not pod.deleting and pod.api_status["phase"] not in TERMINAL_PHASES]

    def _store_spec(self, pod):
        pod.metadata["generation"] += 1
        self._api.put("pods", pod.raw)

    # API pods.

    def create(self):
        name = f"p{self._rng.randrange(4)}"
        if self._api.get("pods", name):
            return None
        self._made += 1
        metadata = {"name": name, "namespace": "default", "uid": f"{name}-{self._made}", "generation": 1}
        metadata["creationTimestamp"] = self._world.timestamp()
        if self._rng.random() < 0.1:
            metadata["finalizers"] = ["example.com/keep"]
        spec = self._shapes.spec(static=False)
        self._world.claims.schedule(metadata["uid"], spec)
        pod = Pod({"metadata": metadata, "spec": spec, "status": {"phase": "Pending"}})
        self._invariants.pods[pod.uid], self._invariants.lives[pod.uid] = pod, 1
        if "activeDeadlineSeconds" in spec or any(each.requests for each in self._world.manifests.values()):
            self._invariants.disturbed.add(pod.uid)
        self._api.put("pods", pod.raw)
        return f"{pod.uid} {spec}"

    def delete(self, pod=None):
        if not (pod := pod or self._pick(self._pods())):
            return None
        self._invariants.disturbed.add(pod.uid)
        grace_s = min(pod.grace_s, self._rng.choice((1, 30, 30)))
        if grace_s == 0 or pod.api_status["phase"] in TERMINAL_PHASES:  # The API server does not wait for these.
            self._api.remove("pods", pod.name)
        elif not pod.deleting or grace_s < pod.grace_s:
            pod.metadata.update(deletionTimestamp=self._world.timestamp(grace_s), deletionGracePeriodSeconds=grace_s)
            self._store_spec(pod)
        return f"{pod.uid} within {grace_s} s"

    def force_delete(self):
        if pod := self._pick(self._pods()):
            self._invariants.disturbed.add(pod.uid)
            pod.metadata.update(deletionTimestamp=self._world.timestamp(), deletionGracePeriodSeconds=0)
            self._api.put("pods", pod.raw)
            self._api.remove("pods", pod.name)
            return pod.uid

    def change_image(self):
        if pod := self._pick(self._living()):
            container = self._pick(pod.init_containers + pod.containers).raw
            container["image"] = shapes.SLOW_IMAGE if container["image"] == BUSYBOX else BUSYBOX
            self._invariants.disturbed.add(pod.uid)
            self._invariants.lives[pod.uid] += 1  # Under any restart policy, a new image is a new run.
            self._store_spec(pod)
            return f"{pod.uid}/{container['name']} to {container['image']}"

    def resize(self):
        if pod := self._pick(each for each in self._living() if each.qos == "Burstable"):
            container = self._pick(pod.containers).raw
            for part, amounts in self._shapes.burstable().items():
                container["resources"][part].update(amounts)
            if "resizePolicy" in container:
                self._invariants.disturbed.add(pod.uid)
            self._store_spec(pod)
            return f"{pod.uid}/{container['name']} to {container['resources']}"

    def relabel(self):
        if pod := self._pick(self._pods()):
            self._api.patch("pods", pod.name, {"metadata": {"labels": {"n": str(self._rng.randrange(99))}}})
            return pod.uid

    def debug(self):
        if pod := self._pick(each for each in self._living() if not each.ephemeral_containers):
            pod.spec["ephemeralContainers"] = [{"name": "debug", "image": BUSYBOX, "command": ["sleep", "5"]}]
            self._store_spec(pod)
            return pod.uid

    def evict(self):
        world = self._world
        if world.life.alive and world.life.serving and (pod := self._pick(self._living())):
            self._invariants.disturbed.add(pod.uid)
            task = world.as_agent(asyncio.create_task, world.life.agent.pods.stop(pod.uid, _EVICTED))
            world.life.task.add_done_callback(lambda _: task.cancel())
            world.evictions.append((world.life, task))
            return pod.uid

    def change_config(self):
        data = {"key": str(self._rng.randrange(99))}
        self._api.put("configmaps", {"metadata": {"name": "settings", "namespace": "default"}, "data": data})
        return "settings"

    def supply(self):
        self._api.put("secrets", {"metadata": {"name": "late", "namespace": "default"}, "data": {"key": "eA=="}})
        self._world.runtime.registry[shapes.LATE_IMAGE] = Offer()
        return "the missing Secret and image"

    # Static pods.

    def write_manifest(self):
        """A new manifest, an edit, or an earlier version put back, which brings its UID back too."""
        name, world = f"s{self._rng.randrange(2)}-node", self._world
        versions = self._versions.setdefault(name, [])
        if not versions or self._rng.random() < 0.6:
            uid = f"{name[:2]}-v{len(versions)}"
            annotations = {SOURCE_ANNOTATION: FILE, HASH_ANNOTATION: uid}
            metadata = {"name": name, "namespace": "default", "uid": uid, "annotations": annotations}
            spec = self._shapes.spec(static=True)
            versions.append(Pod({"metadata": metadata, "spec": spec, "status": {"phase": "Pending"}}, FILE))
            pod = versions[-1]
        elif (pod := self._pick(versions)) is world.manifests.get(name):
            return None
        if earlier := world.manifests.get(name):
            self._invariants.disturbed.add(earlier.uid)
        if pod.requests or "ports" in pod.containers[0].raw:  # It may preempt them, or take a port after a reboot.
            self._invariants.disturbed.update(each.uid for each in self._pods())
        self._invariants.pods[pod.uid] = world.manifests[name] = pod
        self._invariants.lives[pod.uid] += 1
        world.publish_manifests()
        return f"{pod.uid} {pod.spec}"

    def remove_manifest(self):
        if name := self._pick(self._world.manifests):
            self._invariants.disturbed.add(self._world.manifests.pop(name).uid)
            self._world.publish_manifests()
            return name

    def delete_mirror(self):
        if pod := self._pick(self._pods(mirrors=True)):
            self._api.remove("pods", pod.name)
            return pod.name

    # Faults.

    def end_container(self):
        if container := self._pick(self._invariants.alive()):
            container.process.end(code := self._rng.choice((0, 1, 137)))
            return f"{uid_of(container)}/{name_of(container)} with {code}"

    def kill_sandbox(self):
        if sandbox := self._pick(each for each in self._world.runtime.sandboxes.values() if each.ready):
            self._invariants.disturbed.add(uid_of(sandbox))
            self._world.runtime.kill_sandbox(sandbox.status.id)
            return uid_of(sandbox)

    def remove_dead_container(self):
        """As an operator's prune would. Only one whose end has been reported: nobody could know of another."""
        runtime = self._world.runtime
        entries = (entry for pod in self._pods() for entry in container_statuses(pod.api_status))
        ids = [each.get("containerID", "").partition("://")[2] for each in entries if "terminated" in each["state"]]
        if container := self._pick(runtime.containers[id] for id in ids if id in runtime.containers):
            self._world.spawn(self._world.prune(container))
            return f"{uid_of(container)}/{name_of(container)}"

    def crash(self):
        self._world.life.kill("while idle, or not")
        return "now"

    def crash_soon(self):
        effects = self._rng.randint(1, self._rng.choice((5, 20, 60)))
        self._world.crash_at = self._world.effects + effects
        return f"in {effects} effects"

    def terminate(self):
        self._world.life.terminate()
        return "now"

    def terminate_soon(self):
        effects = self._rng.randint(1, self._rng.choice((5, 20, 60)))
        self._world.terminate_at = self._world.effects + effects
        return f"in {effects} effects"

    def interrupt_start(self):
        """The agent ends within one of the halves of a container's start, or within its hook."""
        world, rng = self._world, self._rng
        after_s = rng.choice((0, world.runtime.create_task_s, 1)) + 0.01
        end = rng.choice((self.crash, self.crash, self.terminate))

        async def interrupt():
            await asyncio.sleep(after_s)
            end()

        world.at_next_start.append(interrupt)
        return f"by {end.__name__}, after {after_s:g} s"

    def _for_a_while(self, begin, end):
        async def later():
            await asyncio.sleep(pause_s)
            end()

        pause_s = self._rng.choice((0.2, 2, 6, 20))
        begin()
        self._world.spawn(later())
        return f"for {pause_s} s"

    def restart_runtime(self):
        world = self._world
        world.runtime_epoch += 1
        if self._rng.random() < 0.3 and (lost := self._pick(self._invariants.alive())):
            lost.status.state = pb.CONTAINER_UNKNOWN  # The runtime could not find its process again.
            self._invariants.disturbed.add(uid_of(lost))
        return self._turn(world, "runtime_up", False)

    def lose_api(self):
        return self._for_a_while(lambda: self._api.set_down(True), lambda: self._api.set_down(False))

    def lose_network(self):
        return self._turn(self._world.runtime, "network_ready", False)

    def lose_driver(self):
        return self._turn(self._world.claims, "driver_up", False)

    def fill_disk(self):
        return self._turn(self._world, "disk_full", True) if self._world.life.serving else None

    def _turn(self, subject, name, value):
        return self._for_a_while(lambda: setattr(subject, name, value), lambda: setattr(subject, name, not value))

    def reboot(self):
        """A power cut: a status record that was not forced to disk may come back empty."""
        world = self._world
        world.life.kill("by a reboot")
        for container in filter(is_alive, world.runtime.containers.values()):
            container.process.end(255)
        world.runtime.reboot()
        world.claims.prepared.clear()
        for point in list(world.mounts.points):
            world.mounts.drop(point)
        for record in sorted(world.layout.pods.glob(f"*/{FILE_NAME}")):
            if self._rng.random() < 0.3 and not any(f'"{each}"' in record.read_text() for each in TERMINAL_PHASES):
                record.write_text("")
        world.runtime_epoch += 1
        return self._turn(world, "runtime_up", False)

    # The end.

    def drop_finalizers(self):
        for pod in self._pods():
            if pod.metadata.pop("finalizers", None):
                self._api.put("pods", pod.raw)
                if pod.deleting and pod.grace_s == 0:
                    self._api.remove("pods", pod.name)

    def delete_everything(self):
        self._world.note("== everything is deleted")
        self.drop_finalizers()
        for pod in self._pods():
            self.delete(pod)
        while self.remove_manifest():
            pass
