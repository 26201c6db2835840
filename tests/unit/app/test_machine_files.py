"""Which of the user's files one machine reads, and which it may delete."""

import asyncio
from types import SimpleNamespace

import pytest

from podwright.machine import place
from podwright.machine.claims import ClaimDirectories
from podwright.machine.files import Finder
from podwright.machine.routes import Routes
from podwright.model.errors import ConfigError
from podwright.workloads.changes import apply
from podwright.workloads.kinds import CLAIM, key_for
from podwright.workloads.state import State

PVC = b"""{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
"""
PV = b"""---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk},
  spec: {accessModes: [ReadWriteOnce], hostPath: {path: /srv/disk}}}
"""


@pytest.mark.parametrize("written_by_us", [False, True])
def test_the_service_takes_no_directory_that_another_program_filled(tmp_path, monkeypatch, written_by_us):
    monkeypatch.setattr(place, "RUN_ROOT", tmp_path / "run")
    (log := tmp_path / "state/service/log").mkdir(parents=True)
    (log / "orders.log").write_text("kept")

    def uninstall():
        with place.claim_place(tmp_path / "state", for_service=True) as claimed:
            claimed.in_use = False

    if written_by_us:
        log.with_name("cni").mkdir()
        uninstall()
        assert not log.parent.exists()
    else:
        with pytest.raises(ConfigError, match="service/log was not written by podwright"):
            uninstall()
        assert (log / "orders.log").read_text() == "kept"


@pytest.mark.parametrize(("manifests", "kept"), [(PVC, False), (PVC + PV, True), (b"", False)])
def test_deleting_a_claim_on_a_volume_keeps_the_directory_of_an_earlier_claim(tmp_path, manifests, kept):
    key, directories = key_for(CLAIM, "default", "data"), ClaimDirectories(tmp_path)
    directories.make(key)
    objects = [each.obj for each in Finder().read("claim.yaml", manifests).manifests]

    async def change(how):
        controller.state = how(controller.state)

    controller = SimpleNamespace(state=apply(State(seed=""), objects, 0)[0], change=change)
    agent = SimpleNamespace(facts=SimpleNamespace(name="node"))
    routes = Routes(agent, controller, directories, None, follows_files=False)
    assert asyncio.run(routes.delete({"key": key}))["found"]
    assert key not in controller.state.objects
    assert directories.path(key).exists() == kept


@pytest.mark.parametrize("opening", ["\ufeff", "%YAML 1.1\n---\n", "data: {a: b}\n", '"immutable": true\n'])
def test_a_manifest_needs_no_ending_however_it_begins(tmp_path, opening):
    (tmp_path / "settings").write_text(f"{opening}apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\n")
    (tmp_path / "README").write_text("Write this:\napiVersion: v1\n")
    assert Finder().list(tmp_path).files == [tmp_path / "settings"]
