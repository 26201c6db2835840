"""The gauges of /metrics that count the node's pods and containers."""

import itertools
from collections import Counter
from collections.abc import Sequence

from podwright.model.state import PodState, Stage
from podwright.stats.exposition import Page, labels

_LIFECYCLES = {
    Stage.WAITING: "sync",
    Stage.ACTIVE: "sync",
    Stage.STOPPING: "terminating",
    Stage.STOPPED: "terminated",
}
# Go has a pod as "runtime_only" until it has a worker. Here a pod found in the runtime has an owner at once.
_CONFIGS = (*itertools.product(("desired", "orphan"), ("", "true")), ("runtime_only", "unknown"))


def add_pod_counts(page: Page, states: Sequence[PodState], *, in_cluster: bool) -> None:
    ready = sum(any(sandbox.ready for sandbox in state.observed.sandboxes) for state in states)
    page.add("kubelet_running_pods", "Pods with a ready sandbox.", ready)
    counts = Counter(attempt.state.name.lower() for state in states for attempt in state.observed.attempts)
    for name in {"running", *counts}:
        page.add("kubelet_running_containers", "Containers, by state.", counts[name], labels(container_state=name))

    mirrored = sum(in_cluster and state.pod.origin.has_mirror for state in states)
    page.add("kubelet_mirror_pods", "Static pods that the API server shows as mirror pods.", mirrored)
    for static in ("", "true"):
        desired = [state for state in states if not state.absent and _static(state) == static]
        active = sum(state.stage < Stage.STOPPED for state in desired)
        page.add("kubelet_desired_pods", "Pods that a source wants here.", len(desired), labels(static=static))
        page.add("kubelet_active_pods", "Desired pods that have not ended.", active, labels(static=static))
    working = Counter(
        (_LIFECYCLES.get(state.stage), "orphan" if state.absent else "desired", _static(state)) for state in states
    )
    for lifecycle, (config, static) in itertools.product(dict.fromkeys(_LIFECYCLES.values()), _CONFIGS):
        whose = labels(config=config, lifecycle=lifecycle, static=static)
        page.add("kubelet_working_pods", "Pods that have an owner.", working[lifecycle, config, static], whose)


def _static(state: PodState) -> str:
    return "true" if state.pod.origin.static else ""
