"""The Go kubelet's checkpoint of memory blocks. Its checksum is made as those in `resources/checkpoints.py` are."""

import msgspec

from podwright.model.objects import Obj
from podwright.resources.checkpoints import fnv32a, printed
from podwright.resources.numa.memory_blocks import Banks, Block, BlocksByPod, Usage
from podwright.resources.numa_hints import mask_of, nodes_of

FILE_NAME = "memory_manager_state"
_POLICY = "Static"
_BANK_FIELDS = {
    "total": "TotalMemSize",
    "systemReserved": "SystemReserved",
    "allocatable": "Allocatable",
    "reserved": "Reserved",
    "free": "Free",
}


def encode_memory(banks: Banks, held: BlocksByPod) -> Obj:
    usage, nodes = Usage(banks, held), {}
    for node, own in banks.items():
        memory = {
            name: {
                "total": bank.total_bytes,
                "systemReserved": bank.reserved_bytes,
                "allocatable": bank.allocatable_bytes,
                "reserved": bank.allocatable_bytes - usage.free[node][name],
                "free": usage.free[node][name],
            }
            for name, bank in sorted(own.items())
        }
        cells = nodes_of(usage.group.get(node, 1 << node))
        nodes[str(node)] = {"numberOfAssignments": usage.block_count[node], "memoryMap": memory, "cells": cells}
    document: Obj = {"policyName": _POLICY, "machineState": nodes}
    if held:
        document["entries"] = {
            uid: {name: list(map(_encoded, blocks)) for name, blocks in sorted(containers.items())}
            for uid, containers in sorted(held.items())
        }
    return {**document, "checksum": _checksum(document)}


def decode_memory(banks: Banks, document: Obj) -> BlocksByPod | None:
    """None for a checkpoint of the policy None. Only the blocks are read: a node's memory may change at a boot."""
    if document["checksum"] not in (0, _checksum(document)):  # Upstream takes 0 as "not checked".
        raise ValueError("its checksum does not match")
    if document["policyName"] != _POLICY:
        return None
    held = {
        uid: {name: [_decoded(banks, block) for block in blocks] for name, blocks in containers.items()}
        for uid, containers in (document.get("entries") or {}).items()
    }
    if Usage(banks, held).overdrawn:
        raise ValueError("it gives out more memory than the NUMA nodes have")
    return held


def _encoded(block: Block) -> Obj:
    return {"numaAffinity": nodes_of(block.nodes), "type": block.resource, "size": block.size_bytes}


def _decoded(banks: Banks, stored: Obj) -> Block:
    nodes, resource, size = msgspec.convert(
        (stored["numaAffinity"], stored["type"], stored["size"]), tuple[list[int], str, int]
    )
    if size < 0 or not nodes or not all(resource in banks.get(node, ()) for node in nodes):
        raise ValueError(f"it gives out {resource[:40]} on NUMA nodes {nodes[:64]}, which this machine does not have")
    return Block(mask_of(nodes), resource, size)


def _checksum(document: Obj) -> int:
    def bank(stored: Obj) -> str:
        return "<*>{" + " ".join(f"{field}:(uint64){stored[key]}" for key, field in _BANK_FIELDS.items()) + "}"

    def node(stored: Obj) -> str:
        memory = printed({name: bank(each) for name, each in stored["memoryMap"].items()})
        return (
            f"<*>{{NumberOfAssignments:(int){stored['numberOfAssignments']}"
            f" MemoryMap:(map[v1.ResourceName]*state.MemoryTable){memory} Cells:([]int){printed(stored['cells'])}}}"
        )

    def block(stored: Obj) -> str:
        nodes = printed(stored["numaAffinity"])
        return f"{{NUMAAffinity:([]int){nodes} Type:(v1.ResourceName){stored['type']} Size:(uint64){stored['size']}}}"

    nodes = {int(id): node(each) for id, each in document["machineState"].items()}
    entries = {
        uid: {name: list(map(block, blocks)) for name, blocks in containers.items()}
        for uid, containers in (document.get("entries") or {}).items()
    }
    return fnv32a(
        f"(*state.MemoryManagerCheckpoint){{PolicyName:(string){document['policyName']}"
        f" MachineState:(state.NUMANodeMap){printed(nodes)}"
        f" Entries:(state.ContainerMemoryAssignments){printed(entries)} Checksum:(checksum.Checksum)0}}".encode()
    )
