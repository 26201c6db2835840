"""Keeping a certificate from the cluster for the HTTPS API, which reads the file at each handshake."""

import asyncio
import contextlib
import ipaddress
from collections.abc import Sequence

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.kube.api import Api
from podwright.kube.issuing import LOOK_AGAIN_S, CertificateStore, renewal_time
from podwright.model.api_types.nodes import NodeAddress
from podwright.model.objects import dig
from podwright.node.record import NodeRecord


def certificate_names(addresses: Sequence[NodeAddress], *, allow_dns_only: bool = False) -> set[str]:
    """The names to ask for, spelt as a certificate spells them. Empty while the Node has no IP address."""
    ips, dns_names = set(), set()
    for each in addresses:
        try:
            ips.add(str(ipaddress.ip_address(each.get("address", ""))))
        except ValueError:
            if each.get("address") and each.get("type") in ("Hostname", "InternalDNS", "ExternalDNS"):
                dns_names.add(each["address"])
    return ips | dns_names if ips or allow_dns_only else set()


async def rotate_serving_certificate(
    api: Api, record: NodeRecord, store: CertificateStore, *, allow_dns_only: bool = False
) -> None:
    """Ask when there is none, when it nears its end, and when the Node has an address that it lacks."""

    def wanted() -> set[str]:
        return certificate_names(dig(record.node, "status", "addresses") or (), allow_dns_only=allow_dns_only)

    def end_wait_if_outdated() -> None:
        if wanted() != names and not wait.expired():
            wait.reschedule(0)

    while True:
        held = await in_thread(store.read)
        store.in_use(held)
        names = wanted()
        due_in_s = renewal_time(held) - clock.now() if held and names <= held.names else 0
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None) as wait:
                record.listeners.append(end_wait_if_outdated)
                try:
                    if names and due_in_s <= 0:
                        await store.renew(api, names)
                    else:
                        await asyncio.sleep(min(due_in_s, LOOK_AGAIN_S) if names else LOOK_AGAIN_S)
                finally:
                    record.listeners.remove(end_wait_if_outdated)
