"""The heartbeat."""

import asyncio
import logging
import random

from podwright.aio import clock
from podwright.aio.backoff import Backoff
from podwright.kube.api import REQUEST_TIMEOUT_S, Api, ApiError, NotFoundError, path_of, replacing
from podwright.model.api_types.meta import ObjectMeta
from podwright.model.errors import UnavailableError
from podwright.model.times import format_time
from podwright.node.record import NodeRecord

log = logging.getLogger(__name__)

NAMESPACE = "kube-node-lease"


async def keep_lease(api: Api, record: NodeRecord, duration_s: float) -> None:
    """Renew about four times in each `duration_s`. Give it an `api` whose rate no other traffic uses up.

    The deadline is short, so that a frozen connection is replaced well before the Lease expires. It is counted on top
    of the time that the last try took, so that an API server that is only slow still gets its renewals.
    """
    loop = asyncio.get_running_loop()
    period_s = duration_s / 4
    margin_s, took_s = min(max(period_s, 2), 10), 0.0
    backoff = Backoff(0.2, min(period_s, 5))
    await record.found.wait()
    while True:
        began = loop.time()
        try:
            if record.node is not None:
                await _renew(api, record.node["metadata"], duration_s, min(took_s + margin_s, REQUEST_TIMEOUT_S))
        except (ApiError, UnavailableError) as error:
            took_s = loop.time() - began
            if not backoff.failures:
                log.warning("cannot renew the node's Lease, and will keep trying: %s", error)
            await backoff.sleep()
            continue
        took_s = loop.time() - began
        if backoff.failures:
            log.info("the node's Lease is renewed again")
            backoff.reset()
        await asyncio.sleep(began + period_s * random.uniform(1, 1.04) - loop.time())  # As the Go kubelet does.


async def _renew(api: Api, node: ObjectMeta, duration_s: float, timeout_s: float) -> None:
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
