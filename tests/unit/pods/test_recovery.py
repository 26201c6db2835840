"""A restart of the agent, at any point, changes nothing."""

import asyncio
import shutil
from pathlib import Path

import pytest

from podwright.cri import methods
from podwright.model import labels
from podwright.model.layout import Layout
from podwright.model.pod import API, FILE
from podwright.pods.record import FILE_NAME, PORTS_FILE_NAME, read_ports, read_records
from podwright.rpc.calls import Code, rpc_error
from podwright.runtime.exits import ExitWatch
from support.node_rig import app, on_rig

FORMATS = Path(__file__).parents[2] / "fixtures/formats"
MUTATIONS = (
    *(methods.RUN_POD_SANDBOX, methods.CREATE_CONTAINER, methods.START_CONTAINER, methods.STOP_CONTAINER),
    *(methods.STOP_POD_SANDBOX, methods.REMOVE_CONTAINER, methods.REMOVE_POD_SANDBOX),
)


@pytest.mark.parametrize("after", range(1, 14))
@on_rig()
async def test_a_kill_after_any_effect_ends_the_same(rig, after):
    effects, reached = [], asyncio.Event()

    def counted(handle):
        async def call(request):
            reply = await handle(request)
            effects.append(request)
            if len(effects) == after:
                reached.set()
                await asyncio.Event().wait()  # The agent never hears of this one.
            return reply

        return call

    async def killer():
        await reached.wait()
        await rig.restart()

    rig.handlers.update({method: counted(rig.handlers[method]) for method in MUTATIONS})
    killed = asyncio.create_task(killer())
    inits = [app("sleep 1", "init"), app(name="side", restartPolicy="Always")]
    pod = rig.put("job", "sleep 2", restartPolicy="Never", initContainers=inits)
    await rig.until(lambda: rig.phase(pod) == "Succeeded")
    rig.delete(pod)
    await rig.until(lambda: pod.uid in rig.gone)
    assert killed.done()
    assert (rig.created(), len(rig.requests("StartContainer"))) == (["init", "side", "app"], 3)
    assert not (rig.runtime.containers or rig.runtime.sandboxes or rig.runtime.leases)


@pytest.mark.parametrize("source", [API, FILE])
@on_rig()
async def test_readiness_does_not_flip(rig, source):
    def probed(name, command):
        probe = {"exec": {"command": [command]}, "initialDelaySeconds": 20, "periodSeconds": 20, "successThreshold": 2}
        started = {"exec": {"command": ["true"]}, "initialDelaySeconds": 15}
        return rig.put(name, containers=[app(readinessProbe=probe, startupProbe=started)], source=source)

    ready, _ = probed("ready", "true"), probed("never", "false")
    await rig.until(lambda: rig.ready(ready))
    before = {uid: len(reports) for uid, reports in rig.reports.items()}
    for _ in range(5):
        await rig.restart()
        await asyncio.sleep(30)
    assert {uid: len(reports) for uid, reports in rig.reports.items()} == before


@on_rig()
async def test_a_static_pod_of_another_kubelet_is_probed_before_it_is_reported(rig):
    probe = {"exec": {"command": ["true"]}, "periodSeconds": 60}
    pod = await rig.running(containers=[app(readinessProbe=probe)], source=FILE)
    await rig.kill()
    (rig.layout.pod_dir(pod.uid) / FILE_NAME).unlink()
    rig.reports.clear()
    await rig.start()
    await asyncio.sleep(5)
    assert [each["containerStatuses"][0]["ready"] for each in rig.reports[pod.uid]] == [True]


@on_rig()
async def test_a_container_hashed_by_an_older_kubelet_is_kept(rig):
    pod = await rig.running()
    await rig.kill()
    rig.runtime.containers[rig.container_id(pod)].status.annotations[labels.HASH] = "0ld"
    await rig.start()
    await asyncio.sleep(30)
    assert (rig.created(), rig.requests("StopContainer")) == (["app"], [])


@on_rig()
async def test_an_outage_of_the_runtime_fails_no_probe_and_is_no_empty_list(rig):
    probe = {"exec": {"command": ["true"]}, "periodSeconds": 1, "failureThreshold": 1}
    pod = await rig.running(containers=[app(livenessProbe=probe, readinessProbe=probe)])
    working, reports = dict(rig.handlers), len(rig.reports[pod.uid])

    async def away(_):
        raise rpc_error(Code.UNAVAILABLE, "connection refused")

    rig.handlers.update({method: away for method in working if not method.streams})
    await asyncio.sleep(120)
    assert "container runtime is down" in rig.facts.runtime_error
    assert rig.agent.monitor.problem() == ""
    await asyncio.sleep(200)
    assert "has not listed its pods" in rig.agent.monitor.problem()
    rig.handlers.update(working)
    await asyncio.sleep(20)
    assert (rig.facts.runtime_error, rig.created(), len(rig.reports[pod.uid])) == ("", ["app"], reports)


def test_the_first_format_of_a_status_record_opens(tmp_path):
    layout = Layout(tmp_path)
    for uid in ("good", "torn"):
        layout.pod_dir(uid).mkdir(parents=True)
    shutil.copy(FORMATS / "pod-status-v1.json", layout.pod_dir("good") / FILE_NAME)
    (layout.pod_dir("torn") / FILE_NAME).write_text('{"version": 1, "status": {"containerStatuses": 7}}')
    records = read_records(layout)
    assert (records["good"]["phase"], records["good"]["reason"], records["torn"]) == ("Failed", "Evicted", {})
    assert records["good"]["containerStatuses"][0]["restartCount"] == 2
    assert (layout.pod_dir("torn") / f"{FILE_NAME}.bad").exists()


def test_the_first_format_of_a_ports_record_opens(tmp_path):
    layout = Layout(tmp_path)
    layout.pod_dir("web").mkdir(parents=True)
    shutil.copy(FORMATS / "pod-ports-v1.json", layout.pod_dir("web") / PORTS_FILE_NAME)
    assert read_ports(layout, "web") == [("TCP", 8080, ""), ("UDP", 53, "192.0.2.1")]
    assert read_ports(layout, "other") == []


@on_rig()
async def test_at_a_start_only_a_pod_with_nothing_to_start_waits_to_have_its_volumes_refreshed(rig):
    def publish(text):
        rig.objects.replace(FILE, {("ConfigMap", "default", "c"): {"metadata": {"name": "c"}, "data": {"key": text}}})

    def mounting_it(name):
        volumes = [{"name": "v", "configMap": {"name": "c"}}]
        return rig.put(name, containers=[app(volumeMounts=[{"name": "v", "mountPath": "/v"}])], volumes=volumes)

    publish("old")
    old = mounting_it("old")
    await rig.until(lambda: rig.ready(old))
    await rig.kill()
    publish("new")
    file = rig.layout.pod_dir(old.uid) / "volumes/kubernetes.io~configmap/v/key"
    await rig.start(taken_over=(taken_over := asyncio.Event()))
    new = mounting_it("new")
    await rig.until(lambda: rig.ready(new))
    assert file.read_text() == "old"
    taken_over.set()
    await rig.until(lambda: file.read_text() == "new")


@on_rig()
async def test_the_processes_of_running_pods_are_watched_after_the_takeover_and_others_at_once(rig, monkeypatch):
    watched = []
    monkeypatch.setattr(ExitWatch, "_watch", lambda self, thing: watched.append(thing.id))
    old = await rig.running()
    await rig.kill()
    watched.clear()
    await rig.start(taken_over=(taken_over := asyncio.Event()))
    new = rig.put("new")
    await rig.until(lambda: rig.ready(new))
    assert (rig.container_id(old) in watched, rig.container_id(new) in watched) == (False, True)
    taken_over.set()
    await asyncio.sleep(0.1)
    assert rig.container_id(old) in watched
