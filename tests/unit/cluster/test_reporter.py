from asyncio import sleep

import pytest

from podwright.kube.api import ForbiddenError, InvalidError, NotFoundError
from podwright.model.pod import FILE, HASH_ANNOTATION, MIRROR_ANNOTATION, SEEN_ANNOTATION
from podwright.status.events import NORMAL_DELAY_S
from support.directory import running_state
from support.fakes import make_pod

pytestmark = pytest.mark.looptime

RUNNING = {"phase": "Running", "podIP": "10.1.0.2", "conditions": [{"type": "Ready", "status": "True"}]}
DONE = {"phase": "Succeeded", "conditions": [{"type": "Ready", "status": "False"}]}
DELETING = {"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}
PATCHES = "/pods/web/status"


def add(api, name="web", **fields):
    pod = make_pod(name, nodeName="n1", **fields)
    api.put("pods", pod.raw)
    return pod


def static(version="one"):
    return make_pod(uid=version, source=FILE, metadata={"annotations": {HASH_ANNOTATION: version}})


def refuse(api, suffix, error):
    def intercept(method, path, body):
        if method != "GET" and path.endswith(suffix):
            raise error

    api.intercept = intercept


async def test_a_new_pod_is_passed_on_with_the_labels_for_which_it_was_scheduled(api, join):
    def reads():
        return sum(each[:2] == ("GET", "/api/v1/nodes/n1") for each in api.requests)

    async with join() as member:
        await sleep(5)
        before, labels_at_put = reads(), {}
        member.put = lambda pod: labels_at_put.setdefault(pod.name, dict(member.facts.labels))
        add(api, "fitting", nodeSelector={"kubernetes.io/hostname": "n1"})
        await sleep(1)
        assert (list(labels_at_put), reads()) == (["fitting"], before)

        api.objects["nodes", "", "n1"]["metadata"]["labels"]["site"] = "shop"  # No watch tells of this.
        add(api, "early", nodeSelector={"site": "shop"})
        await sleep(1)
        assert (labels_at_put["early"]["site"], reads()) == ("shop", before + 1)

        api.delay_s = lambda method, path: 600 if path == "/api/v1/nodes/n1" else 0
        add(api, "astray", nodeSelector={"site": "mill"})
        await sleep(6)
        assert labels_at_put["astray"]["site"] == "shop"


async def test_pods_are_listed_in_pages_and_followed_past_an_expired_version(api, join):
    for number in range(501):
        add(api, f"pod-{number}")
    api.put("pods", make_pod("elsewhere", nodeName="n2").raw)
    async with join() as member:
        assert len(member.pods) == 501
        first_seen = member.pods["pod-1"].annotations[SEEN_ANNOTATION]
        api.set_down(True)
        await sleep(30)
        api.remove("pods", "pod-0")
        add(api, "new", invented="survives")
        api.compact()
        assert "pod-0" in member.pods
        api.set_down(False)
        await sleep(30)
        assert "pod-0" not in member.pods and member.pods["new"].spec["invented"] == "survives"
        assert member.pods["pod-1"].annotations[SEEN_ANNOTATION] == first_seen


async def test_only_the_latest_status_follows_an_outage(api, join):
    pod = add(api, status={"invented": 1, "conditions": [{"type": "gate", "status": "True"}]})
    async with join() as member:
        api.set_down(True)
        member.reporter.status(pod, {"phase": "Pending"})
        await sleep(600)
        member.reporter.status(pod, RUNNING)
        api.set_down(False)
        await sleep(6)
        stored = api.get("pods", "web")["status"]
        assert (stored["phase"], stored["invented"]) == ("Running", 1)
        assert [each["type"] for each in stored["conditions"]] == ["gate", "Ready"]
        assert len(api.writes(PATCHES)) == 1


async def test_pods_do_not_wait_for_one_another(api, join):
    pods = [add(api, f"pod-{number}") for number in range(10)]
    async with join() as member:
        api.latency_s = 1
        for pod in pods:
            member.reporter.status(pod, RUNNING)
        await sleep(1.01)
        assert [api.get("pods", pod.name)["status"]["phase"] for pod in pods] == ["Running"] * 10


async def test_slow_writes_arrive_and_hold_up_no_other_pod(api, join):
    slow, quick = [add(api, f"slow-{number}") for number in range(40)], add(api)
    async with join() as member:
        api.delay_s = lambda method, path: 30 if "/slow-" in path else 0
        for pod in (*slow, quick):
            member.reporter.status(pod, RUNNING)
        await sleep(1.1)
        assert [path for _, path, _ in api.writes("/status") if "/pods/" in path] == [
            f"/api/v1/namespaces/default{PATCHES}"
        ]
        await sleep(31)
        assert {api.get("pods", pod.name)["status"]["phase"] for pod in slow} == {"Running"}


async def test_a_stale_cache_neither_hides_a_pod_nor_brings_one_back(api, join):
    add(api, "gone")
    api.cache = dict(api.objects)
    api.remove("pods", "gone")
    add(api, "running")
    async with join() as member:
        assert member.pods.keys() == {"running"}
    asked = {path: params.get("resourceVersion") for path, params in api.lists}
    assert int(asked["/api/v1/pods"]) >= 3 and asked["/api/v1/services"] == "0"


async def test_patches_settle_when_the_server_drops_a_field(api, join):
    def drop(obj):
        obj.get("status", {}).pop("observedGeneration", None)
        return obj

    api.normalise = drop
    pod = add(api)
    async with join() as member:
        for _ in range(3):
            member.reporter.status(pod, RUNNING | {"observedGeneration": 1})
            api.patch("pods", "web", {"metadata": {"labels": {"round": str(_)}}})
            await sleep(5)
        assert len(api.writes(PATCHES)) == 1


async def test_a_restart_sends_nothing_that_is_stored_already(api, join):
    pod = add(api)
    for _ in range(2):
        async with join() as member:
            member.reporter.status(pod, RUNNING)
            await sleep(5)
    assert len(api.writes(PATCHES)) == 1


async def test_a_finished_pod_never_runs_again_nor_loses_its_address(api, join):
    pod = add(api, status={"phase": "Failed", "reason": "Lost", "podIP": "10.1.0.2", "startTime": "early"})
    async with join() as member:
        member.reporter.status(pod, RUNNING | {"podIP": "", "startTime": "late"})
        await sleep(1)
        stored = api.get("pods", "web")["status"]
        assert [stored[key] for key in ("phase", "reason", "podIP", "startTime")] == [
            "Failed",
            "Lost",
            "10.1.0.2",
            "early",
        ]
        assert stored["conditions"][0]["status"] == "False"


@pytest.mark.parametrize("first", ["release", "deletion"])
async def test_the_object_goes_only_after_both_release_and_deletion(api, join, first):
    pod = add(api)
    async with join() as member:
        member.reporter.status(pod, DONE)
        steps = {
            "release": lambda: member.reporter.released(pod),
            "deletion": lambda: api.patch("pods", "web", DELETING),
        }
        steps.pop(first)()
        await sleep(600)
        assert api.get("pods", "web")
        steps.popitem()[1]()
        await sleep(1)
        assert api.get("pods", "web") is None
        assert api.writes("/pods/web")[0][2] == {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}}


async def test_a_release_in_mid_patch_does_not_overtake_the_last_status(api, join):
    pod = add(api, **DELETING)
    async with join() as member:
        member.reporter.status(pod, RUNNING)
        await sleep(api.latency_s / 2)
        member.reporter.status(pod, DONE)
        member.reporter.released(pod)
        await member.reporter.flush()
        sent = [body.get("status", {}).get("phase", method) for method, path, body in api.writes() if "/pods/" in path]
        assert sent == ["Running", "Succeeded", "DELETE"]


async def test_a_namesake_gets_neither_the_status_nor_the_deletion(api, join):
    old = add(api, **DELETING)
    async with join() as member:
        api.latency_s = 1
        member.reporter.status(old, DONE)
        member.reporter.released(old)
        await sleep(0.5)
        api.remove("pods", "web")
        add(api, uid="successor")
        await sleep(60)
        assert api.get("pods", "web")["status"] == {}


async def test_a_refused_status_is_logged_once_and_does_not_hold_up_deletion(api, join, caplog):
    pod = add(api)
    refuse(api, PATCHES, InvalidError(422, "bad status"))
    async with join() as member:
        member.reporter.status(pod, DONE)
        await sleep(600)
        assert caplog.text.count("bad status") == 1 and len(api.writes(PATCHES)) < 25
        api.patch("pods", "web", DELETING)
        member.reporter.released(pod)
        await sleep(1)
        assert api.get("pods", "web") is None


async def test_a_static_pod_that_began_offline_gets_its_mirror(api, join):
    api.set_down(True)
    async with join(wait=False) as member:
        member.reporter.status(static(), RUNNING)
        await sleep(100)
        refuse(api, "/pods", ForbiddenError(403, "no such namespace"))
        api.set_down(False)
        await sleep(30)
        api.intercept = lambda *_: None
        await sleep(61)
        assert api.get("pods", "web")["status"]["phase"] == "Running"
        assert not member.pods


async def test_a_restored_manifest_does_not_inherit_its_predecessors_end(api, join):
    async with join() as member:
        member.reporter.status(static(), DONE)
        await sleep(1)
        old = api.get("pods", "web")["metadata"]["uid"]
        assert member.reporter.mirror_status(static())["phase"] == "Succeeded"
        member.reporter.released(static())
        assert member.reporter.mirror_status(static()) is None
        member.reporter.status(static(), RUNNING)
        await sleep(1)
        mirror = api.get("pods", "web")
        assert mirror["metadata"]["uid"] != old and mirror["status"]["phase"] == "Running"
        member.reporter.released(static())
        await sleep(1)
        assert api.get("pods", "web") is None


async def test_orphan_mirrors_go_only_once_the_static_pods_are_known(api, join):
    for name in ("web", "orphan"):
        add(api, name, metadata={"annotations": {MIRROR_ANNOTATION: "one"}})
    async with join() as member:
        await sleep(600)
        assert api.get("pods", "orphan")
        member.directory.put(running_state(static()))
        member.static_synced.set()
        await sleep(1)
        assert api.get("pods", "web") and not api.get("pods", "orphan")


async def test_a_mirror_keeps_the_time_of_a_condition_that_has_not_changed(api, join):
    def status(ready, at):
        return RUNNING | {
            "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": f"2020-01-0{at}T00:00:00Z"}]
        }

    async with join() as member:
        times = []
        for each in (status("True", 1), status("True", 2), status("False", 3)):
            member.reporter.status(static(), each)
            await sleep(1)
            times.append(api.get("pods", "web")["status"]["conditions"][0]["lastTransitionTime"][:10])
    assert times == ["2020-01-01", "2020-01-01", "2020-01-03"]


def starting(reason="ContainerCreating", **more):
    app = {"name": "app", "state": {"waiting": {"reason": reason}}}
    return {"phase": "Pending", "startTime": "2030-01-01T00:00:00Z", "containerStatuses": [app], **more}


def watch_writes(api):
    """The phase of each status patch and the reason of each Event, in the order sent."""
    writes = []

    def intercept(method, path, body):
        if path.endswith(PATCHES):
            writes.append(body["status"]["phase"])
        elif path.endswith("/events") and body["involvedObject"]["kind"] == "Pod":
            writes.append(body["reason"])

    api.intercept = intercept
    return writes


async def test_a_quick_start_costs_one_patch(api, join):
    pod = add(api)
    async with join() as member:
        await sleep(1)
        writes = watch_writes(api)
        for status in (starting(), starting(podIP="10.1.0.2")):
            member.reporter.status(pod, status)
            await sleep(0.1)
        member.reporter.status(pod, RUNNING)
        await sleep(0.1)
        assert writes == ["Running"]
        await sleep(60)
        assert writes == ["Running"]


WAITS = {  # What the API server has, what the node then says, and how long that waits.
    "a slow start is acknowledged": (None, starting(), 0.5),
    "an address alone": (starting(), starting(podIP="10.1.0.2"), 20),
    "a fault at first": (None, starting("ErrImagePull"), 0),
    "a fault later": (starting(), starting("ErrImagePull"), 0),
    "readiness": (RUNNING, RUNNING | {"conditions": [{"type": "Ready", "status": "False"}]}, 0),
    "a running pod's new address": (RUNNING, RUNNING | {"podIP": "10.1.0.3"}, 0),
}


@pytest.mark.parametrize("before, status, wait_s", WAITS.values(), ids=list(WAITS))
async def test_only_a_minor_change_waits_and_never_for_long(api, join, before, status, wait_s):
    pod = add(api)
    async with join() as member:
        if before:
            member.reporter.status(pod, before)
        await sleep(10)
        writes = watch_writes(api)
        member.reporter.status(pod, status)
        if wait_s:
            await sleep(wait_s - 0.05)
            assert not writes
            member.reporter.status(pod, dict(status))  # Saying it again does not begin another wait.
        await sleep(0.1)
        assert writes == [status["phase"]]


async def test_a_flush_sends_what_waits(api, join):
    pod = add(api)
    async with join() as member:
        writes = watch_writes(api)
        member.reporter.status(pod, starting())
        await sleep(0.01)
        await member.reporter.flush()
        assert writes == ["Pending"]


async def test_a_pod_that_never_starts_holds_up_no_event(api, join):
    pods = [add(api, f"p{number}") for number in range(20)]
    async with join() as member:
        await sleep(1)
        writes = watch_writes(api)
        for reason, which in (("Created", pods), ("Started", pods[1:])):
            for pod in which:
                member.events.pod(pod, "Normal", reason, "")
        await sleep(NORMAL_DELAY_S + 1)
        assert writes == ["Created"] * 20 + ["Started"] * 19


@pytest.mark.parametrize("refused", ["/pods/web", PATCHES])
async def test_a_404_from_a_server_that_has_just_started_does_not_strand_a_pod(api, join, refused, caplog):
    pod = add(api, **DELETING)
    async with join() as member:
        refuse(api, refused, NotFoundError(404, 'pod "web" not found'))
        member.reporter.status(pod, DONE)
        member.reporter.released(pod)
        await sleep(60)
        assert "web" in member.pods
        writes = watch_writes(api)
        await sleep(6)
        assert "web" not in member.pods
        assert writes == (["Succeeded"] if refused == PATCHES else [])
        assert "cannot send" not in caplog.text


async def test_a_true_404_ends_with_the_watch(api, join):
    pod = add(api)
    async with join() as member:
        member.reporter.status(pod, RUNNING)
        api.remove("pods", "web")
        await sleep(1)
        writes = watch_writes(api)
        await sleep(60)
        assert not writes


async def test_an_earlier_agents_late_first_status_keeps_its_start_time(api, join):
    pod = add(api)
    async with join() as member:

        def land_first(method, path, body):
            if path.endswith(PATCHES):
                api.intercept = lambda *_: None
                api.patch("pods", "web", {"status": {"startTime": "2029-01-01T00:00:00Z"}})

        api.intercept = land_first
        member.reporter.status(pod, RUNNING | {"startTime": "2030-01-01T00:00:00Z"})
        await sleep(1)
        status = api.get("pods", "web")["status"]
        assert (status["phase"], status["startTime"]) == ("Running", "2029-01-01T00:00:00Z")


async def test_a_mirror_that_is_deleted_before_its_creation_is_answered_is_made_again(api, join):
    async with join() as member:
        member.reporter.status(static(), RUNNING)
        while not api.get("pods", "web"):
            await sleep(api.latency_s / 5)
        api.remove("pods", "web")
        await sleep(10)
        assert api.get("pods", "web")["status"]["phase"] == "Running"


async def test_a_resize_condition_goes_though_the_patch_that_set_it_was_never_answered(api, join):
    pod = add(api)
    resizing = {"type": "PodResizeInProgress", "status": "True"}
    async with join() as member:

        def land_first(method, path, body):
            if path.endswith(PATCHES):
                api.intercept = lambda *_: None
                api.patch("pods", "web", {"status": {"conditions": [resizing]}})

        api.intercept = land_first
        member.reporter.status(pod, RUNNING)
        await sleep(10)
        assert [each["type"] for each in api.get("pods", "web")["status"]["conditions"]] == ["Ready"]
