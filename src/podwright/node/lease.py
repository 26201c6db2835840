"""The heartbeat."""

import asyncio
import logging
import random

from podwright.aio import clock
from podwright.kube.api import Api, ApiError, NotFoundError, path_of, replacing
from podwright.model.errors import UnavailableError
from podwright.model.objects import Obj
from podwright.model.times import format_time
from podwright.node.record import NodeRecord

log = logging.getLogger(__name__)

NAMESPACE = "kube-node-lease"
_MOST_TIMEOUT_S = 10.0
_FIRST_PAUSE_S = 0.2
_MOST_PAUSE_S = 5.0


async def keep_lease(api: Api, record: NodeRecord, duration_s: float) -> None:
    """Renew four times in each `duration_s`. Give it an `api` of its own, which no other traffic can delay."""
    loop = asyncio.get_running_loop()
    period_s = duration_s / 4
    pause_s = _FIRST_PAUSE_S
    await record.found.wait()
    while True:
        began = loop.time()
        try:
            if record.node is not None:
                await _renew(api, record.node["metadata"], duration_s, min(max(period_s, 2), _MOST_TIMEOUT_S))
        except (ApiError, UnavailableError) as error:
            if pause_s == _FIRST_PAUSE_S:
                log.warning("cannot renew the node's Lease, and will keep trying: %s", error)
            await asyncio.sleep(min(pause_s, period_s))
            pause_s = min(pause_s * 2, _MOST_PAUSE_S)
            continue
        if pause_s != _FIRST_PAUSE_S:
            log.info("the node's Lease is renewed again")
            pause_s = _FIRST_PAUSE_S
        await asyncio.sleep(began + period_s * random.uniform(0.96, 1) - loop.time())


async def _renew(api: Api, node: Obj, duration_s: float, timeout_s: float) -> None:
    name = node["name"]
    owners = [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": node["uid"]}]
    spec = {
        "holderIdentity": name,
        "leaseDurationSeconds": round(duration_s),
        "renewTime": format_time(clock.now(), micro=True),
    }
    try:
        patch = {"metadata": {"ownerReferences": replacing(owners)}, "spec": spec}
        await api.request("PATCH", path_of("Lease", NAMESPACE, name), patch, timeout_s=timeout_s)
    except NotFoundError:
        lease = {"metadata": {"name": name, "ownerReferences": owners}, "spec": spec}
        await api.request("POST", path_of("Lease", NAMESPACE), lease, timeout_s=timeout_s)
