import asyncio
import json
import shutil

import pytest

from podwright.cri import methods as m
from podwright.dockershim.cni import CniError
from podwright.dockershim.kubenet import undo_script
from podwright.rpc.calls import Code
from podwright.wire import cri_pb2 as pb
from support.cri_contract import fails_with, until
from support.fake_docker_node import NETWORK

PORTS = [{"host_port": 8080, "container_port": 80}]


async def network_condition(cri):
    return (await cri(m.STATUS)).status.conditions[1]


async def test_one_port_on_two_protocols_and_two_addresses_is_three_mappings(node, cri):
    wanted = [("TCP", "10.0.0.1"), ("TCP", "10.0.0.2"), ("UDP", "10.0.0.1")]
    pod = await cri.sandbox(port_mappings=[{**PORTS[0], "protocol": p, "host_ip": ip} for p, ip in wanted])
    given = json.loads((node.root / "rules" / pod).read_text())["runtimeConfig"]["portMappings"]
    assert [(each["protocol"].upper(), each["hostIP"]) for each in given] == wanted


@pytest.mark.parametrize("lost", ["checkpoint", "container", "cache"])
@pytest.mark.parametrize("also", ["checkpoint", "container", "cache"])
async def test_teardown_happens_once_whichever_two_records_are_lost(node, cri, lost, also):
    pod = await cri.sandbox(port_mappings=PORTS)
    await node.stop_shim()
    if "checkpoint" in (lost, also):
        node.checkpoint(pod).write_text("")
    if "container" in (lost, also):
        node.docker.discard(pod)
    if "cache" in (lost, also):
        shutil.rmtree(node.root / "cache")
    await node.start_shim()
    for _ in range(2):
        for listed in await cri.sandboxes():
            await cri(m.STOP_POD_SANDBOX, pod_sandbox_id=listed)
        await until(lambda: not node.held())
        await node.start_shim()
    await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=pod)
    await cri(m.STOP_POD_SANDBOX, pod_sandbox_id=pod)
    assert node.plugin_calls("addresses DEL") == 1
    assert not list(node.checkpoint(pod).parent.iterdir()) and not await cri.sandboxes()


async def test_a_corrupt_checkpoint_does_not_disturb_a_running_pod(node, cri):
    pod = await cri.sandbox()
    node.checkpoint(pod).write_text('{"version": 1, "name": 7}')
    await node.start_shim()
    status = await cri.sandbox_status(pod)
    assert (status.state, status.network.ip) == (pb.SANDBOX_READY, "10.88.0.2")


async def test_a_failed_setup_leaves_nothing_and_names_the_plugin(node, cri):
    (node.root / "fail-ports-ADD").touch()
    with pytest.raises(CniError, match=r'type="ports" failed \(add\): told to fail'):
        await cri.sandbox(port_mappings=PORTS)
    assert not (node.held() or node.docker.containers or await cri.sandboxes())


async def test_a_failed_teardown_is_tried_again_with_the_configuration_that_made_the_network(node, cri):
    pod = await cri.sandbox(port_mappings=PORTS)
    (node.root / "conf/10-fake.conflist").unlink()
    (node.root / "fail-addresses-DEL").touch()
    with pytest.raises(CniError):
        await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=pod)
    assert await cri.sandboxes() == {pod}
    (node.root / "fail-addresses-DEL").unlink()
    await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=pod)
    assert not node.held()


async def test_a_setup_is_checkpointed_first_unlisted_meanwhile_and_outlives_its_caller(node, cri):
    (node.root / "hold-addresses-ADD").touch()
    caller = asyncio.create_task(cri.sandbox(port_mappings=PORTS))
    await until(lambda: node.plugin_calls("addresses ADD"))
    (pod,) = node.docker.containers
    written = node.checkpoint(pod).read_text()
    assert (json.loads(written)["stage"], json.loads(written)["ports"][0]["hostPort"]) == ("pending", 8080)
    assert await cri.sandboxes() == set()
    caller.cancel()
    (node.root / "hold-addresses-ADD").unlink()
    assert await until(lambda: cri.sandboxes(state={"state": pb.SANDBOX_READY})) == {pod}

    await node.stop_shim()
    node.checkpoint(pod).write_text(written)  # As if the shim had been killed in mid-setup.
    await node.start_shim()
    assert await cri.sandboxes(state={"state": pb.SANDBOX_NOTREADY}) == {pod}
    await cri(m.STOP_POD_SANDBOX, pod_sandbox_id=pod)
    assert not node.held()


UNUSABLE = {
    "no network is configured": None,
    "Expecting value": "not json",
    "it needs a name": '{"plugins": [{"type": "addresses"}]}',
    "'absent' is not in": '{"name": "n", "type": "absent"}',
    "'../bin/ports' is not in": '{"name": "n", "type": "../bin/ports"}',
    "pod CIDR": '{"name": "n", "type": "addresses", "capabilities": {"ipRanges": true}}',
}


@pytest.mark.parametrize("said, content", UNUSABLE.items(), ids=list(UNUSABLE))
async def test_the_network_is_ready_exactly_when_a_pod_could_get_one(node, cri, said, content):
    path = node.root / "conf/10-fake.conflist"
    path.write_text(content) if content else path.unlink()
    condition = await network_condition(cri)
    assert not condition.status and said in condition.message
    with pytest.raises(CniError):
        await cri.sandbox()
    await cri.sandbox(host_network=True)
    (node.root / "conf/20-good.conflist").write_text(json.dumps(NETWORK))
    await cri(m.UPDATE_RUNTIME_CONFIG, runtime_config={"network_config": {"pod_cidr": "10.88.0.0/24"}})
    await node.start_shim()
    assert (await network_condition(cri)).status


async def test_the_second_address_is_reported_only_with_dual_stack(node, cri):
    pod = await cri.sandbox()
    assert not (await cri.sandbox_status(pod)).network.additional_ips
    await node.start_shim(dual_stack=True)
    assert [each.ip for each in (await cri.sandbox_status(pod)).network.additional_ips] == ["fd00::2"]


async def test_without_cni_a_pod_is_on_dockers_bridge(node, cri):
    await node.start_shim(use_cni=False)
    pod = await cri.sandbox()
    assert (await cri.sandbox_status(pod)).network.ip == "172.17.0.2"
    await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=pod)
    assert node.plugin_calls("addresses") == 0


async def test_dns_settings_are_written_and_cannot_add_lines(node, cri):
    pod = await cri.sandbox(dns_config={"servers": ["10.0.0.10"], "searches": ["a", "b"], "options": ["ndots:5"]})
    with open(node.docker.containers[pod]["ResolvConfPath"]) as file:
        assert file.read() == "nameserver 10.0.0.10\nsearch a b\noptions ndots:5\n"
    with fails_with(Code.INVALID_ARGUMENT):
        await cri.sandbox(dns_config={"searches": ["a\nnameserver 10.0.0.11"]})


async def test_a_sandbox_of_cri_dockerd_is_adopted_and_torn_down(node, cri):
    pod = await cri.sandbox(port_mappings=PORTS)
    await node.stop_shim()
    node.checkpoint(pod).unlink()
    theirs = node.settings.root / "sandbox" / pod
    theirs.parent.mkdir()
    data = {"port_mappings": [{"protocol": "tcp", **PORTS[0]}]}
    theirs.write_text(json.dumps({"version": "v1", "name": "web", "namespace": "default", "data": data, "checksum": 1}))
    await node.start_shim()
    assert (await cri.sandbox_status(pod)).network.ip == "10.88.0.2"
    await cri(m.REMOVE_POD_SANDBOX, pod_sandbox_id=pod)
    assert not node.held() and not theirs.exists()


def test_only_one_pods_kubenet_rules_are_removed():
    def jump(pod, chain):
        return f'KUBE-HOSTPORTS -p tcp -m comment --comment "{pod} hostport 80" -m tcp --dport 80 -j KUBE-HP-{chain}'

    rules = f"*nat\n-A {jump('web_default', 'A')}\n-A {jump('my-web_default', 'B')}\nCOMMIT\n"
    expected = f"*nat\n-D {jump('web_default', 'A')}\n-F KUBE-HP-A\n-X KUBE-HP-A\nCOMMIT\n"
    assert undo_script(rules, "web_default", [{"hostPort": 80}]) == expected
    assert undo_script(rules, "web_default", [{"hostPort": 81}]) == ""
