"""Our schema, support table and defaults, held against a real API server."""

import json

import pytest

from podwright.manifests.reading import read_manifests
from podwright.manifests.schema import FIELDS, FIELDS_1_34, is_text
from podwright.manifests.support import State, row_of
from support import lab, static_pods
from support.bad_manifests import BAD_PODS

SCALARS = {"Quantity": "quantity", "IntOrString": "port", "Time": "time", "FieldsV1": "any", "PodStatus": "any"}


@pytest.fixture(scope="module")
def api_types():
    """By the short name of each type, its fields: whether each is a list or a map, and of what."""
    schemas = json.loads(lab.run("kubectl", "get", "--raw", "/openapi/v3/api/v1"))["components"]["schemas"]
    return {
        name.rpartition(".")[2]: {field: describe(each) for field, each in schema.get("properties", {}).items()}
        for name, schema in schemas.items()
    }


def describe(schema):
    if schema.get("type") == "array":
        return "[]", describe(schema["items"])[1]
    if "additionalProperties" in schema:
        return "{}", describe(schema["additionalProperties"])[1]
    if reference := schema.get("allOf", [schema])[0].get("$ref"):
        name = reference.rpartition(".")[2]
        return "", SCALARS.get(name, name)
    name = schema.get("format", schema["type"])
    return "", {"boolean": "bool", "byte": "bytes"}.get(name, name)


def test_the_schema_has_exactly_the_api_servers_fields_and_types(api_types):
    pending, checked = ["Pod", "ConfigMap", "Secret"], set()
    while pending:
        checked.add(struct := pending.pop())
        theirs = api_types[struct.removeprefix("v1.")]
        # A field that came after 1.34 may be newer than this API server, or gone again.
        known = {
            name: field for name, field in FIELDS[struct].items() if name in {*theirs, *FIELDS_1_34.get(struct, ())}
        }
        ours = {
            name: (field.shape.strip("*"), "string" if is_text(field.type) else field.type.removeprefix("v1."))
            for name, field in known.items()
        }
        assert ours == theirs, struct
        pending += {field.type for field in known.values() if field.type in FIELDS} - checked
    assert {"Container", "CSIVolumeSource", "v1.LabelSelector"} <= checked


def test_no_pod_field_of_the_api_server_goes_unlisted(api_types):
    pending, unlisted = ["PodSpec"], []
    while pending:
        struct = pending.pop()
        for name, (_, inner) in api_types[struct].items():
            if (row := row_of(struct, name) or row_of(f"v1.{struct}", name)) is None:
                unlisted.append(f"{struct}.{name}")
            elif row.state in (State.DONE, State.DIFFERENT) and inner in api_types:
                pending.append(inner)
    assert unlisted == []


def test_the_api_server_refuses_each_pod_that_we_refuse(ns, tmp_path):
    for index, (text, _, _) in enumerate(BAD_PODS.values()):
        (tmp_path / f"{index}.yaml").write_text(text.replace("name: web", f"name: case-{index}"))
    (tmp_path / "good.yaml").write_bytes((static_pods.FILES[0].parent / "minimal.yaml").read_bytes())
    created = lab.run("kubectl", "create", "-n", ns.name, "--dry-run=server", "-o", "name", "-f", tmp_path, check=False)
    cases = {f"pod/case-{index}": case for index, case in enumerate(BAD_PODS)}
    assert [cases.get(name, name) for name in created.split()] == ["pod/minimal"]


@pytest.mark.parametrize("name", ["quantities", "probes", "downward", "pod-resources"])
def test_containers_and_volumes_get_the_api_servers_defaults(ns, name):
    text = (static_pods.FILES[0].parent / f"{name}.yaml").read_text()
    text = text.replace(", namespace: kube-system", "").replace("  overhead: {}\n", "")  # Only admission may set it.
    text = text.replace("\nspec:\n", "\nspec:\n  automountServiceAccountToken: false\n")
    created = lab.run("kubectl", "create", "-n", ns.name, "--dry-run=server", "-o", "json", "-f", "-", stdin=text)
    theirs, ours = json.loads(created)["spec"], read_manifests(text.encode(), name).manifests[0].obj["spec"]
    assert ours == {field: theirs[field] for field in ours}
