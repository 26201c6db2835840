import asyncio
import contextlib
import json
import os
import shutil
from pathlib import Path

import pytest

from podwright.cli.docker_shim import parser
from podwright.cli.docker_shim_check import check
from podwright.cri import methods as m
from podwright.dockershim.legacy_outcomes import predict_outcomes
from podwright.dockershim.naming import from_details
from podwright.model import labels as keys
from podwright.model.pod import SOURCE_ANNOTATION
from podwright.rpc.calls import Code, RpcError
from podwright.wire import cri_pb2 as pb
from support.cri_contract import fails_with, read_log, until

WORKS = "trap 'exit 9' TERM; echo working; sleep 600 & wait"
OLD_UID, NEW_UID, EDITED_UID = "0" * 32, "1" * 32, "2" * 32
FORMATS = Path(__file__).parents[2] / "fixtures/formats"


def wide_listings(node):
    return sum(name == "list" and "docker.type" not in request.query["filters"] for name, request in node.docker.calls)


async def test_legacy_containers_are_shown_collected_once_stopped_and_remembered_until_removed(node, cri, docker):
    await node.stop_shim()
    infra, app = await docker.legacy_pod("job", "uid-1", WORKS, host_port=8080)
    stranger = await docker.create("true", name="k8s_app.1_job_default_uid-1_ab")
    for book in ("leases", "rules"):
        (node.root / book / infra).touch()
    await node.start_shim()
    assert await cri.sandboxes(state={"state": pb.SANDBOX_NOTREADY}, label_selector={keys.POD_UID: "uid-1"}) == {infra}
    assert await cri.containers(pod_sandbox_id=infra, state={"state": pb.CONTAINER_RUNNING}) == {app}
    status = await cri.status(app)
    assert (status.metadata.name, status.metadata.attempt, status.annotations[keys.HASH]) == ("app", 3, "d8dbe16c")

    await cri(m.STOP_CONTAINER, container_id=app, timeout=30)
    await cri(m.STOP_POD_SANDBOX, pod_sandbox_id=infra)
    assert not node.held() and node.freed_legacy_ports == [("job_default", [8080])]
    await until(lambda: set(node.docker.containers) == {stranger})

    await node.start_shim()
    status = await cri.status(app)
    assert (status.state, status.exit_code) == (pb.CONTAINER_EXITED, 9)
    assert read_log(status.log_path) == [("stdout", "working")]
    assert (await cri.containers(), await cri.sandboxes()) == ({app}, {infra})
    with fails_with(Code.FAILED_PRECONDITION):
        await cri(m.START_CONTAINER, container_id=app)
    await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=infra)
    assert not (await cri.containers() or await cri.sandboxes() or list(node.settings.state.glob("*/*")))
    assert node.plugin_calls("addresses DEL") == 1


async def test_the_extra_listing_ends_for_good_with_the_last_legacy_container(node, cri, docker, caplog):
    await node.stop_shim()
    infra, _ = await docker.legacy_pod("web", "uid-1", WORKS)
    caplog.set_level("INFO")
    caplog.clear()
    await node.start_shim(legacy_check_s=0.01)
    before = wide_listings(node)
    await until(lambda: wide_listings(node) > before + 3)
    await cri(m.STOP_POD_SANDBOX, pod_sandbox_id=infra)
    await until(lambda: "not looked for again" in caplog.text)
    node.docker.calls.clear()
    for _ in range(5):
        await cri.containers()
        await cri.sandboxes()
        await asyncio.sleep(0.02)
    assert (node.docker.count("list"), wide_listings(node)) == (10, 0)


OUTCOMES = [
    ("Always", WORKS, "uid-1", "restarts"),
    ("OnFailure", WORKS, "uid-1", "restarts"),
    ("OnFailure", "exit 1", "uid-1", "restarts"),
    ("OnFailure", "exit 0", "uid-1", "has ended"),
    ("Never", WORKS, "uid-1", "ends"),
    ("Never", "exit 1", "uid-1", "has ended"),
    ("Never", "exit 0", "another", "RUNS AGAIN"),
    ("Always", WORKS, "another", "restarts"),
]


@pytest.mark.parametrize("policy, script, uid, outcome", OUTCOMES)
async def test_the_predicted_outcome_follows_the_restart_policy(node, docker, policy, script, uid, outcome):
    await node.stop_shim()
    entries = [from_details(await docker.inspect(each)) for each in await docker.legacy_pod("job", "uid-1", script)]
    pod = {"metadata": {"name": "job", "namespace": "default", "uid": uid}, "spec": {"restartPolicy": policy}}
    assert [predict_outcomes(entries, pods)[0].outcome for pods in ([pod], [], None)] == [
        outcome,
        "is removed",
        "unknown",
    ]


async def test_the_check_changes_nothing_and_fails_while_a_run_once_pod_would_run_again(node, docker, tmp_path, capsys):
    await node.stop_shim()
    await docker.legacy_pod("job-n1", "uid-1", WORKS, host_port=8080)
    options = parser().parse_args(["--check", f"--pod-manifest-path={tmp_path}", "--hostname-override=n1"])
    spec = {"restartPolicy": "Never", "containers": [{"name": "app", "image": "x"}]}
    node.docker.calls.clear()
    for metadata, code, words in (({}, 1, "RUNS AGAIN"), ({"uid": "uid-1"}, 0, "ends")):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job", **metadata}, "spec": spec}
        (tmp_path / "job.json").write_text(json.dumps(pod))
        assert await check(node.settings, options) == code
        assert f"default/job-n1 Never {words} app 8080/tcp" in " ".join(capsys.readouterr().out.split())
    assert {request.method for _, request in node.docker.calls} == {"GET"}


async def test_the_check_knows_that_a_static_pod_keeps_its_history(node, docker, tmp_path, capsys):
    await node.stop_shim()
    await docker.legacy_pod("job-n1", OLD_UID, "exit 0")
    spec = {"restartPolicy": "Never", "containers": [{"name": "app", "image": "x"}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"}, "spec": spec}
    (tmp_path / "job.json").write_text(json.dumps(pod))
    options = parser().parse_args(["--check", f"--pod-manifest-path={tmp_path}", "--hostname-override=n1"])
    assert await check(node.settings, options) == 0
    assert "has ended" in capsys.readouterr().out


def ask_for_sandbox(cri, uid, source="file", name="job"):
    metadata = {"name": name, "namespace": "default", "uid": uid}
    return cri.sandbox(pb.PodSandboxConfig(metadata=metadata, annotations={SOURCE_ANNOTATION: source}))


async def test_a_static_pods_containers_are_listed_under_its_new_uid_once_they_have_stopped(node, cri, docker):
    await node.stop_shim()
    infra, app = await docker.legacy_pod("job", OLD_UID, WORKS, host_port=8080)
    await node.start_shim()
    with pytest.raises(RpcError, match=f"docker stop {app[:12]}"):
        await ask_for_sandbox(cri, NEW_UID)
    await cri(m.STOP_CONTAINER, container_id=app, timeout=30)
    with pytest.raises(RpcError, match="listed under the new one"):
        await ask_for_sandbox(cri, NEW_UID)
    assert not node.docker.containers and node.freed_legacy_ports == [("job_default", [8080])]

    await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=infra)  # The old UID is an orphan's.
    await node.start_shim()
    (sandbox,) = await cri.sandboxes(label_selector={keys.POD_UID: NEW_UID})
    (container,) = await cri.containers(pod_sandbox_id=sandbox, label_selector={keys.POD_UID: NEW_UID})
    status = await cri.status(container)
    assert (status.exit_code, read_log(status.log_path)) == (9, [("stdout", "working")])
    await ask_for_sandbox(cri, NEW_UID)
    await ask_for_sandbox(cri, EDITED_UID)
    await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=sandbox)
    await cri.remove_all()
    assert not list(node.settings.state.glob("*/*"))


SUCCESSORS = {  # The request for a sandbox, the days since the old pod ended, and whether it is that pod.
    "the same static pod": ({"uid": NEW_UID}, 6, True),
    "one from a URL": ({"uid": NEW_UID, "source": "http"}, 0, True),
    "one that has kept its UID": ({"uid": OLD_UID}, 0, False),
    "one of another name": ({"uid": NEW_UID, "name": "other"}, 0, False),
    "a pod from the API server": ({"uid": "a-b-c", "source": "api"}, 0, False),
    "one that comes much later": ({"uid": NEW_UID}, 8, False),
}


@pytest.mark.parametrize("request_, days, is_same", SUCCESSORS.values(), ids=list(SUCCESSORS))
async def test_a_static_pod_is_remembered_after_its_removal_as_an_orphan(node, cri, docker, request_, days, is_same):
    await node.stop_shim()
    infra, _ = await docker.legacy_pod("job", OLD_UID, WORKS)
    await node.start_shim()
    await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=infra)
    for path in node.settings.state.glob("*/*.json"):
        os.utime(path, (0, path.stat().st_mtime - days * 86400))
    await node.start_shim()
    assert not await cri.containers()
    with fails_with(Code.FAILED_PRECONDITION) if is_same else contextlib.nullcontext():
        await ask_for_sandbox(cri, **request_)
    assert len(await cri.containers()) == is_same


async def test_the_first_version_of_each_stored_format_opens(node, cri):
    await node.stop_shim()
    # The copies are new files, so the records of static pods have not expired.
    shutil.copytree(FORMATS / "docker-shim-v1", node.settings.state, copy_function=shutil.copy, dirs_exist_ok=True)
    network = {"name": "n", "type": "addresses", "capabilities": {"ipRanges": True}}
    (node.root / "conf/10-fake.conflist").write_text(json.dumps(network))
    await node.start_shim()
    assert (await cri.sandbox_status("a" * 64)).metadata.uid == "uid-web"
    assert (await cri.status("b" * 64)).exit_code == 143
    assert (await cri(m.STATUS)).status.conditions[1].status
    with fails_with(Code.FAILED_PRECONDITION):
        await ask_for_sandbox(cri, NEW_UID)
    (inherited,) = await cri.containers(label_selector={keys.POD_UID: NEW_UID})
    assert (await cri.status(inherited)).exit_code == 143
