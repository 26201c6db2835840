"""Nothing that a pod, its objects or its image says reaches a file outside the pod. docs/limits.md lists the guards."""

import json
import os

import pytest

from podwright.dockershim import naming
from podwright.dockershim.create_options import recorded_cgroup_files
from podwright.manifests.reading import read_manifests
from podwright.model import labels
from podwright.model.errors import BlockedError
from podwright.model.observed import Attempt, State
from podwright.runtime.termination import termination_message
from podwright.sources.api_objects import ApiObjects
from podwright.wire import cri_pb2 as pb
from support.engine_contract import handling
from support.fake_docker_node import node  # noqa: F401
from support.memory_api import MemoryApi
from support.node_rig import app, on_rig
from support.volumes import VolumeRig, pod_with

CONFIG = {"configMap": {"name": "c"}}
ESCAPES = ["../outside", "a/../../outside", "/outside", "..", "a\0"]


@pytest.fixture
def outside(tmp_path):
    """A directory that a test must leave as it is."""
    (directory := tmp_path / "outside").mkdir()
    (directory / "secret").write_text("secret")
    yield directory
    assert {path.name: path.read_text() for path in directory.iterdir()} == {"secret": "secret"}


def manifest(metadata=None, container=None, **spec):
    spec = {"containers": [{"name": "a", "image": "a", **(container or {})}], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", **(metadata or {})}, "spec": spec}


def mounting(source, **mount):
    return manifest(
        None, {"volumeMounts": [{"name": "v", "mountPath": "/v", **mount}]}, volumes=[{"name": "v", **source}]
    )


PATH_PARTS = {  # Each field that becomes part of a path on the node.
    "name": lambda text: manifest({"name": text}),
    "namespace": lambda text: manifest({"namespace": text}),
    "uid": lambda text: manifest({"uid": text}),
    "containers[0].name": lambda text: manifest(None, {"name": text}),
    "initContainers[0].name": lambda text: manifest(initContainers=[{"name": text, "image": "a"}]),
    "volumes[0].name": lambda text: manifest(volumes=[{"name": text}]),
    "subPath": lambda text: mounting({"emptyDir": {}}, subPath=text),
    "subPathExpr": lambda text: mounting({"emptyDir": {}}, subPathExpr=text),
    "items[0].path": lambda text: mounting({"secret": {"secretName": "a", "items": [{"key": "a", "path": text}]}}),
    "localhostProfile": lambda text: manifest(
        securityContext={"seccompProfile": {"type": "Localhost", "localhostProfile": text}}
    ),
    "data": lambda text: {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {text: ""}},
}


@pytest.mark.parametrize("field", PATH_PARTS)
def test_a_manifest_cannot_put_a_path_where_a_name_belongs(field):
    def errors(text):
        reading = read_manifests(json.dumps(PATH_PARTS[field](text)).encode(), "a")
        return [problem.field for problem in reading.problems if problem.severity == "error"]

    assert errors("fine") == []
    for text in ESCAPES:
        assert any(field in each for each in errors(text)), text


@pytest.mark.parametrize("key", ["../../../../../../outside/secret", "{outside}/secret", "..data", "..data/x", "."])
@pytest.mark.parametrize("as_item", [False, True])
async def test_a_key_or_path_that_no_api_server_checked_writes_nothing(tmp_path, outside, key, as_item):
    rig, key = VolumeRig(tmp_path / "kubelet"), key.format(outside=outside)
    rig.objects.config_map("c", {"a" if as_item else key: "overwritten"})
    source = {"configMap": {"name": "c", "items": [{"key": "a", "path": key}] * as_item}}
    with pytest.raises(BlockedError, match="invalid path"):
        await rig.start(pod_with(source))


async def test_no_container_may_write_to_a_volume_that_the_agent_writes_to(tmp_path):
    rig = VolumeRig(tmp_path)
    rig.objects.config_map("c", {"a": "1"})
    await rig.volumes.set_up(pod := pod_with(CONFIG, mount={"readOnly": False}))
    assert (await rig.attach(pod)).mounts[0].readonly


@pytest.mark.parametrize("link", ["..data", "..data_tmp", "..old", "secret", "stray"])
async def test_a_link_planted_in_a_config_map_is_not_written_or_removed_through(tmp_path, outside, link):
    rig, pod = VolumeRig(tmp_path / "kubelet"), pod_with(CONFIG)
    rig.objects.config_map("c", {"a": "1"})
    volume = await rig.start(pod)
    (volume / link).unlink(missing_ok=True)
    (volume / link).symlink_to(outside)
    rig.objects.config_map("c", {"secret": "overwritten"})
    await rig.volumes.set_up(pod)
    assert (volume / "..data/secret").read_text() == "overwritten"
    await rig.volumes.remove(pod.uid)
    assert not volume.exists()


def test_a_termination_log_that_is_a_link_or_a_pipe_gives_nothing(tmp_path, outside):
    (tmp_path / "file").write_text("bye")
    (tmp_path / "link").symlink_to(outside / "secret")
    os.mkfifo(tmp_path / "pipe")
    attempts = (
        Attempt(id="a", name="a", sandbox_id="", state=State.EXITED, message_file=str(tmp_path / name))
        for name in ("file", "link", "pipe")
    )
    assert list(map(termination_message, attempts)) == ["bye", "", ""]


@on_rig()
async def test_a_volume_at_the_termination_logs_path_is_neither_read_nor_removed(rig, outside):
    mount = {"name": "v", "mountPath": "/dev/termination-log"}
    container = app("exit 1", terminationMessagePath=mount["mountPath"], volumeMounts=[mount])
    volume = {"name": "v", "hostPath": {"path": str(outside / "secret")}}
    pod = rig.put("web", containers=[container], volumes=[volume], restartPolicy="Never")
    await rig.until(lambda: rig.phase(pod) == "Failed")
    assert "secret" not in rig.entry(pod)["state"]["terminated"].get("message", "")
    rig.delete(pod)
    await rig.until(lambda: pod.uid in rig.gone)
    rig.remove(pod)
    await rig.until(lambda: not rig.runtime.containers)


@on_rig()
async def test_a_pods_labels_cannot_claim_another_pods_identity(rig):
    victim = await rig.running("victim")
    claims = {labels.POD_UID: victim.uid, labels.POD_NAME: "victim", labels.POD_NAMESPACE: "other"}
    pod = await rig.running("web", metadata={"labels": claims})
    given = rig.requests("RunPodSandbox")[-1].config.labels
    assert [given[key] for key in claims] == [pod.uid, "web", "default"]


@pytest.mark.parametrize("name", ["../../other/secrets/a", "..", ".", "", "a/status", "%2e%2e"])
async def test_a_reference_cannot_make_the_node_ask_for_another_url(name):
    api, asked = MemoryApi(), []
    api.intercept = lambda method, path, body: asked.append(path)
    for each in name, "a":
        assert await ApiObjects(api).get("Secret", "default", each) is None
    assert asked == ["/api/v1/namespaces/default/secrets/a"]


# Docker copies an image's labels to its containers, unless their creator sets the same ones.


@pytest.mark.parametrize(
    "label, kept",
    [
        ('{"/etc/hosts": "a", "cpu.max/../../a": "b", "memory.high": "1"}', {"memory.high": "1"}),
        ("[1]", {}),
        ("[" * 5000, {}),
    ],
    ids=["paths", "shape", "nesting"],
)
def test_an_images_label_cannot_name_a_file_as_a_limit(label, kept):
    entry = naming.Entry(id="a", name="a", pod=pb.PodSandboxMetadata(), raw_labels={naming.CGROUP_FILES: label})
    assert recorded_cgroup_files(entry) == kept


async def test_an_images_label_cannot_send_a_legacy_containers_log_to_a_file(node, outside):  # noqa: F811
    await node.stop_shim()
    async with handling(node.docker.endpoint) as docker:
        _, container = await docker.legacy_pod("job", "uid-1", "echo overwritten")
        node.docker.containers[container]["Config"]["Labels"][naming.LOG_PATH] = str(outside / "new")
        await node.start_shim()
        assert (await node.cri.status(container)).state == pb.CONTAINER_EXITED
