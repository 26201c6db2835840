"""What `podwright check` and `podwright run` can tell from all of the manifests together."""

from collections.abc import Sequence

from podwright.config.settings import Settings
from podwright.manifests.manifest import Manifest
from podwright.manifests.problems import Problem
from podwright.model.node import NodeFacts
from podwright.model.pod import Pod
from podwright.node.description import first_labels
from podwright.workloads.changes import apply
from podwright.workloads.kinds import key_of
from podwright.workloads.obstacles import find_obstacles, preview
from podwright.workloads.state import State


def first_pods(manifests: Sequence[Manifest]) -> dict[str, list[Pod]]:
    """By the key of each workload. The endings of generated names are examples."""
    return preview(_state_of(manifests), Settings().node_name)[1]


def obstacles(manifests: Sequence[Manifest]) -> list[Problem]:
    settings, by_key = Settings(), {key_of(manifest.obj): manifest for manifest in manifests}
    facts = NodeFacts(settings.node_name, first_labels=first_labels(settings))
    problems = []
    for key, message, remedy in find_obstacles(_state_of(manifests), facts):
        manifest = by_key[key]
        text = f"{manifest.kind} {manifest.name} {message}"
        problems.append(Problem("warning", manifest.source, text, remedy, manifest.line))
    return problems


def _state_of(manifests: Sequence[Manifest]) -> State:
    return apply(State(seed=""), [manifest.obj for manifest in manifests], now=0)[0]
