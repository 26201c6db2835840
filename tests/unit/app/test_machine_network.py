"""The order in which one machine's network is set up."""

from ipaddress import IPv4Network

import pytest

from podwright.host.private_network import Bridge
from podwright.machine import firewall, network
from podwright.workloads.state import State


async def test_pods_get_no_route_to_the_loopback_until_the_rule_that_guards_it_is_there(tmp_path, monkeypatch):
    settings = tmp_path / "proc/sys/net/ipv4/conf/pw0"
    settings.mkdir(parents=True)
    failures = [OSError("iptables has failed")]

    async def install(name, rules):
        if failures:
            raise failures.pop()

    monkeypatch.setattr(network, "Path", lambda first, *rest: tmp_path.joinpath(first.lstrip("/"), *rest))
    monkeypatch.setattr(firewall, "install", install)
    services = network.ServiceNetwork(Bridge("pw0", IPv4Network("10.1.0.0/24"), IPv4Network("10.2.0.0/20")))
    with pytest.raises(OSError, match="iptables has failed"):
        await services.follow(State(seed="test"), {})
    assert not (settings / "route_localnet").exists()
    await services.follow(State(seed="test"), {})
    assert (settings / "route_localnet").read_text() == "1"
