import json

import pytest

from podwright.manifests.reading import read_manifests
from podwright.manifests.schema import FIELDS
from podwright.manifests.static import Origin
from podwright.manifests.support import ROWS, State, render_markdown, unsupported
from support.fakes import make_pod


def test_each_row_names_real_fields_once_and_explains_what_is_not_simply_done():
    listed = [(row.struct, name) for row in ROWS for name in row.names.split()]
    assert len(listed) == len(set(listed))
    assert [(struct, name) for struct, name in listed if name not in FIELDS[struct]] == []
    assert [row for row in ROWS if row.state is not State.DONE and not row.note] == []


def test_an_api_pod_gets_a_warning_for_each_field_that_is_not_acted_on():
    hooks = {"preStop": {"tcpSocket": {"port": 1}}}
    pod = make_pod(
        securityContext={"windowsOptions": {"hostProcess": True}},
        resourceClaims=[],
        invented={"a": 1},
        affinity={"podAffinity": {"invented": 1}},
        ephemeralContainers=[{"name": "debug", "targetContainerName": "app", "lifecycle": hooks}],
    )
    assert [warning.partition(":")[0] for warning in unsupported(pod.raw)] == [
        "spec.securityContext.windowsOptions",
        "spec.invented",
        "spec.ephemeralContainers[0].lifecycle.preStop.tcpSocket",
    ]
    assert unsupported(make_pod(hostUsers=False).raw) == []


def manifest_with(container=(), **spec):
    spec["containers"] = [{"name": "a", "image": "a", **dict(container)}]
    spec.setdefault("volumes", [{"name": "v", "emptyDir": {}}])
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec}
    (manifest,) = read_manifests(json.dumps(pod).encode(), "a", Origin("node", "file", "/m/a")).manifests
    return manifest.obj


def probed(**fields):
    return {"container": {"livenessProbe": {"httpGet": {"port": 80, **fields}}}}


def mounted(**fields):
    return {"container": {"volumeMounts": [{"name": "v", "mountPath": "/v", **fields}]}}


def volume(**source):
    return {"volumes": [{"name": "v", **source}]}


LATER_FIELDS = {  # With the field, without it, and whether the node acts on it.
    "a group of 1.35": ({"workloadRef": {"name": "w", "podGroup": "g"}}, {}, False),
    "a group of 1.36": ({"schedulingGroup": {"podGroupName": "g"}}, {}, False),
    "responders": ({"evictionResponders": [{"name": "example.com/a", "priority": 1}]}, {}, False),
    "a protocol": (probed(protocol="HTTP2"), probed(), True),
    "mount options": (mounted(bindMountOptions=["noexec"]), mounted(), True),
    "a mode": (volume(emptyDir={"mode": 0}), {}, True),
    "an owner": (volume(configMap={"name": "c", "defaultUser": 0}), volume(configMap={"name": "c"}), True),
}


@pytest.mark.parametrize("with_it, without_it, acted_on", LATER_FIELDS.values(), ids=list(LATER_FIELDS))
def test_a_later_field_is_kept_and_moves_the_uid_only_if_it_is_acted_on(with_it, without_it, acted_on):
    pod, plain = manifest_with(**with_it), manifest_with(**without_it)
    assert pod["spec"] != plain["spec"]
    assert (pod["metadata"]["uid"] != plain["metadata"]["uid"]) == acted_on
    assert unsupported(pod) == []


def test_the_table_for_the_docs_has_a_line_for_each_state_of_a_type():
    lines = render_markdown().splitlines()
    assert "| Volume | `gitRepo` | missing | Clone into an emptyDir from an init container. |" in lines
    assert sum(line.startswith("| PodSpec |") and "| done |" in line for line in lines) == 1
