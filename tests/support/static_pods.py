"""Manifests that both kubelets are given, and what podwright makes of them."""

from pathlib import Path

from podwright.manifests.reading import read_manifests
from podwright.manifests.static import Origin
from podwright.model.pod import FILE, HTTP

_FIXTURES = Path(__file__).parents[1] / "fixtures"
FILES = sorted((_FIXTURES / "static_pods").iterdir())
URL_BODY = _FIXTURES / "static_pods_go" / "url-pods.yaml"
RECORDING = _FIXTURES / "static_pods_go" / "kubelet-1.34.3.json"


def podwright_pods(node, directory, url):
    """By name: the metadata and spec of each pod."""
    inputs = [(file, Origin(node, FILE, f"{directory}/{file.name}")) for file in FILES]
    pods = {}
    for file, origin in [*inputs, (URL_BODY, Origin(node, HTTP, url))]:
        reading = read_manifests(file.read_bytes(), file.name, origin)
        assert not reading.failed, reading.problems
        pods |= {each.obj["metadata"]["name"]: comparable(each.obj) for each in reading.manifests}
    return pods


def comparable(pod):
    annotations = {key: value for key, value in pod["metadata"]["annotations"].items() if not key.endswith(".seen")}
    return {"metadata": pod["metadata"] | {"annotations": annotations}, "spec": pod["spec"]}
