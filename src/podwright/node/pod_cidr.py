"""Telling the runtime which addresses are for this node's pods."""

import asyncio
import logging

from podwright.cri import methods
from podwright.model.node import NodeFacts
from podwright.model.objects import dig
from podwright.node.record import NodeRecord
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)


async def pass_on_pod_cidr(record: NodeRecord | None, facts: NodeFacts, runtime: Channel, configured: str = "") -> None:
    """Once for each value, and again after the runtime was away, since it may have forgotten.

    In a cluster the value is the Node's. With no `record` it is the `configured` one.
    """
    changed = asyncio.Event()
    sources = [facts.listeners, record.listeners] if record else [facts.listeners]
    for listeners in sources:
        listeners.append(changed.set)
    told = ""
    try:
        while True:
            changed.clear()
            cidrs = ",".join(dig(record.node, "spec", "podCIDRs") or ()) if record else configured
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
        log.info("the runtime takes no pod CIDR, so its network configuration alone decides")
    finally:
        for listeners in sources:
            listeners.remove(changed.set)
