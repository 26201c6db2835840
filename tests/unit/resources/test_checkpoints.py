"""Against two files that the Go kubelet 1.34.3 wrote for a pod with one exclusive CPU and one device."""

import json
from pathlib import Path

import pytest

from podwright.resources.checkpoints import decode_cpus, decode_devices, encode_cpus, encode_devices
from support.device_plugin import WIDGET

RECORDED = Path(__file__).parents[2] / "fixtures/formats/go-kubelet-1.34-resources"
FORMATS = {
    "cpu_manager_state": (decode_cpus, encode_cpus),
    "kubelet_internal_checkpoint": (decode_devices, encode_devices),
}


def recorded(name):
    return json.loads((RECORDED / name).read_text())


def test_both_files_tell_of_the_same_container():
    cpus = decode_cpus(recorded("cpu_manager_state"))
    devices = decode_devices(recorded("kubelet_internal_checkpoint"))
    (grant,) = devices.grants
    assert (cpus.policy, cpus.shared, cpus.exclusive) == ("static", {0}, {grant.uid: {"app": {1}}})
    assert (grant.container, grant.resource, grant.ids, grant.response.envs) == ("app", WIDGET, {"a"}, {"DEVICES": "a"})
    assert devices.healthy == {WIDGET: ["a"]}


@pytest.mark.parametrize("name", FORMATS)
def test_we_would_write_the_same_with_the_same_checksum(name):
    decode, encode = FORMATS[name]
    assert encode(decode(recorded(name))) == recorded(name)


@pytest.mark.parametrize("name", FORMATS)
def test_one_changed_letter_fails_the_checksum(name):
    decode, _ = FORMATS[name]
    with pytest.raises(ValueError, match="checksum"):
        decode(json.loads((RECORDED / name).read_text().replace('"app"', '"apt"')))
