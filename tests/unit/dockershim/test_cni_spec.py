"""What the CNI specification asks of a runtime."""

import asyncio
import json

import pytest

from podwright.cri import methods as m
from podwright.dockershim.cni import Attachment, Cni, CniError, allows
from podwright.wire import cri_pb2 as pb
from support.cri_contract import until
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


async def test_an_ipam_type_need_not_be_a_program(node, cri):
    configure(node, plugins=[{"type": "addresses", "ipam": {"type": "built-in"}}])
    assert await complaint(cri) == ""
    await cri.sandbox()


ALLOWED = {
    "before 0.4": ({"cniVersion": "0.1.0"}, set()),
    "0.4": ({"cniVersion": "0.4.0"}, {"CHECK"}),
    "1.1": ({"cniVersion": "1.1.0"}, {"CHECK", "GC"}),
    "disableCheck": ({"cniVersion": "1.1.0", "disableCheck": True}, {"GC"}),
    "disableGC as a string": ({"cniVersion": "1.1.0", "disableGC": "True"}, {"CHECK"}),
}


@pytest.mark.parametrize("changes, expected", ALLOWED.values(), ids=list(ALLOWED))
def test_the_version_and_the_configuration_say_what_may_be_called(changes, expected):
    assert {command for command in ("CHECK", "GC") if allows(NETWORK | changes, command)} == expected


async def test_a_failed_check_is_reported_and_harms_no_pod(node, cri, caplog):
    configure(node, disableCheck=True)
    unchecked = await cri.sandbox()
    configure(node)
    stopped, pod = await cri.sandbox(), await cri.sandbox()
    await cri(m.STOP_POD_SANDBOX, pod_sandbox_id=stopped)
    (node.root / "fail-ports-CHECK").write_text('{"code": 999, "msg": "a rule is missing"}')
    await node.start_shim(network_check_s=0.01)
    await until(lambda: caplog.text.count("a rule is missing") > 1)
    assert node.plugin_calls(f"CHECK {unchecked}") == node.plugin_calls(f"CHECK {stopped}") == 0
    assert await cri.sandboxes(state={"state": pb.SANDBOX_READY}) == {unchecked, pod}
    assert node.plugin_calls(f"ports CHECK {pod}") > 1


def valid_attachments(node):
    return {(each["containerID"], each["ifname"]) for each in given(node, "ports", "GC")["cni.dev/valid-attachments"]}


async def collected(node):
    """Until a GC has reached the last plugin, and that has written down what it was given."""
    path = node.root / "given-ports-GC"
    await until(lambda: path.exists() and path.read_text())


async def test_gc_spares_every_attachment_of_which_anything_is_alive(node, cri, docker):
    only_container, only_checkpoint, only_cache = [await cri.sandbox() for _ in range(3)]
    await node.stop_shim()
    results = node.settings.cni_cache_dir / "results"
    for pod in (only_container, only_cache):
        node.checkpoint(pod).unlink()
    for pod in (only_container, only_checkpoint):
        (results / f"fake-{pod}-eth0").unlink()
    for pod in (only_checkpoint, only_cache):
        await docker("DELETE", f"/containers/{pod}", force=1)
    foreign = {"containerId": "f" * 64, "ifName": "eth0", "networkName": "fake", "netns": "/proc/self/ns/net"}
    (results / f"fake-{'f' * 64}-eth0").write_text(json.dumps(foreign))
    configure(node, cniVersion="1.1.0")
    (node.root / "fail-addresses-GC").touch()  # The next plugin is asked all the same.
    await node.start_shim()
    await collected(node)
    assert valid_attachments(node) == {(each, "eth0") for each in (only_container, only_checkpoint, "f" * 64)}
    assert {path.name for path in (node.root / "leases").iterdir()} == {only_container, only_checkpoint}


async def test_gc_waits_for_an_add_and_an_add_waits_for_gc(node):
    configure(node, cniVersion="1.1.0")
    await node.stop_shim()
    cni = Cni(node.root / "conf", [node.root / "bin"], node.root / "cache", timeout_s=60)
    network = await cni.agreed_network()
    (node.root / "calls").write_text("")
    holds = [node.root / f"hold-addresses-{command}" for command in ("ADD", "GC")]
    for hold in holds:
        hold.touch()
    async with asyncio.TaskGroup() as group:
        group.create_task(cni.add(Attachment("early", network, [], {}), "/netns"))
        await until(lambda: node.plugin_calls("ADD early"))
        group.create_task(cni.collect_garbage(network, []))
        holds[0].unlink()
        await until(lambda: node.plugin_calls("GC"))
        group.create_task(cni.add(Attachment("late", network, [], {}), "/netns"))
        await cni.check_status(network)  # It takes as long as the second ADD would.
        holds[1].unlink()
    calls = [" ".join(line.split()[1:]) for line in (node.root / "calls").read_text().splitlines()]
    assert [call for call in calls if call != "STATUS"] == [*["ADD early"] * 2, *["GC"] * 2, *["ADD late"] * 2]
    assert valid_attachments(node) == {("early", "eth0")}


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
