"""A static pod keeps the UID that the first release gave it, whatever the schema has gained since."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import podwright
from podwright.manifests.decoding import decode
from podwright.manifests.defaults import apply_defaults
from podwright.manifests.fingerprint import print_later_fields
from podwright.manifests.problems import Findings, Site
from podwright.manifests.reading import read_manifests
from podwright.manifests.static import Origin, make_static
from podwright.model.pod import FILE, HTTP

FIXTURES = Path(__file__).parents[2] / "fixtures"
PINNED = json.loads((FIXTURES / "formats/static-pod-uids-v1.json").read_text())
MANIFESTS = {name: (FIXTURES / "static_pods" / name).read_text() for name in PINNED["uids"]}


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_manifest_keeps_its_uid(name):
    for source, directory in (FILE, "/m/"), (HTTP, "http://m.test/"):
        reading = read_manifests(MANIFESTS[name].encode(), name, Origin("node", source, directory + name))
        assert [each.obj["metadata"]["uid"] for each in reading.manifests] == PINNED["uids"][name][source]


def test_every_field_of_1_34_keeps_its_part_in_the_uid():
    """No valid pod has them all, so this one is not validated."""
    site = Site(Findings("a"), lambda path: 0)
    pod = decode("Pod", PINNED["everyField"], site)
    later_fields = print_later_fields(pod, site)
    apply_defaults("Pod", pod, site)
    make_static(pod, later_fields, Origin("node", FILE, "/m/every-field.json"), site)
    assert (pod["metadata"]["uid"], site.findings.counts["error"]) == (PINNED["everyFieldUID"], 0)


PRINT_UIDS = """
import json, sys
from podwright.manifests.reading import read_manifests
from podwright.manifests.static import Origin

files = json.load(sys.stdin)
readings = [read_manifests(text.encode(), "", Origin("node", "file", "/m/" + name)) for name, text in files]
print(json.dumps([[each.obj["metadata"]["uid"] for each in reading.manifests] for reading in readings]))
"""


def uids_with_new_fields(directory, entries, manifests):
    """What a copy of the source gives, once these entries are in its schema."""
    source, copy = Path(podwright.__file__).parent, directory / "podwright"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__", "wire"))
    with (copy / "manifests/schema_table.py").open("a") as table:
        table.write(f"LATER_STRUCTS += {entries!r}\n")
    command = [sys.executable, "-c", PRINT_UIDS]
    return json.loads(subprocess.check_output(command, input=json.dumps(manifests), text=True, cwd=directory))


NEW_FIELDS = """
PodSpec invention:*Invention={} novel:bool
Invention size:*quantity level:int32=3 parts:[]Invention
Container colour:string=blue
"""
POD = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a, %s}], %s}}"
USES = [
    POD % ("", ""),
    POD % ("colour: red", ""),
    POD % ("colour: green", ""),
    POD % ("", "novel: true"),
    POD % ("", "invention: {}"),
    POD % ("", "invention: {size: 1Gi}"),
    POD % ("", "invention: {parts: [{}]}"),
    POD % ("", "invention: {parts: [{level: 1}]}"),
]


def test_new_fields_change_no_uid_even_if_they_have_defaults(tmp_path):
    uids = uids_with_new_fields(tmp_path, NEW_FIELDS, list(MANIFESTS.items()))
    assert uids == [each[FILE] for each in PINNED["uids"].values()]


def test_a_uid_depends_on_a_new_field_that_is_set_and_outlasts_the_next_one(tmp_path):
    manifests = [("a", text) for text in USES]
    uids = uids_with_new_fields(tmp_path / "next", NEW_FIELDS, manifests)
    assert len({uid for (uid,) in uids}) == len(USES)
    later = NEW_FIELDS + "Invention shape:string=round owner:LocalObjectReference\n"
    assert uids_with_new_fields(tmp_path / "later", later, manifests) == uids
