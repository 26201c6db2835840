import json
import re
import time

import pytest
import yaml

from podwright.config.load import load_settings
from podwright.config.skew import version_text
from podwright.model.times import parse_time

IMPORTED_AT = time.time()
JSON, YAML, TEXT = "application/json", "application/yaml", "text/plain"
BETA, ALPHA = (f";g=config.k8s.io;v={version};as=KIND" for version in ("v1beta1", "v1alpha1"))
ANSWERS = {
    "": TEXT,
    "*/*": TEXT,
    "text/html,application/xml;q=0.9,*/*;q=0.8": TEXT,
    f"{JSON}, */*": TEXT,
    JSON + BETA: JSON,
    JSON + ALPHA: JSON,
    YAML + BETA: YAML,
    "application/*" + BETA: JSON,
    f"*/*, {YAML}{BETA}": YAML,
    f"{JSON}{BETA};q=0.5, {TEXT}": TEXT,
    f"{TEXT};q=much, {JSON}{BETA}": JSON,
    f"{JSON};g=config.k8s.io;v=v9;as=KIND, {JSON}{BETA}": JSON,
    JSON: None,
    TEXT + BETA: None,
    f"{JSON};g=config.k8s.io;v=v1beta1;as=Pod": None,
    "application/vnd.kubernetes.protobuf" + BETA: None,
}


async def fetch(node, kind, accept):
    url = f"https://127.0.0.1:{node.settings.port}/{kind.lower()}"
    headers = {"Authorization": "Bearer of-ann", "Accept": accept.replace("KIND", kind)}
    async with node.session.get(url, headers=headers, ssl=False) as response:
        return response, await response.text()


@pytest.mark.parametrize("kind", ["Statusz", "Flagz"])
async def test_the_accept_header_chooses_the_form(node, kind):
    await node.start()
    for accept, media_type in ANSWERS.items():
        response, text = await fetch(node, kind, accept)
        assert (response.status, response.content_type) == ((200, media_type) if media_type else (406, TEXT)), accept
        assert ("Warning" in response.headers) == (ALPHA in accept)
        if media_type == TEXT:
            assert text.startswith(f"\nkubelet {kind.lower()}\n")
        elif media_type:
            page = (json.loads if media_type == JSON else yaml.safe_load)(text)
            assert (page["kind"], page["metadata"]) == (kind, {"name": "kubelet"})
            assert page["apiVersion"] == f"config.k8s.io/{'v1alpha1' if ALPHA in accept else 'v1beta1'}"


async def test_statusz_gives_the_start_the_version_and_paths_that_are_served(node):
    await node.start()
    page = json.loads((await fetch(node, "Statusz", JSON + BETA))[1])
    assert parse_time(page["startTime"]) <= IMPORTED_AT + 1
    assert parse_time(page["startTime"]) + page["uptimeSeconds"] == pytest.approx(time.time(), abs=30)
    assert f"v{page['binaryVersion']}" == version_text()
    assert re.fullmatch(r"1\.\d+", page["emulationVersion"])
    assert page["paths"] == ["/configz", "/flagz", "/healthz", "/metrics"]
    assert re.search(r"\nUp: \d+ hr \d\d min \d\d sec\n", (await node.call("/statusz"))[1])


async def test_flagz_gives_the_values_in_force_and_no_secret(node, tmp_path):
    (config := tmp_path / "config.yaml").write_text(
        "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 7\n"
        "staticPodURLHeader: {Authorization: [Bearer s3cret]}\n"
    )
    given = {
        "config": str(config),
        "node-ip": "10.0.0.1,fd00::1",
        "node-labels": "a=1,b=2",
        "feature-gates": "ComponentFlagz=true",
        "eviction-hard": "memory.available<1Gi",
        "register-with-taints": "a=b:NoSchedule,c:NoExecute",
        "provider-id": "one\ntwo",
    }
    argv = [f"--{name}={value}" for name, value in given.items()]
    settings, _ = load_settings([*argv, "--cluster-dns=10.0.0.10", "--manifest-url=http://u:s3cret@host/a?t=s3cret"])
    await node.start(flagz=settings.flagz)
    expected = given | {
        "max-pods": "7",
        "port": "10250",
        "anonymous-auth": "false",
        "kubeconfig": "",
        "cluster-dns": "[10.0.0.10]",
        "manifest-url": "http://host/a",
        "manifest-url-header": "Authorization:<masked>",
    }
    as_json, as_yaml, as_text = [(await fetch(node, "Flagz", each))[1] for each in (JSON + BETA, YAML + BETA, TEXT)]
    assert {name: json.loads(as_json)["flags"][name] for name in expected} == expected
    assert yaml.safe_load(as_yaml) == json.loads(as_json)
    assert {"max-pods=7", r"provider-id=one\ntwo"} <= set(as_text.splitlines())
    assert "s3cret" not in as_json + as_yaml + as_text


@pytest.mark.parametrize(
    "settings, statuses",
    [
        ({"feature_gates": {"ComponentStatusz": False}}, [404, 200]),
        ({"feature_gates": {"ComponentFlagz": False}}, [200, 404]),
        ({"enable_debugging_handlers": False}, [404, 404]),
    ],
)
async def test_the_pages_can_be_turned_off(node, settings, statuses):
    await node.start(**settings)
    assert [(await node.call(path))[0] for path in ("/statusz", "/flagz")] == statuses


@pytest.mark.parametrize("path", ["/statusz", "/flagz"])
async def test_the_ports_without_authorization_do_not_serve_them(node, path):
    await node.start()
    for port in (node.settings.read_only_port, node.settings.healthz_port):
        async with node.session.get(f"http://127.0.0.1:{port}{path}") as response:
            assert response.status == 404
