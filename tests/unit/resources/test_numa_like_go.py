"""podwright admits and places pods as the Go kubelet's managers did when they were recorded."""

import json

import pytest

from podwright.resources.numa.memory_blocks import Bank
from podwright.resources.numa.memory_checkpoint import decode_memory, encode_memory
from support.numa_sequences import RECORDING, machine_from_json, node_with, replay, replay_short


def groups(*paths):
    for path in paths:
        recording = json.loads(path.read_text())
        for group in recording["groups"]:
            config = group["config"]
            words = [path.name.partition("-")[0], config["topologyManagerPolicy"], config["topologyManagerScope"]]
            words += config["cpuManagerPolicyOptions"]
            yield pytest.param({"machine": recording.get("machine")} | group, id="-".join(words))


@pytest.mark.parametrize("group", list(groups(RECORDING, RECORDING.with_name("library-sequences.json"))))
async def test_admissions_and_places_are_those_of_the_recording(root, group):
    async with node_with(root, machine_from_json(group["machine"]), group["config"], group.get("devices")) as node:
        for steps in group["sequences"]:
            theirs = [each["outcome"] for each in steps if "add" in each]
            assert [outcome async for outcome in replay(node, steps)] == theirs


@pytest.mark.parametrize("group", list(groups(RECORDING.with_name("go-cpusets.json"))))
async def test_admissions_and_cpusets_are_those_of_the_go_kubelet_in_the_guest(root, group):
    async with node_with(root, machine_from_json(group["machine"]), group["config"], group["devices"]) as node:
        for steps in group["sequences"]:
            assert await replay_short(node, steps) == steps


def test_the_go_kubelets_memory_checkpoint_is_written_again_as_it_was():
    theirs = json.loads(RECORDING.with_name("memory_manager_state").read_text())
    banks = {
        int(node): {
            name: Bank(each["total"], each["systemReserved"], each["allocatable"])
            for name, each in state["memoryMap"].items()
        }
        for node, state in theirs["machineState"].items()
    }
    assert theirs["entries"]
    assert encode_memory(banks, decode_memory(banks, theirs)) == theirs
