"""What the CNI specification asks of a runtime."""

import json

import pytest

from podwright.cri import methods as m
from podwright.dockershim.cni import Attachment, Cni, CniError
from support.fake_docker_node import NETWORK


def configure(node, **changes):
    (node.root / "conf/10-fake.conflist").write_text(json.dumps(NETWORK | changes))


def given(node, plugin, command):
    return json.loads((node.root / f"given-{plugin}-{command}").read_text())


async def complaint(cri):
    return (await cri(m.STATUS)).status.conditions[1].message


async def test_the_newest_version_that_all_speak_is_used_to_add_and_to_delete(node, cri):
    configure(node, cniVersion="0.3.1", cniVersions=["0.4.0", "1.0.0", "1.0.1", "9.0.0"])
    pod, _ = await cri.sandbox(), await cri.sandbox()
    configure(node, cniVersion="0.4.0")
    await cri(m.STOP_POD_SANDBOX, pod_sandbox_id=pod)
    assert [given(node, "ports", command)["cniVersion"] for command in ("ADD", "DEL")] == ["1.0.0", "1.0.0"]
    assert node.plugin_calls("ports VERSION") == 1


UNREADY = {
    "'addresses' does not speak version '0.3.1'": {"cniVersion": "0.3.1"},
    "its name must be": {"name": "-a b"},
    "must be a list": {"cniVersions": 1},
}


@pytest.mark.parametrize("said, changes", UNREADY.items(), ids=list(UNREADY))
async def test_a_network_that_the_plugins_would_refuse_is_not_ready(node, cri, said, changes):
    configure(node, **changes)
    assert said in await complaint(cri)


async def test_from_version_1_1_a_plugin_says_whether_it_is_ready_which_stops_no_add(node, cri):
    (node.root / "fail-ports-STATUS").write_text('{"code": 50, "msg": "no daemon"}')
    assert await complaint(cri) == ""
    configure(node, cniVersion="1.1.0")
    assert "no daemon" in await complaint(cri)
    await cri.sandbox()
    (node.root / "fail-ports-STATUS").unlink()
    assert await complaint(cri) == ""


async def test_a_plugin_gets_its_own_fields_and_the_capabilities_that_it_declares(node, cri):
    declared = {"cgroupPath": True, "dns": False}
    configure(node, plugins=[{"type": "addresses", "capabilities": declared, "own": 1, "cni.dev/x": 2}])
    await cri.sandbox(linux={"cgroup_parent": "/a.slice"}, dns_config={"servers": ["10.0.0.10"]})
    expected = {"type": "addresses", "own": 1, "runtimeConfig": {"cgroupPath": "/a.slice"}}
    assert given(node, "addresses", "ADD") == {"name": "fake", "cniVersion": "1.0.0", **expected}


@pytest.mark.parametrize("only_inlined, calls", [(False, 1), (True, 0)])
async def test_plugins_in_the_networks_directory_are_appended(node, cri, only_inlined, calls):
    configure(node, plugins=[{"type": "addresses"}], loadOnlyInlinedPlugins=only_inlined)
    (node.root / "conf/fake").mkdir()
    (node.root / "conf/fake/1.conf").write_text('{"type": "ports"}')
    await cri.sandbox()
    assert node.plugin_calls("ports ADD") == calls


def test_the_addresses_of_other_interfaces_are_not_the_pods():
    ips = [{"address": "10.0.0.1/24", "interface": 0}, {"address": "10.0.0.2/24", "interface": 1}]
    result = {"interfaces": [{"name": "cni0"}, {"name": "eth0", "sandbox": "/netns"}], "ips": ips}
    assert Attachment("id", {}, (), {}, result).addresses == ["10.0.0.2"]


async def test_a_plugin_that_does_not_know_the_container_has_nothing_to_delete(node, cri):
    pod = await cri.sandbox()
    (node.root / "fail-ports-DEL").write_text('{"code": 3, "msg": "unknown container"}')
    await cri(m.STOP_POD_SANDBOX, pod_sandbox_id=pod)
    assert not node.held()


async def test_a_sandbox_that_a_mistaken_configuration_left_goes_once_that_is_mended(node, cri):
    configure(node, plugins=[{"type": "addresses"}, {"type": "ports", "mistake": True}])
    with pytest.raises(CniError):
        await cri.sandbox()
    (pod,) = await cri.sandboxes()
    with pytest.raises(CniError):
        await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=pod)
    configure(node)
    await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=pod)
    assert not node.held()


async def test_a_plugins_error_is_cut_to_fit_a_grpc_status(node, cri):
    (node.root / "fail-ports-ADD").write_text(json.dumps({"code": 5, "msg": "x" * 100_000}))
    with pytest.raises(CniError, match=r": x{2000}$"):
        await cri.sandbox()


async def test_a_configuration_a_result_and_an_error_are_read_in_any_letter_case(tmp_path):
    (tmp_path / "10.conf").write_text('{"CNIVersion": "1.0.0", "Name": "net", "Type": "plugin"}')
    (tmp_path / "plugin").write_text(
        """#!/bin/sh
        case $CNI_COMMAND in
        VERSION) echo '{"SupportedVersions": ["1.0.0"]}' ;;
        ADD) echo '{"IPs": [{"Address": "10.1.0.2/24"}]}' ;;
        DEL) echo '{"Code": 11, "Msg": "busy"}'; exit 1 ;;
        esac"""
    )
    (tmp_path / "plugin").chmod(0o755)
    cni = Cni(tmp_path, [tmp_path], tmp_path, timeout_s=10)
    attachment = await cni.add(Attachment("id", await cni.agreed_network(), [], {}), "/netns")
    assert (attachment.network["cniVersion"], attachment.addresses) == ("1.0.0", ["10.1.0.2"])
    with pytest.raises(CniError, match=r": busy$"):
        await cni.delete(attachment, "/netns")
