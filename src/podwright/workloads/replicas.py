"""Which pods a workload that is not a Job should have next: its number of replicas, and its strategy for updates."""

from typing import cast

from podwright.model.api_types.pods import RawPod
from podwright.model.objects import Obj
from podwright.model.pod import Pod
from podwright.policy.ledger import host_ports
from podwright.workloads import specs
from podwright.workloads.draft import Draft
from podwright.workloads.pods import claims_for
from podwright.workloads.specs import spec_of
from podwright.workloads.state import Member


def plan_pod(draft: Draft) -> None:
    """A Pod that ends stays so."""
    _recreate(draft, 1)


def plan_deployment(draft: Draft) -> None:
    spec = spec_of(draft.workload.obj, specs.DeploymentSpec)
    _clear_ended(draft)
    if spec.strategy.type == "Recreate":
        _recreate(draft, spec.replicas)
        return
    update = spec.strategy.rolling_update or specs.RollingUpdate()
    surge = _amount(update.max_surge, spec.replicas, round_up=True)
    unavailable = _amount(update.max_unavailable, spec.replicas, round_up=False)
    if _has_host_ports(draft.workload.template(draft.workload.active)):
        surge = 0  # An extra pod would wait for ever for the port of the one that it is to replace.
    if spec.paused:
        _scale(draft, spec.replicas)
    else:
        _roll(draft, spec.replicas, surge, unavailable if surge else max(unavailable, 1))


def plan_replica_set(draft: Draft) -> None:
    """Also for a ReplicationController. As in a cluster, a new template replaces no pod."""
    _clear_ended(draft)
    _scale(draft, draft.workload.obj["spec"]["replicas"])


def plan_daemon_set(draft: Draft) -> None:
    strategy = spec_of(draft.workload.obj, specs.DaemonSetSpec).update_strategy
    _clear_ended(draft)
    surges = strategy.rolling_update and strategy.rolling_update.max_surge not in (None, 0, "0%")
    if strategy.type == "OnDelete":
        _scale(draft, 1)
    elif surges and not _has_host_ports(draft.workload.template(draft.workload.active)):
        _roll(draft, 1, surge=1, unavailable=0)
    else:
        _recreate(draft, 1)


def plan_stateful_set(draft: Draft) -> None:
    workload = draft.workload
    spec = spec_of(workload.obj, specs.StatefulSetSpec)
    _clear_ended(draft)
    ordered = spec.pod_management_policy == "OrderedReady"
    ordinals = range(spec.ordinals.start, spec.ordinals.start + spec.replicas)
    updatable = ordinals[(spec.update_strategy.rolling_update or specs.OrderedUpdate()).partition :]
    by_ordinal = {member.index: member for member in workload.members}
    for ordinal in ordinals:
        if ordinal not in by_ordinal:
            draft.new_claims += claims_for(workload, ordinal)
            draft.create(workload.active if ordinal in updatable else workload.stable or workload.active, ordinal)
        if ordered and not (ordinal in by_ordinal and draft.is_available(by_ordinal[ordinal])):
            break

    highest_first = sorted(draft.live, key=lambda member: -(member.index or 0))
    kept = [member for member in highest_first if member.index in ordinals]
    whole = sum(map(draft.is_available, kept)) == spec.replicas
    for member in highest_first:
        if member not in kept and (not ordered or (not draft.leaving and (whole or not draft.is_available(member)))):
            draft.remove(member)

    outdated = [member for member in kept if member.revision != workload.active and member.index in updatable]
    if spec.update_strategy.type == "OnDelete" or draft.leaving:
        return
    # A cluster waits for a broken pod to become ready before it replaces it, which leaves a bad update stuck.
    broken = [member for member in outdated if not draft.is_available(member)]
    if len(kept) < spec.replicas:  # The update may have taken a pod already, whose successor waits for its turn.
        broken = [member for member in broken if member.revision != workload.stable]
    updated_are_up = all(draft.is_available(member) for member in kept if member.revision == workload.active)
    if outdated and whole:
        draft.remove(outdated[0])
    elif broken and updated_are_up:
        draft.remove(broken[-1] if ordered else broken[0])  # In order, only the lowest can be made again at once.


def is_pinned(obj: Obj, member: Member) -> bool:
    """Whether the spec lets this pod keep an earlier template until someone deletes it."""
    spec = obj["spec"]
    strategy = spec.get("updateStrategy", {})
    if obj["kind"] in ("ReplicaSet", "ReplicationController") or strategy.get("type") == "OnDelete":
        return True
    partition = strategy.get("rollingUpdate", {}).get("partition", 0)
    return member.index is not None and member.index < spec["ordinals"]["start"] + partition


def _clear_ended(draft: Draft) -> None:
    """Such a pod ends only if the node refuses or stops it."""
    for member in draft.live:
        if draft.seen(member).ended:
            draft.count_failure(member)
            draft.remove(member)


def _scale(draft: Draft, replicas: int) -> None:
    live = draft.live
    for member in draft.least_useful_first(live)[: max(len(live) - replicas, 0)]:
        draft.remove(member)
    for _ in range(replicas - len(live)):
        draft.create(draft.workload.active)


def _recreate(draft: Draft, replicas: int) -> None:
    for member in draft.live:
        if member.revision != draft.workload.active:
            draft.remove(member)
    if all(member.revision == draft.workload.active for member in draft.leaving):
        _scale(draft, replicas)


def _roll(draft: Draft, replicas: int, surge: int, unavailable: int) -> None:
    active, stable = draft.workload.active, draft.workload.stable
    new = draft.least_useful_first(member for member in draft.live if member.revision == active)
    while len(new) > replicas:
        draft.remove(new.pop(0))
    old = draft.least_useful_first(member for member in draft.live if member.revision != active)
    old.sort(key=lambda member: member.revision == stable or draft.is_available(member))
    # An old pod that is not ready counts too: it may be back in a moment, as after a reboot.
    spare = len(old) + sum(map(draft.is_available, new)) - max(replicas - unavailable, 0)
    for member in old[: max(spare, 0)]:
        draft.remove(member)
    if stable not in ("", active):  # An old pod that is lost while the update is stuck comes back as it was.
        for _ in range(min(-spare, replicas + surge - len(draft.live))):
            draft.create(stable)
    for _ in range(min(replicas - len(new), replicas + surge - len(draft.live))):
        draft.create(active)


def _amount(setting: int | str | None, replicas: int, *, round_up: bool) -> int:
    if isinstance(setting, int):
        return setting
    hundredths = int((setting or "25%").removesuffix("%")) * replicas
    return (hundredths + (99 if round_up else 0)) // 100


def _has_host_ports(template: Obj) -> bool:
    return any(host_ports(Pod(cast(RawPod, {"metadata": {"name": "", "uid": ""}, "spec": template["spec"]}))))
