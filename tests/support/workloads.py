"""Manifests of workloads, and a node that does what each plan says, for tests of the pure functions."""

import json
import math

from podwright.model.node import NodeFacts
from podwright.workloads import changes
from podwright.workloads.kinds import KINDS, key_for
from podwright.workloads.plan import plan, wanted_members
from podwright.workloads.reading import read_workloads
from podwright.workloads.state import Seen, State

LABELS = {"app": "web"}


def manifest(kind, name="web", metadata=None, **spec):
    return {
        "apiVersion": KINDS[kind].api_version,
        "kind": kind,
        "metadata": {"name": name, **(metadata or {})},
        "spec": spec,
    }


def template(image="app:1", container=None, labels=LABELS, **spec):
    containers = [{"name": "app", "image": image, **(container or {})}]
    return {"metadata": {"labels": labels}, "spec": {"containers": containers, **spec}}


def workload(kind, image="app:1", container=None, pod=None, name="web", **spec):
    """One that selects the label app=NAME."""
    labels = {"app": name}
    if kind == "Pod":
        return manifest(kind, name, {"labels": labels}, **template(image, container, **(pod or {}))["spec"])
    if kind == "Job":
        pod = {"restartPolicy": "Never", **(pod or {})}
    else:
        spec["selector"] = labels if kind == "ReplicationController" else {"matchLabels": labels}
    return manifest(kind, name, template=template(image, container, labels, **(pod or {})), **spec)


def cron_job(schedule="* * * * *", job=None, name="web", **spec):
    job_spec = (job or workload("Job", name=name))["spec"]
    return manifest("CronJob", name, schedule=schedule, jobTemplate={"spec": job_spec}, **spec)


def service(name="web", **spec):
    return manifest("Service", name, **{"selector": {"app": name}, "ports": [{"port": 80}], **spec})


def claim_spec(**spec):
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, **spec}


def as_text(*objects):
    return "\n---\n".join(json.dumps(obj, indent=1) for obj in objects)


def read(*objects):
    reading = read_workloads(as_text(*objects).encode(), "/project/app.yaml")
    assert not reading.failed, reading.problems
    return [each.obj for each in reading.manifests]


class World:
    """Pods come as Pending and stay so, and those that are to stop stay too, until a test says otherwise."""

    def __init__(self, *objects, now=1_800_000_000.0, **allocatable):
        self.state, self.now = State(seed="test"), now
        self.seen, self.pods = {}, {}
        self.pull_errors = {}  # By image. None for a pull that does not end.
        self.facts = NodeFacts("node", allocatable=allocatable)
        self.apply(*objects)

    def apply(self, *objects):
        self.state, outcomes = changes.apply(self.state, read(*objects), self.now)
        self.step()
        return list(outcomes.values())

    def change(self, change, *arguments):
        self.state = change(self.state, *arguments)
        self.step()

    def step(self):
        pulled = {}
        for _ in range(20):
            self.plan = plan(self.state, self.seen, pulled, self.facts, self.now)
            before, self.state = (self.state, pulled), self.plan.state
            errors = {name: self.pull_errors.get(pod.containers[0].image, "") for name, pod in self.plan.pulls.items()}
            pulled = {name: error for name, error in errors.items() if error is not None}
            for member in wanted_members(self.state):
                self.pods[member.uid] = member.pod
                self.seen.setdefault(member.uid, Seen())
            if (self.state, pulled) == before:
                return
        raise AssertionError("the plans do not settle")

    def wait(self, seconds):
        """Plans only when the last plan asked for it."""
        end = self.now + seconds
        while self.plan.wake_at <= end:
            self.now = self.plan.wake_at
            self.step()
        self.now = end

    def wanted(self, image=None):
        pods = (member.pod for member in wanted_members(self.state))
        return [pod for pod in pods if image in (None, pod["spec"]["containers"][0]["image"])]

    def names(self, image=None):
        return [pod["metadata"]["name"] for pod in self.wanted(image)]

    def images(self):
        return sorted(pod["spec"]["containers"][0]["image"] for pod in self.wanted())

    def show(self, pods, **fields):
        for pod in pods:
            self.seen[pod["metadata"]["uid"]] = Seen(**fields)
        self.step()

    def ready(self, image=None):
        for pod in self.wanted(image):
            if self.seen[uid := pod["metadata"]["uid"]].ready_since is None:
                self.seen[uid] = Seen("Running", self.now, f"10.0.0.{list(self.pods).index(uid) + 2}")
        self.step()

    def active(self):
        return [pod for pod in self.wanted() if not self.seen[pod["metadata"]["uid"]].ended]

    def finish_removals(self):
        self.seen = {member.uid: self.seen[member.uid] for member in wanted_members(self.state)}
        self.step()

    def settle(self, image=None, rounds=12):
        for _ in range(rounds):
            self.ready(image)
            self.finish_removals()

    def report(self, kind, name="web"):
        return self.plan.reports[key_for(kind, "default", name)]

    @property
    def sleeps(self):
        return self.plan.wake_at == math.inf
