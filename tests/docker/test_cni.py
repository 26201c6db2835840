"""Network namespaces, CHECK and GC, with real Docker and real CNI plugins."""

import json
from pathlib import Path

import pytest

from podwright.cri import methods as m
from podwright.wire import cri_pb2 as pb
from support import lab
from support.docker_node import held_by

GC_RECORDER = """#!/bin/sh
case $CNI_COMMAND in
VERSION) echo '{"supportedVersions": ["1.1.0"]}' ;;
GC) cat >/run/gc-given.part && mv /run/gc-given.part /run/gc-given ;;
esac
"""


def shim_log():
    return lab.on_node("cat", "/run/lab-logs/shim.log")


async def test_a_namespace_is_where_cni_daemons_look_and_one_at_the_first_releases_path_goes_too(cri):
    pod = await cri.sandbox()
    path, old_path = f"/var/run/netns/cni-{pod}", f"/run/podwright/netns/{pod}"
    address = (await cri.sandbox_status(pod)).network.ip
    assert address in lab.on_node("ip", "netns", "exec", Path(path).name, "ip", "address")
    assert lab.on_node("findmnt", "--noheadings", "--output=PROPAGATION", "/var/run/netns").strip() == "shared"

    move = 'mkdir -p "${2%/*}"; touch "$2"; mount --bind "$1" "$2"; umount "$1"; rm "$1"'
    lab.on_node("sh", "-ec", move, "sh", path, old_path)
    await cri(m.STOP_POD_SANDBOX, pod_sandbox_id=pod)
    assert held_by(pod) == []


@pytest.mark.long
async def test_real_plugins_check_each_pod_and_gc_is_told_of_every_sandbox(cri):
    """The lab's plugins do not speak CNI 1.1, so a script takes the GC."""
    # Sandboxes are checked in the order of their IDs, so the one that is whole comes first.
    whole, cut_off = sorted([await cri.sandbox(name="one"), await cri.sandbox(name="two")])
    lab.on_node("ip", "-netns", f"cni-{cut_off}", "address", "flush", "dev", "eth0")
    plugin, network = f"{lab.env('LAB_CNI_BIN_DIR')}/gc-recorder", "/etc/cni/net.d/00-gc.conf"
    lab.on_node("sh", "-ec", f"cat >{plugin}; chmod +x {plugin}", stdin=GC_RECORDER)
    lab.on_node("tee", network, stdin=json.dumps({"cniVersion": "1.1.0", "name": "gc", "type": "gc-recorder"}))
    try:
        lab.run("lab-shim", "restart")
        given = await lab.eventually(lambda: lab.on_node("cat", "/run/gc-given", check=False), "a GC")
        names = [cri.configs[pod].metadata.name for pod in (whole, cut_off)]
        log = await lab.eventually(lambda: f"/{names[1]} fails its check" in (log := shim_log()) and log, "a CHECK")
    finally:
        lab.on_node("rm", "-f", network, plugin, "/run/gc-given")
    assert {each["containerID"] for each in json.loads(given)["cni.dev/valid-attachments"]} == {whole, cut_off}
    assert await cri.sandboxes(state={"state": pb.SANDBOX_READY}) == {whole, cut_off}
    assert f"/{names[0]} fails its check" not in log
