"""How workloads that keep running get their pods, and replace them."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podwright.machine.controller import FORMAT
from podwright.model.errors import PodwrightError
from podwright.workloads import changes
from support.workloads import World, claim_spec, workload

WEB = "Deployment/default/web"
REPLACED = ("Pod", "Deployment", "StatefulSet", "DaemonSet")
SUFFIX = "[bcdfghjklmnpqrstvwxz2456789]"


def running(kind, **spec):
    world = World(workload(kind, **spec))
    world.settle()
    return world


def rolling(surge, unavailable):
    return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


IDENTITIES = {
    "Deployment": (f"web-{SUFFIX}{{10}}-{SUFFIX}{{5}}", "ReplicaSet", {"pod-template-hash"}),
    "ReplicaSet": (f"web-{SUFFIX}{{5}}", "ReplicaSet", set()),
    "ReplicationController": (f"web-{SUFFIX}{{5}}", "ReplicationController", set()),
    "DaemonSet": (f"web-{SUFFIX}{{5}}", "DaemonSet", {"controller-revision-hash", "pod-template-generation"}),
    "StatefulSet": (
        "web-0",
        "StatefulSet",
        {"controller-revision-hash", "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"},
    ),
}


@pytest.mark.parametrize("kind", IDENTITIES)
def test_a_pod_has_the_name_and_labels_of_a_cluster_and_a_settled_workload_sets_no_timer(kind):
    name, owner, labels = IDENTITIES[kind]
    world = running(kind)
    [metadata] = [pod["metadata"] for pod in world.wanted()]
    assert re.fullmatch(name, metadata["name"])
    assert (metadata["ownerReferences"][0]["kind"], metadata["labels"].keys()) == (owner, {"app", *labels})
    assert world.report(kind).settled and world.sleeps


def test_a_long_name_is_cut_so_that_it_is_a_host_name():
    names = World(workload("Deployment", name="w" * 63, replicas=3)).names()
    assert [len(name) for name in set(names)] == [63] * 3


@pytest.mark.parametrize("kind", REPLACED)
def test_an_update_waits_for_its_image_and_keeps_the_old_pod_if_there_is_none(kind):
    world = running(kind)
    before = world.wanted()
    world.pull_errors = {"app:2": None}
    world.apply(workload(kind, "app:2"))
    assert (world.wanted(), world.report(kind).settled, world.report(kind).failed) == (before, False, False)
    world.pull_errors = {"app:2": "not found"}
    world.step()
    assert (world.wanted(), world.report(kind).failed) == (before, True)
    assert world.report(kind).note == "the old pods stay, as the new ones could not start: not found"
    world.change(changes.delete_pod, before[0]["metadata"]["uid"])
    world.settle()
    assert world.images() == ["app:1"] and world.wanted() != before
    world.pull_errors = {}
    world.settle()
    assert world.images() == ["app:2"] and world.report(kind).settled


def test_an_update_waits_for_a_config_map():
    world = running("StatefulSet")
    world.apply(workload("StatefulSet", "app:2", {"envFrom": [{"configMapRef": {"name": "new"}}]}))
    assert world.images() == ["app:1"] and "ConfigMap default/new is missing" in world.report("StatefulSet").note
    world.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "new"}})
    world.settle()
    assert world.images() == ["app:2"]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 5), st.integers(0, 3), st.integers(0, 3), st.lists(st.integers(0, 9), max_size=12))
def test_a_rolling_update_keeps_its_bounds_in_any_order_of_events(replicas, surge, unavailable, events):
    spec = {"replicas": replicas, "strategy": rolling(surge, unavailable or int(not surge))}
    world = running("Deployment", **spec)
    world.apply(workload("Deployment", "app:2", **spec))
    for event in events:
        assert len(world.wanted()) <= replicas + surge
        assert world.report("Deployment").available >= replicas - (unavailable or int(not surge))
        world.show(world.wanted("app:2")[event : event + 1], phase="Running", ready_since=world.now)
        if event > 4:
            world.finish_removals()
    world.settle()
    assert world.images() == ["app:2"] * replicas


def test_pods_that_never_become_ready_replace_none_and_the_user_is_told():
    world = running("Deployment", replicas=2)
    old = world.wanted()
    world.apply(workload("Deployment", "app:2", replicas=2))
    world.show(world.wanted("app:2"), phase="Running", restarts=1)
    assert "has crashed before it was ready, so 2 pod(s) of the old" in world.report("Deployment").note
    world.wait(599)
    assert not world.report("Deployment").failed
    world.wait(1)
    assert world.report("Deployment").failed and "podwright rollback deployment/web" in world.report("Deployment").note
    world.show(old, phase="Running")  # As after a reboot.
    assert world.wanted("app:1") == old
    world.change(changes.delete_pod, old[0]["metadata"]["uid"])
    assert world.images() == ["app:1", "app:1", "app:2"]

    world.apply(workload("Deployment", "app:3", replicas=2))
    assert world.images() == ["app:1", "app:1", "app:3"]
    kept, world.pull_errors = world.wanted("app:1"), {"app:1": "the registry is down"}
    world.change(changes.rollback, WEB, 1, world.now)
    world.settle()
    assert world.wanted() == kept and world.report("Deployment").settled


def test_min_ready_seconds_delays_each_step():
    world = World(workload("Deployment", minReadySeconds=30))
    world.ready()
    world.wait(30)
    world.apply(workload("Deployment", "app:2", minReadySeconds=30))
    world.ready()
    world.wait(29)
    assert world.images() == ["app:1", "app:2"]
    world.wait(1)
    assert world.images() == ["app:2"]


@pytest.mark.parametrize(
    "kind, spec",
    [("Deployment", {"strategy": {"type": "Recreate"}}), ("DaemonSet", {}), ("Pod", {}), ("StatefulSet", {})],
)
def test_these_start_the_new_pod_only_once_the_old_one_has_gone(kind, spec):
    world = running(kind, **spec)
    world.apply(workload(kind, "app:2", **spec))
    assert world.images() == []
    world.finish_removals()
    assert world.images() == ["app:2"]


def test_a_host_port_is_handed_over_where_an_extra_pod_would_wait_for_it():
    port = {"ports": [{"containerPort": 80, "hostPort": 80}]}
    world = running("Deployment", container=port)
    world.apply(workload("Deployment", "app:2", port))
    assert world.images() == ["app:2"]


@pytest.mark.parametrize(
    "kind, spec",
    [("ReplicaSet", {}), ("ReplicationController", {}), ("DaemonSet", {"updateStrategy": {"type": "OnDelete"}})],
)
def test_these_keep_a_pod_until_it_is_deleted(kind, spec):
    world = running(kind, **spec)
    world.apply(workload(kind, "app:2", **spec))
    assert world.images() == ["app:1"] and "until they are deleted" in world.report(kind).note
    world.change(changes.delete_pod, world.wanted()[0]["metadata"]["uid"])
    assert world.images() == ["app:2"]


def test_a_paused_deployment_scales_and_does_not_update():
    world = running("Deployment")
    world.apply(workload("Deployment", "app:2", paused=True, replicas=2))
    assert world.images() == ["app:1"] * 2


def test_scaling_down_removes_the_pod_that_is_not_ready():
    world = running("Deployment", replicas=3)
    first, *others = world.wanted()
    world.show([first], phase="Running")
    world.apply(workload("Deployment", replicas=2))
    assert world.wanted() == others


def test_a_pod_that_does_not_fit_waits_and_one_that_the_node_fails_is_replaced_after_a_pause():
    world = World(workload("Deployment", container={"resources": {"requests": {"cpu": "1"}}}, replicas=3), cpu=2000)
    assert len(world.wanted()) == 2 and "waits for room" in world.report("Deployment").note
    world = World(workload("Deployment"))
    for pause_s in (10, 20):
        world.show(world.wanted(), phase="Failed", message="forbidden sysctl")
        world.wait(pause_s - 1)
        assert not world.wanted() and world.report("Deployment").note.endswith("has failed: forbidden sysctl")
        world.wait(1)
        assert len(world.wanted()) == 1


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"])
def test_the_pause_after_a_failed_pod_starts_afresh_once_the_workload_is_whole_again(kind):
    world = running(kind)
    for _ in range(3):
        world.show(world.wanted(), phase="Failed", message="evicted")
        world.finish_removals()
        world.wait(10)
        assert len(world.wanted()) == 1
        world.settle()


def test_a_stateful_set_starts_in_order_with_a_claim_for_each_and_shrinks_in_reverse():
    spec = {"serviceName": "peers", "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec()}]}
    world = World(workload("StatefulSet", replicas=3, ordinals={"start": 1}, **spec))
    for names in (["web-1"], ["web-1", "web-2"], ["web-1", "web-2", "web-3"]):
        assert world.names() == names
        world.ready()
    last = world.wanted()[-1]["spec"]
    assert (last["hostname"], last["subdomain"]) == ("web-3", "peers")
    assert last["volumes"] == [{"name": "data", "persistentVolumeClaim": {"claimName": "data-web-3"}}]
    world.apply(workload("StatefulSet", replicas=1, ordinals={"start": 1}, **spec))
    assert world.names() == ["web-1", "web-2"]
    world.finish_removals()
    assert world.names() == ["web-1"]
    world.change(changes.delete, ["StatefulSet/default/web"])
    assert list(world.state.bindings) == [f"PersistentVolumeClaim/default/data-web-{n}" for n in (1, 2, 3)]
    assert len(World(workload("StatefulSet", replicas=3, podManagementPolicy="Parallel")).names()) == 3


def test_a_stateful_set_updates_from_the_top_stops_at_a_bad_pod_and_can_go_back():
    world = running("StatefulSet", replicas=3)
    world.apply(workload("StatefulSet", "app:2", replicas=3))
    world.settle("app:1")
    assert (world.names("app:1"), world.names("app:2")) == (["web-0", "web-1"], ["web-2"])
    world.change(changes.rollback, "StatefulSet/default/web", None, world.now)
    world.settle("app:1")
    assert world.images() == ["app:1"] * 3

    world.apply(workload("StatefulSet", "app:3", replicas=3, updateStrategy={"rollingUpdate": {"partition": 1}}))
    world.settle()
    world.change(changes.delete_pod, world.wanted("app:1")[0]["metadata"]["uid"])
    world.settle()
    assert (world.names("app:1"), world.names("app:3")) == (["web-0"], ["web-2", "web-1"])


@pytest.mark.parametrize("policy", ["OrderedReady", "Parallel"])
@pytest.mark.parametrize("before, during", [((0, 1, 2), ()), ((1, 2), ()), ((0, 2), ()), ((), (0,)), ((), (1,))])
def test_a_bad_update_takes_one_pod_of_a_stateful_set_whichever_are_not_ready(policy, before, during):
    spec = {"replicas": 3, "podManagementPolicy": policy}
    world = running("StatefulSet", **spec)
    pods = world.wanted()
    world.show([pods[each] for each in before], phase="Running")
    world.apply(workload("StatefulSet", "bad:2", **spec))
    world.show([pods[each] for each in during], phase="Running")
    for _ in range(5):
        world.finish_removals()
    assert len(world.names("app:1")) == 2
    world.apply(workload("StatefulSet", "app:3", **spec))
    world.settle()
    assert world.images() == ["app:3"] * 3


@pytest.mark.parametrize("policy", ["OrderedReady", "Parallel"])
@pytest.mark.parametrize("once_ready", [False, True])
def test_a_corrected_template_replaces_the_pods_of_a_stateful_set_of_which_none_is_ready(policy, once_ready):
    spec = {"replicas": 3, "podManagementPolicy": policy}
    world = running("StatefulSet", **spec) if once_ready else World(workload("StatefulSet", **spec))
    world.show(world.wanted(), phase="Running")
    world.apply(workload("StatefulSet", "app:2", **spec))
    world.settle("app:2")
    assert world.images() == ["app:2"] * 3


def test_a_restart_replaces_the_pods_once_though_the_manifest_is_applied_again():
    world = running("Deployment")
    first = world.names()
    world.change(changes.restart, WEB, world.now)
    world.settle()
    second = world.names()
    assert world.apply(workload("Deployment")) == ["unchanged"]
    assert first != second == world.names()


def test_the_history_is_bounded_and_keeps_the_revision_that_runs():
    world = running("Deployment", revisionHistoryLimit=1)
    with pytest.raises(PodwrightError, match=r"no earlier revision. It has only 1"):
        changes.rollback(world.state, WEB, None, 0)
    for number in range(2, 6):
        world.apply(workload("Deployment", f"app:{number}", revisionHistoryLimit=1))
    assert [each.number for each in world.state.workloads[WEB].revisions] == [1, 4, 5]


def test_the_state_that_the_first_format_stored_keeps_its_pods_when_the_manifests_are_applied_again():
    world = World(workload("Pod"), now=1_800_000_061.0)
    world.state = FORMAT.read(Path(__file__).parents[2] / "fixtures/formats/one-machine-v1.json")
    before = world.wanted()
    claims = [{"metadata": {"name": "data"}, "spec": claim_spec()}]
    outcomes = world.apply(workload("Deployment"), workload("StatefulSet", name="db", volumeClaimTemplates=claims))
    assert (outcomes, world.wanted(), len(before)) == (["unchanged"] * 2, before, 3)
