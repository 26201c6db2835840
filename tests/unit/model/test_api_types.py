"""The TypedDicts of a pod agree with the schema of manifests, and mypy holds the source to them."""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import get_args, get_origin, get_type_hints, is_typeddict

from podwright.manifests.schema import FIELDS, INTEGER_BITS
from podwright.model.api_types.meta import ObjectReference
from podwright.model.api_types.pods import RawPod
from podwright.model.api_types.referenced import DataObject

SCALARS = {"bool": bool, "port": int | str, **dict.fromkeys(INTEGER_BITS, int)}
SHAPES = {list: "[]", dict: "{}"}


def structs_by_typed_dict():
    """The structs that each TypedDict stands for. The type of every field that both have is compared on the way."""
    found = defaultdict(set)

    def visit(typed_dict, struct):
        if struct in found[typed_dict]:
            return
        found[typed_dict].add(struct)
        for name, hint in get_type_hints(typed_dict).items():
            field = FIELDS[struct].get(name)
            if field is None or field.type == "any":  # The schema does not describe a pod's status.
                continue
            shape = SHAPES.get(get_origin(hint), "")
            item = get_args(hint)[-1] if shape else hint
            assert shape == field.shape.strip("*"), f"{struct}.{name}"
            if field.type in FIELDS:
                assert is_typeddict(item), f"{struct}.{name}"
                visit(item, field.type)
            else:
                assert item == SCALARS.get(field.type, str), f"{struct}.{name}"

    visit(RawPod, "Pod")
    visit(DataObject, "ConfigMap")
    visit(DataObject, "Secret")
    return found


def test_every_typed_field_of_a_pod_is_in_the_schema():
    unknown = {
        typed_dict: names
        for typed_dict, structs in structs_by_typed_dict().items()
        if (names := get_type_hints(typed_dict).keys() - {name for struct in structs for name in FIELDS[struct]})
    }
    # A pod's references have only a name. Events and PersistentVolumes use the other fields.
    assert unknown == {ObjectReference: get_type_hints(ObjectReference).keys() - {"name"}}


def test_mypy_refuses_a_misspelt_key_however_it_is_read(tmp_path):
    program = """
from podwright.model.api_types.pods import RawPod
from podwright.model.objects import dig

def read(pod: RawPod) -> int | None:
    pod["spec"]["hostNetwrok"]
    pod["spec"].get("hostPid")
    dig(pod, "spec", "securityContext", "fsgroup")
    dig(pod, "metadata", "labels", "any key")
    return dig(pod, "spec", "securityContext", "fsGroup")
"""
    (tmp_path / "program.py").write_text(program)
    command = [sys.executable, "-m", "mypy", "--cache-dir", tmp_path / "cache", tmp_path / "program.py"]
    output = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True).stdout
    errors = re.findall(r"error: (.*)  \[", output)
    assert errors == [
        'TypedDict "PodSpec" has no key "hostNetwrok"',
        'TypedDict "PodSpec" has no key "hostPid"',
        'TypedDict "PodSecurityContext" has no key "fsgroup"',
    ], output
