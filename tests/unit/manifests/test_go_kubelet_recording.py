"""What the Go kubelet 1.34.3 made of the fixtures, as tests/guest/test_static_pod_identity.py recorded it."""

import json

import pytest

from podwright.model.hashing import container_hash
from support import static_pods

RECORDING = json.loads(static_pods.RECORDING.read_text())


@pytest.fixture(scope="module")
def ours():
    return static_pods.podwright_pods(**RECORDING["place"])


def test_every_fixture_is_recorded(ours):
    assert ours.keys() == RECORDING["pods"].keys()


@pytest.mark.parametrize("name", RECORDING["pods"])
def test_a_static_pod_has_the_go_kubelets_uid_metadata_and_spec(ours, name):
    assert ours[name] == RECORDING["pods"][name]


@pytest.mark.parametrize("container", RECORDING["containers"], ids=lambda container: container["name"])
def test_a_container_has_the_go_kubelets_hash(container):
    assert container_hash(container) == container["hash"]
