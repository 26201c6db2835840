"""The kinds that one machine runs, and kubectl's names for them. It imports little, so that commands start quickly."""

from typing import NamedTuple

from podwright.model.objects import Obj


class Kind(NamedTuple):
    api_version: str
    short_name: str = ""


CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"
WORKLOADS = {
    "Pod": Kind("v1", "po"),
    "Deployment": Kind("apps/v1", "deploy"),
    "ReplicaSet": Kind("apps/v1", "rs"),
    "ReplicationController": Kind("v1", "rc"),
    "StatefulSet": Kind("apps/v1", "sts"),
    "DaemonSet": Kind("apps/v1", "ds"),
    "Job": Kind("batch/v1"),
    "CronJob": Kind("batch/v1", "cj"),
}
KINDS = WORKLOADS | {
    "Service": Kind("v1", "svc"),
    "ConfigMap": Kind("v1", "cm"),
    "Secret": Kind("v1"),
    CLAIM: Kind("v1", "pvc"),
    VOLUME: Kind("v1", "pv"),
}


def kind_named(word: str) -> str | None:
    """The kind that kubectl would understand, as in deploy, deployments or deployment.apps."""
    word = word.lower().partition(".")[0]
    spellings = ((name, (name.lower(), f"{name.lower()}s", kind.short_name)) for name, kind in KINDS.items())
    return next((name for name, known in spellings if word and word in known), None)


def key_for(kind: str, namespace: str, name: str) -> str:
    """What no two objects share."""
    return f"{kind}/{'' if kind == VOLUME else namespace}/{name}"


def key_of(obj: Obj) -> str:
    return key_for(obj["kind"], namespace_of(obj), obj["metadata"]["name"])


def namespace_of(obj: Obj) -> str:
    return obj["metadata"].get("namespace") or "default"


def title_of(key: str) -> str:
    """Such as deployment/web, as kubectl prints and reads it."""
    kind, _, name = key.split("/", 2)
    return f"{kind.lower()}/{name}"
