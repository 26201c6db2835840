"""Telling the runtime which addresses the cluster gave to this node's pods."""

import asyncio
import logging

from podwright.cri import methods
from podwright.model.node import NodeFacts
from podwright.model.objects import dig
from podwright.node.record import NodeRecord
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)


async def pass_on_pod_cidr(record: NodeRecord, facts: NodeFacts, runtime: Channel) -> None:
    """Once for each value, and again after the runtime was away, since it may have forgotten."""
    changed = asyncio.Event()
    record.listeners.append(changed.set)
    facts.listeners.append(changed.set)
    told = ""
    try:
        while True:
            changed.clear()
            cidrs = ",".join(dig(record.node, "spec", "podCIDRs") or ())
            if facts.runtime_error:
                told = ""
            elif cidrs and cidrs != told:
                config = pb.RuntimeConfig(network_config=pb.NetworkConfig(pod_cidr=cidrs))
                await runtime.call(methods.UPDATE_RUNTIME_CONFIG, pb.UpdateRuntimeConfigRequest(runtime_config=config))
                log.info("told the runtime that the pod CIDR is %s", cidrs)
                told = cidrs
            await changed.wait()
    except RpcError as error:
        if error.code is not Code.UNIMPLEMENTED:
            raise
    finally:
        record.listeners.remove(changed.set)
        facts.listeners.remove(changed.set)
