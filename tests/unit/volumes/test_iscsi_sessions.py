"""Which session an iSCSI volume uses, and which end with it. tests/guest has a real initiator."""

from pathlib import Path

import pytest

from podwright.volumes.base import make_directory
from podwright.volumes.disks import initiator, iscsi, scsi
from podwright.volumes.kinds import KINDS
from podwright.volumes.plugin import VolumeSpec
from support.fakes import make_pod
from support.volumes import VolumeRig

PORTAL, IQN = "10.0.0.5:3260", "iqn.2001-04.com.example:disk"
FAST, OWN_NAME = {"iscsiInterface": "fast"}, {"initiatorName": "eui.02"}


class Node:
    """The sessions of one node. A LUN's device is named after its session's interface."""

    def __init__(self, root, monkeypatch):
        self.plugin = VolumeRig(root).volumes._plugins[KINDS["iscsi"]]
        self.sessions, self._initiators = {}, {}
        for name in ("sessions_to", "copy_interface", "has_interface", "delete_interface", "log_in", "log_out"):
            monkeypatch.setattr(initiator, name, getattr(self, name))
        monkeypatch.setattr(iscsi.IscsiVolumes, "_scan", self.scan)
        monkeypatch.setattr(scsi, "multipath_of", lambda disks: None)
        monkeypatch.setattr("shutil.which", lambda name: name == "iscsiadm")

    async def sessions_to(self, portal, iqn):
        return list(self.sessions.values())

    async def copy_interface(self, original, copy, name):
        self._initiators[copy] = name

    async def has_interface(self, name):
        return name in self._initiators

    async def delete_interface(self, name):
        del self._initiators[name]

    async def log_in(self, portal, iqn, interface, *_):
        name = self._initiators.get(interface, "eui.01")
        self.sessions[interface] = initiator.Session(portal, interface, name, Path("/no/such/session"))

    async def log_out(self, portal, iqn, interface):
        self.sessions.pop(interface, None)

    async def scan(self, session, lun):
        return session.interface

    async def connect(self, name, lun, **source):
        """The volume's directory, and the interface through which it has its disk."""
        spec = VolumeSpec(make_pod(), KINDS["iscsi"], name, {"targetPortal": PORTAL, "iqn": IQN, "lun": lun, **source})
        make_directory(shared := self.plugin._shared(spec))
        return shared, (await self.plugin.connect(spec, shared)).name

    async def disconnect(self, shared):
        await self.plugin.disconnect(shared)
        shared.rmdir()


@pytest.fixture
def node(tmp_path, monkeypatch):
    return Node(tmp_path, monkeypatch)


PAIRS = {  # Two volumes of a target, the second one's LUN, and their interfaces.
    "the same interface": ({}, {}, 2, ["default", "default"]),
    "another interface": ({}, FAST, 2, ["default", "fast"]),
    "the node's name after a volume's own": (OWN_NAME, {}, 1, [f"{PORTAL}:a", "default"]),
    "the same name": (OWN_NAME, OWN_NAME, 2, [f"{PORTAL}:a", f"{PORTAL}:a"]),
}


@pytest.mark.parametrize("first_to_leave", [0, 1])
@pytest.mark.parametrize("first, second, lun, interfaces", PAIRS.values(), ids=list(PAIRS))
async def test_a_session_serves_its_own_interface_and_ends_with_its_last_volume(
    node, first, second, lun, interfaces, first_to_leave
):
    volumes = [await node.connect("a", 1, **first), await node.connect("b", lun, **second)]
    assert [interface for _, interface in volumes] == interfaces
    await node.disconnect(volumes.pop(first_to_leave)[0])
    assert list(node.sessions) == [volumes[0][1]]
    await node.disconnect(volumes[0][0])
    assert not node.sessions


async def test_a_lun_that_is_in_use_does_not_become_a_second_disk_through_another_interface(node):
    first, _ = await node.connect("a", 1)
    assert (await node.connect("b", 1, **FAST))[1] == "default"
    await node.disconnect(first)
    assert list(node.sessions) == ["default"]
