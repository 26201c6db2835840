"""Keeping a certificate from the cluster for the HTTPS API, which reads the file at each handshake."""

import asyncio
import contextlib

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.kube.api import Api
from podwright.kube.issuing import LOOK_AGAIN_S, CertificateStore, renewal_time
from podwright.model.objects import dig
from podwright.node.record import NodeRecord


async def rotate_serving_certificate(api: Api, record: NodeRecord, store: CertificateStore) -> None:
    """Ask when there is none, when it nears its end, and when the Node has an address that it lacks."""

    def addresses() -> set[str]:
        return {each["address"] for each in dig(record.node, "status", "addresses") or ()}

    changed = asyncio.Event()
    record.listeners.append(changed.set)
    try:
        while True:
            names = addresses()
            held = await in_thread(store.read)
            store.in_use(held)
            wait_s = renewal_time(held) - clock.now() if held and names <= held.names else 0
            if names and wait_s <= 0:
                await store.renew(api, names)
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(wait_s, LOOK_AGAIN_S) if names else None):
                    while addresses() == names:
                        await changed.wait()
                        changed.clear()
    finally:
        record.listeners.remove(changed.set)
