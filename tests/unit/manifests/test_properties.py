"""Whatever a file holds, reading it ends in objects or in problems."""

import copy
import json

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from podwright.manifests.quantities import Quantity
from podwright.manifests.reading import read_manifests
from podwright.manifests.schema import FIELDS, STRINGS
from podwright.manifests.static import Origin
from podwright.model.documents.events import decode_text
from podwright.model.documents.reader import read_documents
from podwright.model.quantity import parse_quantity
from support import static_pods

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
ORIGIN = Origin("node", "file", "/m/a.yaml")
SAMPLES = [file.read_bytes() for file in static_pods.FILES]
PODS = [read_manifests(sample, "sample").manifests[0].obj for sample in SAMPLES]

texts = st.text(st.characters(exclude_categories=["Cs"]), max_size=8)
trees = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)
SPLINTERS = [bytes([byte]) for byte in b"\n\t :-[]{},&*!|>'\"#%?\\\0\xff"] + [b"<<: ", b"---\n", b"\\ud800", b"%TAG "]
ODD_VALUES = [None, True, 0, -1, 0.5, 2**70, "", "a", "../a", "1Gi", [], [None], [{}], {}, {"a": None}, {"cpu": 1}]


def assert_sound(data):
    reading = read_manifests(data, "a.yaml", ORIGIN)
    assert reading.manifests or reading.problems or b"List" in data
    assert not (reading.failed and reading.manifests)
    assert all(str(problem).isprintable() and problem.remedy for problem in reading.problems)
    for manifest in reading.manifests:
        json.dumps(manifest.obj, ensure_ascii=False).encode()


@seeded
@given(
    st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(0, 4000), st.integers(0, 9), st.sampled_from(SPLINTERS)))
)
def test_damaged_text_never_raises(sample, edits):
    for position, length, splinter in edits[:3]:
        position %= len(sample)
        sample = sample[:position] + splinter + sample[position + length :]
    assert_sound(sample)


def holders(tree):
    if isinstance(tree, dict | list):
        for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from holders(tree[key])


@seeded
@given(st.sampled_from(PODS), st.randoms(use_true_random=False))
def test_a_wrong_value_anywhere_never_raises(pod, random):
    pod = copy.deepcopy(pod)
    holder, key = random.choice(list(holders(pod)))
    holder[key] = random.choice(ODD_VALUES)
    assert_sound(json.dumps(pod).encode())


def well_typed(type_name, random):
    if type_name not in FIELDS:
        odd = {"bool": [True, False], "quantity": [0, "-1", "1.5Gi", "1e-9"], "port": [0, 80, "a"], "any": [{}]}
        odd |= {"int32": [-1, 0, 1], "int64": [-1, 0, 1], "bytes": ["", "YQ=="], "time": ["2025-01-31T08:00:00Z"]}
        return random.choice(STRINGS.get(type_name) or odd.get(type_name, ["", "a", "limits.cpu", "../a"]))
    obj = {}
    for name, field in FIELDS[type_name].items():
        if random.random() < 0.4:
            value = well_typed(field.type, random)
            key = random.choice(["cpu", "hugepages-0", "hugepages-2Mi", "a/b"])
            obj[name] = {"[]": [value, value], "{}": {key: value}}.get(field.shape, value)
    return obj


@seeded
@given(st.sampled_from(["Pod", "Pod", "Pod", "ConfigMap", "Secret"]), st.randoms(use_true_random=True))
def test_any_choice_of_fields_never_raises(kind, random):
    assert_sound(json.dumps(well_typed(kind, random) | {"apiVersion": "v1", "kind": kind}).encode())


@seeded
@given(trees, st.booleans(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_json_and_quoted_yaml_come_back_as_written(tree, escaped, encoding):
    as_json = json.dumps([tree], ensure_ascii=escaped, indent=1)
    for text in as_json, yaml.safe_dump([tree], default_style='"', allow_unicode=not escaped):
        documents = read_documents(decode_text(text.encode(encoding)), lambda *warning: pytest.fail(str(warning)))
        assert [document.plain() for document in documents] == [[tree]]


def test_reading_what_was_read_changes_nothing():
    for pod in PODS:
        assert read_manifests(json.dumps(pod).encode(), "again").manifests[0].obj == pod


QUANTITY = r"[+-]?[0-9]{1,9}(\.[0-9]{0,11})?(|[numkMG]|[KMG]i|[eE]-?[0-9])"


@seeded
@given(st.from_regex(QUANTITY, fullmatch=True), st.from_regex(QUANTITY, fullmatch=True))
def test_an_amount_keeps_its_value_when_printed_or_added(first, second):
    amount = Quantity.parse(first)
    assert amount.value == parse_quantity(first) == parse_quantity(str(amount))
    assert (amount + Quantity.parse(second)).value == parse_quantity(first) + parse_quantity(second)
    assert 0 <= abs(amount.to_thousandths().value) - abs(amount.value) < 0.001
