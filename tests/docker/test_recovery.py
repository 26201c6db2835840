"""Lost records, restarts and logs, with real Docker and real CNI plugins."""

import asyncio
import os
from pathlib import Path

import pytest

from podwright.cri import methods as m
from podwright.rpc.calls import Code
from podwright.wire import cri_pb2 as pb
from support import docker_node, lab
from support.cri_contract import fails_with, read_log
from support.docker_node import held_by, page, serving

pytestmark = pytest.mark.long


async def web_pod(cri, port, text):
    pod = await cri.sandbox(port_mappings=[{"host_port": port, "container_port": 80}])
    await cri.run(pod, serving(text))
    await lab.eventually(lambda: page(port) == text, f"host port {port}")
    return pod


async def test_host_ports_are_freed_after_a_lost_checkpoint_and_after_a_lost_container(cri, docker):
    emptied, removed = await web_pod(cri, 8081, "one"), await web_pod(cri, 8082, "two")
    assert {line.split()[0] for line in held_by(emptied)} == {"file", "rule", "namespace"}
    lab.run("lab-shim", "kill")
    lab.on_node("truncate", "--size=0", f"{docker_node.CHECKPOINTS}/{emptied}.json")
    await docker("DELETE", f"/containers/{removed}", force=1)
    lab.run("lab-shim", "start")
    assert await cri.sandboxes(state={"state": pb.SANDBOX_READY}) == {emptied}
    assert await cri.sandboxes(state={"state": pb.SANDBOX_NOTREADY}) == {removed}
    for pod in (emptied, removed):
        await cri(m.STOP_POD_SANDBOX, pod_sandbox_id=pod)
        assert held_by(pod) == []

    plugin = Path(lab.env("LAB_CNI_BIN_DIR"), "bridge")
    lab.on_node("mv", plugin, f"{plugin}.away")  # A second teardown would now fail.
    try:
        await cri.remove_all()
    finally:
        lab.on_node("mv", f"{plugin}.away", plugin)
    assert lab.on_node("ls", docker_node.CHECKPOINTS) == "" and await docker.states() == {}
    await web_pod(cri, 8081, "three")
    await web_pod(cri, 8082, "four")


async def test_a_restart_of_dockerd_leaks_no_address_and_the_pod_can_run_again(cri):
    pod = await web_pod(cri, 8083, "before")
    for container in await cri.containers(pod_sandbox_id=pod):
        await cri(m.STOP_CONTAINER, container_id=container, timeout=30)
    lab.run("lab-runtime", "stop")
    assert not (await cri(m.STATUS)).status.conditions[0].status
    lab.run("lab-runtime", "start")
    assert await cri.sandboxes() == {pod}
    await cri(m.STOP_POD_SANDBOX, pod_sandbox_id=pod)
    assert held_by(pod) == []
    await web_pod(cri, 8083, "after")


async def test_a_log_has_each_line_once_across_a_rotation_and_a_killed_shim(cri):
    script = "i=0; until test -e /tmp/stop; do echo $((i+=1)); usleep 50000; done; printf '%40000s\\n' end"
    container = await cri.run(await cri.sandbox(host_network=True), script)
    path = (await cri.status(container)).log_path
    await lab.eventually(lambda: os.path.exists(path) and os.path.getsize(path), "the first line")
    os.rename(path, f"{path}.20250101-000000")
    await cri(m.REOPEN_CONTAINER_LOG, container_id=container)
    for verb in ("kill", "start"):
        await asyncio.to_thread(lab.run, "lab-shim", verb)  # So that the channel sees its connection go.
    await cri(m.EXEC_SYNC, container_id=container, cmd=["touch", "/tmp/stop"])
    await cri.exited(container)
    texts = [text for _, text in read_log(f"{path}.20250101-000000") + read_log(path)]
    assert texts[:-3] == [str(number + 1) for number in range(len(texts) - 3)]
    assert "".join(texts[-3:]) == "end".rjust(40000)


async def test_limits_stats_and_the_end_of_a_timed_out_command_reach_the_kernel(cri):
    pod = await cri.sandbox(linux={"cgroup_parent": "/shimtest.slice"})
    resources = {"memory_limit_in_bytes": 64 << 20, "unified": {"memory.oom.group": "1"}}
    container = await cri.run(pod, "head -c 1000000 /dev/zero >/big; exec sleep 600", linux={"resources": resources})
    await cri(m.UPDATE_CONTAINER_RESOURCES, container_id=container, linux={"memory_limit_in_bytes": 96 << 20})
    reply = await cri.shell(container, "cd /sys/fs/cgroup; cat memory.max memory.oom.group")
    assert reply.stdout.split() == [b"%d" % (96 << 20), b"1"]

    async def measured():
        stats = (await cri(m.POD_SANDBOX_STATS, pod_sandbox_id=pod)).stats.linux
        return stats.containers[0].HasField("writable_layer") and stats

    stats = await lab.eventually(measured, "the layer's size")
    assert stats.containers[0].writable_layer.used_bytes.value >= 1000000
    assert stats.cpu.usage_core_nano_seconds.value > 0 and stats.containers[0].memory.working_set_bytes.value > 0
    assert (stats.network.default_interface.name, stats.process.process_count.value) == ("eth0", 2)

    with fails_with(Code.DEADLINE_EXCEEDED):
        await cri.shell(container, "sleep 777; true", timeout=3)
    assert b"777" not in (await cri.shell(container, "ps")).stdout
