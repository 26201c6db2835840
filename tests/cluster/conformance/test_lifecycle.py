"""Pods over time: init containers, restarts, probes, hooks and updates.

All the pods start together and a watch records every version of each, so their waits overlap.
"""

import asyncio
import contextlib
import threading
from datetime import datetime

import pytest
from grpclib.health.service import Health
from grpclib.server import Server

from support import cluster, kubelet_api, lab
from support.cluster import FOREVER, condition, container, holds
from support.manifest_dir import entry

GRPC_PORT = 18082
WEB = f"touch /tmp/ok; httpd -p {{port}} -h /tmp; {FOREVER}"
RUNS = [{"name": "runs", "mountPath": "/runs"}]
# Fails, then succeeds, then stays.
BY_TURNS = f"echo >> /runs/all; case $(wc -l < /runs/all) in 1) exit 1;; 2) exit 0;; esac; {FOREVER}"
OFTEN = {**lab.PROBE_TIMES, "failureThreshold": 1}
DELAY_S = 4


def lively(name, script, handler):
    """Its liveness is probed only once the same probe has passed, however slowly the container starts."""
    startup = {**handler, **OFTEN, "failureThreshold": 240}
    return container(script, name, startupProbe=startup, livenessProbe={**handler, **OFTEN})


def probed_containers():
    has_file = {"exec": {"command": ["cat", "/tmp/ok"]}}
    relay = f"nc -ll -p 5000 -e nc {lab.env('LAB_HOST_IP')} {GRPC_PORT} & {FOREVER}"
    return [
        lively("exec", f"touch /tmp/ok; {FOREVER}", has_file),
        lively("http", WEB.format(port=8001), {"httpGet": {"port": 8001, "path": "/ok"}}),
        lively("exec-doomed", f"touch /tmp/ok; {FOREVER}", has_file),
        lively("http-doomed", WEB.format(port=8004), {"httpGet": {"port": 8004, "path": "/ok"}}),
        lively("tcp", WEB.format(port=8002), {"tcpSocket": {"port": 8002}}),
        lively("grpc", relay, {"grpc": {"port": 5000}}),
        container(name="grpc-closed", livenessProbe={"grpc": {"port": 5001}, **OFTEN}),
        container(WEB.format(port=8003), "http-404", livenessProbe={"httpGet": {"port": 8003}, **OFTEN}),
        container(name="never", readinessProbe={"exec": {"command": ["false"]}, **OFTEN}),
    ]


@contextlib.contextmanager
def grpc_health_server():
    """busybox speaks no gRPC, so a container relays its probes to this server."""
    done = threading.Event()

    async def serve():
        server = Server([Health()])
        await server.start(lab.env("LAB_HOST_IP"), GRPC_PORT)
        await asyncio.to_thread(done.wait)
        server.close()

    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.fixture(scope="module")
def batch():
    with grpc_health_server(), cluster.Namespace() as ns, cluster.Watch(ns.path("pods")) as watch:
        volumes = [{"name": "runs", "emptyDir": {}}]
        for policy in ("Always", "OnFailure", "Never"):
            app = container(BY_TURNS, volumeMounts=RUNS)
            ns.pod(policy.lower(), containers=[app], restartPolicy=policy, volumes=volumes)
        ns.pod("probed", containers=probed_containers())
        for policy, then in (("Always", FOREVER), ("Never", "true")):
            inits = [container(f"echo {name} >> /runs/all", name, volumeMounts=RUNS) for name in ("first", "second")]
            app = container(f"cat /runs/all; {then}", volumeMounts=RUNS)
            spec = {"containers": [app], "restartPolicy": policy, "volumes": volumes}
            ns.pod(f"init-{policy.lower()}", initContainers=inits, **spec)
            failing = [container("exit 1", "first"), inits[1]]
            ns.pod(f"init-fails-{policy.lower()}", initContainers=failing, **spec)
        probe = {"exec": {"command": ["true"]}, "initialDelaySeconds": DELAY_S, **OFTEN}
        ns.pod("delayed", containers=[container(readinessProbe=probe)])
        ns.pod("web", "exec httpd -f -vv -p 80 -h /tmp", {"labels": {"stage": "first"}})
        yield ns, watch


@pytest.fixture(scope="module")
def ns(batch):
    return batch[0]


@pytest.fixture
def history(batch):
    """The versions of a pod's container status, oldest first."""

    def entries(pod, name="app"):
        return [entry(each, name) for each in batch[1].versions(pod) if each["status"].get("containerStatuses")]

    return entries


def restarted(ns, pod, name, times):
    def check(found):
        return found["status"]["containerStatuses"] and entry(found, name)["restartCount"] >= times

    return ns.await_pod(pod, check, f"restart {times} of {name}")


def await_probes(ns, name, kind, result, times=3):
    """By the metrics, since a pod with this many containers runs into the limit on Events."""

    def count():
        page = kubelet_api.Scrape(kubelet_api.get("/metrics/probes"))
        return page.one("prober_probe_total", namespace=ns.name, container=name, probe_type=kind, result=result).value

    lab.wait_for(lambda: count() >= times, f"{times} {result} probes of {name}")


def never_ran(entries):
    return entries and all(set(each["state"]) == {"waiting"} and not each.get("containerID") for each in entries)


@pytest.mark.parametrize(("policy", "phase"), [("always", "Running"), ("never", "Succeeded")], ids=["always", "never"])
def test_init_containers_run_in_order_before_the_app(ns, policy, phase):
    pod = ns.in_phase(f"init-{policy}", phase)
    assert holds(pod, "Initialized")
    for each in pod["status"]["initContainerStatuses"]:
        assert (each["state"]["terminated"]["exitCode"], each["ready"], each["restartCount"]) == (0, True, 0)
    assert lab.wait_for(lambda: ns.logs(f"init-{policy}")) == "first\nsecond\n"


def test_a_failed_init_container_fails_a_pod_that_never_restarts(ns, history):
    pod = ns.in_phase("init-fails-never", "Failed")
    assert entry(pod, "first")["state"]["terminated"]["exitCode"] == 1
    assert condition(pod, "Initialized")["reason"] == "ContainersNotInitialized"
    assert never_ran([*history("init-fails-never"), entry(pod), entry(pod, "second")])


@pytest.mark.parametrize("name", ["exec", "http", "tcp", "grpc"])
def test_a_live_container_is_left_alone(ns, name):
    await_probes(ns, name, "Liveness", "successful")
    status = entry(ns.get("pods", "probed"), name)
    assert (status["restartCount"], list(status["state"])) == (0, ["running"])


@pytest.mark.parametrize("way", ["exec", "http"])
def test_a_container_that_stops_being_live_is_restarted(ns, history, way):
    name = f"{way}-doomed"
    await_probes(ns, name, "Liveness", "successful")
    ns.kubectl("exec", "probed", "-c", name, "--", "rm", "/tmp/ok", check=False)  # It may die with the container.
    assert entry(restarted(ns, "probed", name, 1), name)["restartCount"] == 1
    assert "CrashLoopBackOff" not in str(history("probed", name)), "a first restart has no back-off"


def test_a_failing_grpc_probe_restarts_the_container(ns):
    await_probes(ns, "grpc-closed", "Liveness", "failed", times=1)
    restarted(ns, "probed", "grpc-closed", 1)


def test_readiness_waits_for_the_initial_delay(ns):
    pod = ns.running("delayed")
    started = datetime.fromisoformat(entry(pod)["state"]["running"]["startedAt"])
    ready = datetime.fromisoformat(condition(pod, "Ready")["lastTransitionTime"])
    assert (ready - started).total_seconds() >= DELAY_S
    assert entry(pod)["restartCount"] == 0


def test_a_container_that_is_never_ready_is_not_restarted(ns, history):
    await_probes(ns, "never", "Readiness", "failed")
    assert {(each["ready"], each["restartCount"]) for each in history("probed", "never")} == {(False, 0)}
    assert not holds(ns.get("pods", "probed"), "Ready")


@pytest.fixture(scope="module")
def calls(ns):
    """What the pod `web` was asked for by two containers with hooks: while they ran, and by their end."""

    def hooked(way):
        def fetch(moment):
            return f"wget -q -O- http://{address}/{way}-{moment} || true"

        def hook(moment):
            if way == "exec":
                return {"exec": {"command": ["sh", "-c", fetch(moment)]}}
            return {"httpGet": {"host": address, "port": 80, "path": f"/{way}-{moment}"}}

        script = f"trap '{fetch('term')}; exit' TERM; {fetch('up')}; sleep 3600 & wait"
        return container(script, way, lifecycle={"postStart": hook("post-start"), "preStop": hook("pre-stop")})

    def asked(*awaited):
        paths = [line.partition("url:/")[2] for line in ns.logs("web").splitlines() if "url:/" in line]
        assert set(awaited) <= set(paths), paths
        return paths

    address = ns.running("web")["status"]["podIP"]
    ns.pod("hooked", containers=[hooked("exec"), hooked("http")], terminationGracePeriodSeconds=30)
    ns.running("hooked")
    running = lab.wait_for(lambda: asked("exec-up", "http-up", "exec-post-start", "http-post-start"))
    ns.delete("pods", "hooked")
    return running, lab.wait_for(lambda: asked("exec-term", "http-term"))


@pytest.mark.parametrize("way", ["exec", "http"])
def test_a_post_start_hook_runs_once(calls, way):
    assert [paths.count(f"{way}-post-start") for paths in calls] == [1, 1]


@pytest.mark.parametrize("way", ["exec", "http"])
def test_a_pre_stop_hook_runs_before_term(calls, way):
    running, ended = calls
    assert [path for path in ended[len(running) :] if path.startswith(way)] == [f"{way}-pre-stop", f"{way}-term"]


def test_a_pod_is_seen_from_creation_to_removal(batch, ns, calls):
    lab.wait_for(lambda: any(kind == "DELETED" and pod["metadata"]["name"] == "hooked" for kind, pod in batch[1].seen))
    versions = batch[1].versions("hooked")
    stages = [(pod["status"]["phase"], "deletionTimestamp" in pod["metadata"]) for pod in versions]
    assert (stages[0], stages[-1][1]) == (("Pending", False), True)
    assert stages.index(("Running", False)) < stages.index(("Running", True))
    assert stages[-1][0] in ("Succeeded", "Failed")
    assert cluster.traces(versions[0]) == []


def test_a_pod_has_the_nodes_address(ns):
    status = ns.running("web")["status"]
    assert (status["hostIP"], status["hostIPs"]) == (lab.env("LAB_NODE_IP"), [{"ip": lab.env("LAB_NODE_IP")}])


def test_a_new_label_reaches_the_node_and_restarts_nothing(ns):
    before = entry(ns.running("web"))
    ns.patch("pods", "web", metadata={"labels": {"stage": f"second-{ns.name}"}})
    lab.wait_for(lambda: f"second-{ns.name}" in kubelet_api.get("/pods"), "the node to know the label")
    assert entry(ns.running("web")) == before


def test_ephemeral_containers_are_added_one_after_another(ns):
    ns.running("init-always")
    for name in ("debug-1", "debug-2"):
        added = [container(f"echo {name}; {FOREVER}", name)]
        ns.patch("pods", "init-always/ephemeralcontainers", spec={"ephemeralContainers": added})
        assert lab.wait_for(lambda name=name: ns.logs("init-always", name)) == f"{name}\n"

    def running(pod):
        return {each["name"] for each in pod["status"]["ephemeralContainerStatuses"] if "running" in each["state"]}

    ns.await_pod("init-always", lambda pod: running(pod) == {"debug-1", "debug-2"})


def test_a_deadline_set_later_ends_the_pod(ns):
    ns.pod("overdue")
    ns.running("overdue")
    ns.patch("pods", "overdue", spec={"activeDeadlineSeconds": 1})
    assert ns.in_phase("overdue", "Failed")["status"]["reason"] == "DeadlineExceeded"


def test_a_failing_init_container_is_retried_and_holds_back_the_rest(ns, history):
    pod = restarted(ns, "init-fails-always", "first", 2)
    assert (pod["status"]["phase"], holds(pod, "Initialized")) == ("Pending", False)
    assert never_ran(history("init-fails-always") + history("init-fails-always", "second"))


def test_each_restart_policy(ns):
    restarted(ns, "always", "app", 2)
    pods = [ns.running("always"), ns.in_phase("onfailure", "Succeeded"), ns.in_phase("never", "Failed")]
    seen = [(entry(pod)["restartCount"], *entry(pod)["state"], holds(pod, "Ready")) for pod in pods]
    assert seen == [(2, "running", True), (1, "terminated", False), (0, "terminated", False)]


def test_the_restart_count_only_rises(ns, history):
    def counts():
        return [each["restartCount"] for each in history("probed", "http-404")]

    lab.wait_for(lambda: 2 in counts(), "a second restart")
    assert (seen := counts()) == sorted(seen)
    assert seen[0] == 0
