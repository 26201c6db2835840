"""Pulls from a real registry."""

import base64
from pathlib import Path

import pytest

from support import lab
from support.cluster import container, pod_spec
from support.manifest_dir import ManifestDir, in_runtime, waiting
from support.registry import running_registry


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry"), auth=True) as registry:
        yield registry


@pytest.fixture
def logged_in(registry):
    config = Path("/var/lib/kubelet/config.json")
    config.write_text(registry.docker_config())
    yield
    config.unlink()


def using(image, **spec):
    return pod_spec(containers=[container("cat /image-name", image=image)], restartPolicy="Never", **spec)


def test_a_pull_secret_opens_the_registry_and_a_refusal_shows_through_the_back_off(registry):
    data = {".dockerconfigjson": base64.b64encode(registry.docker_config().encode()).decode()}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "data": data}
    allowed, refused = registry.push_busybox("allowed:1"), registry.push_busybox("refused:1")
    with ManifestDir() as pods:
        spec = using(allowed, imagePullSecrets=[{"name": "login"}])
        pods.put("allowed", spec, secret | {"type": "kubernetes.io/dockerconfigjson"})
        pods.put("refused", using(refused))
        assert pods.output("allowed") == allowed
        pod = pods.until("refused", lambda pod: waiting(pod)["reason"] == "ImagePullBackOff")
        assert ("no basic auth credentials" if lab.DOCKER else "failed to resolve") in waiting(pod)["message"]


def test_dockers_configuration_file_and_one_pull_for_two_pods(registry, logged_in):
    image = registry.push_busybox("shared:1")
    with ManifestDir() as pods:
        with registry.stalled("shared"):
            for name in ("one", "two"):
                pods.put(name, using(image))
            for name in ("one", "two"):
                lab.wait_for(lambda name=name: "pulling image" in lab.run("podwright", "explain", name))
        assert (pods.output("one"), pods.output("two")) == (image, image)
    assert [method for _, method, path in registry.requests if path == "/v2/shared/manifests/1"].count("HEAD") <= 2
    assert registry.layer_requests.count("shared") == 1


def test_removal_interrupts_a_stalled_pull_and_nothing_starts_afterwards(registry, logged_in):
    image = registry.push_busybox("stalled:1")
    with ManifestDir() as pods:
        with registry.stalled("stalled"):
            pods.put("stalled", using(image))
            lab.wait_for(lambda: "stalled" in registry.layer_requests)
            pods.remove("stalled")
            pods.gone("stalled")
        pods.put("later", using(image))  # Its end shows that the layer has come through.
        assert pods.output("later") == image
        assert in_runtime("stalled") == []
    assert "stalled-lab: Created" not in lab.agent_log()
